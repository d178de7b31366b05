package editor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/patch"
)

type writeInput struct {
	pathChoice
	Content string `json:"content" jsonschema:"the whole text. An existing file keeps its line endings and encoding"`
}

type written struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	aftermath
}

func writeFile(c *call, in writeInput) (written, error) {
	if len(in.Content) > maxTextBytes {
		return written{}, errTooLarge("the content", "")
	}
	path, err := c.resolve(in.Path)
	if err != nil {
		return written{}, err
	}
	review, err := c.permitEdit(path)
	if err != nil {
		return written{}, err
	}

	result := written{Path: path}
	var last report
	result.UserChanges, err = c.carryOut(review, func() (proposal, error) {
		if err := disk.CheckWritable(path); err != nil {
			return proposal{}, err
		} else if id, err := c.bufferOf(path); err != nil {
			return proposal{}, err
		} else if id != 0 {
			return c.proposeThroughBuffer(id, path, in.Content, &last)
		}
		return c.proposeOnDisk(path, in.Content)
	})
	if err != nil {
		return written{}, err
	}
	c.chats.see(c.caller.Chat, path, disk.Stamp(path))
	if info, err := os.Stat(path); err == nil {
		result.Bytes = info.Size()
	}
	c.awaitDiagnostics(&result.aftermath, last)
	return result, nil
}

// proposeThroughBuffer has the editor write an open file, which keeps its encoding,
// its marks and its undo history. Committing sets last.
func (c *call) proposeThroughBuffer(id int, path, content string, last *report) (proposal, error) {
	b, err := c.query[buffer]("buffers.get", id)
	if err != nil {
		return proposal{}, err
	}
	b, before, err := c.editable(b)
	readBuffer, knowsBuffer := c.knowsBuffer(b)
	readFile, knowsFile := c.knowsFile(path)
	switch {
	case err != nil:
		return proposal{}, err
	case b.Modified:
		return proposal{}, errUnsaved(b)
	case b.ReadOnly:
		return proposal{}, fmt.Errorf("%s is read-only", b)
	case (readBuffer || readFile) && !knowsBuffer && !knowsFile:
		return proposal{}, errChanged(path)
	}
	old := patch.Format{CRLF: b.CRLF, BOM: b.BOM, EOL: b.EOL}
	after, format := old.Rewrite(content)
	return proposal{place: path, buffer: id, note: note(path, old, format), before: before, after: after, commit: func(kept []string) error {
		if disk.Resolve(b.Name) != path {
			return errChanged(path)
		}
		result, err := c.apply(b, before, kept, &format)
		*last = result.Report
		return err
	}}, nil
}

func (c *call) proposeOnDisk(path, content string) (proposal, error) {
	stamp := disk.Stamp(path)
	if ever, current := c.chats.knows(c.caller.Chat, path, stamp); ever && !current && stamp != "" {
		return proposal{}, errChanged(path)
	}
	present, err := disk.Read(c.ctx, path, 1, 0, maxTextBytes)
	if errors.Is(err, disk.ErrTooLarge) {
		return proposal{}, errTooLarge(path, "")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return proposal{}, err
	}
	before, old := patch.Split(present)
	after, format := old.Rewrite(content)
	return proposal{place: path, note: note(path, old, format), before: before, after: after, commit: func(kept []string) error {
		id, err := c.bufferOf(path) // the user may have opened it meanwhile
		if err != nil {
			return err
		} else if err := c.checkSaved(path); err != nil {
			return err
		}
		if now, _ := disk.Read(c.ctx, path, 1, 0, maxTextBytes); now != present || disk.Stamp(path) != stamp || disk.Resolve(path) != path {
			return errChanged(path)
		} else if err := disk.Write(path, format.Join(kept)); err != nil {
			return err
		}
		if id != 0 {
			_, _ = c.act[any]("edits.refresh", id) // the file is written; the editor notices by itself, if later
		}
		return nil
	}}, nil
}

// note says what a diff of the lines would not show.
func note(path string, old, format patch.Format) string {
	switch {
	case disk.Stamp(path) == "":
		return "new file"
	case old.CRLF != format.CRLF:
		return "to CRLF"
	case old.BOM != format.BOM:
		return "adds a BOM"
	case old.EOL && !format.EOL:
		return "drops the final newline"
	case !old.EOL && format.EOL:
		return "adds a final newline"
	}
	return ""
}

func errUnsaved(b buffer) error {
	return fmt.Errorf("nothing was changed: %s has unsaved changes; edit the buffer instead, or have it saved first", b)
}

// checkSaved returns nil if no buffer at or under a resolved path has unsaved changes.
func (c *call) checkSaved(path string) error {
	buffers, err := c.query[[]buffer]("buffers.list")
	for _, b := range buffers {
		if b.Modified && disk.Within(path, b.place()) {
			return errUnsaved(b)
		}
	}
	return err
}
