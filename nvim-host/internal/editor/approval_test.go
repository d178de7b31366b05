package editor_test

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// answer replies to the prompt, which must show parts.
func (p *pending) answer(keys string, parts ...string) *pending {
	p.Helper()
	p.contains(p.awaitPrompt(), parts...)
	p.press(keys)
	<-p.done
	return p
}

func TestUnboundChatIsApprovedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.caller = &control.EditorCaller{Chat: "one", Client: "claude-code"}
	first, second := r.queue("list_buffers", nil), r.queue("get_cursor", nil)
	first.answer("gy", "claude-code wants to use this editor").succeeds()
	second.succeeds()
	r.resource("neovim://buffers").succeeds()

	r.caller.Chat = "two"
	r.resource("neovim://buffers").answer("gn", "neovim://buffers").fails("refused")
	r.call("list_buffers", nil).fails("will not be asked again")

	r.caller = nil
	for range 2 {
		r.call("list_buffers", nil).answer("gy", "An agent", "this one call").succeeds()
	}
	r.call("list_buffers", nil).answer(":q<CR>").fails("refused")
	r.call("list_buffers", nil).fails("will not be asked again")

	// New chats are no way around a refusal, and those admitted stay so.
	r.caller = &control.EditorCaller{Chat: "three"}
	r.call("list_buffers", nil).answer("gn").fails("refused")
	r.caller.Chat = "four"
	r.call("list_buffers", nil).fails("will not be asked again")
	r.caller.Chat = "one"
	r.call("list_buffers", nil).succeeds()
}

func TestOutsideTheWorkingDirectoryAsks(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	secret := r.outside + "/secret.txt"
	r.edit(secret, "secret\n")
	r.check(os.Symlink(r.outside, r.path("link")))
	r.check(os.Symlink("../outside/new", r.path("dangling")))
	r.write("a.txt", "")
	for _, c := range []struct {
		tool      string
		arguments object
	}{
		{"read_file", object{"path": "../outside/secret.txt"}},
		{"read_files", object{"paths": []string{"a.txt", "link/secret.txt"}}},
		{"list_directory", object{"path": "link"}},
		{"find_files", object{"pattern": "../outside/*"}},
		{"find_files", object{"pattern": r.outside + "/*"}},
		{"open_file", object{"path": secret}},
		{"read_buffer", nil}, {"get_selection", nil}, {"get_diagnostics", nil}, {"goto_diagnostic", nil}, {"save_buffer", nil},
		{"set_cursor", object{"line": 1}},
		{"edit_buffer", replacing("a guess", "")},
		{"set_buffer_lines", setting(1, 1)},
		{"write_file", writing("dangling", "")},
		{"move_item", object{"path": "a.txt", "new_path": "link/a.txt"}},
		{"delete_items", object{"paths": []string{"link/secret.txt"}}},
	} {
		r.call(c.tool, c.arguments).answer("gn", c.tool, "Outside the working directory:\n  "+r.outside).fails("denied")
	}
	r.expect(`readdir("../outside")`, "[secret.txt]")

	// Leave to read lasts for the chat, and is no leave to write.
	r.call("read_file", object{"path": secret}).answer("gy", "may read the same again").says("secret\n")
	r.call("read_buffer", nil).succeeds()
	call := r.call("edit_buffer", replacing("secret", "x"))
	r.awaitPrompt()
	r.press("gy")
	r.awaitDiff()
	r.press(":w<CR>")
	call.succeeds()
	r.caller.Chat = "another"
	r.call("read_buffer", nil).answer("gn").fails("denied")

	var terminal int
	r.check(r.nvim.ExecLua(`vim.cmd("terminal cat"); return vim.fn.bufnr()`, &terminal))
	r.call("read_buffer", object{"buffer": terminal}).answer("gn", "terminal buffer").fails("denied")
}

func TestHomeIsNoProject(t *testing.T) {
	r := newRig(t, defaults)
	r.write("a.txt", "a")
	t.Setenv("HOME", r.project)
	r.call("read_file", object{"path": "~/a.txt"}).answer("gy", "Not in a project").says("a")
	r.resource("neovim://workspace").answer("gn").fails("denied")
}

func TestWriteShowsItsArguments(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.write("dir/a.txt", "a")
	r.write(".mcp-companion.json", `{"auto_approve":{"neovim":true}}`)
	arguments := object{"paths": []string{strings.Repeat("./", 500) + "dir", "b\u202e"}}
	r.call("delete_items", arguments).answer("gn", "tester wants to run delete_items", "\n  dir (a directory)\n", `b\u202e`, `paths: ["././`).fails("denied")
	r.expectFile("dir/a.txt", "a")
	r.call("delete_items", arguments).answer("gy").gives(`{"deleted":["$P/dir"]}`)
}

func TestAutoApprove(t *testing.T) {
	t.Parallel()
	const function = `function(tool, server, ctx) return tool == "move_item" and server == "neovim" and ctx.tier == "write" and ctx.arguments.path == "a" end`
	for _, c := range []struct {
		settings     string
		moves, reads bool // without asking
	}{
		{`{ neovim = { auto_approve = { "move_*" } } }`, true, false},
		{`{ neovim = { auto_approve = { "neovim_move_item", "tier:read" } } }`, true, true},
		{`{ neovim = { auto_approve = false } }`, false, false},
		{`{ neovim = { auto_approve = ` + function + ` } }`, true, false},
		{`{ auto_approve = ` + function + ` }`, true, true},
		{`{ auto_approve = function() error("broken") end }`, false, true},
		{`{ auto_approve = "yes", neovim = { auto_approve = { move_item = true } } }`, false, true},
	} {
		r := newRig(t, c.settings)
		r.write("a", "")
		if call := r.call("move_item", object{"path": "a", "new_path": "b"}); c.moves {
			call.succeeds()
		} else {
			call.answer("gy").succeeds()
		}
		if call := r.call("list_buffers", nil); c.reads {
			call.succeeds()
		} else {
			call.answer("gy").succeeds()
		}
	}
	for _, settings := range []string{`{ auto_approve = true }`, `{ neovim = { auto_approve = true } }`} {
		r := newRig(t, settings)
		r.caller = nil
		r.call("write_file", writing(r.outside+"/a", "a")).succeeds()
	}
}

func TestInvalidSettingsWarn(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	var warnings []string
	r.check(r.nvim.ExecLua(`return require("mcp_companion.editor").configure({
		auto_approve = 1,
		neovim = { enabled = true, expose_exec = true, auto_approve = { "tier:wrong" }, window = { focus = "x", size = 1, reuse_visible = false } },
	})`, &warnings))
	if len(warnings) != 4 {
		t.Fatalf("got %q", warnings)
	}
	r.contains(strings.Join(warnings, "\n"), "auto_approve must be a boolean or a function", `"tier:wrong"`, `window.focus must be "file" or "chat"`, "window.size is not")
}
