package upstream

import (
	"context"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
)

// StayUp keeps a server from sleeping for d, as it has work that no call waits for.
func (s *Server) StayUp(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if until := time.Now().Add(d); s.run != nil && until.After(*s.run.stayUntil.Load()) {
		s.run.stayUntil.Store(&until)
	}
}

// isNeeded reports whether a chat's process, or with the zero ID the shared one,
// has a task or a subscriber to stay up for.
func (r *run) isNeeded(owner chat.ID) bool {
	return time.Now().Before(*r.stayUntil.Load()) || len(r.topics.wanted(owner)) > 0
}

// awaitIdle returns true once it has put the server to sleep, which leaves c to
// be closed; or false if c fails first.
func (s *Server) awaitIdle(r *run, c *conn) (asleep bool) {
	timeout := r.def.IdleTimeout
	for wait := timeout; !asleep && pause(c.ctx, wait, nil); {
		s.update(r, func() {
			if r.calls > 0 || s.state != control.Ready || r.isNeeded(chat.ID{}) {
				r.used = time.Now()
			}
			if wait = timeout - time.Since(r.used); wait <= 0 && r.calls == 0 && s.state == control.Ready {
				s.state, s.conn, asleep = control.Sleeping, nil, true
				r.log.Info("server is idle, and sleeps")
			}
		})
		wait = max(wait, 10*time.Millisecond)
	}
	return asleep
}

// keepAwakeLocked counts a call until letSleep is called. If the server has just
// dozed off, it lets go of the lock to wake it.
func (s *Server) keepAwakeLocked(ctx context.Context) (letSleep func()) {
	r := s.run
	if r == nil || r.def.IdleTimeout == 0 {
		return func() {}
	}
	if r.calls++; s.state == control.Sleeping {
		s.mu.Unlock()
		_ = s.Wake(ctx) // if it stays down, the call says why
		s.mu.Lock()
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.calls, r.used = r.calls-1, time.Now()
	}
}
