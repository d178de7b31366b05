package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/tailscale/hujson"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// SharedFile is the lowest file on the ladder, which other programs read too.
const SharedFile = "~/.config/mcp/mcp.json"

// WriteEntry has the mcp.json at path lead to the combiner at url. It only adds
// what our entry lacks, and reports whether that was anything. A file with a fault is left alone.
func WriteEntry(path, url string) (changed bool, _ error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	} else if err != nil {
		return false, err
	}
	file := &parser{path: path}
	top := file.syntax(text, "{}")
	if file.faults == nil {
		ladderEntry(top.object())
	}
	if file.faults != nil {
		return false, fmt.Errorf("%s; the file is left as it is", file.faults[0])
	}

	root, _ := hujson.Parse(append(text, '\n')) // as it has just been
	strict, servers := root.IsStandard(), "/mcpServers"
	if root.Find("/mcp-servers") != nil {
		servers = "/mcp-servers"
	}
	entry := servers + "/" + DaemonName
	for _, member := range []struct {
		path  string
		value any
	}{{servers, struct{}{}}, {entry, struct{}{}}, {entry + "/url", url}, {entry + "/auth", "bearer"}, {entry + "/bearerTokenEnv", clienttoken.BearerVariable}} {
		if root.Find(member.path) != nil {
			continue
		} else if err := root.Patch(wire.Marshal([]map[string]any{{"op": "add", "path": member.path, "value": member.value}})); err != nil {
			return false, fmt.Errorf("%s: %w", path, err)
		}
		changed = true
	}
	if !changed {
		return false, nil
	}
	if root.Format(); strict { // other programs' parsers take no trailing commas
		text = wire.Indent(root.Pack())
	} else {
		text = root.Pack()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return false, err
	}
	return true, renameio.WriteFile(path, text, 0o600, renameio.WithExistingPermissions(), renameio.WithTempDir(filepath.Dir(path)))
}
