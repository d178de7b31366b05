package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
)

// specFlags makes command take a name and then "-- CMD...", with the flags that
// say how to start it. The result completes the spec, given those words.
func specFlags(command *cobra.Command, leastWords int) func(words []string) *sharedserver.Spec {
	var spec sharedserver.Spec
	flags := command.Flags()
	flags.StringVar(&spec.Grace, "grace-period", sharedserver.DefaultGrace, "how long the server outlives its last client, as a `duration` such as 30s or 1h30m")
	flags.StringArrayVar(&spec.Env, "env", nil, "set `NAME=value` for the server; repeatable")
	flags.StringVar(&spec.LogFile, "log-file", "", "append the server's output to this `file`")
	command.Args = func(command *cobra.Command, args []string) error {
		if dash := command.ArgsLenAtDash(); len(args) < 1+leastWords || dash != 1 && (dash >= 0 || len(args) > 1) {
			return errors.New("expected a name, and then the server's command after --")
		}
		return nil
	}
	return func(words []string) *sharedserver.Spec {
		complete := spec
		complete.Command, complete.Env = words, append(os.Environ(), spec.Env...)
		return &complete
	}
}

func pidFlag(command *cobra.Command, pid *int, required bool) {
	command.Flags().IntVar(pid, "pid", os.Getppid(), "the client's process `id`")
	if command.Flag("pid").DefValue = "the parent process"; required {
		command.Flag("pid").DefValue = "0"
		_ = command.MarkFlagRequired("pid")
	}
}

func clientFlags(command *cobra.Command, required bool) *sharedserver.Client {
	client := new(sharedserver.Client)
	pidFlag(command, &client.PID, required)
	command.Flags().StringVar(&client.Metadata, "metadata", "", "`text` to show beside the client")
	return client
}

func (a *app) use() *cobra.Command {
	command := &cobra.Command{Use: "use NAME [-- CMD...]", Short: "Attach to a server, starting it if need be"}
	client, spec := clientFlags(command, false), specFlags(command, 0)
	return a.verb(command, func(ctx context.Context, args []string) error {
		return a.attach(ctx, args[0], *client, func() (*sharedserver.Spec, error) {
			if len(args) == 1 {
				return nil, fmt.Errorf("server '%s' is not running; to start it, give its command after --", args[0])
			}
			return spec(args[1:]), nil
		})
	})
}

func (a *app) incref() *cobra.Command {
	command := &cobra.Command{Use: "incref NAME", Short: "Attach to a server that is running"}
	client := clientFlags(command, true)
	return a.verb(command, func(ctx context.Context, args []string) error { return a.attach(ctx, args[0], *client, nil) })
}

func (a *app) attach(ctx context.Context, name string, client sharedserver.Client, prepare func() (*sharedserver.Spec, error)) error {
	server, started, err := a.Use(ctx, name, client, prepare)
	if started {
		a.printStarted(server)
	} else if err == nil {
		a.printf("✓ Attached to server '%s' (refcount %d)", name, len(server.Clients))
	}
	return err
}

func (a *app) printStarted(server *sharedserver.Server) {
	if server.Running() {
		a.printf("✓ Started server '%s' (PID %d)", server.Name, server.PID)
	} else {
		a.printf("⚠ Started server '%s', which has already ended", server.Name)
	}
}

func (a *app) unuse(verb string, pidRequired bool) *cobra.Command {
	command := &cobra.Command{Use: verb + " NAME", Short: "Detach from a server"}
	var pid int
	pidFlag(command, &pid, pidRequired)
	return a.verb(command, func(ctx context.Context, args []string) error {
		return a.confirm(a.Unuse(ctx, args[0], pid), "Detached from", args[0])
	})
}

func (a *app) confirm(err error, done, name string) error {
	if err == nil {
		a.printf("✓ %s server '%s'", done, name)
	}
	return err
}

func (a *app) start() *cobra.Command {
	command := &cobra.Command{Use: "start NAME -- CMD...", Short: "Start a server with no client, in its grace period"}
	spec := specFlags(command, 1)
	return a.verb(command, func(ctx context.Context, args []string) error {
		server, err := a.Start(ctx, args[0], spec(args[1:]))
		if err == nil {
			a.printStarted(server)
		}
		return err
	})
}

func (a *app) stop() *cobra.Command {
	command := &cobra.Command{Use: "stop NAME", Short: "End a server with SIGTERM, whoever uses it"}
	force := command.Flags().Bool("force", false, "after the timeout, send SIGKILL")
	timeout := command.Flags().String("timeout", sharedserver.StopTimeout.String(), "how long to wait, as a `duration`")
	return a.verb(command, func(ctx context.Context, args []string) error {
		limit, err := sharedserver.ParseDuration(*timeout)
		if err != nil {
			return fmt.Errorf("--timeout: %w", err)
		}
		return a.confirm(a.Stop(ctx, args[0], limit, *force), "Stopped", args[0])
	})
}

func (a *app) kill() *cobra.Command {
	return a.verb(&cobra.Command{Use: "kill NAME", Short: "End a server and its watcher with SIGKILL"}, func(ctx context.Context, args []string) error {
		return a.confirm(a.Kill(ctx, args[0]), "Killed", args[0])
	})
}
