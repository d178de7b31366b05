package editor_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestToolsAreDescribedInBothEras(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	for _, version := range []string{"", "2025-06-18"} {
		r.connect(version)
		list, err := r.session.ListTools(context.Background(), nil)
		r.check(err)
		var readOnly, destructive, plain []string
		for _, tool := range list.Tools {
			if tool.Annotations.ReadOnlyHint {
				readOnly = append(readOnly, tool.Name)
			} else if *tool.Annotations.DestructiveHint {
				destructive = append(destructive, tool.Name)
			}
			if tool.OutputSchema == nil {
				plain = append(plain, tool.Name)
			}
		}
		r.contains(fmt.Sprint(len(list.Tools), readOnly, destructive, plain), "18 "+
			"[find_files get_cursor get_diagnostics get_selection list_buffers list_directory read_buffer read_file read_files] "+
			"[delete_items edit_buffer move_item save_buffer set_buffer_lines write_file] [read_buffer read_file]")
		r.call("get_cursor", nil).gives(`{"buffer":1,"line":1,"col":0}`)
	}
}

func TestBuffers(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.edit("a.go", "one\nzwölf 日本\n\n")
	r.edit("b.txt", "b\n")
	r.command("call setline(1, 'unsaved') | buffer 1 | call cursor(2, 8) | call nvim_create_buf(0, 1)")

	listed := `{"buffers":[{"id":1,"name":"$P/a.go","active":true,"modified":false,"filetype":"go","lines":3},
		{"id":2,"name":"$P/b.txt","active":false,"modified":true,"filetype":"text","lines":1}]}`
	r.call("list_buffers", nil).gives(listed)
	r.resource("neovim://buffers").gives(listed)
	r.call("read_buffer", nil).says("# buffer 1 $P/a.go (3 lines)\n1\tone\n2\tzwölf 日本\n3\t")
	r.call("read_buffer", object{"start_line": 2, "end_line": 2}).says("# buffer 1 $P/a.go (3 lines)\n2\tzwölf 日本")
	r.call("read_buffer", object{"buffer": 2, "end_line": 9}).says("# buffer 2 $P/b.txt (1 lines)\n1\tunsaved")
	r.call("read_buffer", object{"start_line": 4}).fails("has only 3 lines")
	r.call("read_buffer", object{"start_line": 3, "end_line": 2}).fails("before start_line")
	for _, id := range []int{99, 1<<32 + 1} {
		r.call("read_buffer", object{"buffer": id}).fails("no open buffer")
	}

	r.command("new | setlocal buftype=nofile")
	r.call("get_cursor", nil).gives(`{"buffer":1,"line":2,"col":7}`)
	r.command("only")
	r.call("get_cursor", nil).fails("no window shows a file")
}

func TestSelections(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.edit("a.txt", "añb 日本 end\nxyz\nlonger than é\n")
	r.call("get_selection", nil).gives(`{"buffer":1,"range":null,"text":""}`)
	for _, c := range []struct {
		keys, kind, text string
		corners          [4]int
	}{
		{"lv3l", "characters", "ñb 日", [4]int{1, 1, 1, 5}},
		{"jlvk0l", "characters", "ñb 日本 end\nxy", [4]int{1, 1, 2, 1}},
		{"jv$", "characters", "xyz\n", [4]int{2, 0, 2, 3}},
		{"jlVj", "lines", "xyz\nlonger than é", [4]int{2, 0, 3, 12}},
		{"l<C-v>jjl", "block", "ñb\nyz\non", [4]int{1, 1, 3, 2}},
		{"l<C-v>j$", "block", "ñb 日本 end\nyz", [4]int{1, 1, 2, 3}},
		{"l<C-v>jll", "block", "ñb \nyz", [4]int{1, 1, 2, 3}},
	} {
		want := fmt.Sprintf(`{"kind":%q,"text":%q,"range":{"start_line":%d,"start_col":%d,"end_line":%d,"end_col":%d}`,
			c.kind, c.text, c.corners[0], c.corners[1], c.corners[2], c.corners[3])
		r.press("gg0" + c.keys)
		r.await(`mode() != "n"`)
		r.call("get_selection", nil).gives(want + `,"active":true}`)
		r.press("<Esc>:new | setlocal buftype=nofile<CR>")
		r.await(`winnr("$") == 2`)
		r.call("get_selection", nil).gives(want + `,"active":false}`)
		r.expect(`mode() .. winnr()`, "n1")
		r.command("close")
	}
}

const setDiagnostics = `vim.diagnostic.set(vim.api.nvim_create_namespace("test"), ..., {
	{ lnum = 2, col = 1, end_col = 3, severity = 2, message = "späť" },
	{ lnum = 0, col = 0, severity = 1, message = "bad", code = 7, source = "lint" },
})`

func TestDiagnostics(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.edit("a.txt", "one\ntwo\nthree\n")
	r.call("get_diagnostics", nil).gives(`{"scope":"buffer","buffer":1,"diagnostics":[]}`)
	r.call("get_diagnostics", object{"scope": "workspace"}).gives(`{"diagnostics":{}}`)
	r.edit(r.outside+"/secret.txt", "one\ntwo\nthree\n")
	r.lua(setDiagnostics, 1)
	r.lua(setDiagnostics, 2)

	list := `[{"severity":"ERROR","range":{"start_line":1,"start_col":0,"end_line":1,"end_col":0},"code":"7","source":"lint","message":"bad"},
		{"severity":"WARN","range":{"start_line":3,"start_col":1,"end_line":3,"end_col":3},"message":"späť"}]`
	r.call("get_diagnostics", object{"buffer": 1}).gives(`{"diagnostics":` + list + `}`)
	workspace := `{"scope":"workspace","withheld":2,"diagnostics":{"$P/a.txt":` + list + `}}`
	r.call("get_diagnostics", object{"scope": "workspace"}).gives(workspace)
	r.resource("neovim://diagnostics/workspace").gives(workspace)
	r.call("get_diagnostics", object{"scope": "world"}).fails("scope")
}

func TestFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.write("a.txt", "één\r\ntwo\r\nthree")
	r.write("latin1.txt", "caf\xe9\n")
	r.check(syscall.Mkfifo(r.path("pipe"), 0o600))

	r.call("read_file", object{"path": "a.txt"}).says("één\r\ntwo\r\nthree")
	r.call("read_file", object{"path": r.path("a.txt"), "start_line": 2, "end_line": 2}).says("two\r\n")
	r.call("read_file", object{"path": "a.txt", "start_line": 4}).fails("ends before line 4")
	r.call("read_file", object{"path": "latin1.txt"}).fails("not UTF-8")
	r.call("read_file", object{"path": "pipe"}).fails("not a regular file")
	r.call("read_file", object{"path": "a\nb"}).fails("control character")
	r.call("read_files", object{"paths": []string{"a.txt", "gone", ""}}).gives(
		`{"files":{"a.txt":"één\r\ntwo\r\nthree","gone":"ERROR: open $P/gone: no such file or directory","":"ERROR: the path is empty"}}`)
	r.call("list_directory", nil).gives(`{"path":"$P","entries":[{"name":"a.txt","type":"file","size":17},
		{"name":"latin1.txt","type":"file","size":5},{"name":"pipe","type":"other","size":0}]}`)

	r.write(".git/HEAD", "ref: refs/heads/feature/ü\n")
	r.resource("neovim://workspace").gives(`{"cwd":"$P","git_branch":"feature/ü"}`)
}

func TestFindFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	for _, name := range []string{"a.go", "b.md", "sub/c.go", "sub/.d.go", ".hidden/e.go", r.outside + "/secret.go"} {
		r.write(name, "")
	}
	r.check(os.Symlink(r.outside, r.path("link")))
	find := func(pattern string, recursive bool) *pending {
		return r.call("find_files", object{"pattern": pattern, "recursive": recursive})
	}
	r.call("find_files", object{"pattern": "*.go"}).gives(`{"matches":["$P/a.go","$P/sub/c.go"]}`)
	r.call("find_files", object{"pattern": "../*.md", "path": "sub"}).gives(`{"matches":["$P/b.md"]}`)
	find("./*.{go,md}", false).gives(`{"matches":["$P/a.go","$P/b.md"]}`)
	find("*/*.go", false).gives(`{"matches":["$P/sub/c.go"]}`)
	find(".hidden/*", true).gives(`{"matches":["$P/.hidden/e.go"]}`)
	find("link/*", true).gives(`{"matches":[]}`)
	find("`touch ran`", true).gives(`{"matches":[]}`)
	r.expectFile("ran", missing)
	find("*/../../outside/*", true).fails(`".."`)
	find("[", true).fails("not a valid glob")
}

func TestLimitsAreNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.write("big", "first\n"+strings.Repeat("x", 16<<20))
	r.call("read_file", object{"path": "big"}).fails("limit of 16 MiB")
	r.call("read_file", object{"path": "big", "end_line": 1}).says("first\n")
	r.contains(r.call("read_files", object{"paths": []string{"big"}}).succeeds(), "limit of 8 MiB")
	r.call("read_files", object{"paths": make([]string, 101)}).fails("limit is 1 to 100")
	r.lua(`vim.api.nvim_buf_set_lines(vim.api.nvim_create_buf(true, false), 0, 0, true, vim.fn["repeat"]({ ("x"):rep(2^14) }, 2^10))`)
	r.call("read_buffer", object{"buffer": 2}).fails("limit of 16 MiB")
	r.call("read_buffer", object{"buffer": 2, "end_line": 1}).succeeds()
}
