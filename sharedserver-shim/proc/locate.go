package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Locate finds a program as a shell in dir with this environment would;
// exec.LookPath knows only our own. The result is what exec.Cmd takes as its Path
// when its Dir is dir. Relative folders in PATH are not searched.
func Locate(name, dir string, environ []string) (string, error) {
	if dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return "", fmt.Errorf("cwd %s is not a folder", dir)
		}
	}
	if strings.Contains(name, "/") {
		path := name
		if !filepath.IsAbs(path) {
			path = cmp.Or(dir, ".") + "/" + path
		}
		_, err := exec.LookPath(path)
		if errors.Is(err, os.ErrNotExist) {
			return "", fmt.Errorf("command %s not found", path)
		}
		return name, err
	}
	var search string
	for _, pair := range environ {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			search = value
		}
	}
	for _, folder := range filepath.SplitList(search) {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
			return path, nil
		}
	}
	if strings.Contains(name, " ") {
		return "", fmt.Errorf(`command %q not found; no shell reads it, so its arguments belong in "args"`, name)
	}
	return "", fmt.Errorf("command %q not found in PATH (%s)", name, search)
}
