package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
)

func TestConfigsInTheDocsAreValid(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	env := config.Environment{"HOME": "/home", "GITHUB_TOKEN": "x", "CALENDAR_SECRET": "x", "GREETER_AUTH_TOKEN": "x"}
	examples := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range regexp.MustCompile("(?s)```jsonc?\n(.*?)```").FindAllSubmatch(text, -1) {
			examples++
			if cfg, err := config.Parse(page, block[1], env); err != nil || len(cfg.Warnings) > 0 || len(cfg.Servers) == 0 {
				t.Errorf("%v: %+v", err, cfg)
			}
		}
	}
	equal(t, examples >= 4, true)
}
