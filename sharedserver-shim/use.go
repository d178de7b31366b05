package sharedserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// StopTimeout is how long a restart lets the old server take to end.
const StopTimeout = 10 * time.Second

// driver makes the changes to one server, while it is our turn.
type driver interface {
	// launch starts the server, or fails with ErrRunning.
	launch(ctx context.Context, spec *Spec, first []Client) error
	attach(ctx context.Context, server *Server, client Client) error
	detach(ctx context.Context, pid int) error
	stop(ctx context.Context, server *Server, timeout time.Duration, force bool) error
}

// turn is the sole right to change one server. A watcher takes it before it
// ends its server and keeps it until that is gone, so nobody attaches to one
// that is dying.
type turn struct {
	entry
	driver
	server *Server // as it was when the turn began
}

// inTurn runs act once nobody else is starting, changing or ending the server.
func (s *Supervisor) inTurn(ctx context.Context, name string, act func(*turn) error) error {
	e, err := s.entry(name)
	if err != nil {
		return err
	}
	ending := turnFile
	if s.Program != "" { // which may be built on this library, and take a turn of its own
		ending += "-outer"
	}
	held, err := lock(ctx, e.path(ending), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	defer held.Close()
	t := &turn{entry: e, driver: builtIn{e, s.Watcher, held}}
	if s.Program != "" {
		t.driver = external{e, s.Program}
	}
	if err := t.look(ctx); err != nil {
		return err
	}
	return act(t)
}

// look reads the server's state. The Rust program takes no turn; while it starts
// a server the file names its own process, so that is waited out.
func (t *turn) look(ctx context.Context) (err error) {
	if !await(ctx, launchWait, func() bool {
		t.server, err = t.info(ctx)
		return err != nil || !t.server.Running() || t.server.WatcherPID != 0
	}) {
		return fmt.Errorf("server '%s' is still being started by process %d", t.Name, t.server.PID)
	}
	return err
}

// start launches the server with these clients.
func (t *turn) start(ctx context.Context, spec *Spec, first ...Client) error {
	if err := t.launch(ctx, spec, first); err != nil {
		return err
	}
	return t.look(ctx)
}

// Use gives client a reference to a server. If that is not running, it is started
// as prepare says; prepare runs only then, and never in two processes at once.
// With a nil prepare, a stopped server is [ErrStopped].
//
// Started means launched, not ready: a server that ends at once is returned as stopped.
func (s *Supervisor) Use(ctx context.Context, name string, client Client, prepare func() (*Spec, error)) (server *Server, started bool, _ error) {
	if err := client.identify(); err != nil {
		return nil, false, err
	}
	err := s.inTurn(ctx, name, func(t *turn) error {
		defer func() { server = t.server }()
		for {
			if t.server.Running() {
				err := t.attach(ctx, t.server, client)
				if lookErr := t.look(ctx); lookErr != nil || t.server.Running() {
					return cmp.Or(lookErr, err)
				} else if err := t.forget(ctx); err != nil { // it has ended under our hands
					return err
				}
			}
			if prepare == nil {
				return t.is(ErrStopped)
			}
			spec, err := checked(prepare())
			if err == nil {
				err = t.start(ctx, spec, client)
			}
			if started = err == nil; !errors.Is(err, ErrRunning) {
				return err
			} else if err := t.look(ctx); err != nil { // the Rust program was first
				return err
			}
		}
	})
	return server, started, err
}

// Start starts a server with no client, and so in its grace period.
func (s *Supervisor) Start(ctx context.Context, name string, spec *Spec) (server *Server, _ error) {
	spec, err := checked(spec, nil)
	if err != nil {
		return nil, err
	}
	err = s.inTurn(ctx, name, func(t *turn) error {
		defer func() { server = t.server }()
		if t.server.Running() {
			return t.is(ErrRunning)
		}
		return t.start(ctx, spec)
	})
	return server, err
}

// Unuse drops a process's reference. It fails with [ErrStopped] or
// [ErrNotAttached] if there is none.
func (s *Supervisor) Unuse(ctx context.Context, name string, pid int) error {
	return s.inTurn(ctx, name, func(t *turn) error {
		if !t.server.Running() {
			return t.is(ErrStopped)
		} else if !t.server.Has(pid) {
			return fmt.Errorf("process %d %w to server '%s'", pid, ErrNotAttached, name)
		}
		return t.detach(ctx, pid)
	})
}

// Restart replaces a server, or starts it, and keeps every client's reference.
// prepare sees the old server, with only its live clients, and may add to those.
// Nothing is stopped unless it succeeds; once it has, ctx no longer counts.
func (s *Supervisor) Restart(ctx context.Context, name string, prepare func(old *Server) (*Spec, error)) (server *Server, _ error) {
	err := s.inTurn(ctx, name, func(t *turn) error {
		defer func() { server = t.server }()
		old := t.server
		old.Clients = slices.DeleteFunc(old.Clients, func(c Client) bool { return !proc.Alive(c.PID, c.Stamp) })
		spec, err := checked(prepare(old))
		for i := 0; i < len(old.Clients) && err == nil; i++ {
			if old.Clients[i].AttachedAt.IsZero() {
				err = old.Clients[i].identify()
			}
		}
		ctx := context.WithoutCancel(ctx)
		if err == nil && old.Running() {
			err = t.stop(ctx, old, StopTimeout, true)
		}
		if err != nil {
			return err
		}
		return t.start(ctx, spec, old.Clients...)
	})
	return server, err
}

// identify completes a client that is about to attach.
func (c *Client) identify() error {
	p, found := proc.Find(c.PID, 0)
	if !found || p.Zombie {
		return fmt.Errorf("there is no process %d to hold the reference", c.PID)
	}
	c.Stamp, c.AttachedAt = p.Stamp, time.Now().UTC()
	return nil
}

// checked returns a copy of spec with its defaults, or the first fault.
func checked(given *Spec, err error) (*Spec, error) {
	if err != nil {
		return nil, err
	}
	spec := *given
	spec.Grace, spec.Env = cmp.Or(spec.Grace, DefaultGrace), append([]string{}, spec.Env...)
	if _, err := ParseDuration(spec.Grace); err != nil {
		return nil, fmt.Errorf("the grace period: %w", err)
	} else if len(spec.Command) == 0 {
		return nil, errors.New("there is no command to start")
	} else if slices.ContainsFunc(spec.Env, func(pair string) bool { return strings.IndexByte(pair, '=') < 1 }) {
		return nil, errors.New("a variable must be given as NAME=value") // not quoted: it may be a secret
	}
	if spec.Dir, err = filepath.Abs(spec.Dir); err == nil && spec.LogFile != "" {
		spec.LogFile, err = filepath.Abs(spec.LogFile)
	}
	if err == nil {
		_, err = proc.Locate(spec.Command[0], spec.Dir, spec.Env)
	}
	if err == nil && spec.LogFile != "" {
		var log *os.File
		if log, err = openLog(spec.LogFile); err == nil {
			err = log.Close()
		}
	}
	return &spec, err
}
