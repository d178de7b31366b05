// Package cli is the mcp-combiner command. Data goes to standard output and
// diagnostics to standard error; the exit code is 0 for success, 1 for a
// failure and 2 for wrong usage.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/process"
)

// app is what the commands know of their process.
type app struct {
	version        string
	env            config.Environment
	stdout, stderr io.Writer
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported is a failure whose explanation has been printed as the output.
var errReported = errors.New("failed")

// Main runs the process's command line and returns its exit code.
func Main(version string) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()

	a := &app{version, config.NewEnvironment(os.Environ()), os.Stdout, os.Stderr}
	root := a.serveCommand()
	root.Version = version
	root.SetVersionTemplate("mcp-combiner {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.AddCommand(a.statusCommand(), a.healthCommand(), a.toolsCommand(), a.callCommand(), a.demoCommand(), a.mockCommand())
	root.AddCommand(a.serverCommands()...)
	root.AddCommand(a.sessionCommand(), a.explainCommand(), a.approveCommand(), a.callsCommand())
	root.AddCommand(&cobra.Command{
		Use: reapVerb, Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error { return process.Reap(args) },
	})
	// Whatever fails before a command runs is cobra rejecting the command line.
	ran := false
	root.PersistentPreRun = func(*cobra.Command, []string) { ran = true }

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	} else if !errors.Is(err, errReported) {
		a.notef("%v", err)
	}
	if _, usage := errors.AsType[usageError](err); usage || !ran {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return 2
	}
	return 1
}

// reapVerb is what the watchdog runs when the daemon has been killed.
const reapVerb = "reap"
