package browser_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/browser"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
)

func TestTheURLReachesTheBrowserAsOneArgument(t *testing.T) {
	const address = `https://example.test/a b?c='$(echo)"&d=%s;*`
	dir := t.TempDir()
	program, seen := filepath.Join(dir, "my browser"), filepath.Join(dir, "seen")
	script := "#!/bin/sh\nprintf '%s|' \"$@\" \"$MCP_COMBINER_TOKEN_KEY\" > \"$HOME/next\" && mv \"$HOME/next\" \"$HOME/seen\"\n"
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	for variable, want := range map[string]string{
		program:                           address + "||",
		"absent:~/my browser":             address + "||",
		`"` + program + `" --new-tab`:     "--new-tab|" + address + "||",
		`'` + program + `' --app='%s' -x`: "--app=" + address + "|-x||",
	} {
		b := browser.Browser{Env: config.Environment{"BROWSER": variable, "HOME": dir, "PATH": os.Getenv("PATH"), "MCP_COMBINER_TOKEN_KEY": "hush"}}
		for _, refused := range []string{"file:///etc/hosts", "javascript:1", "--flag", "https:no-host"} {
			if b.Open(refused) == nil {
				t.Errorf("%s was opened", refused)
			}
		}
		if err := b.Open(address); err != nil {
			t.Fatal(err)
		}
		var got []byte
		for deadline := time.Now().Add(time.Minute); got == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			got, _ = os.ReadFile(seen)
		}
		if string(got) != want || os.Remove(seen) != nil {
			t.Errorf("%s was given %s", variable, got)
		}
	}
	if (browser.Browser{Env: config.Environment{"BROWSER": "absent"}}).Exists() {
		t.Error("a missing program counts as a browser")
	}
}
