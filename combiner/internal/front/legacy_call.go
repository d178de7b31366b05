package front

import (
	"context"
	"errors"
	"strconv"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

var (
	errCancelled = errors.New("the client cancelled the request")
	errHungUp    = errors.New("the client has hung up")
)

// legacyCall is a legacy client's request while the gateway runs it. Questions
// go out as requests on its response stream, and their answers come as POSTs.
type legacyCall struct {
	session  *session
	out      *stream
	progress wire.Raw
	cancel   context.CancelCauseFunc
}

// callLegacy runs a request. Only its client's notification or the end of the
// session cancels it: in this era a dropped connection does not.
func (f *Front) callLegacy(s *session, out *stream, req request) (result wire.Object, cancelled bool, err error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	call, key := &legacyCall{s, out, req.meta.Get("progressToken"), cancel}, string(req.ID)

	s.mu.Lock()
	switch {
	case s.ended:
		err = errSessionEnded
	case s.calls[key] != nil:
		err = wire.Errorf(wire.CodeInvalidRequest, "a request with this id is still running")
	default:
		s.calls[key] = call
	}
	s.mu.Unlock()
	if err != nil {
		return nil, false, err
	}

	result, err = f.Router.Call(ctx, &upstream.Call{Method: req.Method, Params: req.Params, Client: s.Client(), Caller: call})
	s.mu.Lock()
	delete(s.calls, key)
	s.mu.Unlock()
	return result, errors.Is(context.Cause(ctx), errCancelled), err
}

func (c *legacyCall) Notify(method string, params wire.Object) {
	if m := forCaller(c.session.Client(), c.progress, method, params); m != nil {
		c.send(m)
	}
}

func (c *legacyCall) Ask(ctx context.Context, method string, params wire.Object) (wire.Object, error) {
	s, answered := c.session, make(chan *wire.Message, 1)
	s.mu.Lock()
	s.lastAsked++
	id := strconv.FormatInt(s.lastAsked, 10)
	s.questions[id] = answered
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.questions, id)
	}()

	if !c.send(&wire.Message{ID: wire.Raw(id), Method: method, Params: params}) {
		return nil, chat.ErrNotAsked
	}
	for hungUp := c.out.r.Context().Done(); ; hungUp = nil {
		select {
		case answer := <-answered:
			if answer.Error != nil {
				return nil, answer.Error
			}
			return answer.Result, nil
		case <-hungUp:
			if !c.out.isFinished() { // else it only carried the question for another call of the chat
				return nil, errHungUp
			}
		case <-ctx.Done():
			c.send(&wire.Message{Method: wire.Cancelled, Params: wire.Object{}.With("requestId", wire.Raw(id))})
			return nil, context.Cause(ctx)
		}
	}
}

// send sends on the call's response or, once that is over, on the session's stream.
func (c *legacyCall) send(m *wire.Message) bool {
	if c.out.send(m) {
		return true
	}
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return c.out.isFinished() && c.session.sendLocked(m)
}

// receive takes a client's answer or notification. Those for what has already
// ended are normal: some clients cancel every call after its result.
func (s *session) receive(m *wire.Message) {
	if m.Method == wire.RootsChanged {
		s.gateway.RootsChanged(s.Client().Chat)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if answered := s.questions[string(m.ID)]; answered != nil {
		delete(s.questions, string(m.ID))
		answered <- m
	} else if call := s.calls[string(m.Params.Get("requestId"))]; call != nil && m.Method == wire.Cancelled {
		call.cancel(errCancelled)
	}
}
