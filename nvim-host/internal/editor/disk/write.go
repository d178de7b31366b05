package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// CheckWritable returns nil if [Write] should be tried on a resolved path.
func CheckWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o200 == 0 {
		return fmt.Errorf("%s is read-only", path) // a rename would not mind
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if !IsDir(filepath.Dir(path)) {
		return fmt.Errorf("the directory %s does not exist", filepath.Dir(path))
	}
	return nil
}

// Write replaces or creates a file in one step. It keeps the mode and, if it may, the owner.
func Write(path, content string) error {
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if info, err := os.Stat(path); err == nil {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(owner.Uid), int(owner.Gid)) // only root may give a file away
		}
	}
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// Move renames an item, unless that would replace another.
func Move(from, to string) error {
	source, err := os.Lstat(from)
	if err != nil {
		return err
	}
	// Where case does not count, the item itself is found under its new name.
	if target, err := os.Lstat(to); err == nil && (!os.SameFile(source, target) || !strings.EqualFold(from, to)) {
		return fmt.Errorf("%s exists already", to)
	}
	return os.Rename(from, to)
}
