package mock

import (
	"cmp"
	"context"
	_ "embed" // for the widget
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

//go:embed widget.html
var widgetHTML string

const (
	widgetURI = "ui://mock/widget"
	// unlistedURI is the same widget as servers may also have one: in no list, and as a blob.
	unlistedURI = "ui://mock/unlisted"
)

// poll is what the widget shows.
type poll struct {
	Question string   `json:"question,omitempty" jsonschema:"what to ask the user"`
	Options  []string `json:"options,omitempty" jsonschema:"what they can vote for"`
}

type tally struct {
	Votes int `json:"votes"`
}

// addWidgets registers an MCP Apps widget, and a tool of each visibility.
func (m *mock) addWidgets() {
	m.server.AddResource(&mcp.Resource{URI: widgetURI, Name: "widget", Description: "A poll that the user votes in.", MIMEType: wire.WidgetType}, m.readWidget)
	show := func(_ context.Context, _ *mcp.CallToolRequest, in poll) (*mcp.CallToolResult, poll, error) {
		if in.Question = cmp.Or(in.Question, "What shall we build next?"); len(in.Options) == 0 {
			in.Options = []string{"Search", "Offline mode", "Keyboard shortcuts"}
		}
		return textResult(fmt.Sprintf("Asked %q, with %d options.", in.Question, len(in.Options))), in, nil
	}
	ui := func(settings object) mcp.Meta { return mcp.Meta{"ui": settings} }
	mcp.AddTool(m.server, &mcp.Tool{Name: "mock__widget", Description: "Show the user a poll to vote in.", Meta: ui(object{"resourceUri": widgetURI})}, show)
	mcp.AddTool(m.server, &mcp.Tool{
		Name: "mock__unlisted_widget", Description: "The same, for the model only, from a resource that is not listed.",
		Meta: ui(object{"resourceUri": unlistedURI, "visibility": []string{"model"}}),
	}, show)
	mcp.AddTool(m.server, &mcp.Tool{Name: "mock__vote", Description: "Count a vote in this session.", Meta: ui(object{"visibility": []string{"app"}})},
		func(_ context.Context, call *mcp.CallToolRequest, in struct {
			Option string `json:"option"`
		}) (*mcp.CallToolResult, tally, error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			key := [2]string{m.sessionOf(call), in.Option}
			m.votes[key]++
			return nil, tally{m.votes[key]}, nil
		})
}

func (m *mock) readWidget(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	contents := &mcp.ResourceContents{URI: req.Params.URI, MIMEType: wire.WidgetType, Text: widgetHTML}
	if contents.URI == unlistedURI {
		contents.Text, contents.Blob = "", []byte(widgetHTML)
	}
	if len(m.WidgetMeta) > 0 {
		contents.Meta = mcp.Meta{"ui": json.RawMessage(m.WidgetMeta)}
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, nil
}
