package disk

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"
)

// ErrTooLarge is returned for a text over the caller's limit.
var ErrTooLarge = errors.New("too large")

// Stamp differs between two states of a file. It is "" for no file.
func Stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size())
}

// Read returns lines first to last of a UTF-8 text file, with their line endings.
// Lines count from 1, and a last of 0 means the end.
func Read(ctx context.Context, path string, first, last, limit int) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a FIFO would hang
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}

	var text []byte
	reader := bufio.NewReaderSize(file, 64<<10)
	for line := 1; (last == 0 || line <= last) && err == nil; {
		var piece []byte
		piece, err = reader.ReadSlice('\n')
		if line >= first {
			text = append(text, piece...)
		}
		switch {
		case len(text) > limit:
			return "", ErrTooLarge
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err == nil:
			line++
		case errors.Is(err, bufio.ErrBufferFull):
			err = nil
		case !errors.Is(err, io.EOF):
			return "", err
		case first > 1 && len(text) == 0:
			return "", fmt.Errorf("%s ends before line %d", path, first)
		}
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return "", fmt.Errorf("%s is not UTF-8 text; if it is text in another encoding, open it in the editor and use its buffer", path)
	}
	return string(text), nil
}

// Entry is one item of a directory.
type Entry struct {
	Name string `json:"name"`
	Type string `json:"type" jsonschema:"file, directory, link or other"`
	Size int64  `json:"size" jsonschema:"in bytes"`
}

// MaxEntries limits the entries of a listing, and the matches of a search.
const MaxEntries = 10_000

// List returns a directory's entries by name. Links are not followed.
func List(dir string) ([]Entry, error) {
	items, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	} else if len(items) > MaxEntries {
		return nil, fmt.Errorf("%s has more than the limit of %d entries; search it by a pattern", dir, MaxEntries)
	}
	entries := make([]Entry, len(items))
	for i, item := range items {
		entries[i] = Entry{Name: item.Name(), Type: "other"}
		switch item.Type() {
		case 0:
			entries[i].Type = "file"
		case fs.ModeDir:
			entries[i].Type = "directory"
		case fs.ModeSymlink:
			entries[i].Type = "link"
		}
		if info, err := item.Info(); err == nil {
			entries[i].Size = info.Size()
		}
	}
	return entries, nil
}

// Branch returns the Git branch that is checked out at dir, or "". It does not run
// git, which would obey the repository's own configuration.
func Branch(ctx context.Context, dir string) string {
	after := func(prefix, path string) string {
		line, _ := Read(ctx, path, 1, 1, maxPathBytes)
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(rest)
		}
		return ""
	}
	for ; ; dir = filepath.Dir(dir) {
		git := filepath.Join(dir, ".git")
		if worktree, err := Absolute(dir, after("gitdir: ", git)); err == nil {
			git = worktree
		}
		if head := filepath.Join(git, "HEAD"); Stamp(head) != "" {
			return after("ref: refs/heads/", head)
		} else if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
