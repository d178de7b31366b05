package control

import (
	"context"
	"encoding/json"
	"net/http"
)

// UIKey names what the combiner and its clients tell each other about widgets.
//
// In a client's experimental capabilities it holds any of "enabled", "autoOpen"
// and "hold" as false, to turn that off for the client's calls. In the _meta of a
// progress notification or a result it holds a [WidgetLink].
const UIKey = "mcp-combiner/ui"

// WidgetLink leads to a widget. Its URL is a secret.
type WidgetLink struct {
	Session string `json:"session"`
	URL     string `json:"url"`
	// Open tells a client that has turned "autoOpen" off that the page would
	// otherwise have been opened, so that it can do that on the user's machine.
	Open bool `json:"open,omitempty"`
}

// Widgets is the status of the widget host.
type Widgets struct {
	On    bool   `json:"on"`
	Error string `json:"error,omitempty"` // why not
}

// WidgetRequest is the body of POST /widgets.
type WidgetRequest struct {
	Name      string          `json:"name"`                // a tool's or a resource's, as published
	Arguments json.RawMessage `json:"arguments,omitempty"` // for the tool
	Token     string          `json:"token,omitempty"`     // of the chat; by default a new one
}

// OpenWidget returns the page of a widget, and starts the call of its tool if the
// request names one. It opens no browser.
func (c *Client) OpenWidget(ctx context.Context, request WidgetRequest) (*WidgetLink, error) {
	return c.fetch[WidgetLink](ctx, http.MethodPost, "/widgets", request)
}
