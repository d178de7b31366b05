package editor_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// replacing returns the arguments of edit_buffer, for pairs of old and new text.
func replacing(pairs ...string) object {
	var diff string
	for pair := range slices.Chunk(pairs, 2) {
		diff += "<<<<<<< SEARCH\n" + pair[0] + "\n=======\n" + pair[1] + "\n>>>>>>> REPLACE\n"
	}
	return object{"diff": diff}
}

func setting(first, last int, lines ...string) object {
	return object{"start_line": first, "end_line": last, "lines": append([]string{}, lines...)}
}

func writing(path, content string) object { return object{"path": path, "content": content} }

func TestEditBuffer(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "één\ntwo\nthree\nfour\n")
	r.command("2mark a | 3mark b | call cursor(3, 3)")

	r.call("edit_buffer", replacing("één", "null\neins", "wo", "二", "four", "4")).gives(`{"buffer":1,"blocks":3,"applied":3,"unmatched":[],"diagnostics":[]}`)
	r.expectBuffer("null|eins|t二|three|4")
	r.expect(`[line("'a") > 0, line("'b"), line("."), col(".")]`, "[1 4 4 3]")
	r.expectFile("a.txt", "één\ntwo\nthree\nfour\n")

	r.call("edit_buffer", replacing("null", "0", "absent", "x")).fails("these do not match buffer 1")
	r.call("edit_buffer", object{"path": "a.txt", "diff": "<<<<<<< SEARCH\nthree\n=======\n>>>>>>> REPLACE"}).succeeds()
	r.expectBuffer("null|eins|t二|4")
	r.command("undo")
	r.expectBuffer("null|eins|t二|three|4")
	r.command("undo")
	r.expectBuffer("één|two|three|four")

	for part, arguments := range map[string]object{"no open buffer 7": {"buffer": 7}, "is not open": {"path": "b.txt"}, "give either": {"buffer": 7, "path": "a.txt"}} {
		arguments["diff"] = replacing("two", "2")["diff"]
		r.call("edit_buffer", arguments).fails(part)
	}
	r.command("setlocal nomodifiable")
	r.call("edit_buffer", replacing("two", "2")).fails("cannot be edited")
}

func TestEditIsItsOwnUndoStepWhileTheUserTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "one\ntwo\n")
	r.press("GAx")
	r.await(`getline(2) == "twox"`)
	r.call("edit_buffer", replacing("one", "0\n1")).succeeds()
	r.press("y<Esc>")
	r.await(`mode() == "n"`)
	for _, want := range []string{"0|1|twoxy", "0|1|twox", "one|twox", "one|two"} {
		r.expectBuffer(want)
		r.command("undo")
	}
}

func TestSetBufferLines(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "a\nb\nc\n")
	r.call("set_buffer_lines", setting(2, 2, "ß", "日\n本")).gives(`{"buffer":1,"replaced":[2,2],"new_line_count":5}`)
	r.call("set_buffer_lines", setting(1, 0, "top")).succeeds()
	r.call("set_buffer_lines", setting(50, 60, "end")).gives(`{"replaced":[7,6]}`)
	r.call("set_buffer_lines", setting(2, 3)).succeeds()
	r.expectBuffer("top|日|本|c|end")
	r.call("set_buffer_lines", setting(3, 1)).fails("at least start_line - 1")

	r.command("write") // a save changes no line's number
	r.call("set_buffer_lines", setting(1, 1, "TOP")).succeeds()
	r.command("1delete")
	r.call("edit_buffer", replacing("end", "END")).succeeds()
	r.call("set_buffer_lines", setting(2, 2, "x")).fails("read it again")
	r.caller.Chat = "another"
	r.call("set_buffer_lines", setting(2, 2, "x")).fails("unsaved text that you have not seen")
	r.call("read_buffer", nil).succeeds()
	r.call("set_buffer_lines", setting(1, 99)).gives(`{"replaced":[1,4],"new_line_count":1}`)
	r.expectBuffer("")
}

func TestFileChangedUnderItsBuffer(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "old\n")
	r.call("read_buffer", nil).succeeds()
	r.write("a.txt", "newer\n")
	r.call("set_buffer_lines", setting(1, 1, "x")).fails("read it again")
	r.call("edit_buffer", replacing("newer", "edited")).succeeds()

	r.write("a.txt", "newest of all\n")
	r.call("edit_buffer", replacing("edited", "x")).fails("changed on disk")
	r.call("save_buffer", nil).fails("changed on disk")
	r.expectBuffer("edited")
	r.expectFile("a.txt", "newest of all\n")
}

func TestFormatsSurviveEditing(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	for i, c := range [][2]string{
		{"a\r\nb\r\n", "é\r\nb\r\n"}, {"a\nb", "é\nb"}, {"a\n\xfc\n", "\xe9\n\xfc\n"}, {"\ufeffa\n", "\ufeffé\n"},
		{"\xff\xfea\x00\n\x00", "\xff\xfe\xe9\x00\n\x00"}, {"a\x00b\r\nc\n", "é\x00b\r\nc\n"},
	} {
		name := fmt.Sprint(i)
		r.edit(name, c[0])
		r.call("edit_buffer", replacing("a", "é")).succeeds()
		r.call("save_buffer", nil).gives(`{"saved":true}`)
		r.expectFile(name, c[1])
	}
	r.command("enew")
	r.call("save_buffer", nil).fails("has no file")
}

func TestWriteFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.call("write_file", writing("new.txt", "é")).gives(`{"path":"$P/new.txt","bytes":2}`)
	r.call("write_file", writing("new.txt", "")).gives(`{"bytes":0}`)
	r.call("write_file", writing("no/such.txt", "")).fails("does not exist")

	r.check(os.Chmod(r.write("run.bat", "\ufeffa\r\n"), 0o751))
	r.check(os.Symlink("run.bat", r.path("link")))
	r.call("write_file", writing("link", "b\nc\n")).succeeds()
	r.expectFile("run.bat", "\ufeffb\r\nc\r\n")
	r.expect(`getfperm("run.bat") .. getftype("link")`, "rwxr-x--xlink")

	r.write("run.bat", "the user's")
	r.call("write_file", writing("run.bat", "x")).fails("read it again")
	r.call("read_file", object{"path": "run.bat"}).succeeds()
	r.call("write_file", writing("run.bat", "x")).succeeds()
	r.check(os.Chmod(r.path("run.bat"), 0o444))
	r.call("write_file", writing("run.bat", "y")).fails("read-only")
	r.call("write_file", writing(r.write("latin1", "\xe9"), "y")).fails("not UTF-8")
}

func TestWriteFileThatIsOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "caf\xe9\r\nkept\r\n")
	r.command("2mark a | autocmd BufWritePre * call setline(1, 'formatted')")
	r.call("write_file", writing("a.txt", "ü\ncafé\nkept\n")).gives(`{"bytes":15}`)
	r.expectFile("a.txt", "\xfc\r\ncaf\xe9\r\nkept\r\n")
	r.expect(`[&modified, line("'a"), &eventignore]`, "[0 3 ]")

	r.call("write_file", writing("a.txt", "日本")).fails("latin1")
	r.expectFile("a.txt", "\xfc\r\ncaf\xe9\r\nkept\r\n")
	r.expectBuffer("ü|café|kept")
	r.expect(`[&modified, &endofline]`, "[0 1]")

	r.command("undo")
	r.expectBuffer("café|kept")
	r.call("write_file", writing("a.txt", "x")).fails("unsaved changes")
	r.command("write")
	r.call("write_file", writing("a.txt", "x")).fails("read it again")
	r.call("read_buffer", nil).succeeds()
	r.call("write_file", writing("a.txt", "")).gives(`{"bytes":0}`)
}

func TestMoveAndDelete(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("dir/a.txt", "a\n")
	r.write("b.txt", "b\n")
	r.call("move_item", object{"path": "b.txt", "new_path": "dir/a.txt"}).fails("exists already")
	r.call("move_item", object{"path": "dir", "new_path": "dír"}).gives(`{"from":"$P/dir","to":"$P/dír"}`)
	r.command("call setline(1, 'A') | write | call setline(1, 'unsaved')")
	r.expectFile("dír/a.txt", "A\n")
	r.call("move_item", object{"path": "dír", "new_path": "dir"}).fails("unsaved changes")

	r.check(os.Symlink(r.write(r.outside+"/target", "kept"), r.path("link")))
	r.write("tree/deep/c.txt", "")
	call := r.call("delete_items", object{"paths": []string{"tree", "link", "dír", "gone"}})
	call.gives(`{"deleted":["$P/tree","$P/link"]}`)
	r.contains(call.text, "unsaved changes", "no such file")
	r.expectFile(r.outside+"/target", "kept")
	r.expect(`readdir(".")`, "[b.txt dír]")
	r.call("delete_items", object{"paths": []string{"b.txt", "."}}).fails("the working directory")
	r.expectFile("b.txt", "b\n")
}

func TestEditReportsFreshDiagnostics(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "one\n")
	r.lua(`local function lint()
		vim.diagnostic.set(vim.api.nvim_create_namespace("lint"), 1, { { lnum = 0, col = 0, message = "saw " .. vim.fn.getline(1) } })
	end
	lint()
	vim.api.nvim_buf_attach(1, false, { on_lines = function() vim.defer_fn(lint, 200); return true end })`)
	fresh := r.call("edit_buffer", replacing("one", "two"))
	fresh.gives(`{"diagnostics_stale":null}`)
	r.contains(fresh.text, "saw two")
	r.call("edit_buffer", replacing("two", "three")).gives(`{"diagnostics_stale":true}`)
}

func TestConcurrentEditsAllApply(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "a\nb\nc\nd\ne\n")
	var calls []*pending
	for _, line := range []string{"a", "b", "c", "d", "e"} {
		calls = append(calls, r.call("edit_buffer", replacing(line, strings.ToUpper(line))))
	}
	for _, call := range calls {
		call.succeeds()
	}
	r.expectBuffer("A|B|C|D|E")
}

// Whatever the edit, the buffer ends as a plain model says, and one undo takes it back.
func TestRandomEdits(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	random := rand.New(rand.NewPCG(1, 2))
	someLines := func(least int) []string {
		lines := make([]string, least+random.IntN(6))
		for i := range lines {
			lines[i] = []string{"", "a", "b", "\tä b", "日本", "e\u0301", "🙂 a"}[random.IntN(7)]
		}
		return lines
	}
	r.edit("a.txt", "a\n")
	history := []string{"a"}
	for range 300 {
		text := history[len(history)-1]
		lines := strings.Split(text, "\n")
		switch first := random.IntN(len(lines) + 1); random.IntN(3) {
		case 0:
			last, added := first+random.IntN(len(lines)-first+1), someLines(0)
			r.call("set_buffer_lines", setting(first+1, last, added...)).succeeds()
			text = strings.Join(slices.Replace(lines, first, last, added...), "\n")
		case 1:
			old, added := lines[first%len(lines)], strings.Join(someLines(1), "\n")
			if old != "" {
				r.call("edit_buffer", replacing(old, added)).succeeds()
				text = strings.Replace(text, old, added, 1)
			}
		default:
			text = strings.Join(someLines(1), "\n")
			r.call("save_buffer", nil).succeeds()
			r.call("write_file", writing("a.txt", text+"\n")).succeeds()
			r.expectFile("a.txt", text+"\n")
		}
		r.expect(`join(getline(1, "$"), "\n")`, text)
		if text != history[len(history)-1] {
			history = append(history, text)
		}
	}
	for _, text := range slices.Backward(history) {
		r.expect(`join(getline(1, "$"), "\n")`, text)
		r.command("silent undo")
	}
}

func TestBufferOpenedThroughALink(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.write("real/a.txt", "a\n")
	r.check(os.Symlink("real", r.path("dir")))
	r.check(os.Symlink("a.txt", r.path("real/link.txt")))
	r.command("edit dir/link.txt")
	r.command("set noautoread | call setline(1, 'user') | write | write copy.txt")
	r.call("edit_buffer", object{"path": "real/a.txt", "diff": replacing("user", "agent")["diff"]}).gives(`{"buffer":1}`)
	r.call("save_buffer", nil).succeeds()
	r.expectFile("real/a.txt", "agent\n")
	r.write("real/a.txt", "someone else\n")
	r.call("edit_buffer", replacing("agent", "x")).fails("changed on disk")
}

func TestFailedWriteLeavesTheBuffer(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "a\n")
	r.command("set nowrite")
	r.call("write_file", writing("a.txt", "b\r\nc")).fails("E142")
	r.expectBuffer("a")
	r.expect(`[&modified, &fileformat, &endofline, &fixendofline, &eventignore]`, "[0 unix 1 1 ]")
}
