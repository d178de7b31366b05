package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/panel"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

func (a *app) healthCommand() *cobra.Command {
	return a.verb(&cobra.Command{Use: "health", Short: "Print the daemon's /health"}, func(ctx context.Context, r *remote, _ []string) error {
		r.json = true
		return a.status(ctx, r, nil)
	})
}

func (a *app) statusCommand() *cobra.Command {
	return a.verb(&cobra.Command{Use: "status", Short: "Show each server's state, and why it is not ready"}, a.status)
}

func (a *app) status(ctx context.Context, r *remote, _ []string) error {
	health, err := r.health(ctx)
	if err != nil {
		return err
	} else if r.json {
		a.printJSON(health)
		return nil
	}

	a.printf("combiner %s  (%s, boot %.8s)", health.Status, r.Base(), health.BootID)
	names, width := slices.Sorted(maps.Keys(health.Servers)), 0
	for _, name := range names {
		width = max(width, utf8.RuneCountInString(plain.Line(name)))
	}
	for _, name := range names {
		a.printServer(plain.Line(name), width, health.Servers[name])
	}
	if len(health.PendingOAuth) > 0 {
		a.printf("  pending oauth: %s", plain.Line(strings.Join(health.PendingOAuth, ", ")))
	}
	if health.Widgets != nil && !health.Widgets.On {
		a.printf("  widgets are off: %s", plain.Line(health.Widgets.Error))
	}
	if health.ConfigError != "" {
		a.printf("  config error (the last good config stays in force):\n    %s", strings.ReplaceAll(health.ConfigError, "\n", "\n    "))
	}
	for _, warning := range health.ConfigWarnings {
		a.printf("  warning: %s", plain.Line(warning))
	}
	if health.ConfigPath == nil {
		a.printf("  (set %s to the combiner's bearer token to see more)", clienttoken.BearerVariable)
	}
	return nil
}

func (a *app) printServer(name string, width int, server control.Server) {
	glyph, known := map[control.State]string{control.Ready: "●", control.Connected: "◐", control.Starting: "◌", control.Sleeping: "☾", control.Disabled: "○"}[server.State]
	if !known {
		glyph = "✗"
	}
	kind := server.Transport
	if server.Tools > 0 {
		kind = strings.TrimSpace(kind + "  " + plain.Count(server.Tools, "tool"))
	}
	a.printf("  %s %-*s  %s", glyph, width, name, strings.TrimSpace(string(server.State)+" "+kind))
	for _, note := range slices.Concat(panel.Notes(name, server), panel.LastWords(server)) {
		a.printf("      %s", note)
	}
}
