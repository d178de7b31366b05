package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func chatID() parameter {
	return parameter{name: "chat_id", description: "This chat's token; best left out. Another chat's is refused.", optional: true}
}

// sessionTools returns the tools that act on the caller's own chat. They edit
// the agent's layer of its filter, and no other.
func (t *Tools) sessionTools() []tool {
	return []tool{
		{mcp.Tool{
			Name: "session_disable_server", Description: "Hide a server's tools, prompts and resources from this chat only.",
			InputSchema: inputSchema(serverName(), chatID()),
		}, t.ownChat(t.sessionDisable)},
		{mcp.Tool{
			Name: "session_enable_server", Description: "Undo combiner__session_disable_server. It cannot lift what the user has turned off for this chat.",
			InputSchema: inputSchema(serverName(), chatID()),
		}, t.ownChat(t.sessionEnable)},
		{mcp.Tool{
			Name: "session_status", Description: "Show which servers are hidden from this chat.",
			InputSchema: inputSchema(chatID()), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		}, t.ownChat(func(*upstream.Call, *sessionReport) error { return nil })},
	}
}

// sessionReport is the JSON text that the session tools return.
type sessionReport struct {
	SessionID       *string  `json:"session_id"`
	Token           *string  `json:"token"`
	Action          string   `json:"action,omitempty"`
	Server          string   `json:"server,omitempty"`
	Message         string   `json:"message,omitempty"`
	DisabledServers []string `json:"disabled_servers"`
}

func (t *Tools) ownChat(act func(*upstream.Call, *sessionReport) error) func(context.Context, *upstream.Call) wire.Object {
	return prose(func(_ context.Context, call *upstream.Call) (string, error) {
		client := call.Client
		if named := call.Params.At("arguments", chatID().name); named != nil && named.Kind() != 'n' && string(named) != `""` &&
			(named.Kind() != '"' || named.Text() != client.Chat.Token) {
			return "", errors.New("a chat can see and change only its own filter; leave chat_id out")
		}
		var report sessionReport
		if client.Session != "" {
			report.SessionID = &client.Session
		}
		if client.Chat.Token != "" {
			report.Token = &client.Chat.Token
		}
		err := act(call, &report)
		report.DisabledServers = t.gateway.Disabled(client.Chat)
		return string(wire.Marshal(report)), err
	})
}

// editOwnLayer changes the agent's rule for the server that a call names.
func (t *Tools) editOwnLayer(call *upstream.Call, report *sessionReport, edit func(chat.Rule, string) chat.Rule) (before, after *chat.Filter, err error) {
	if report.Server, err = required(call, serverName()); err != nil {
		return nil, nil, err
	} else if !slices.Contains(t.gateway.Servers(), report.Server) {
		return nil, nil, gateway.ServerNotFound(report.Server)
	}
	return t.gateway.EditFilter(call.Client.Chat, func(filter *chat.Filter) { filter[chat.Agent] = edit(filter[chat.Agent], report.Server) })
}

func (t *Tools) sessionDisable(call *upstream.Call, report *sessionReport) error {
	_, _, err := t.editOwnLayer(call, report, chat.Rule.Disable)
	report.Action = "disabled"
	return err
}

func (t *Tools) sessionEnable(call *upstream.Call, report *sessionReport) error {
	before, after, err := t.editOwnLayer(call, report, chat.Rule.Enable)
	if err != nil {
		return err
	} else if layer, hidden := after.Hides(report.Server); hidden {
		return fmt.Errorf("%s; only the user can turn it on", layer.TurnedOff(report.Server))
	}
	report.Action = "enabled"
	if before.Shows(report.Server) {
		report.Action, report.Message = "no_change", fmt.Sprintf("Server '%s' was not disabled for this chat", report.Server)
	}
	return nil
}
