package editor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/link"
)

type diagnostic struct {
	Severity string `json:"severity" msgpack:"severity" jsonschema:"ERROR, WARN, INFO or HINT"`
	Range    span   `json:"range" msgpack:"range" jsonschema:"lines count from 1; columns are bytes from 0, and end_col is exclusive"`
	Code     string `json:"code,omitempty" msgpack:"code"`
	Source   string `json:"source,omitempty" msgpack:"source"`
	Message  string `json:"message" msgpack:"message"`
	Rank     int    `json:"-" msgpack:"rank"` // 1 is the most severe
}

func (d diagnostic) compare(line, col int) int {
	return cmp.Or(cmp.Compare(d.Range.StartLine, line), cmp.Compare(d.Range.StartCol, col))
}

// report is the diagnostics of one buffer, which need not be loaded.
type report struct {
	Buffer      buffer       `msgpack:"buffer"`
	Diagnostics []diagnostic `msgpack:"diagnostics"`
	Updates     int          `msgpack:"updates"` // grows whenever a source reports
	Watched     bool         `msgpack:"watched"` // some source is likely to report after a change
}

// sorted returns the diagnostics by position, and never nil.
func (r report) sorted() []diagnostic {
	list := append([]diagnostic{}, r.Diagnostics...)
	slices.SortStableFunc(list, func(a, b diagnostic) int { return a.compare(b.Range.StartLine, b.Range.StartCol) })
	return list
}

type diagnosticsInput struct {
	Scope string `json:"scope,omitempty" jsonschema:"by default, buffer"`
	bufferChoice
}

type diagnosticsResult struct {
	Scope       string `json:"scope"`
	Buffer      int    `json:"buffer,omitempty"`
	Diagnostics any    `json:"diagnostics" jsonschema:"a list of {severity, range, code, source, message}; for the workspace, a map from file names to such lists"`
	Withheld    int    `json:"withheld,omitempty" jsonschema:"how many were left out, as their files are outside the working directory"`
}

func getDiagnostics(c *call, in diagnosticsInput) (diagnosticsResult, error) {
	if in.Scope == "workspace" {
		return workspaceDiagnostics(c, struct{}{})
	}
	b, err := c.permittedBuffer(in.Buffer)
	if err != nil {
		return diagnosticsResult{}, err
	}
	r, err := c.query[report]("diagnostics.of", b.ID)
	if len(r.Diagnostics) > maxDiagnostics {
		err = fmt.Errorf("%s has more than the limit of %d diagnostics", b, maxDiagnostics)
	}
	return diagnosticsResult{Scope: "buffer", Buffer: b.ID, Diagnostics: r.sorted()}, err
}

func workspaceDiagnostics(c *call, _ struct{}) (diagnosticsResult, error) {
	if err := c.permit(); err != nil {
		return diagnosticsResult{}, err
	}
	reports, err := c.query[[]report]("diagnostics.all")
	byName, total := map[string][]diagnostic{}, 0
	result := diagnosticsResult{Scope: "workspace", Diagnostics: byName}
	for _, r := range reports {
		if c.isOutside(r.Buffer.place()) { // messages quote the text
			result.Withheld += len(r.Diagnostics)
			continue
		}
		byName[cmp.Or(r.Buffer.Name, r.Buffer.String())] = r.sorted()
		total += len(r.Diagnostics)
	}
	if total > maxDiagnostics {
		err = fmt.Errorf("the workspace has more than the limit of %d diagnostics; ask for one buffer's", maxDiagnostics)
	}
	return result, err
}

// aftermath tells an agent what its edit led to.
type aftermath struct {
	UserChanges string       `json:"user_changes,omitempty" jsonschema:"if the user changed the edit before accepting it: a unified diff from what you proposed to what was kept"`
	Diagnostics []diagnostic `json:"diagnostics" jsonschema:"the buffer's, after the edit; the most severe first"`
	Omitted     int          `json:"diagnostics_omitted,omitempty" jsonschema:"how many more there are"`
	Stale       bool         `json:"diagnostics_stale,omitempty" jsonschema:"no source has reported since the edit, so they may describe the earlier text"`
}

// awaitDiagnostics gives the sources a moment to catch up with an edit, and fills in
// a. The edit is made, so nothing here may fail the call or hold it up for long.
func (c *call) awaitDiagnostics(a *aftermath, last report) {
	const quiet = 150 * time.Millisecond // a server often clears its diagnostics before it sends new ones
	a.Stale = last.Watched
	for deadline := time.Now().Add(diagnosticsWait); last.Watched && time.Now().Before(deadline); {
		time.Sleep(quiet)
		now, err := c.link.Call[report](c.ctx, link.Func{Name: "diagnostics.of"}, last.Buffer.ID)
		if err != nil || !a.Stale && now.Updates == last.Updates {
			break
		} else if now.Updates != last.Updates {
			last, a.Stale = now, false
		}
	}
	list := last.sorted()
	slices.SortStableFunc(list, func(a, b diagnostic) int { return cmp.Compare(a.Rank, b.Rank) })
	a.Diagnostics, a.Omitted = list[:min(len(list), maxEditDiagnostics)], max(0, len(list)-maxEditDiagnostics)
}
