package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkNeovim times an editor with and without the plugin, up to the moment at which
// it is free for keys; and with the start of the host, which normally comes later, before that.
func BenchmarkNeovim(b *testing.B) {
	for name, more := range map[string]string{"setup": "", "setup and host": `require("mcp_companion.host").start()`} {
		b.Run(name, func(tb *testing.B) {
			b := newBench(tb)
			b.share(b.config(14, 0))
			awaitList(14)
			time.Sleep(time.Second) // for the lists to be saved
			install := b.command("install", "neovim")
			b.must(install.Run())
			start := func(setup string) func() time.Duration {
				init := filepath.Join(b.TempDir(), "init.lua")
				b.must(os.WriteFile(init, []byte(setup+`
					local function report() io.write(("%d%06d"):format(vim.uv.gettimeofday())) vim.cmd.quit() end
					vim.api.nvim_create_autocmd("VimEnter", { callback = function() vim.defer_fn(report, 0) end })`), 0o600))
				return func() time.Duration {
					nvim := exec.Command("nvim", "--clean", "--headless", "-u", init)
					nvim.Env = install.Env
					began := time.Now()
					out, err := nvim.Output()
					b.must(err)
					micros, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
					b.must(err)
					time.Sleep(50 * time.Millisecond) // for its host to end
					return time.UnixMicro(micros).Sub(began)
				}
			}
			plugin := filepath.Join(b.dir, ".local/share/nvim/site/pack/mcp-combiner/start/mcp-combiner")
			b.compare("setup", start(`vim.o.runtimepath = "`+plugin+`," .. vim.o.runtimepath require("mcp_companion").setup() `+more), "clean", start(""))
		})
	}
}
