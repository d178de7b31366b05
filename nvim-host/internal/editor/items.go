package editor

import (
	"fmt"
	"os"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
)

// permittedItems resolves paths that the call may move or delete. A link stands for itself.
func (c *call) permittedItems(given ...string) ([]string, error) {
	paths := make([]string, len(given))
	for i, path := range given {
		path, err := disk.Absolute(c.policy.Cwd, path)
		if err != nil {
			return nil, err
		}
		paths[i] = disk.ResolveParent(path)
		if disk.Within(paths[i], disk.Resolve(c.policy.Cwd)) || disk.IsDir(paths[i]) && disk.Project(paths[i]) == "" {
			return nil, fmt.Errorf("nothing was changed: %s is or holds the working directory or the home directory", paths[i])
		}
	}
	return paths, c.permit(paths...)
}

type moveInput struct {
	pathChoice
	NewPath string `json:"new_path" jsonschema:"its whole new name, in an existing directory"`
}

type moved struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func moveItem(c *call, in moveInput) (moved, error) {
	paths, err := c.permittedItems(in.Path, in.NewPath)
	if err != nil {
		return moved{}, err
	}
	from, to := paths[0], paths[1]
	return moved{from, to}, c.holding(c.writing, func() error {
		buffers, err := c.query[[]buffer]("buffers.list")
		if err != nil {
			return err
		}
		var renames [][]any
		for _, b := range buffers {
			switch place := b.place(); {
			case b.Modified && (disk.Within(from, place) || disk.Within(to, place)):
				return errUnsaved(b)
			case disk.Within(from, place):
				renames = append(renames, []any{b.ID, to + strings.TrimPrefix(place, from)})
			}
		}
		if err := disk.Move(from, to); err != nil || len(renames) == 0 {
			return err
		}
		c.patient = true
		if _, err := c.act[any]("edits.rename", renames); err != nil {
			return fmt.Errorf("%s was moved, but its buffers were not: %w", from, err)
		}
		return nil
	})
}

type failure struct {
	Path  string `json:"path"`
	Error string `json:"error"`
}

type deletion struct {
	Deleted []string  `json:"deleted"`
	Failed  []failure `json:"failed"`
}

// deleteItems leaves buffers open, as they are the only copy left.
func deleteItems(c *call, in pathList) (deletion, error) {
	if err := checkPathCount(in.Paths); err != nil {
		return deletion{}, err
	}
	paths, err := c.permittedItems(in.Paths...)
	if err != nil {
		return deletion{}, err
	}
	remove := func(path string) error {
		if _, err := os.Lstat(path); err != nil {
			return err
		} else if err := c.checkSaved(path); err != nil {
			return err
		}
		return os.RemoveAll(path)
	}
	result := deletion{[]string{}, []failure{}}
	for _, path := range paths {
		if err := c.holding(c.writing, func() error { return remove(path) }); err != nil {
			result.Failed = append(result.Failed, failure{path, err.Error()})
		} else {
			result.Deleted = append(result.Deleted, path)
		}
	}
	return result, nil
}
