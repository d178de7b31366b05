// Package panel turns the gateway's state into lines of text, and runs what a
// panel's keys ask for. The terminal's, Pi's and Neovim's panels only draw its rows.
package panel

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// leastGap keeps a watched daemon under load from drawing more than an eye can follow.
	leastGap = 50 * time.Millisecond
	// lookAgain catches what nothing announces: a server's output, and the steps of a login.
	lookAgain = 2 * time.Second
)

// Source is the daemon that a panel shows.
type Source struct {
	Gateway *gateway.Gateway
	Address string // its host and port
}

// Watch returns a chat's panel, once that is not the version in q.After or ctx has ended.
func (s Source) Watch(ctx context.Context, id chat.ID, q control.PanelQuery) *control.Panel {
	ctx, cancel := context.WithTimeout(ctx, control.PanelWait)
	defer cancel()
	for {
		if q.After != "" {
			time.Sleep(leastGap)
		}
		changed := s.Gateway.Changed(q.Calls > 0)
		panel := s.draw(id, q)
		if panel.Version != q.After {
			return panel
		}
		select {
		case <-changed:
		case <-time.After(lookAgain):
		case <-ctx.Done():
			return panel
		}
	}
}

// drawing is one panel in the making.
type drawing struct {
	control.PanelQuery
	health  *control.Health
	sight   *gateway.Sight
	editors []control.Editor
}

func (s Source) draw(id chat.ID, q control.PanelQuery) *control.Panel {
	d := &drawing{q, s.Gateway.Health(true), s.Gateway.Glance(id), s.Gateway.Editors().List()}
	d.health.Servers = s.Gateway.WithEditors(d.health.Servers)
	panel := &control.Panel{BootID: d.health.BootID, Header: d.header(s.Address, id), Rows: d.servers(), Calls: []control.Row{}}
	panel.Summary, panel.Compact = d.summary()
	if q.Calls > 0 {
		for _, call := range s.Gateway.Calls() {
			if len(panel.Calls) < q.Calls && (id == chat.ID{} || call.Chat == id.String()) {
				panel.Calls = append(panel.Calls, callRow(call))
			}
		}
	}
	panel.Version = wire.Marshal(panel).Digest()[:16]
	return panel
}

func (d *drawing) header(address string, id chat.ID) []control.Row {
	rows := []control.Row{{
		ID: "connection", Kind: control.NoteRow, Lead: "● ", Tone: control.Good, Text: "connected to " + address,
		Detail: "  mcp-combiner " + plain.Line(d.health.Version), Copy: address,
	}}
	if token := plain.Line(id.String()); token != "" {
		rows = append(rows,
			control.Row{ID: "token", Kind: control.NoteRow, Lead: "  chat    ", Text: token, Copy: token},
			control.Row{ID: "filter", Kind: control.NoteRow, Lead: "  filter  ", Text: describeFilter(&d.sight.State.Filter)})
	}
	if d.health.ConfigError != "" {
		rows = append(rows, d.note("config", "✗ ", control.Bad, "the last good config stays in force: "+d.health.ConfigError)...)
	}
	return rows
}

func describeFilter(filter *chat.Filter) string {
	var clauses []string
	for layer, rule := range filter {
		if rule.Allow != nil {
			clauses = append(clauses, fmt.Sprintf("%s allows %s", chat.Layer(layer), cmp.Or(strings.Join(rule.Allow, ", "), "none")))
		}
		if len(rule.Deny) > 0 {
			clauses = append(clauses, fmt.Sprintf("%s hides %s", chat.Layer(layer), strings.Join(rule.Deny, ", ")))
		}
	}
	return plain.Line(cmp.Or(strings.Join(clauses, "; "), "none: all servers are exposed"))
}

// note returns the rows of a text that must be read whole.
func (d *drawing) note(id, lead string, tone control.Tone, text string) (rows []control.Row) {
	text = plain.Line(text)
	wrapped, indent := text, ansi.StringWidth(lead)
	if d.Width > 0 {
		wrapped = ansi.Wrap(text, max(d.Width-indent, 20), "")
	}
	for i, line := range strings.Split(wrapped, "\n") {
		rows = append(rows, control.Row{ID: fmt.Sprint(id, "/", i), Kind: control.NoteRow, Lead: lead, Tone: tone, Text: line, Copy: text})
		lead = strings.Repeat(" ", indent)
	}
	return rows
}

// summary counts what the chat has. A sleeping server is ready, as a call wakes it.
func (d *drawing) summary() (full, compact string) {
	var enabled, ready, tools int
	for name, server := range d.health.Servers {
		if !server.Disabled && (name != control.EditorServer || len(d.editors) > 0) && d.sight.State.Filter.Shows(name) {
			enabled, tools = enabled+1, tools+server.Tools
			if server.State == control.Ready || server.State == control.Sleeping {
				ready++
			}
		}
	}
	return fmt.Sprintf("%s enabled (%d ready) · %s", plain.Count(enabled, "server"), ready, plain.Count(tools, "tool")), fmt.Sprintf("MCP %d/%d", ready, enabled)
}

func callRow(call control.Call) control.Row {
	row := control.Row{ID: fmt.Sprint("call/", call.Time.UnixNano()), Kind: control.CallRow, Server: call.Server, Lead: "✗ ", Tone: control.Bad}
	took := time.Duration(call.DurationMS * float64(time.Millisecond))
	outcome := fmt.Sprint(call.Outcome, ", ", took.Round(time.Millisecond/10))
	switch call.Outcome {
	case "":
		row.Lead, row.Tone, outcome = "◌ ", control.Busy, "running"
	case control.OK, control.InputRequired:
		row.Lead, row.Tone = "✓ ", control.Good
	}
	row.Copy = plain.Line(plain.Start(cmp.Or(call.Tool, strings.TrimSpace(call.Server+" (resource)")), summaryBytes))
	row.Text = call.Time.Format(time.TimeOnly) + " " + row.Copy
	row.Detail = "  " + outcome + "  " + plain.Line(plain.Start(call.Client, summaryBytes))
	return row
}
