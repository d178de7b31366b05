package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files returns the path and content of each file under the home.
func (h *home) files() (all string) {
	must(h.t, filepath.WalkDir(h.dir, func(path string, entry fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); err == nil && !entry.IsDir() {
			all += path + ": " + string(text) + "\n"
		}
		return err
	}))
	return all
}

func TestInstallingCanBeRepeatedAndUndone(t *testing.T) {
	t.Parallel()
	for client, ours := range map[string]string{"claude": "my claude/skills/mcp-combiner/.claude-plugin/plugin.json", "opencode": "my config/opencode/plugins/mcp-combiner.ts"} {
		h := newHome(t)
		h = h.withEnv("CLAUDE_CONFIG_DIR="+h.path("my claude"), "XDG_CONFIG_HOME="+h.path("my config"))
		for _, theirs := range []string{"my claude/settings.json", "my claude/skills/other/SKILL.md", "my config/opencode/opencode.jsonc", "my config/opencode/plugins/other.ts"} {
			h.write(theirs, "the user's own")
		}
		before := h.files()
		contains(t, h.run("install", client).stdout, "wrote "+h.path(ours))
		installed := h.files()
		contains(t, installed, binDir)
		contains(t, h.run("install", client).stdout, "is up to date")

		h.write(ours, "an older one of github.com/mcpcombiner/mcp-combiner")
		equal(t, strings.Count(h.run("install", client).stdout, "wrote"), 1)
		equal(t, h.files(), installed)
		contains(t, h.run("uninstall", client).stdout, "removed "+h.path(ours))
		equal(t, h.files(), before)
		contains(t, h.run("uninstall", client).stdout, "is not installed")

		h.write(ours, "a namesake")
		h.fails(1, []string{"install", client}, "was not written by mcp-combiner")
		h.fails(1, []string{"uninstall", client}, "was not written by mcp-combiner")
	}
	h := newHome(t)
	h.write(".claude/skills/mcp-combiner/run.sh", "part of the user's own skill")
	h.fails(1, words("uninstall claude"), "run.sh was not written by mcp-combiner")
	h.fails(2, words("install emacs"), "emacs")
}

func TestInstallNamesAMissingProgram(t *testing.T) {
	t.Parallel()
	must(t, os.MkdirAll(program("alone"), 0o700))
	_ = os.Link(program(release), program("alone/mcp-combiner")) // an earlier run may have
	out := newHome(t).withEnv("PATH=/usr/bin:/bin").runProgram("alone/mcp-combiner", "install", "claude")
	equal(t, out.code, 1)
	contains(t, out.stderr, "mcp-combiner-claude-hook was not found", "go install")
}
