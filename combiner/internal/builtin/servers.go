package builtin

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func serverName() parameter {
	return parameter{name: "server_name", description: "The server's name, as combiner__status shows it."}
}

// serverTools returns the tools that act on servers, for every chat at once.
func (t *Tools) serverTools() []tool {
	return []tool{
		{mcp.Tool{
			Name:        "status",
			Description: "Show every configured MCP server: its state, its number of tools, and why it is not ready if it is not.",
			InputSchema: inputSchema(), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		}, t.status},
		t.serverTool("enable_server", t.enable, "Start a server for every chat, or try again one that has failed. Lasts until the combiner exits or reloads."),
		t.serverTool("disable_server", t.disable, "Stop a server and remove its tools for every chat. Lasts until the combiner exits or reloads."),
		t.serverTool("restart_server", t.restart,
			"Replace a server's process or connection, for every chat. Its calls in flight fail, and its in-memory state is lost."),
		{mcp.Tool{
			Name:        "reload_config",
			Description: "Apply servers.json again. Only changed servers restart; those enabled or disabled at run time go back to what the file says.",
			InputSchema: inputSchema(),
		}, prose(t.reload)},
	}
}

func (t *Tools) filter(call *upstream.Call) *chat.Filter {
	return &t.gateway.Chats().State(call.Client.Chat).Filter
}

// status leaves out what the user has hidden from the chat. What the agent has
// hidden stays, so that it can find it again.
func (t *Tools) status(_ context.Context, call *upstream.Call) wire.Object {
	health, filter := t.gateway.Health(true), t.filter(call)
	health.Servers = t.gateway.WithEditors(health.Servers)
	maps.DeleteFunc(health.Servers, func(name string, _ control.Server) bool {
		layer, hidden := filter.Hides(name)
		return hidden && layer != chat.Agent
	})
	status := wire.Marshal(health.Servers).Object().WithDefault("_handover", wire.Marshal(health.Handover))
	if health.Widgets != nil && !health.Widgets.On {
		status = status.WithDefault("_widgets_off", wire.String(health.Widgets.Error))
	}
	if health.ConfigError != "" {
		status = status.WithDefault("_config_error", wire.String(health.ConfigError))
	}
	return wire.StructuredResult(status)
}

// serverTool makes a tool that acts on a server, if the chat can see it. act
// returns the end of a sentence that starts with the server.
func (t *Tools) serverTool(name string, act func(ctx context.Context, server string) (string, error), description string) tool {
	definition := mcp.Tool{Name: name, Description: description, InputSchema: inputSchema(serverName())}
	return tool{definition, prose(func(ctx context.Context, call *upstream.Call) (string, error) {
		server, err := required(call, serverName())
		if err != nil {
			return "", err
		} else if layer, hidden := t.filter(call).Hides(server); hidden {
			return "", fmt.Errorf("%s, so this chat cannot act on it", layer.TurnedOff(server))
		}
		done, err := act(ctx, server)
		return fmt.Sprintf("Server '%s' %s.", server, done), err
	})}
}

func (t *Tools) enable(ctx context.Context, server string) (string, error) {
	return "enabled", t.gateway.Enable(ctx, server)
}

func (t *Tools) disable(_ context.Context, server string) (string, error) {
	return "disabled", t.gateway.Disable(server)
}

func (t *Tools) restart(ctx context.Context, server string) (string, error) {
	dropped, err := t.gateway.Restart(ctx, server)
	if dropped > 0 {
		return fmt.Sprintf("restarted; %d per-chat session(s) dropped", dropped), err
	}
	return "restarted", err
}

func (t *Tools) reload(ctx context.Context, call *upstream.Call) (string, error) {
	changes, err := t.gateway.Reload(ctx, t.filter(call).Shows)
	if err != nil {
		return "", fmt.Errorf("the config was not reloaded; the running one stays in force:\n%w", err)
	}
	if len(changes.Added)+len(changes.Removed)+len(changes.Changed) == 0 && !changes.Settings {
		return "No config changes detected.", nil
	}
	list := func(names []string) string {
		if len(names) == 0 {
			return "[]"
		}
		return "['" + strings.Join(names, "', '") + "']"
	}
	text := fmt.Sprintf("Config reloaded: added=%s, removed=%s, changed=%s, mounted=%s",
		list(changes.Added), list(changes.Removed), list(changes.Changed), list(changes.Mounted))
	if len(changes.Failed) > 0 {
		text += failedLabel + list(changes.Failed)
	}
	return text, nil
}
