package sharedserver

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// Stop ends a server, whoever holds references. It sends SIGTERM to its group
// and waits for timeout; with force it then sends SIGKILL and waits as long again.
func (s *Supervisor) Stop(ctx context.Context, name string, timeout time.Duration, force bool) error {
	return s.inTurn(ctx, name, func(t *turn) error {
		if t.server.State == Stopped {
			return t.is(ErrStopped)
		}
		return t.stop(ctx, t.server, timeout, force)
	})
}

// Kill ends a server and its watcher with SIGKILL. It waits for no turn, since
// it is the way out when whoever has that is stuck.
func (s *Supervisor) Kill(ctx context.Context, name string) error {
	e, err := s.entry(name)
	if err != nil {
		return err
	}
	t := &turn{entry: e}
	if err := t.look(ctx); err != nil {
		return err
	} else if t.server.State == Stopped {
		return e.is(ErrStopped)
	}
	if t.server.Watched() {
		_ = syscall.Kill(t.server.WatcherPID, syscall.SIGKILL)
	}
	t.server.signal(syscall.SIGKILL)
	if !await(ctx, termWait, t.server.gone) {
		return fmt.Errorf("server '%s' (process %d) has survived SIGKILL", name, t.server.PID)
	}
	e.note(ctx, "kill", nil)
	return e.forget(ctx)
}

// Doctor removes the files of a server that has ended, and says what it did and
// what else it found amiss.
func (s *Supervisor) Doctor(ctx context.Context, name string) (findings []string, _ error) {
	err := s.inTurn(ctx, name, func(t *turn) error {
		if !t.server.Running() {
			_, noServer := os.Lstat(t.path(serverFile))
			_, noClients := os.Lstat(t.path(clientsFile))
			if last, err := t.record(ctx); err != nil || noServer != nil && noClients != nil {
				return err
			} else if last.WatcherStamp != 0 && last.Watched() {
				findings = append(findings, "it has ended, and its watcher is clearing up")
				return nil
			}
			findings = append(findings, "it has ended; its files are removed")
			return t.forget(ctx)
		}
		if !t.server.Watched() {
			findings = append(findings, fmt.Sprintf("its watcher, process %d, has died; the next use replaces it", t.server.WatcherPID))
		}
		for _, client := range t.server.Clients {
			if !proc.Alive(client.PID, client.Stamp) {
				findings = append(findings, fmt.Sprintf("client %d has died, and is not yet dropped", client.PID))
			}
		}
		return nil
	})
	return findings, err
}
