package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/process"
	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
)

const (
	// maxMisses is how many attempts in a row may find a shared process deaf
	// before it is replaced.
	maxMisses = 3
	// releaseTime bounds the dropping of a reference. The supervisor drops it anyway once we are gone.
	releaseTime = time.Second
)

// SharedProcesses holds the daemon's references to the processes of
// "sharedServers". The supervisor counts the daemon once, so here the servers
// that use each process are counted.
type SharedProcesses struct {
	Supervisor *sharedserver.Supervisor
	LogDir     string

	mu     sync.Mutex
	byName map[string]*sharedProcess
}

type sharedProcess struct {
	*SharedProcesses
	connected atomic.Int32 // of its users

	turn    sync.Mutex // orders the requests to the supervisor, and guards the rest
	users   int
	def     *config.SharedServer // by which it was last used
	capture process.Capture
}

// lease is one run's use of a shared process. Only that run's supervisor calls it.
type lease struct {
	*sharedProcess
	link   *link
	misses int // attempts in a row that got no answer
}

// unreachableError is a shared process that did not start, or does not answer.
type unreachableError struct{ error }

// lease counts a server as a user of its shared process, until release.
func (all *SharedProcesses) lease(l *link, replace bool) *lease {
	all.mu.Lock()
	name := l.def.Shared.Name
	if all.byName == nil {
		all.byName = map[string]*sharedProcess{}
	}
	if all.byName[name] == nil {
		all.byName[name] = &sharedProcess{SharedProcesses: all, capture: process.Capture{Path: filepath.Join(all.LogDir, "shared-"+name+".log")}}
	}
	use := &lease{sharedProcess: all.byName[name], link: l}
	all.mu.Unlock()

	use.turn.Lock()
	defer use.turn.Unlock()
	if use.users++; replace {
		use.def = &config.SharedServer{} // unlike any other
	}
	return use
}

func (l *lease) release() {
	l.turn.Lock()
	defer l.turn.Unlock()
	if l.users--; l.users == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), releaseTime)
		defer cancel()
		_ = l.Supervisor.Unuse(ctx, l.link.def.Shared.Name, os.Getpid()) // it may never have started
	}
}

// ensure returns once the process runs and the server's URL answers.
func (l *lease) ensure(ctx context.Context) error {
	server, capture, err := l.use(ctx)
	if err == nil {
		err = l.awaitAnswer(ctx, server)
	}
	if err == nil {
		return nil
	}
	l.link.output.replace(capture.Tail())
	return &unreachableError{fmt.Errorf("its shared process '%s': %w", l.link.def.Shared.Name, err)}
}

// use takes the daemon's reference. It replaces a process whose entry has been
// edited, or that answers nobody.
func (l *lease) use(ctx context.Context) (server *sharedserver.Server, _ process.Capture, err error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	def, self := l.link.def.Shared, sharedserver.Client{PID: os.Getpid(), Metadata: config.DaemonName}
	prepare := func() (*sharedserver.Spec, error) {
		l.capture = process.BeginCapture(l.capture.Path)
		return &sharedserver.Spec{Command: def.Command, Env: def.Env, Dir: def.Dir, Grace: def.Grace, LogFile: l.capture.Path}, ctx.Err()
	}
	server, started, err := l.Supervisor.Use(ctx, def.Name, self, prepare)
	if err != nil {
		return nil, l.capture, err
	}
	edited := l.def != nil && !reflect.DeepEqual(l.def, def) ||
		l.def == nil && server.LogFile == l.capture.Path && len(server.Clients) == 1 && !slices.Equal(server.Command, def.Command) // while no daemon ran
	if deaf := l.misses >= maxMisses && l.connected.Load() == 0; !started && (edited || deaf) {
		l.link.log.Info("restarting the shared process", "name", def.Name)
		server, err = l.Supervisor.Restart(ctx, def.Name, func(*sharedserver.Server) (*sharedserver.Spec, error) { return prepare() })
		started = true
	}
	if started {
		l.misses = 0
	}
	if err == nil {
		l.def = def
	}
	return server, l.capture, err
}

// awaitAnswer polls the URL until it answers with any status.
func (l *lease) awaitAnswer(ctx context.Context, server *sharedserver.Server) error {
	limit := l.link.def.Shared.HealthTimeout
	ctx, cancel := context.WithTimeout(ctx, max(limit, time.Second))
	defer cancel()
	c := newConn(ctx, l.link)
	defer c.close()
	probe, err := newRemote(c)
	if err != nil {
		return err
	}
	defer probe.client.CloseIdleConnections()
	for gap := 10 * time.Millisecond; ; gap = min(gap*3/2, 500*time.Millisecond) {
		resp, err := probe.do(ctx, http.MethodGet, probe.url, http.Header{}, nil)
		if err == nil {
			return resp.Body.Close()
		} else if _, answered := errors.AsType[*statusError](err); answered {
			return nil
		} else if !server.Alive() {
			return errors.New("it has ended")
		} else if !pause(ctx, gap, nil) {
			return fmt.Errorf("the url did not answer within %s (%w)", limit, err)
		}
	}
}

// attempted notes how an attempt to connect went. A refusal shows a process
// that is alive, and a fault that a new one would not mend.
func (l *lease) attempted(err error) {
	refused, _ := errors.AsType[*statusError](err)
	if l.misses++; err == nil || refused != nil && !refused.isPassing() {
		l.misses = 0
	}
}
