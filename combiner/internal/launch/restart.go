package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/daemon"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/vault"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// Restart replaces the daemon with this program, in this environment, and keeps
// its flags and its clients. It stops nothing unless the new one should start, and
// brings the old one back if it does not.
// Without force it refuses if several clients are attached. The launcher's own
// client is added if join is set, or if there is no other.
func (l *Launcher) Restart(ctx context.Context, force, join bool) (*Attachment, error) {
	if _, err := l.find(ctx); err != nil {
		return nil, err
	}
	var flags *daemon.Flags
	var oldPort int
	var before *sharedserver.Spec
	var clients []sharedserver.Client
	server, err := l.Supervisor.Restart(ctx, l.Name, func(old *sharedserver.Server) (_ *sharedserver.Spec, err error) {
		if flags, err = l.flags(keptFlags(old)...); err != nil {
			return nil, err
		}
		cfg, err := l.check(flags)
		if err != nil {
			return nil, err
		}
		if old.Running() {
			was, _ := daemon.ParseFlags(keptFlags(old)...)
			if err := l.checkReplace(ctx, old, was, flags, cfg); err != nil {
				return nil, err
			} else if len(old.Clients) > 1 && !force {
				return nil, fmt.Errorf("%d clients use the combiner, and their long calls would fail; --force restarts it all the same", len(old.Clients))
			}
			oldPort, before = was.Port, l.specOf(old)
		} else if l.Env[control.HostURLVariable] != "" && !flags.Given("port") {
			return nil, fmt.Errorf("the combiner at $%s belongs to its host, such as an editor; restart it there", control.HostURLVariable)
		}
		if flags.Port != oldPort {
			if err := checkPort(ctx, flags); errors.Is(err, errAnswers) {
				return nil, fmt.Errorf("the combiner on port %d was started by hand, or under another --name; restart it where it was started", flags.Port)
			} else if err != nil {
				return nil, err
			}
		}
		if len(old.Clients) == 0 || join && !old.Has(l.Client.PID) {
			old.Clients = append(old.Clients, l.Client)
		}
		clients = old.Clients
		return l.ready(l.spec(flags, old.Record))
	})
	if err != nil && (server == nil || server.Alive()) {
		return nil, err
	} else if err != nil {
		return nil, l.rollBack(ctx, before, clients, err)
	}
	a := newAttachment(baseURL(flags), flags.Bearer, control.Launched)
	if oldPort == 0 {
		a.warn("no combiner was running, so there were no flags or clients to keep")
	} else if oldPort != flags.Port {
		a.warn("chats' filters and consent are stored for each port, so those of port %d do not apply on %d", oldPort, flags.Port)
	}
	if err = l.complete(ctx, a, server, flags); err != nil && !server.Alive() {
		err = l.rollBack(ctx, before, clients, err)
	}
	return a, err
}

// rollBack starts the old daemon again, if there was one, and adds that to the cause.
func (l *Launcher) rollBack(ctx context.Context, before *sharedserver.Spec, clients []sharedserver.Client, cause error) error {
	if before == nil {
		return cause
	}
	ctx = context.WithoutCancel(ctx)
	server, err := l.Supervisor.Restart(ctx, l.Name, func(none *sharedserver.Server) (*sharedserver.Spec, error) {
		none.Clients = append(none.Clients, clients...)
		return l.ready(before)
	})
	if err == nil {
		was, _ := daemon.ParseFlags(before.Command...)
		_, err = await(ctx, &control.Client{BaseURL: baseURL(was)}, bootWait, server.Alive)
	}
	if err != nil {
		return fmt.Errorf("%w\nthe old daemon did not start again either, so none is running", cause)
	}
	return fmt.Errorf("%w\nthe old daemon has been started again, with its clients", cause)
}

// keptFlags returns a running daemon's flags. The process has them as they were
// meant, where the supervisor's record may have them quoted for a shell.
func keptFlags(server *sharedserver.Server) []string {
	if args := proc.Args(server.PID); server.Running() && slices.Contains(args, "--mcp") {
		return args[slices.Index(args, "--mcp"):]
	}
	return nil
}

// checkReplace returns what would be lost with the old daemon, or nil.
func (l *Launcher) checkReplace(ctx context.Context, old *sharedserver.Server, was, next *daemon.Flags, cfg *config.Config) error {
	if !was.MCP {
		return l.notACombiner()
	}
	for p, _ := proc.Find(os.Getpid(), 0); p.Parent > 1; p, _ = proc.Find(p.Parent, 0) {
		if p.Parent == old.PID {
			return errors.New("this runs under one of the combiner's servers, and would end with it; restart from a terminal")
		}
	}

	const deliberately = "or, to do without, run `mcp-combiner stop --force` and start anew"
	theirs := config.NewEnvironment(proc.Environ(old.PID))
	bearer := clienttoken.Bearer(theirs.Get)
	if next.TokenFile == "" && bearer != "" && bearer != next.Bearer {
		return fmt.Errorf("the restart would lose the combiner's bearer; set $%s here to the one that it has, %s", clienttoken.BearerVariable, deliberately)
	} else if health := probe(ctx, baseURL(was), ""); next.Bearer == "" && health != nil && health.Gated {
		return fmt.Errorf("the restart would lose the combiner's bearer; put it back in %s, %s", was.TokenFile, deliberately)
	}
	var lost []string
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		if theirs[name] != "" && l.Env[name] == "" && cfg.Variables.Match(name) {
			lost = append(lost, "$"+name)
		}
	}
	if l.Env[vault.KeyVariable] != theirs[vault.KeyVariable] && usesKeyVariable(probe(ctx, baseURL(was), next.Bearer)) {
		return fmt.Errorf("the restart would lock the stored logins; set $%s here to the one that the combiner has, %s", vault.KeyVariable, deliberately)
	} else if lost != nil {
		return fmt.Errorf("the restart would lose %s, which the config uses; restart from a shell that has that, %s", strings.Join(lost, ", "), deliberately)
	}
	if _, err := os.Stat(daemon.StorePath(l.StateDir, was.Port)); err != nil && len(theirs) > 0 &&
		(theirs["HOME"] != l.Env["HOME"] || theirs["XDG_STATE_HOME"] != l.Env["XDG_STATE_HOME"]) {
		return fmt.Errorf("the restart would lose the chats' state, which is not in %s; give $HOME and $XDG_STATE_HOME the combiner's values, %s", l.StateDir, deliberately)
	}
	return nil
}

// usesKeyVariable reports whether a daemon has opened a login with the key in its environment.
func usesKeyVariable(health *control.Health) bool {
	return health != nil && slices.ContainsFunc(slices.Collect(maps.Values(health.Servers)), func(s control.Server) bool {
		return s.Login != nil && s.Login.Key == string(vault.Variable)
	})
}
