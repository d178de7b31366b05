package audit

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

const followInterval = 100 * time.Millisecond

// Read calls each with the records of the log at path, oldest first, those in
// rotated files included, and then calls caughtUp. If that returns true, Read
// goes on with new records until ctx ends.
func Read(ctx context.Context, path string, each func(control.Call), caughtUp func() (follow bool)) error {
	r := reader{each: each}
	defer r.close()
	for first := true; ; first = false {
		if err := r.catchUp(path); err != nil {
			return err
		} else if first && !caughtUp() {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
	}
}

// reader keeps its file open, and so keeps its place across a rotation.
type reader struct {
	each    func(control.Call)
	file    *os.File
	lines   *bufio.Reader
	partial []byte // a line that is still being written
}

// catchUp reads the rest of the open file, and every file after it.
func (r *reader) catchUp(path string) error {
	files, err := openAll(path)
	if err != nil {
		return err
	}
	if r.file != nil {
		if err := r.drain(); err != nil {
			return err
		}
		open, _ := r.file.Stat()
		read := 1 + slices.IndexFunc(files, func(file *os.File) bool {
			info, _ := file.Stat()
			return os.SameFile(open, info)
		})
		for _, file := range files[:read] {
			_ = file.Close()
		}
		files = files[read:]
	}
	for _, file := range files {
		r.close()
		r.file, r.lines, r.partial = file, bufio.NewReader(file), nil
		err = errors.Join(err, r.drain())
	}
	return err
}

// openAll opens the log's files, oldest first. lumberjack names a rotated one
// after the time, so that the names sort.
func openAll(path string) (files []*os.File, err error) {
	dir, stem := filepath.Dir(path), strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))+"-"
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stem) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	for _, path := range append(paths, path) {
		if file, err := os.Open(path); err == nil {
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

func (r *reader) drain() error {
	for {
		part, err := r.lines.ReadBytes('\n')
		if r.partial = append(r.partial, part...); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var call control.Call
		if json.Unmarshal(r.partial, &call) == nil { // else a full disk cut it short
			r.each(call)
		}
		r.partial = r.partial[:0]
	}
}

func (r *reader) close() { _ = r.file.Close() } // nil is allowed
