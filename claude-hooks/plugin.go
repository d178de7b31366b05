// Package claudehooks is the Claude Code plugin. Its files are in plugin/, and
// its two programs in cmd/.
package claudehooks

import (
	"cmp"
	"embed"
	"io"
	"os"
	"path/filepath"

	"github.com/adrg/xdg"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

//go:embed all:plugin
var embedded embed.FS

// Install puts the plugin in the user's skills folder, from which Claude Code
// loads it without being told to.
func Install(out io.Writer) error {
	headers, err := control.FindProgram("mcp-combiner-claude-headers")
	if err != nil {
		return err
	}
	return plugin(filepath.Dir(headers)).Install(out)
}

// Uninstall undoes [Install].
func Uninstall(out io.Writer) error { return plugin("").Uninstall(out) }

func plugin(binDir string) *control.Plugin {
	const folder = "mcp-combiner/"
	files := control.Unpack(embedded, "plugin", folder)
	files[folder+"bin-dir"] = []byte(binDir + "\n")
	configDir := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(xdg.Home, ".claude"))
	return &control.Plugin{Client: "Claude Code", Dir: filepath.Join(configDir, "skills"), Files: files, Marked: []string{folder + ".claude-plugin/plugin.json"}}
}
