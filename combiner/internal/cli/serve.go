package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/daemon"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/schema"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/inboundauth"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// serveOptions is the daemon's command line.
type serveOptions struct {
	daemon.Options
	mcp               bool
	tokenFile         string
	fixes             []string
	normalize         bool
	staleGrace        string
	logFile, logLevel string
}

func (a *app) serveCommand() *cobra.Command {
	var o serveOptions
	o.StateDir = stateDir()
	command := &cobra.Command{
		Use:   "mcp-combiner",
		Short: "Serve all of your MCP servers behind one endpoint",
		Example: "  mcp-combiner demo\n" +
			"  mcp-combiner --mcp --config ~/.config/mcp-combiner/servers.json\n" +
			"  mcp-combiner status",
		RunE: func(command *cobra.Command, _ []string) error {
			if !o.mcp && o.ConfigPath == "" {
				fmt.Fprint(a.stderr, command.UsageString())
				return usagef("give --mcp to serve, or a command")
			} else if !o.mcp {
				a.notef("serving without --mcp is deprecated; add it")
			}
			return a.serve(command.Context(), o)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&o.mcp, "mcp", false, "run the daemon")
	flags.StringVar(&o.ConfigPath, "config", "", "servers.json `file` (default: the first of the standard places)")
	flags.StringVar(&o.Host, "host", control.DefaultHost, "`address` to listen on")
	flags.IntVar(&o.Port, "port", control.DefaultPort, "`port` to listen on")
	flags.StringVar(&o.tokenFile, "auth-token-file", "", "`file` with the bearer token that clients must present (default: $"+clienttoken.BearerVariable+")")
	flags.BoolVar(&o.AllowUnauthenticated, "allow-unauthenticated", false, "serve with no bearer beyond loopback, or when the token file is blank or unreadable")
	flags.StringSliceVar(&o.fixes, "schema-fix", nil, "also apply this `fix`: anyof_type_hoist, drop_invalid_required or empty_object")
	flags.BoolVar(&o.normalize, "normalize-schema", false, "the same as --schema-fix anyof_type_hoist")
	for _, check := range []struct {
		on         *bool
		name, what string
	}{{&o.ValidateInput, "input-validation", "arguments"}, {&o.ValidateOutput, "output-validation", "structured results"}} {
		flags.BoolVar(check.on, check.name, false, "check "+check.what+" against the tool's schema (--no-"+check.name+" undoes it)")
		flags.BoolFunc("no-"+check.name, "", func(string) error { *check.on = false; return nil })
		_ = flags.MarkHidden("no-" + check.name)
	}
	flags.StringVar(&o.staleGrace, "stale-tool-grace", "", "`seconds` for which a server that is down keeps its tools listed (default 30)")
	flags.StringVar(&o.logFile, "log-file", "", "log to this `file` as well as to standard error, or \"none\" (default: in the state folder)")
	flags.StringVar(&o.logLevel, "log-level", "info", "`level`: trace, debug, info, warn or error")
	return command
}

func (a *app) serve(ctx context.Context, o serveOptions) (err error) {
	if o.normalize {
		o.fixes = append(o.fixes, "anyof_type_hoist")
	}
	if o.SchemaFixes, err = schema.ParseFixes(o.fixes); err != nil {
		return usageError{err}
	}
	if o.Timing, err = a.timing(o.staleGrace); err != nil {
		return usageError{err}
	}
	if o.Port < 0 || o.Port > 65535 {
		return usagef("--port %d is not a port", o.Port)
	}
	if o.ConfigPath == "" {
		if o.ConfigPath, err = config.Find(a.env); err != nil {
			return usageError{err}
		}
	}
	if _, err := os.Stat(a.env.ExpandHome(o.ConfigPath)); errors.Is(err, fs.ErrNotExist) {
		return usagef("the config file %s does not exist", o.ConfigPath)
	}
	if o.Bearer, err = a.bearer(o); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, closeLog, err := a.openLog(o.logFile, o.logLevel, o.Port)
	if err != nil {
		return err
	}
	defer closeLog()

	// The daemon outlives whoever reads its standard error. Ignoring the signal
	// instead would pass that on to the children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	o.Env, o.Version, o.Log, o.Reaper = a.env, a.version, log, []string{self, reapVerb}
	return daemon.Run(ctx, o.Options)
}

func (a *app) bearer(o serveOptions) (string, error) {
	bearer, err := inboundauth.ResolveToken(clienttoken.BearerVariable, a.env.ExpandHome(o.tokenFile))
	switch {
	case err == nil || o.tokenFile == "":
		return bearer, err
	case !o.AllowUnauthenticated:
		return "", fmt.Errorf("%w; put a token in it, or pass --allow-unauthenticated to start without", err)
	}
	a.notef("%v; going on without it", err)
	return inboundauth.ResolveToken(clienttoken.BearerVariable, "")
}

// timing returns the timers, as the environment and --stale-tool-grace set them.
func (a *app) timing(staleGrace string) (t upstream.Timing, err error) {
	const prefix = "MCP_COMBINER_"
	t = upstream.DefaultTiming()
	for name, timer := range map[string]*time.Duration{
		"TOOLS_READY_TIMEOUT": &t.Start, "HEALTH_INTERVAL": &t.PingInterval, "HEALTH_PING_TIMEOUT": &t.PingTimeout,
		"INITIAL_BACKOFF": &t.InitialBackoff, "MAX_BACKOFF": &t.MaxBackoff, "MAX_BACKOFF_LOCAL": &t.MaxBackoffLocal,
		"TOOLS_PROBE_BACKOFF_MAX": &t.EmptyRetryMax, "TOOLS_PROBE_GIVEUP": &t.EmptyGiveUp, "QUESTION_WAIT": &t.Elimination,
	} {
		if text := a.env[prefix+name]; text != "" {
			if *timer, err = config.ParseDuration(text); err != nil || *timer == 0 {
				return t, fmt.Errorf("$%s: expected a positive number of seconds, found %q", prefix+name, text)
			}
		}
	}
	if text := a.env[prefix+"HEALTH_FAILURES"]; text != "" {
		if t.PingMisses, err = strconv.Atoi(text); err != nil || t.PingMisses < 1 {
			return t, fmt.Errorf("$%sHEALTH_FAILURES: expected a positive whole number, found %q", prefix, text)
		}
	}
	if staleGrace != "" {
		if t.StaleTools, err = config.ParseDuration(staleGrace); err != nil {
			return t, fmt.Errorf("--stale-tool-grace: %w", err)
		}
	}
	return t, nil
}
