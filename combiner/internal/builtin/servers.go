package builtin

import (
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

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
		t.serverTool("enable_server", "enabled", t.gateway.Enable,
			"Start a server for every chat, or try again one that has failed. Lasts until the combiner exits or reloads."),
		t.serverTool("disable_server", "disabled", func(_ context.Context, name string) error { return t.gateway.Disable(name) },
			"Stop a server and remove its tools for every chat. Lasts until the combiner exits or reloads."),
		t.serverTool("restart_server", "restarted", t.gateway.Restart,
			"Replace a server's process or connection, for every chat. Its calls in flight fail, and its in-memory state is lost."),
		{mcp.Tool{
			Name:        "reload_config",
			Description: "Apply servers.json again. Only changed servers restart; those enabled or disabled at run time go back to what the file says.",
			InputSchema: inputSchema(),
		}, prose(t.reload)},
	}
}

func (t *Tools) status(context.Context, *upstream.Call) wire.Object {
	health := t.gateway.Health(true)
	status := wire.Marshal(health.Servers)
	if health.ConfigError != "" {
		status = status.Object().With("_config_error", wire.String(health.ConfigError)).Raw()
	}
	return wire.TextResult(string(status)).With("structuredContent", status)
}

func (t *Tools) serverTool(name, done string, act func(context.Context, string) error, description string) tool {
	definition := mcp.Tool{Name: name, Description: description, InputSchema: inputSchema(serverName())}
	return tool{definition, prose(func(ctx context.Context, call *upstream.Call) (string, error) {
		server, err := required(call, serverName())
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("Server '%s' %s.", server, done), act(ctx, server)
	})}
}

func (t *Tools) reload(ctx context.Context, _ *upstream.Call) (string, error) {
	changes, err := t.gateway.Reload(ctx)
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
