// Package tui is the panel in a terminal.
package tui

import (
	"context"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
)

// retryGap is the time between attempts to reach a daemon that has gone.
const retryGap = 500 * time.Millisecond

// Run shows the panel of a chat, or with no token of all, until the user closes it or ctx ends.
func Run(ctx context.Context, client *control.Client, token string) error {
	requests, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{ctx: requests, client: client, query: control.PanelQuery{Token: token}, abandon: func() {}}
	if _, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler()).Run(); ctx.Err() == nil {
		return err
	}
	return nil
}

type model struct {
	ctx    context.Context
	client *control.Client

	query   control.PanelQuery
	round   int // of the latest request; the answers to earlier ones are dropped
	abandon context.CancelFunc
	panel   control.Panel
	lost    error // why the panel is not up to date

	height, cursor, top int
	typing              bool   // keys go to the search
	message             string // what the last key has done
	failed              bool
}

// drawn is the daemon's answer to a request for the panel.
type drawn struct {
	round int
	panel *control.Panel
	err   error
}

// acted is its answer to an action.
type acted struct {
	outcome *control.PanelOutcome
	err     error
}

func (m *model) Init() tea.Cmd { return nil } // the window's size comes first

// request replaces the pending request. The answer waits until the panel is no longer after.
func (m *model) request(after string, delay time.Duration) tea.Cmd {
	m.abandon()
	ctx, cancel := context.WithCancel(m.ctx)
	m.round, m.abandon = m.round+1, cancel
	round, query := m.round, m.query
	query.After = after
	return tea.Tick(delay, func(time.Time) tea.Msg {
		panel, err := m.client.Panel(ctx, query)
		return drawn{round, panel, err}
	})
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	defer m.scroll()
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.height, m.query.Width, m.query.Calls = message.Height, message.Width, message.Height/8
		return m, m.request("", 0)
	case drawn:
		return m, m.receive(message)
	case acted:
		if m.failed = message.err != nil; m.failed {
			m.message = plain.Line(message.err.Error())
		} else {
			m.message = plain.Line(message.outcome.Message)
		}
	case tea.PasteMsg:
		if m.typing {
			return m, m.search(m.query.Search + plain.Line(message.Content))
		}
	case tea.KeyPressMsg:
		m.message, m.failed = "", false
		if m.typing {
			return m, m.typed(message)
		}
		return m, m.pressed(message.String())
	}
	return m, nil
}

func (m *model) receive(answer drawn) tea.Cmd {
	if answer.round != m.round {
		return nil
	} else if m.lost = answer.err; m.lost != nil {
		if errors.Is(m.lost, control.ErrUnreachable) {
			m.lost = errors.New("no combiner answers at " + m.client.Base())
		}
		return m.request("", retryGap)
	}
	was := m.selected()
	m.panel = *answer.panel
	// If its row has gone, as when a server is closed, the cursor goes to that server.
	for _, id := range []string{"server/" + was.Server, was.ID} {
		if i := slices.IndexFunc(m.panel.Rows, func(row control.Row) bool { return row.ID == id }); i >= 0 && (!m.typing || m.cursor > 0) {
			m.cursor = i
		}
	}
	return m.request(m.panel.Version, 0)
}

func (m *model) selected() control.Row {
	if m.cursor < len(m.panel.Rows) {
		return m.panel.Rows[m.cursor]
	}
	return control.Row{}
}

func (m *model) search(text string) tea.Cmd {
	m.query.Search, m.cursor = text, 0
	return m.request("", 0)
}

// typed handles a key while the search has the keyboard.
func (m *model) typed(key tea.KeyPressMsg) tea.Cmd {
	switch search := m.query.Search; {
	case key.Text != "":
		return m.search(search + key.Text)
	case key.Code == tea.KeyBackspace:
		_, size := utf8.DecodeLastRuneInString(search)
		return m.search(search[:len(search)-size])
	case key.Code == tea.KeyEnter:
		m.typing = false
		return nil
	case key.Code == tea.KeyEscape:
		m.typing = false
		return m.search("")
	}
	return m.pressed(key.String())
}

func (m *model) pressed(key string) tea.Cmd {
	row, page, all := m.selected(), m.listHeight(), len(m.panel.Rows)
	m.cursor += map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page, "home": -all, "g": -all, "end": all, "G": all}[key]
	switch {
	case key == "esc" && m.query.Search != "":
		m.query.Search = ""
		return m.request("", 0)
	case key == "q" || key == "esc" || key == "ctrl+c":
		return tea.Quit
	case key == "/":
		m.typing = true
	case key == "r":
		m.message = "Refreshed."
		return m.request("", 0)
	case key == "enter" && row.Kind == control.ServerRow:
		open := slices.DeleteFunc(slices.Clone(m.query.Open), func(name string) bool { return name == row.Server })
		if len(open) == len(m.query.Open) || m.query.Search != "" {
			open = append(open, row.Server)
		}
		m.query.Open, m.query.Search = open, ""
		return m.request("", 0)
	case (key == "enter" || key == "c") && row.Copy != "":
		m.message = "Copied " + row.Copy
		return tea.SetClipboard(row.Copy)
	}
	action := control.PanelAction{Server: row.Server, Token: m.query.Token}
	if action.Action = map[string]control.Action{"e": control.Toggle, "s": control.ToggleSession, "x": control.Restart}[key]; action.Action == "" || row.Server == "" {
		return nil
	} else if row.Kind == control.ItemRow { // it would seem to be about the tool
		m.message = "That key acts on a whole server; move up to " + plain.Line(row.Server) + "."
		return nil
	}
	m.message = "Working on " + plain.Line(row.Server) + "…"
	return func() tea.Msg {
		outcome, err := m.client.Act(m.ctx, action)
		return acted{outcome, err}
	}
}
