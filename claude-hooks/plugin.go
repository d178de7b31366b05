// Package claudehooks is the Claude Code plugin. Its files are in plugin/, and
// its two programs in cmd/.
package claudehooks

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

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
	if err := plugin(filepath.Dir(headers)).Install(out); err != nil {
		return err
	}
	listed, _ := os.ReadFile(filepath.Join(configDir(), "plugins", "installed_plugins.json"))
	if other := regexp.MustCompile(`"(mcp-combiner@[\w.-]+)"`).FindSubmatch(listed); other != nil {
		fmt.Fprintf(out, "But it loads %[1]s in this one's place, until you run: claude plugin uninstall %[1]s\n", other[1])
	}
	return nil
}

// Uninstall undoes [Install].
func Uninstall(out io.Writer) error { return plugin("").Uninstall(out) }

func plugin(binDir string) *control.Plugin {
	const folder = "mcp-combiner/"
	files := control.Unpack(embedded, "plugin", folder)
	files[folder+"bin-dir"] = []byte(binDir + "\n")
	return &control.Plugin{Client: "Claude Code", Dir: filepath.Join(configDir(), "skills"), Files: files, Marked: []string{folder + ".claude-plugin/plugin.json"}}
}

func configDir() string {
	return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(xdg.Home, ".claude"))
}
