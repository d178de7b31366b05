package editor_test

import (
	"os"
	"testing"
	"time"
)

func (r *rig) awaitBlocked() {
	r.Helper()
	r.eventually("the editor to block", func() bool {
		mode, err := r.nvim.Mode()
		r.check(err)
		return mode.Blocking || mode.Mode == "c"
	})
}

func TestWaitingEditorFailsQuickly(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{"half a command": "g", "command line": ":ech", "hit-enter": `:echo "a\nb\nc"<CR>`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, approving)
			r.edit("a.txt", "a\n")
			r.check(r.nvim.AttachUI(80, 24, object{}))
			r.press(keys)
			r.awaitBlocked()
			began := time.Now()
			r.call("edit_buffer", replacing("a", "b")).fails("the editor is waiting for the user")
			if took := time.Since(began); took > 3*time.Second {
				t.Errorf("the error took %s", took)
			}
			r.press("<Esc>")
			r.call("read_buffer", nil).says("# buffer 1 $P/a.txt (1 lines)\n1\ta")
		})
	}
}

func TestCallThatArrivesLateDoesNotRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "a\n")
	// The editor stops listening after the host has looked, and before the edit arrives.
	r.lua(`local dispatch = require("mcp_companion.editor.dispatch")
	local run = dispatch.run
	function dispatch.run(channel, id, deadline, name, ...)
		while name == "edits.apply" and not vim.uv.fs_stat("free") do vim.uv.sleep(5) end
		return run(channel, id, deadline, name, ...)
	end`)
	r.call("edit_buffer", replacing("a", "b")).fails("nothing was done: the editor is busy")
	r.write("free", "")
	r.expectBuffer("a")
}

func TestAcceptedEditWaitsForTheEditor(t *testing.T) {
	t.Parallel()
	r := newRig(t, defaults)
	r.edit("a.txt", "a\n")
	call := r.call("edit_buffer", replacing("a", "b"))
	r.awaitDiff()
	r.lua(`vim.api.nvim_create_autocmd("TabClosed", { callback = function() vim.api.nvim_input("g") end })`)
	r.press(":w<CR>")
	r.eventually("a fresh call to fail", func() bool {
		probe := r.call("get_cursor", nil)
		<-probe.done
		return probe.failed
	})
	r.press("<Esc>")
	call.succeeds()
	r.expectBuffer("b")
}

func TestCallThatLeadsToAPromptSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, approving)
	r.edit("a.txt", "a\n")
	r.check(r.nvim.AttachUI(80, 24, object{}))
	r.command("call setline(1, 'b') | autocmd BufWritePre * unsilent call confirm('Format?')")
	r.call("save_buffer", nil).fails("began this, then stopped at a prompt")
	r.press("<CR>")
	r.eventually("the save", func() bool {
		content, _ := os.ReadFile(r.path("a.txt"))
		return string(content) == "b\n"
	})
}
