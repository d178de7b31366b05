package editor

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/printable"
)

// buffer is a loaded buffer at one moment. Agents get the fields with JSON names.
type buffer struct {
	ID       int    `json:"id" msgpack:"id"`
	Name     string `json:"name" msgpack:"name"`
	Active   bool   `json:"active" msgpack:"active" jsonschema:"it is in the code window, and so the default of the other tools"`
	Modified bool   `json:"modified" msgpack:"modified"`
	Filetype string `json:"filetype" msgpack:"filetype"`
	Lines    int    `json:"lines" msgpack:"lines"`

	Listed     bool   `json:"-" msgpack:"listed"`
	Buftype    string `json:"-" msgpack:"buftype"`
	Modifiable bool   `json:"-" msgpack:"modifiable"`
	ReadOnly   bool   `json:"-" msgpack:"readonly"`
	CRLF       bool   `json:"-" msgpack:"crlf"`
	EOL        bool   `json:"-" msgpack:"eol"`
	BOM        bool   `json:"-" msgpack:"bom"`
	Outdated   bool   `json:"-" msgpack:"outdated"` // its file has changed since it was read or written
	// Version changes with the text alone; changedtick also counts saves. It is
	// only set for a buffer that was asked for by itself.
	Version int `json:"-" msgpack:"version"`
}

// place returns what is approved when a call touches the buffer: its file, or ""
// for a new buffer without one. A terminal or a plugin's buffer may show anything,
// so it gets a description that lies in no project.
func (b buffer) place() string {
	switch {
	case b.Buftype == "" && b.Name == "":
		return ""
	case (b.Buftype == "" || b.Buftype == "help") && filepath.IsAbs(b.Name):
		return disk.Resolve(b.Name)
	}
	return strings.TrimSpace(fmt.Sprintf("%s buffer %d %s", b.Buftype, b.ID, b.Name))
}

func (b buffer) String() string {
	return fmt.Sprintf("buffer %d (%s)", b.ID, cmp.Or(b.Name, "[No Name]"))
}

// state is what [chats.see] remembers of a buffer.
func (b buffer) state() (what, state string) {
	return strconv.Itoa(b.ID), strconv.Itoa(b.Version)
}

func (c *call) seeBuffer(b buffer) {
	what, state := b.state()
	c.chats.see(c.caller.Chat, what, state)
}

func (c *call) knowsBuffer(b buffer) (ever, current bool) {
	what, state := b.state()
	return c.chats.knows(c.caller.Chat, what, state)
}

func (c *call) knowsFile(path string) (ever, current bool) {
	return c.chats.knows(c.caller.Chat, path, disk.Stamp(path))
}

// permittedBuffer returns a buffer that the call may touch; 0 is the code window's.
func (c *call) permittedBuffer(id int) (buffer, error) {
	b, err := c.query[buffer]("buffers.get", id)
	if err != nil {
		return b, err
	}
	return b, c.permit(b.place())
}

// bufferOf returns the id of the buffer that holds a resolved path, or 0.
func (c *call) bufferOf(path string) (int, error) {
	buffers, err := c.query[[]buffer]("buffers.list")
	if i := slices.IndexFunc(buffers, func(b buffer) bool { return b.place() == path }); i >= 0 {
		return buffers[i].ID, nil
	}
	return 0, err
}

// excerpt is a buffer with some of its lines, taken at one moment.
type excerpt struct {
	Buffer   buffer `msgpack:"buffer"`
	Text     string `msgpack:"text"` // the lines, with "\n" between them
	TooLarge bool   `msgpack:"too_large"`
}

// excerpt returns lines first to last, where a last of 0 is the end.
func (c *call) excerpt(b buffer, first, last int) (excerpt, error) {
	e, err := c.query[excerpt]("buffers.read", b.ID, first, last, maxTextBytes)
	switch {
	case err != nil:
	case e.Buffer.Name != b.Name:
		err = fmt.Errorf("%s has been renamed meanwhile", b)
	case e.TooLarge:
		err = errTooLarge("the text of "+b.String(), "; it can only be read in parts, with start_line and end_line")
	}
	return e, err
}

type bufferList struct {
	Buffers []buffer `json:"buffers"`
}

func listBuffers(c *call, _ struct{}) (bufferList, error) {
	if err := c.permit(); err != nil {
		return bufferList{}, err
	}
	buffers, err := c.query[[]buffer]("buffers.list")
	return bufferList{append([]buffer{}, slices.DeleteFunc(buffers, func(b buffer) bool { return !b.Listed })...)}, err
}

type bufferChoice struct {
	Buffer int `json:"buffer,omitempty" jsonschema:"a buffer's id; by default the buffer in the code window"`
}

type lineRange struct {
	StartLine int `json:"start_line,omitempty" jsonschema:"the first line, counting from 1"`
	EndLine   int `json:"end_line,omitempty" jsonschema:"the last line, inclusive; by default the end"`
}

func (r lineRange) bounds() (first, last int, _ error) {
	if r.EndLine != 0 && r.EndLine < r.StartLine {
		return 0, 0, errors.New("end_line is before start_line")
	}
	return max(r.StartLine, 1), r.EndLine, nil
}

type readBufferInput struct {
	bufferChoice
	lineRange
}

func readBuffer(c *call, in readBufferInput) (text, error) {
	first, last, err := in.bounds()
	if err != nil {
		return "", err
	}
	b, err := c.permittedBuffer(in.Buffer)
	if err != nil {
		return "", err
	}
	e, err := c.excerpt(b, first, last)
	if err != nil {
		return "", err
	} else if b = e.Buffer; first > b.Lines {
		return "", fmt.Errorf("%s has only %d lines", b, b.Lines)
	}

	out := make([]byte, 0, len(e.Text)+8*strings.Count(e.Text, "\n")+len(b.Name)+64)
	out = fmt.Appendf(out, "# buffer %d %s (%d lines)", b.ID, printable.Line(cmp.Or(b.Name, "[No Name]")), b.Lines)
	number := int64(first)
	for line := range strings.SplitSeq(e.Text, "\n") {
		out = append(append(strconv.AppendInt(append(out, '\n'), number, 10), '\t'), line...)
		number++
	}
	if len(out) > 2*maxTextBytes { // millions of short lines
		return "", errTooLarge("the numbered text of "+b.String(), "; read it in parts, with start_line and end_line")
	}
	c.seeBuffer(b)
	return text(out), nil
}

type position struct {
	Buffer int `json:"buffer" msgpack:"buffer"`
	Line   int `json:"line" msgpack:"line" jsonschema:"counting from 1"`
	Col    int `json:"col" msgpack:"col" jsonschema:"in bytes, counting from 0"`
}

func getCursor(c *call, _ struct{}) (position, error) {
	if err := c.permit(); err != nil {
		return position{}, err
	}
	return c.query[position]("windows.cursor")
}

type span struct {
	StartLine int `json:"start_line" msgpack:"start_line"`
	StartCol  int `json:"start_col" msgpack:"start_col"`
	EndLine   int `json:"end_line" msgpack:"end_line"`
	EndCol    int `json:"end_col" msgpack:"end_col"`
}

type selection struct {
	Buffer int    `json:"buffer" msgpack:"buffer"`
	Range  *span  `json:"range" msgpack:"range" jsonschema:"its two ends: lines count from 1, columns are bytes from 0; null if nothing was ever selected"`
	Text   string `json:"text" msgpack:"text"`
	Kind   string `json:"kind,omitempty" msgpack:"kind" jsonschema:"characters, lines or block"`
	Active bool   `json:"active" msgpack:"active" jsonschema:"the user is still selecting"`
}

func getSelection(c *call, in bufferChoice) (selection, error) {
	b, err := c.permittedBuffer(in.Buffer)
	if err != nil {
		return selection{}, err
	}
	s, err := c.query[selection]("selection.get", b.ID)
	if len(s.Text) > maxBatchBytes {
		return selection{}, fmt.Errorf("the selection, lines %d to %d, is larger than the limit of %d MiB", s.Range.StartLine, s.Range.EndLine, maxBatchBytes>>20)
	}
	return s, err
}
