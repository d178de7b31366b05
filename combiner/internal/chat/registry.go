package chat

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/store"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// Grant is a user's "Allow for session" for one tool.
type Grant struct {
	Server string    `json:"server"`
	Tool   string    `json:"tool"`   // the server's own name for it
	Digest string    `json:"digest"` // of its definition when the user agreed
	Since  time.Time `json:"since"`
}

// State is what a chat has been given and denied. It is never modified.
type State struct {
	Filter Filter
	Grants []Grant
	View   control.View // "" for the config's
}

// Registry holds the state of all chats. That of a chat with a token is stored
// before a change returns. It is safe for concurrent use.
type Registry struct {
	store *store.Store

	writing sync.Mutex // orders changes, which wait for the disk; readers do not take it
	mu      sync.RWMutex
	active  map[ID]*entry // the others are in the store
}

// entry is a chat in memory.
type entry struct {
	state atomic.Pointer[State]
	used  atomic.Int64 // Unix time of its last request or change
	seen  atomic.Int64 // Unix nanoseconds of its last request or disconnection; 0 if none
	left  atomic.Bool  // a client has said goodbye, and none has been heard since

	streams, sessions, arrivals int // guarded by the registry's lock
}

// NewRegistry returns the chats in s.
func NewRegistry(s *store.Store) *Registry {
	return &Registry{store: s, active: map[ID]*entry{}}
}

// lookUp returns a chat's entry, loading that of a token. It is nil for a chat
// that keeps no state, and for a session that has ended.
func (r *Registry) lookUp(id ID) *entry {
	if id.Call != 0 || clienttoken.IsStandIn(id.Token) {
		return nil
	}
	r.mu.RLock()
	e := r.active[id]
	r.mu.RUnlock()
	if e != nil || id.Token == "" {
		return e
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.activateLocked(id)
}

func (r *Registry) activateLocked(id ID) *entry {
	if r.active[id] == nil {
		r.active[id] = r.load(id.Token)
	}
	return r.active[id]
}

// State returns a chat's state.
func (r *Registry) State(id ID) *State { return stateOf(id, r.lookUp(id)) }

func stateOf(id ID, e *entry) *State {
	switch {
	case clienttoken.IsStandIn(id.Token):
		return &State{Filter: Filter{Project: {Allow: []string{}}}}
	case e == nil && id.Session != "":
		return &State{Filter: lostFilter()}
	case e == nil:
		return &State{}
	}
	state := e.state.Load()
	if e.grantsLapsed(state) {
		return &State{Filter: state.Filter, View: state.View}
	}
	return state
}

// Use is State for a request of the chat's own, which ends its idleness.
func (r *Registry) Use(id ID) *State {
	e := r.lookUp(id)
	if e != nil {
		e.touch()
		e.seen.Store(time.Now().UnixNano())
		e.left.Store(false)
	}
	return stateOf(id, e)
}

func (e *entry) grantsLapsed(state *State) bool {
	return len(state.Grants) > 0 && idleFor(e.used.Load(), GrantIdle)
}

// touch ends idleness, without bringing back the grants that it has ended.
func (e *entry) touch() {
	if state := e.state.Load(); e.grantsLapsed(state) {
		e.state.CompareAndSwap(state, &State{Filter: state.Filter, View: state.View})
	}
	e.used.Store(time.Now().Unix())
}

// Edit changes a copy of a chat's state, and puts it in force once it is stored.
// edit must replace lists, not modify them.
func (r *Registry) Edit(id ID, edit func(*State)) (before, after *State, err error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	e := r.lookUp(id)
	if e == nil {
		return nil, nil, ErrNoState
	}
	if len(stateOf(id, e).Grants) == 0 { // only the chat's own requests keep its grants alive
		e.touch()
	}
	before = e.state.Load()
	next := *before
	edit(&next)
	if id.Token != "" {
		if err := r.store.Commit(encode(id.Token, &next, e.used.Load())...); err != nil {
			return nil, nil, err
		}
	}
	e.state.Store(&next)
	return before, &next, nil
}

// Granted reports whether the user has allowed this definition of a tool.
func (s *State) Granted(server, tool string, digest func() string) bool {
	return slices.ContainsFunc(s.Grants, func(g Grant) bool { return g.Server == server && g.Tool == tool && g.Digest == digest() })
}

// Revoke removes the grants that match.
func (s *State) Revoke(matches func(Grant) bool) {
	s.Grants = slices.DeleteFunc(slices.Clone(s.Grants), matches)
}

// Grant adds g, in place of any for another definition of its tool.
func (s *State) Grant(g Grant) {
	s.Revoke(func(old Grant) bool { return old.Server == g.Server && old.Tool == g.Tool })
	s.Grants = append(s.Grants, g)
}
