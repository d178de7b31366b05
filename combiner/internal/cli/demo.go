package cli

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/daemon"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/demo"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

func (a *app) demoCommand() *cobra.Command {
	o, _ := daemon.ParseFlags("--log-file", "none", "--log-level", "warn")
	command := &cobra.Command{
		Use: "demo", Short: "Serve three sample servers, with no config", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			dir, err := os.MkdirTemp("", "mcp-combiner-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			o.StateDir, o.ConfigPath = dir, filepath.Join(dir, "servers.json")
			if err := os.WriteFile(o.ConfigPath, demo.Config(self, "demo", "server"), 0o600); err != nil {
				return err
			}
			o.Listening = func(base string) { a.printDemoGuide(self, base, o.ConfigPath) }
			return a.serve(command.Context(), o)
		},
	}
	command.Flags().IntVar(&o.Port, "port", control.DefaultPort, "`port` to listen on; 0 picks a free one")
	command.AddCommand(&cobra.Command{
		Use: "server NAME", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return demo.Serve(command.Context(), args[0], a.version)
		},
	})
	return command
}

func (a *app) printDemoGuide(self, base, configPath string) {
	program := shellescape.Quote(self)
	if onPath, _ := exec.LookPath("mcp-combiner"); onPath == self {
		program = "mcp-combiner"
	}
	port := ""
	if u, _ := url.Parse(base); u.Port() != strconv.Itoa(control.DefaultPort) {
		port = " --port " + u.Port()
	}
	endpoint := clienttoken.URL(base, "")
	a.printf("Serving three sample servers, clock, notes and mock, at %s\n\nTry these in another terminal:\n", endpoint)
	for _, args := range []string{"status", "tools", "call clock_now", `call notes_add --args '{"text":"buy milk"}'`, "call notes_list", "open mock_mock__widget"} {
		a.printf("  %s %s%s", program, args, port)
	}
	a.printf("\nOr give the URL to any MCP client, for example:\n\n  claude mcp add --transport http combiner %s", endpoint)
	a.printf("\nAdd a server of your own to %s and save; it starts at once.\nCtrl-C stops the demo and deletes that file.", configPath)
}
