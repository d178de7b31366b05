// Package link calls the plugin's Lua in an editor that may not be listening.
//
// Neovim queues requests while it waits for a key, and runs them whenever the user
// comes back. So each call carries a deadline, past which the Lua declines it, and
// the Lua says when it begins: a caller always knows whether its call may have run.
package link

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/neovim/go-client/nvim"
)

const (
	promptGrace = 500 * time.Millisecond // outlasts the gap between a command's keys
	busyGrace   = 3 * time.Second        // for an editor that computes to begin a call
	transit     = time.Second            // for word that a call has begun to reach us
	pollEvery   = 25 * time.Millisecond
)

const dispatch = `return require("mcp_companion.editor.dispatch").run(...)`

// ErrUnavailable is wrapped by the error of a call that has not run and never will.
var ErrUnavailable = errors.New("nothing was done")

var (
	errWaiting = fmt.Errorf("%w: the editor is waiting for the user at a prompt or in a half-typed command; try again once they have finished it", ErrUnavailable)
	errBusy    = fmt.Errorf("%w: the editor is busy and did not respond within %s; try again later", ErrUnavailable, busyGrace)
	errHeldUp  = errors.New("the editor began this, then stopped at a prompt; it goes on when the user answers, so check the outcome before trying again")
)

// Func is a Lua function under mcp_companion.editor.
type Func struct {
	Name string // "module.function"
	Acts bool   // it changes what the user sees, so it must not interrupt a command line
}

// Link is safe for concurrent use.
type Link struct {
	nvim *nvim.Nvim

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan Answer // for the one notification with that id
}

// New registers its notifications with v, and makes no API call.
func New(v *nvim.Nvim) (*Link, error) {
	l := &Link{nvim: v, waiting: map[int]chan Answer{}}
	return l, errors.Join(
		v.RegisterHandler("editor_began", func(id int) { l.deliver(id, Answer{}) }),
		v.RegisterHandler("editor_answer", l.deliver),
	)
}

func (l *Link) expect() (id int, arrived <-chan Answer, forget func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	id, box := l.lastID, make(chan Answer, 1)
	l.waiting[id] = box
	return id, box, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiting, id)
	}
}

func (l *Link) deliver(id int, answer Answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case l.waiting[id] <- answer:
	default:
	}
}

type outcome[T any] struct {
	value T
	err   error
}

// start makes a request in the background, as go-client's take no context. The
// goroutine belongs to the RPC channel: it ends with the reply, or with the channel.
func start[T any](request func() (T, error)) <-chan outcome[T] {
	done := make(chan outcome[T], 1)
	go func() {
		var out outcome[T]
		defer func() {
			if r := recover(); r != nil {
				out.err = fmt.Errorf("a request to the editor panicked: %v", r)
			}
			done <- out
		}()
		out.value, out.err = request()
	}()
	return done
}

// Call runs f and decodes its result by msgpack tags. Nil slices reach Lua as vim.NIL.
func (l *Link) Call[T any](ctx context.Context, f Func, args ...any) (T, error) {
	var none T
	if err := l.awaitListening(ctx, f.Acts); err != nil {
		return none, err
	}
	id, began, forget := l.expect()
	defer forget()
	deadline := time.Now().Add(busyGrace)
	done := start(func() (T, error) { return l.run[T](f, id, deadline, args) })

	// Not even ctx ends this wait, or a clean-up could overtake the call that it undoes.
	select {
	case out := <-done:
		return out.value, out.err
	case <-time.After(time.Until(deadline) + transit):
		return none, errBusy
	case <-began:
	}
	for {
		select {
		case out := <-done:
			return out.value, out.err
		case <-ctx.Done():
			return none, ctx.Err()
		case <-time.After(promptGrace):
			if errors.Is(l.awaitListening(ctx, false), errWaiting) && len(done) == 0 {
				return none, errHeldUp
			}
		}
	}
}

func (l *Link) run[T any](f Func, id int, deadline time.Time, args []any) (T, error) {
	var reply struct {
		Value   T      `msgpack:"value"`
		Error   string `msgpack:"error"`
		Expired bool   `msgpack:"expired"`
	}
	err := l.nvim.ExecLua(dispatch, &reply, append([]any{l.nvim.ChannelID(), id, deadline.UnixMilli(), f.Name}, args...)...)
	switch {
	case err != nil:
		err = fmt.Errorf("calling the editor: %w", err)
	case reply.Expired:
		err = errBusy
	case reply.Error != "":
		err = errors.New(reply.Error)
	}
	return reply.Value, err
}

// awaitListening returns nil once the editor would run a call at once.
func (l *Link) awaitListening(ctx context.Context, acts bool) error {
	for patience := time.Now().Add(promptGrace); ctx.Err() == nil; time.Sleep(pollEvery) {
		select {
		case <-ctx.Done():
		case <-time.After(busyGrace):
			return errBusy
		case out := <-start(l.nvim.Mode):
			if out.err != nil {
				return fmt.Errorf("calling the editor: %w", out.err)
			}
			in := func(prefix string) bool { return strings.HasPrefix(out.value.Mode, prefix) }
			if waiting := out.value.Blocking || in("r") || acts && (in("c") || in("no")); !waiting {
				return ctx.Err()
			} else if time.Now().After(patience) {
				return errWaiting
			}
		}
	}
	return ctx.Err()
}
