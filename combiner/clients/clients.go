// Package clients holds the plugins of the clients that load only TypeScript.
package clients

import (
	_ "embed"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

//go:embed opencode/mcp-combiner.ts
var openCode string

// OpenCode returns the plugin that has OpenCode run the program at this path.
// OpenCode loads each file in its plugins folder, which is under ~/.config on macOS too.
func OpenCode(program string, getenv func(string) string) *control.Plugin {
	configHome := getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(configHome) {
		configHome = filepath.Join(xdg.Home, ".config")
	}
	const name, setting = "plugins/mcp-combiner.ts", "const installed: string = "
	path, _ := json.Marshal(program)
	source := strings.Replace(openCode, setting+`""`, setting+string(path), 1)
	return &control.Plugin{Client: "OpenCode", Dir: filepath.Join(configHome, "opencode"), Files: map[string][]byte{name: []byte(source)}, Marked: name}
}
