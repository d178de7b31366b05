package cli

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/mock"
)

func (a *app) mockCommand() *cobra.Command {
	o := mock.Options{Version: a.version, Log: a.stderr}
	var tools, widgetMeta string
	command := &cobra.Command{
		Use: "mock", Short: "Run a scriptable MCP server, for tests", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			switch {
			case !slices.Contains([]string{"stdio", "http", "sse"}, o.Transport):
				return usagef("--transport %q is not one of stdio, http and sse", o.Transport)
			case !slices.Contains([]string{"legacy", "modern", "both"}, o.Protocol):
				return usagef("--protocol %q is not one of legacy, modern and both", o.Protocol)
			case o.Transport == "stdio" && (o.OAuth || tools == "-"):
				return usagef("--oauth and --tools - cannot be used with --transport stdio")
			case widgetMeta != "" && !json.Valid([]byte(widgetMeta)):
				return usagef("--widget-meta is not valid JSON")
			case tools == "-":
				o.Tools, err = io.ReadAll(command.InOrStdin())
			case tools != "":
				o.Tools, err = os.ReadFile(tools)
			}
			if err != nil {
				return err
			}
			o.WidgetMeta = []byte(widgetMeta)
			return mock.Run(command.Context(), o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.Name, "name", "mock", "the server's `name`")
	flags.StringVar(&o.Transport, "transport", "http", "`kind`: stdio, http (at /mcp) or sse (at /sse)")
	flags.StringVar(&o.Protocol, "protocol", "legacy", "`era`: legacy, modern or both")
	flags.StringVar(&o.Host, "host", control.DefaultHost, "`address` to listen on")
	flags.IntVar(&o.Port, "port", 9760, "`port` to listen on")
	flags.StringVar(&tools, "tools", "", "`file` of tool specs to serve instead of echo and add, or - for standard input")
	flags.StringVar(&o.StateDir, "state-dir", "", "`folder` in which to count boots")
	flags.StringVar(&widgetMeta, "widget-meta", "", "`JSON` for the widget's _meta.ui, such as its csp and permissions")
	flags.BoolVar(&o.OAuth, "oauth", false, "demand an OAuth login, and be its authorization server")
	flags.DurationVar(&o.TokenLifetime, "token-lifetime", time.Hour, "how long an OAuth token lasts")
	return command
}
