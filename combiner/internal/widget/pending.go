package widget

import (
	"context"
	"maps"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// A browser gives all tabs of an origin six connections between them. So no
// request of a page waits long for a server, or for the user: the page is told
// to come back, and collects all its late responses over one connection.
const (
	firstWait   = 200 * time.Millisecond
	collectWait = time.Second
	// collectTime is how long a response is kept for a page that may have gone.
	collectTime = time.Minute
)

// pending is a page's request that may take a while.
type pending struct {
	cancel   context.CancelFunc
	response wire.Raw // nil until it has ended
	ended    time.Time
}

// start runs a request in the background, under the page's id for it, and then acts as collect.
func (h *Host) start(ctx context.Context, s *session, id string, run func(context.Context) (wire.Object, error)) (wire.Object, error) {
	running, cancel := context.WithCancel(s.ctx)
	p := &pending{cancel: cancel}
	s.mu.Lock()
	maps.DeleteFunc(s.pending, func(_ string, old *pending) bool { return old.response != nil && time.Since(old.ended) > collectTime })
	full := len(s.pending) >= MaxRequests || s.pending[id] != nil
	if !full {
		s.pending[id] = p
	}
	s.mu.Unlock()
	if full {
		cancel()
		return nil, wire.Errorf(codeRefused, "the limit of %d requests at a time has been reached", MaxRequests)
	}
	h.spawn(func() {
		defer cancel()
		result, err := run(running)
		s.update(func() { p.response, p.ended = wire.Response(wire.String(id), result, err).Text().Bytes(), time.Now() })
	})
	return s.collect(ctx, []string{id}, firstWait), nil
}

// collect returns the responses to those of the requests that have ended, once any has or after wait.
func (s *session) collect(ctx context.Context, ids []string, wait time.Duration) wire.Object {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var responses []wire.Raw
	for len(responses) == 0 && ctx.Err() == nil {
		s.mu.Lock()
		changed := s.changed
		for _, id := range ids {
			if p := s.pending[id]; p == nil {
				responses = append(responses, wire.Response(wire.String(id), nil, wire.Errorf(codeRefused, "the request has been dropped")).Text().Bytes())
			} else if p.response != nil {
				responses = append(responses, p.response)
				delete(s.pending, id)
			}
		}
		s.mu.Unlock()
		if len(responses) == 0 {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
	return wire.Object{}.With("responses", wire.Array(responses...))
}

func (s *session) cancelRequest(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pending[id]; p != nil {
		p.cancel()
	}
}
