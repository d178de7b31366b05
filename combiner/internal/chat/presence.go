package chat

import (
	"sync"
	"time"
)

// quietSession is how long a session that has never opened a stream counts as
// attached after its last request. Nothing else tells whether its client is there.
const quietSession = time.Hour

// Presence says whether a chat's clients are still there. Real clients never say
// goodbye and modern ones have no session, so it rests on their open streams.
type Presence struct {
	Attached bool
	Left     bool      // it is not attached, and its last client said goodbye
	Ended    bool      // it had no token, and its session is over
	Arrivals int       // of sessions and streams, since it became active
	Seen     time.Time // its last request or disconnection; zero if none since the boot
}

// Presence returns a chat's presence.
func (r *Registry) Presence(id ID) Presence {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if e := r.active[id]; e != nil {
		return e.presenceLocked()
	}
	return Presence{Ended: id.Token == ""}
}

func (e *entry) presenceLocked() (p Presence) {
	if seen := e.seen.Load(); seen != 0 {
		p.Seen = time.Unix(0, seen)
	}
	p.Arrivals = e.arrivals
	p.Attached = e.streams > 0 || e.sessions > 0 && time.Since(p.Seen) < quietSession
	p.Left = !p.Attached && e.left.Load()
	return p
}

// Present returns the tokens whose clients are attached or have lately been seen.
func (r *Registry) Present() (tokens []string) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for id, e := range r.active {
		if id.Token != "" && e.presenceLocked().Connected() {
			tokens = append(tokens, id.Token)
		}
	}
	return tokens
}

// Connected reports whether the chat is attached, or has lately made a request
// and not said goodbye.
func (p Presence) Connected() bool { return p.Attached || !p.Left && time.Since(p.Seen) < activeTime }

// AttachStream counts an open stream of a chat, until detach is called.
func (r *Registry) AttachStream(id ID) (detach func()) {
	return r.attach(id, func(e *entry) *int { return &e.streams })
}

// AttachSession counts a session that has not opened a stream, until detach is called.
func (r *Registry) AttachSession(id ID) (detach func()) {
	return r.attach(id, func(e *entry) *int { return &e.sessions })
}

func (r *Registry) attach(id ID, counter func(*entry) *int) (detach func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.active[id]
	if id.Token != "" {
		e = r.activateLocked(id)
	} else if e == nil {
		return func() {}
	}
	count := func(n int) {
		*counter(e) += n
		e.seen.Store(time.Now().UnixNano())
	}
	count(1)
	e.arrivals++
	e.left.Store(false)
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		count(-1)
	})
}

// Begin starts a chat that is only a session. It lasts until its [Registry.Leave].
func (r *Registry) Begin(id ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.activateLocked(id)
}

// Leave notes that a session has ended, and with it a chat that has no token.
func (r *Registry) Leave(id ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id.Token == "" {
		delete(r.active, id)
	} else if e := r.active[id]; e != nil {
		e.left.Store(true)
	}
}
