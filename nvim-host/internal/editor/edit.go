package editor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/patch"
)

// changeBuffer carries out the edit that rewrite makes of a buffer's lines.
func (c *call) changeBuffer(b buffer, rewrite func(now buffer, lines []string) ([]string, error)) (buffer, aftermath, error) {
	review, err := c.permitEdit(b.place())
	if err != nil {
		return b, aftermath{}, err
	}
	var result applied
	var a aftermath
	a.UserChanges, err = c.carryOut(review, func() (proposal, error) {
		now, before, err := c.editable(b)
		if err != nil {
			return proposal{}, err
		}
		after, err := rewrite(now, before)
		return proposal{place: b.place(), buffer: b.ID, before: before, after: after, commit: func(kept []string) (err error) {
			result, err = c.apply(now, before, kept, nil)
			return err
		}}, err
	})
	if err == nil {
		c.awaitDiagnostics(&a, result.Report)
	}
	return result.Buffer, a, err
}

type editInput struct {
	Diff string `json:"diff" jsonschema:"blocks of: the line '<<<<<<< SEARCH', the old text, the line '=======', the new text, the line '>>>>>>> REPLACE'. In order, each replaces the first exact match of its old text"`
	bufferChoice
	Path string `json:"path,omitempty" jsonschema:"instead of buffer: a file that is open"`
}

type edited struct {
	Buffer    int   `json:"buffer"`
	Blocks    int   `json:"blocks"`
	Applied   int   `json:"applied"`
	Unmatched []int `json:"unmatched" jsonschema:"always empty, as a block that does not match fails the call"`
	aftermath
}

// editBuffer needs no proof that the agent has read the buffer: it matches against
// the text of the moment, so it replaces nothing that the agent has not quoted.
func editBuffer(c *call, in editInput) (edited, error) {
	blocks, err := patch.Parse(in.Diff)
	if err != nil {
		return edited{}, err
	}
	b, err := c.bufferByIDOrPath(in.Buffer, in.Path)
	if err != nil {
		return edited{}, err
	}
	b, a, err := c.changeBuffer(b, func(now buffer, lines []string) ([]string, error) {
		after, unmatched, err := patch.Apply(lines, blocks, maxTextBytes)
		if errors.Is(err, patch.ErrTooLarge) {
			return nil, errTooLarge("the edited text", "")
		} else if len(unmatched) > 0 {
			return nil, fmt.Errorf("nothing was changed: of %d blocks, these do not match %s: %v. The old text must be exact, "+
				"spaces and tabs included, and may be empty only for an empty buffer", len(blocks), now, unmatched)
		}
		return after, err
	})
	return edited{b.ID, len(blocks), len(blocks), []int{}, a}, err
}

func (c *call) bufferByIDOrPath(id int, path string) (buffer, error) {
	if path != "" {
		path, err := c.resolve(path)
		if err != nil {
			return buffer{}, err
		}
		switch open, err := c.bufferOf(path); {
		case err != nil:
			return buffer{}, err
		case open == 0:
			return buffer{}, fmt.Errorf("%s is not open; use open_file first", path)
		case id != 0 && id != open:
			return buffer{}, fmt.Errorf("buffer %d does not hold %s; give either buffer or path", id, path)
		default:
			id = open
		}
	}
	return c.query[buffer]("buffers.get", id)
}

type linesInput struct {
	StartLine int      `json:"start_line" jsonschema:"the first line to replace, counting from 1"`
	EndLine   int      `json:"end_line" jsonschema:"the last line to replace, inclusive; start_line - 1 inserts before start_line"`
	Lines     []string `json:"lines" jsonschema:"the new lines; none deletes"`
	bufferChoice
}

type linesSet struct {
	Buffer       int   `json:"buffer"`
	Replaced     []int `json:"replaced" jsonschema:"the first and last line, after clamping to the buffer"`
	NewLineCount int   `json:"new_line_count" jsonschema:"of the whole buffer"`
	aftermath
}

// setBufferLines goes by numbers, which only mean something in the text that the
// agent knows: what it last read or left in the buffer, or else the saved file.
func setBufferLines(c *call, in linesInput) (linesSet, error) {
	replacement := strings.Join(in.Lines, "\n")
	switch {
	case in.EndLine < in.StartLine-1:
		return linesSet{}, errors.New("end_line must be at least start_line - 1, which inserts")
	case len(replacement) > maxTextBytes:
		return linesSet{}, errTooLarge("the new text", "")
	case len(in.Lines) > 0:
		in.Lines = strings.Split(replacement, "\n")
	}
	if _, err := c.act[any]("edits.refresh", in.Buffer); err != nil {
		return linesSet{}, err
	}
	b, err := c.query[buffer]("buffers.get", in.Buffer)
	if err != nil {
		return linesSet{}, err
	}
	ever, current := c.knowsBuffer(b)
	if !ever && b.Modified {
		return linesSet{}, fmt.Errorf("nothing was changed: %s has unsaved text that you have not seen; use read_buffer first", b)
	} else if !ever {
		ever, current = c.knowsFile(b.place())
	}
	if ever && !current {
		return linesSet{}, errChanged(b)
	}

	first, last := min(in.StartLine, b.Lines+1), min(in.EndLine, b.Lines)
	after, a, err := c.changeBuffer(b, func(now buffer, lines []string) ([]string, error) {
		if now.Version != b.Version { // even by this chat's own edit, if that was sent alongside
			return nil, errChanged(b)
		} else if lines = slices.Concat(lines[:first-1], in.Lines, lines[last:]); len(lines) == 0 {
			return []string{""}, nil
		}
		return lines, nil
	})
	return linesSet{b.ID, []int{first, last}, after.Lines, a}, err
}

type saved struct {
	Buffer int  `json:"buffer"`
	Saved  bool `json:"saved"`
}

func saveBuffer(c *call, in bufferChoice) (saved, error) {
	b, err := c.query[buffer]("buffers.get", in.Buffer)
	switch {
	case err != nil:
		return saved{}, err
	case b.Buftype != "" || b.Name == "":
		return saved{}, fmt.Errorf("%s has no file", b)
	case b.ReadOnly:
		return saved{}, fmt.Errorf("%s is read-only", b)
	}
	if err := c.permit(b.place()); err != nil {
		return saved{}, err
	}
	err = c.holding(c.writing, func() error {
		written, err := c.act[bool]("edits.save", b)
		if err == nil && !written {
			return errOutdated(b)
		}
		return err
	})
	return saved{b.ID, true}, err
}
