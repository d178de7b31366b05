// Package clients holds the plugins of the clients that load only TypeScript.
package clients

import (
	"bytes"
	"embed"
	"encoding/json"
	"path/filepath"

	"github.com/adrg/xdg"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

//go:embed opencode
var embedded embed.FS

// OpenCode returns the plugin that has OpenCode run the program at this path.
func OpenCode(program string, getenv func(string) string) *control.Plugin {
	configHome := getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(configHome) { // on macOS too
		configHome = filepath.Join(xdg.Home, ".config")
	}
	const source, setting = "mcp-combiner.ts", "const installed: string = "
	files := control.Unpack(embedded, "opencode", "")
	path, _ := json.Marshal(program)
	files[source] = bytes.Replace(files[source], []byte(setting+`""`), append([]byte(setting), path...), 1)
	return &control.Plugin{Client: "OpenCode", Dir: filepath.Join(configHome, "opencode"), Files: files, Marked: []string{source, "plugins/" + source}}
}
