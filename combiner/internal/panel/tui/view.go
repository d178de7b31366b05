package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
)

// maxHeader keeps a long fault in the config from pushing the servers out.
const maxHeader = 6

func (m *model) View() tea.View {
	lines := m.above()
	for i := m.top; i < m.top+m.listHeight(); i++ {
		switch {
		case i >= len(m.panel.Rows):
			lines = append(lines, "")
		case i == m.cursor:
			line := ansi.Strip(draw(m.panel.Rows[i]))
			lines = append(lines, ansi.Style{}.Reverse(true).Styled(line+strings.Repeat(" ", max(0, m.query.Width-ansi.StringWidth(line)))))
		default:
			lines = append(lines, draw(m.panel.Rows[i]))
		}
	}
	lines = append(lines, m.below()...)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.query.Width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

// above returns the lines over the list.
func (m *model) above() (lines []string) {
	header := slices.Clone(m.panel.Header[:min(len(m.panel.Header), maxHeader)])
	if m.lost != nil {
		header = append([]control.Row{{Lead: "✗ ", Tone: control.Bad, Text: plain.Line(m.lost.Error()), Detail: "  trying again"}}, header[min(1, len(header)):]...)
	}
	for _, row := range header {
		lines = append(lines, draw(row))
	}
	return append(lines, m.rule(fmt.Sprintf("%s · row %d of %d", m.panel.Summary, m.cursor+1, len(m.panel.Rows))))
}

// below returns those under it.
func (m *model) below() []string {
	lines := append([]string{m.rule("calls")}, make([]string, m.query.Calls)...)
	for i, call := range m.panel.Calls[:min(len(m.panel.Calls), m.query.Calls)] {
		lines[1+i] = draw(call)
	}
	status, keys := m.message, "↑↓ move · enter expand · e on/off · x restart · c copy · / filter · q close"
	switch {
	case m.typing:
		status, keys = "/"+m.query.Search+"█", "↑↓ move · enter keep the filter · esc clear it"
	case m.failed:
		status = paint(control.Bad, status)
	case status == "" && m.query.Search != "":
		status = "/" + m.query.Search + dim("  esc clears it")
	case status == "" && m.query.Token != "":
		status = dim("s on/off in this chat · r refresh")
	}
	return append(lines, status, dim(keys))
}

func (m *model) listHeight() int { return max(1, m.height-len(m.above())-len(m.below())) }

// scroll keeps the cursor on a row, and that in sight with some of what follows, such as an opened server's tools.
func (m *model) scroll() {
	height := m.listHeight()
	m.cursor = max(0, min(m.cursor, len(m.panel.Rows)-1))
	m.top = max(0, min(max(m.top, m.cursor+height/3-height+1), m.cursor, len(m.panel.Rows)-height))
}

func (m *model) rule(title string) string {
	return dim("── " + title + " " + strings.Repeat("─", max(0, m.query.Width-ansi.StringWidth(title)-4)))
}

func draw(row control.Row) string { return paint(row.Tone, row.Lead) + row.Text + dim(row.Detail) }

func paint(tone control.Tone, text string) string {
	if colour, has := map[control.Tone]ansi.BasicColor{control.Good: ansi.Green, control.Busy: ansi.Yellow, control.Bad: ansi.Red}[tone]; has {
		return ansi.Style{}.ForegroundColor(colour).Styled(text)
	}
	return dim(text)
}

func dim(text string) string { return ansi.Style{}.Faint().Styled(text) }
