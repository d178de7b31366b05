// Package cli is the sharedserver-shim command. The exit code is 0 for success,
// 1 for a failure and 2 for wrong usage, except that check gives the state.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
)

const watchVerb = "watch"

type app struct {
	*sharedserver.Supervisor
	stdout io.Writer
	ran    bool // whatever fails before a verb runs is wrong usage
}

// exitCode is an outcome that needs no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

// Main runs the process's command line and returns its exit code.
func Main(version string) int {
	self, _ := os.Executable() // without it, starting a watcher says what is wrong
	a := &app{Supervisor: sharedserver.New(os.Getenv, self, watchVerb), stdout: os.Stdout}
	admin := group("admin", "Start, stop and inspect servers directly")
	admin.AddCommand(a.start(), a.stop(), a.kill(), a.incref(), a.unuse("decref", true), a.doctor(), a.debug())
	root := group("sharedserver-shim", "Share one server process among the processes that use it")
	root.AddCommand(a.use(), a.unuse("unuse", false), a.check(), a.info(), a.list(), admin)
	root.AddCommand(a.verb(&cobra.Command{Use: watchVerb + " NAME", Hidden: true}, func(context.Context, []string) error { return sharedserver.Watch() }))
	root.Version, root.SilenceErrors, root.SilenceUsage = version, true, true
	root.Flags().BoolP("version", "V", false, "print the version")
	root.SetVersionTemplate("sharedserver-shim {{.Version}}\n")

	command, err := root.ExecuteC()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "Error:", err)
	if !a.ran {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return 2
	}
	return 1
}

func group(name, short string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return errors.New("give a command") }}
}

// verb completes a command, which by default takes a server's name.
func (a *app) verb(command *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	if command.Args == nil {
		command.Args = cobra.ExactArgs(1)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		a.ran = true
		return run(command.Context(), args)
	}
	return command
}

func (a *app) printf(format string, args ...any) { fmt.Fprintf(a.stdout, format+"\n", args...) }
