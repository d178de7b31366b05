package editor

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
)

type pathChoice struct {
	Path string `json:"path" jsonschema:"absolute, or relative to the editor's working directory"`
}

// permittedPath resolves a path that the call may touch.
func (c *call) permittedPath(path string) (string, error) {
	path, err := c.resolve(path)
	if err != nil {
		return "", err
	}
	return path, c.permit(path)
}

// readText reads from a file, and remembers in what state the chat saw it.
func (c *call) readText(path string, first, last, limit int) (string, error) {
	stamp := disk.Stamp(path)
	content, err := disk.Read(c.ctx, path, first, last, limit)
	if err == nil {
		c.chats.see(c.caller.Chat, path, stamp)
	}
	return content, err
}

type readFileInput struct {
	pathChoice
	lineRange
}

func readFile(c *call, in readFileInput) (text, error) {
	first, last, err := in.bounds()
	if err != nil {
		return "", err
	}
	path, err := c.permittedPath(in.Path)
	if err != nil {
		return "", err
	}
	content, err := c.readText(path, first, last, maxTextBytes)
	if errors.Is(err, disk.ErrTooLarge) {
		err = errTooLarge("the text of "+path, "; read it in parts, with start_line and end_line")
	}
	return text(content), err
}

type pathList struct {
	Paths []string `json:"paths" jsonschema:"each absolute, or relative to the editor's working directory"`
}

type fileTexts struct {
	Files map[string]string `json:"files" jsonschema:"by the paths as they were given"`
}

func readFiles(c *call, in pathList) (fileTexts, error) {
	if err := checkPathCount(in.Paths); err != nil {
		return fileTexts{}, err
	}
	files := map[string]string{}
	var given, paths []string
	for _, name := range in.Paths {
		if path, err := c.resolve(name); err != nil {
			files[name] = "ERROR: " + err.Error()
		} else {
			given, paths = append(given, name), append(paths, path)
		}
	}
	if err := c.permit(paths...); err != nil {
		return fileTexts{}, err
	}
	room := maxBatchBytes
	for i, path := range paths {
		content, err := c.readText(path, 1, 0, room)
		if errors.Is(err, disk.ErrTooLarge) {
			err = fmt.Errorf("the files together are larger than the limit of %d MiB; read this one by itself", maxBatchBytes>>20)
		}
		if room -= len(content); err != nil {
			content = "ERROR: " + err.Error()
		}
		files[given[i]] = content
	}
	return fileTexts{files}, nil
}

type directoryChoice struct {
	Path string `json:"path,omitempty" jsonschema:"a directory; by default the editor's working directory"`
}

type findInput struct {
	Pattern string `json:"pattern" jsonschema:"a glob, with *, **, ?, [abc] and {a,b}"`
	directoryChoice
	Recursive *bool `json:"recursive,omitempty" jsonschema:"match at any depth; by default true"`
}

type found struct {
	Matches []string `json:"matches" jsonschema:"absolute paths"`
}

func findFiles(c *call, in findInput) (found, error) {
	dir, err := c.resolve(cmp.Or(in.Path, "."))
	if err != nil {
		return found{}, err
	}
	search, err := disk.NewSearch(dir, in.Pattern, in.Recursive == nil || *in.Recursive)
	if err != nil {
		return found{}, err
	} else if err := c.permit(search.Dir); err != nil {
		return found{}, err
	}
	matches, err := search.Run(c.ctx)
	return found{matches}, err
}

type listing struct {
	Path    string       `json:"path"`
	Entries []disk.Entry `json:"entries"`
}

func listDirectory(c *call, in directoryChoice) (listing, error) {
	dir, err := c.permittedPath(cmp.Or(in.Path, "."))
	if err != nil {
		return listing{}, err
	}
	entries, err := disk.List(dir)
	return listing{dir, entries}, err
}
