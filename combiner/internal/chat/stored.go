package chat

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/store"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// GrantIdle is how long a chat may go without a request and keep its grants.
	GrantIdle = 24 * time.Hour
	// FilterIdle is the same for its filter and view, except that an attached chat keeps them.
	FilterIdle = 90 * 24 * time.Hour
	// SweepInterval is how often [Registry.Sweep] is to be called. A crash makes
	// chats look idle for at most that much longer than they were.
	SweepInterval = 5 * time.Minute

	// activeTime is how long a chat stays in memory after it was last heard of.
	activeTime = 10 * time.Minute
)

// The store's buckets, whose values are part of [store.Version]. They are
// separate so that a start can count and expire chats without decoding them.
const (
	usedBucket     = "used"     // token → Unix time
	filterBucket   = "filter"   // token → Filter
	grantsBucket   = "grants"   // token → []Grant
	viewBucket     = "view"     // token → the name of a view
	sessionsBucket = "sessions" // token, line feed, server → Session
)

func idleFor(used int64, d time.Duration) bool { return time.Now().Unix()-used >= int64(d/time.Second) }

func parseTime(text string) int64 {
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return seconds
}

// load returns the entry of a token as stored; an empty one for "".
func (r *Registry) load(token string) *entry {
	e, state := new(entry), new(State)
	if text := r.store.Get(filterBucket, token); text != "" && json.Unmarshal([]byte(text), &state.Filter) != nil {
		state.Filter = lostFilter()
	}
	if text := r.store.Get(grantsBucket, token); text != "" && json.Unmarshal([]byte(text), &state.Grants) != nil {
		state.Grants = nil
	}
	state.View, _ = control.ParseView(r.store.Get(viewBucket, token))
	e.state.Store(state)
	e.used.Store(parseTime(r.store.Get(usedBucket, token)))
	return e
}

// encode returns the changes that store a state. An empty one takes no room.
func encode(token string, state *State, used int64) []store.Change {
	filter, grants := store.Change{Bucket: filterBucket, Name: token}, store.Change{Bucket: grantsBucket, Name: token}
	when := store.Change{Bucket: usedBucket, Name: token}
	if !state.Filter.IsEmpty() {
		filter.Value = string(wire.Marshal(state.Filter))
	}
	if len(state.Grants) > 0 {
		grants.Value = string(wire.Marshal(state.Grants))
	}
	if filter.Value != "" || grants.Value != "" || state.View != "" {
		when.Value = strconv.FormatInt(used, 10)
	}
	return []store.Change{filter, grants, when, {Bucket: viewBucket, Name: token, Value: string(state.View)}}
}

// Sweep stores when each chat was last used, drops what has expired, and lets go
// of the chats that are not in use.
func (r *Registry) Sweep() error {
	r.writing.Lock()
	defer r.writing.Unlock()
	var changes []store.Change
	// Only these stored chats need a look, besides those in memory.
	stored := r.store.Select(usedBucket, func(_, used string) bool { return idleFor(parseTime(used), FilterIdle) })
	for token := range r.store.Select(grantsBucket, nil) {
		stored[token] = r.store.Get(usedBucket, token)
	}

	r.mu.RLock()
	var tokens []ID
	for id, e := range r.active {
		if id.Token == "" {
			continue
		}
		if used := e.used.Load(); e.presenceLocked().Attached { // that keeps its filter, but not its grants
			e.used.CompareAndSwap(used, max(used, time.Now().Add(-GrantIdle).Unix()))
		}
		used := e.used.Load()
		if idleFor(used, FilterIdle) {
			e.state.Store(new(State))
		}
		if r.store.Get(usedBucket, id.Token) != "" {
			changes = append(changes, encode(id.Token, stateOf(id, e), used)...)
			delete(stored, id.Token)
		}
		tokens = append(tokens, id)
	}
	r.mu.RUnlock()

	for token, text := range stored {
		if used := parseTime(text); idleFor(used, FilterIdle) {
			changes = append(changes, encode(token, new(State), 0)...)
		} else if idleFor(used, GrantIdle) {
			changes = append(changes, encode(token, stateOf(ID{Token: token}, r.load(token)), used)...)
		}
	}
	if err := r.store.Commit(changes...); err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range tokens {
		if e := r.active[id]; e.streams+e.sessions == 0 && time.Since(e.presenceLocked().Seen) >= activeTime {
			delete(r.active, id)
		}
	}
	return nil
}

// Counts returns how many chats have a stored filter, and how many grants and
// upstream sessions are stored.
func (r *Registry) Counts() (filters, grants, sessions int) {
	for _, text := range r.store.Select(grantsBucket, nil) {
		grants += len(wire.Raw(text).Elements())
	}
	return r.store.Len(filterBucket), grants, r.store.Len(sessionsBucket)
}

// Session is all that it takes to resume a chat's session with an HTTP server.
// It holds no credentials.
type Session struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Target  string `json:"target"` // a digest of the server's URL, so that the id goes nowhere else
}

// Sessions returns the stored sessions with a server, by token.
func (r *Registry) Sessions(server string) map[string]Session {
	sessions := map[string]Session{}
	for name, text := range r.store.Select(sessionsBucket, nil) {
		var session Session
		if token, owner, _ := strings.Cut(name, "\n"); owner == server && json.Unmarshal([]byte(text), &session) == nil {
			sessions[token] = session
		}
	}
	return sessions
}

// SaveSession stores a chat's session with a server, if the chat has a token.
func (r *Registry) SaveSession(id ID, server string, session Session) error {
	if id.Token == "" {
		return nil
	}
	return r.store.Commit(store.Change{Bucket: sessionsBucket, Name: id.Token + "\n" + server, Value: string(wire.Marshal(session))})
}

// DropSessions removes the stored sessions that match.
func (r *Registry) DropSessions(matches func(id ID, server string) bool) error {
	var changes []store.Change
	for name := range r.store.Select(sessionsBucket, nil) {
		if token, server, _ := strings.Cut(name, "\n"); matches(ID{Token: token}, server) {
			changes = append(changes, store.Change{Bucket: sessionsBucket, Name: name})
		}
	}
	return r.store.Commit(changes...)
}
