package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
)

const debugRecords = 50

type object = map[string]any

func (a *app) check() *cobra.Command {
	command := &cobra.Command{Use: "check NAME", Short: "Give the state as the exit code: 0 active, 1 grace, 2 stopped, 3 defunct"}
	return a.verb(command, func(ctx context.Context, args []string) error {
		server, err := a.Info(ctx, args[0])
		if err != nil {
			return err
		}
		a.printf("%s: %s", server.Name, server.State)
		return exitCode(slices.Index([]sharedserver.State{sharedserver.Active, sharedserver.Grace, sharedserver.Stopped, sharedserver.Defunct}, server.State))
	})
}

func (a *app) info() *cobra.Command {
	command := &cobra.Command{Use: "info NAME", Short: "Show a server and its clients"}
	asJSON := command.Flags().Bool("json", false, "print JSON")
	return a.verb(command, func(ctx context.Context, args []string) error {
		server, err := a.Info(ctx, args[0])
		switch {
		case err != nil:
			return err
		case *asJSON && server.State == sharedserver.Stopped:
			return a.printJSON(object{"name": server.Name, "state": server.State}, "")
		case *asJSON:
			view := describe(server)
			view["start_time"], view["watcher_start_time"] = orNull(server.Stamp), orNull(server.WatcherStamp)
			return a.printJSON(view, "  ")
		}
		if a.printf("%s: %s", server.Name, server.State); server.State != sharedserver.Stopped {
			a.printf("  process  %d, since %s\n  command  %q\n  grace    %q\n  watcher  %d",
				server.PID, server.StartedAt.Local().Format(time.DateTime), server.Command, server.Grace, server.WatcherPID)
		}
		for _, client := range server.Clients {
			a.printf("  client   %d %q, since %s", client.PID, client.Metadata, client.AttachedAt.Local().Format(time.DateTime))
		}
		return nil
	})
}

func (a *app) list() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "Show all servers", Args: cobra.NoArgs}
	asJSON := command.Flags().Bool("json", false, "print JSON")
	return a.verb(command, func(ctx context.Context, _ []string) error {
		servers, err := a.List(ctx)
		if err != nil {
			return err
		} else if *asJSON {
			views := []object{}
			for _, server := range servers {
				views = append(views, describe(server))
			}
			return a.printJSON(views, "  ")
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tSTATE\tPID\tREFCOUNT")
		for _, server := range servers {
			pid := "-"
			if server.PID != 0 {
				pid = fmt.Sprint(server.PID)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\n", server.Name, server.State, pid, len(server.Clients))
		}
		return table.Flush()
	})
}

// describe returns a server as list gives it.
func describe(server *sharedserver.Server) object {
	var clients []object
	for _, client := range server.Clients {
		clients = append(clients, object{"attached_at": client.AttachedAt, "metadata": orNull(client.Metadata), "pid": client.PID})
	}
	view := object{"clients": clients, "name": server.Name, "pid": orNull(server.PID), "refcount": len(clients), "state": server.State}
	if server.State != sharedserver.Stopped {
		view["command"], view["grace_period"] = server.Command, server.Grace
		view["started_at"], view["watcher_pid"] = server.StartedAt.Unix(), orNull(server.WatcherPID)
	}
	return view
}

func orNull[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

func (a *app) printJSON(v any, indent string) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder.Encode(v)
}

func (a *app) doctor() *cobra.Command {
	command := &cobra.Command{Use: "doctor [NAME]", Short: "Remove stale files, and report what else is amiss", Args: cobra.MaximumNArgs(1)}
	return a.verb(command, func(ctx context.Context, names []string) error {
		if len(names) == 0 {
			servers, err := a.List(ctx)
			if err != nil {
				return err
			}
			for _, server := range servers {
				names = append(names, server.Name)
			}
			a.printf("Servers in %s: %d", a.Dir, len(names))
		}
		for _, name := range names {
			findings, err := a.Doctor(ctx, name)
			if err != nil {
				return err
			} else if findings == nil {
				a.printf("✓ %s: nothing amiss", name)
			}
			for _, finding := range findings {
				a.printf("⚠ %s: %s", name, finding)
			}
		}
		return nil
	})
}

func (a *app) debug() *cobra.Command {
	return a.verb(&cobra.Command{Use: "debug NAME", Short: "Show a server's latest invocations"}, func(ctx context.Context, args []string) error {
		history, err := a.History(ctx, args[0], debugRecords)
		for i := 0; i < len(history) && err == nil; i++ {
			err = a.printJSON(history[i], "")
		}
		return err
	})
}
