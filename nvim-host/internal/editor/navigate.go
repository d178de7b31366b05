package editor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
)

type shown struct {
	Buffer int `json:"buffer" msgpack:"buffer"`
	Window int `json:"window" msgpack:"window"`
	Line   int `json:"line" msgpack:"line"`
	Col    int `json:"col" msgpack:"col"`
}

type openInput struct {
	pathChoice
	Line int `json:"line,omitempty" jsonschema:"where to put the cursor, counting from 1"`
}

type opened struct {
	Buffer int    `json:"buffer"`
	Window int    `json:"window"`
	Path   string `json:"path"`
}

func openFile(c *call, in openInput) (opened, error) {
	path, err := c.permittedPath(in.Path)
	if err != nil {
		return opened{}, err
	}
	id, err := c.bufferOf(path)
	if err != nil {
		return opened{}, err
	} else if id != 0 {
		at, err := c.act[shown]("windows.show", id, in.Line, 0)
		return opened{at.Buffer, at.Window, path}, err
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return opened{}, err
	case !info.Mode().IsRegular():
		return opened{}, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxTextBytes:
		return opened{}, errTooLarge(path, "")
	}
	at, err := c.act[shown]("windows.open", path, in.Line)
	return opened{at.Buffer, at.Window, path}, err
}

type cursorInput struct {
	Line int `json:"line" jsonschema:"counting from 1"`
	Col  int `json:"col,omitempty" jsonschema:"in bytes, counting from 0"`
	bufferChoice
}

func setCursor(c *call, in cursorInput) (shown, error) {
	b, err := c.permittedBuffer(in.Buffer)
	if err != nil {
		return shown{}, err
	}
	return c.act[shown]("windows.show", b.ID, in.Line, in.Col)
}

type gotoInput struct {
	Direction string `json:"direction,omitempty" jsonschema:"by default next; next and prev wrap around"`
	Severity  string `json:"severity,omitempty" jsonschema:"only diagnostics of this severity"`
}

type arrival struct {
	Direction string `json:"direction"`
	position
	Diagnostic diagnostic `json:"diagnostic"`
}

func gotoDiagnostic(c *call, in gotoInput) (arrival, error) {
	from, err := c.query[position]("windows.cursor")
	if err != nil {
		return arrival{}, err
	}
	b, err := c.permittedBuffer(from.Buffer)
	if err != nil {
		return arrival{}, err
	}
	r, err := c.query[report]("diagnostics.of", b.ID)
	if err != nil {
		return arrival{}, err
	}
	list := slices.DeleteFunc(r.sorted(), func(d diagnostic) bool { return in.Severity != "" && d.Severity != in.Severity })
	if len(list) == 0 {
		return arrival{}, fmt.Errorf("%s has no such diagnostics", b)
	}

	direction, i := cmp.Or(in.Direction, "next"), 0
	switch direction {
	case "next":
		i = slices.IndexFunc(list, func(d diagnostic) bool { return d.compare(from.Line, from.Col) > 0 })
	case "prev":
		slices.Reverse(list)
		i = slices.IndexFunc(list, func(d diagnostic) bool { return d.compare(from.Line, from.Col) < 0 })
	}
	for tries := 1; ; tries++ {
		d := list[(max(i, 0)+tries-1)%len(list)]
		to, err := c.act[position]("windows.show", b.ID, d.Range.StartLine, d.Range.StartCol)
		// One that lies past the end of a line, as a missing ";" does, leaves the
		// cursor before itself, and would be "next" for ever.
		if err != nil || to != from || direction != "next" || tries == len(list) {
			return arrival{direction, to, d}, err
		}
	}
}
