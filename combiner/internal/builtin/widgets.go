package builtin

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// widgetTools returns the tools that tell a chat what has happened in its widgets.
func (t *Tools) widgetTools() []tool {
	session := parameter{name: "session", description: "The widget's session, as combiner__ui_sessions shows it, or its URL. By default the newest.", optional: true}
	return []tool{
		{mcp.Tool{
			Name: "ui_sessions", Description: "List this chat's open and recent widgets, the newest first.",
			InputSchema: inputSchema(), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		}, func(_ context.Context, call *upstream.Call) wire.Object {
			return wire.StructuredResult(wire.Object{}.With("sessions", wire.Marshal(t.widgets.Sessions(call.Client.Chat))))
		}},
		{mcp.Tool{
			Name: "ui_messages", Description: "Show what the user has done in a widget: its messages, its latest context and its tool calls.",
			InputSchema: inputSchema(session), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		}, func(_ context.Context, call *upstream.Call) wire.Object {
			report, images, err := t.widgets.Report(call.Client.Chat, call.Params.At("arguments", session.name).Text())
			if err != nil {
				return wire.TextResult(FailurePrefix + err.Error())
			}
			result := wire.StructuredResult(wire.Marshal(report).Object())
			return result.With("content", wire.Array(append(result.Get("content").Elements(), images...)...))
		}},
	}
}
