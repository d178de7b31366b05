package control

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// Explanation is the body of GET /explain: what would become of a call.
type Explanation struct {
	Name     string `json:"name"` // as published
	Server   string `json:"server"`
	Tool     string `json:"tool"` // the server's own name, which patterns match
	Listed   bool   `json:"listed"`
	Decision string `json:"decision"` // "allow", "elicit" or "deny"
	Rule     string `json:"rule"`
	Pattern  string `json:"pattern,omitempty"`
	Reason   string `json:"reason"`
	// ElicitUnavailable is what becomes of "elicit" if the client cannot ask.
	ElicitUnavailable string `json:"elicit_unavailable,omitempty"`
}

// PinReview is the body of GET /pins/{server}: how a pinned server's tools
// differ from those that the user has approved.
type PinReview struct {
	Server  string      `json:"server"`
	Changes []PinChange `json:"changes"`
	// Digest stands for exactly these tools. An approval must quote it.
	Digest string `json:"digest"`
}

// PinChange is a tool that is new (no Approved), changed, or gone (no Current).
type PinChange struct {
	Tool     string          `json:"tool"`
	Approved json.RawMessage `json:"approved,omitempty"`
	Current  json.RawMessage `json:"current,omitempty"`
}

// Call is one line of the audit log. It holds no arguments and no results.
type Call struct {
	Time     time.Time `json:"time"`   // when it began
	Chat     string    `json:"chat"`   // its token, or "sid:" and its session id, or ""
	Client   string    `json:"client"` // as it names itself
	Method   string    `json:"method"`
	Server   string    `json:"server"`
	Tool     string    `json:"tool"`     // or prompt, as published; "" for a resource
	Decision string    `json:"decision"` // "allow", "elicit" or "deny"; "" if it had no route
	Rule     string    `json:"rule"`
	Pattern  string    `json:"pattern,omitempty"`
	// Consent is the user's answer to "elicit": "once", "session", "deny", or
	// "unavailable" if the client could not ask.
	Consent       string  `json:"consent,omitempty"`
	DurationMS    float64 `json:"duration_ms"`
	RequestBytes  int     `json:"request_bytes"`
	ResponseBytes int     `json:"response_bytes"`
	Outcome       Outcome `json:"outcome"`
}

// Outcome is how a call ended.
type Outcome string

// The outcomes.
const (
	OK            Outcome = "ok"
	ToolError     Outcome = "tool_error" // the server's result has isError
	Failed        Outcome = "error"
	Denied        Outcome = "denied"
	Cancelled     Outcome = "cancelled"
	InputRequired Outcome = "input_required" // the client is to call again with answers
)

// Flushed is the response to POST /handover/prepare.
type Flushed struct {
	Status    string `json:"status"` // "armed"
	Path      string `json:"path"`   // of the chat store
	AuditPath string `json:"audit_path"`
}

// Explain says what would become of a call to a tool by the chat with this
// token, or by a new chat if that is "".
func (c *Client) Explain(ctx context.Context, tool, token string) (*Explanation, error) {
	return c.fetch[Explanation](ctx, http.MethodGet, "/explain?"+url.Values{"tool": {tool}, "token": {token}}.Encode(), nil)
}

// ReviewPin returns what a pinned server has changed.
func (c *Client) ReviewPin(ctx context.Context, server string) (*PinReview, error) {
	return c.fetch[PinReview](ctx, http.MethodGet, "/pins/"+url.PathEscape(server), nil)
}

// ApprovePin approves the tools of a review, unless they have changed since.
func (c *Client) ApprovePin(ctx context.Context, review *PinReview) error {
	_, err := c.fetch[PinReview](ctx, http.MethodPost, "/pins/"+url.PathEscape(review.Server), PinReview{Digest: review.Digest})
	return err
}

// Flush has the daemon write all that it has not yet written.
func (c *Client) Flush(ctx context.Context) (*Flushed, error) {
	return c.fetch[Flushed](ctx, http.MethodPost, "/handover/prepare", nil)
}
