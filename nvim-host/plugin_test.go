package nvimhost_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	nvimhost "github.com/mcpcombiner/mcp-combiner/nvim-host"
)

func TestTheHelpTagsAreUpToDate(t *testing.T) {
	if _, err := exec.LookPath("nvim"); err != nil && os.Getenv("CI") == "" {
		t.Skip("nvim is not on PATH")
	}
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	t.Setenv("NVIM_APPNAME", "other")
	if err := nvimhost.Install(io.Discard); err != nil {
		t.Fatal(err)
	}
	helptags := exec.Command("nvim", "--clean", "--headless", "+helptags doc", "+quit")
	helptags.Dir = filepath.Join(os.Getenv("XDG_DATA_HOME"), "other/site/pack/mcp-combiner/start/mcp-combiner")
	if out, err := helptags.CombinedOutput(); err != nil || len(out) > 0 {
		t.Fatalf("%v %s", err, out)
	}
	made, _ := os.ReadFile(filepath.Join(helptags.Dir, "doc/tags"))
	if kept, err := os.ReadFile("doc/tags"); err != nil || !bytes.Equal(made, kept) {
		t.Error("run :helptags doc in nvim-host")
	}
}
