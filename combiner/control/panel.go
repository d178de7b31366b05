package control

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Panel is the body of GET /panel: the combiner's state as lines that any
// interface can draw. No text in it holds a control character.
type Panel struct {
	Version string `json:"version"` // stands for all the rest
	BootID  string `json:"boot_id"`

	Header []Row `json:"header"` // the connection, the chat and its filter
	Rows   []Row `json:"rows"`   // the servers, and what the open ones offer
	Calls  []Row `json:"calls"`  // those running, then the latest

	// These are for a status line.
	Summary string `json:"summary"` // such as "14 servers enabled (13 ready) · 671 tools"
	Compact string `json:"compact"` // such as "MCP 13/14"
}

// Row is one line: Lead in the colour of Tone, then Text, then Detail dimmed.
type Row struct {
	ID     string  `json:"id"` // keeps a cursor in place from one version to the next
	Kind   RowKind `json:"kind"`
	Server string  `json:"server,omitempty"` // that it is, or belongs to
	Lead   string  `json:"lead"`             // indentation and a glyph
	Tone   Tone    `json:"tone,omitempty"`
	Text   string  `json:"text"`
	Detail string  `json:"detail,omitempty"`
	Copy   string  `json:"copy,omitempty"` // what the user gets who copies it
	// HiddenBy is the layer of the chat's filter that hides a server, whose Text then has [HiddenLabel].
	HiddenBy string `json:"hidden_by,omitempty"`
}

// HiddenLabel marks a server that the chat does not see.
const HiddenLabel = "[session off]"

// RowKind says what a row stands for.
type RowKind string

// The kinds of row.
const (
	ServerRow RowKind = "server" // it can be opened
	ItemRow   RowKind = "item"   // a tool, a resource or a prompt
	NoteRow   RowKind = "note"
	CallRow   RowKind = "call"
)

// Tone says how well things stand; "" is neutral.
type Tone string

// The tones.
const (
	Good Tone = "good"
	Busy Tone = "busy"
	Bad  Tone = "bad"
)

// PanelWait is the longest that the daemon waits for a change.
const PanelWait = 30 * time.Second

// PanelQuery is the parameters of GET /panel.
type PanelQuery struct {
	Token  string   // of the chat whose filter and calls to show; "" for no filter and all calls
	Search string   // leaves only what it matches, fuzzily
	Open   []string // the servers whose tools to show
	Width  int      // in columns, at which notes are wrapped; 0 for none
	Calls  int      // how many to show
	// After, if it is the present version, has the response wait for the next, for up to [PanelWait].
	After string
}

// PanelAction is the body of POST /panel: what one of a panel's keys does.
type PanelAction struct {
	Action Action `json:"action"`
	Server string `json:"server,omitempty"`
	Token  string `json:"token,omitempty"` // for [ToggleSession]
}

// Action is a change that the user can make in a panel.
type Action string

// The actions.
const (
	Toggle        Action = "toggle"         // enables or disables a server for everyone
	ToggleSession Action = "toggle_session" // shows or hides it in one chat
	Restart       Action = "restart"
	Reload        Action = "reload" // the config
)

// PanelOutcome is the response to POST /panel.
type PanelOutcome struct {
	Message string `json:"message"` // one line for the user
}

// Panel returns the lines of a panel.
func (c *Client) Panel(ctx context.Context, q PanelQuery) (*Panel, error) {
	ctx, cancel := context.WithTimeout(ctx, PanelWait+5*time.Second) // or a hung daemon would look like a quiet one
	defer cancel()
	query := url.Values{
		"token": {q.Token}, "search": {q.Search}, "open": q.Open, "after": {q.After},
		"width": {strconv.Itoa(q.Width)}, "calls": {strconv.Itoa(q.Calls)},
	}
	return c.fetch[Panel](ctx, http.MethodGet, "/panel?"+query.Encode(), nil)
}

// Act makes a change, and waits for its outcome.
func (c *Client) Act(ctx context.Context, action PanelAction) (*PanelOutcome, error) {
	return c.fetch[PanelOutcome](ctx, http.MethodPost, "/panel", action)
}
