package editor

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// chats is what an editor remembers of those who call it. Chats of one call share
// the entry "", which is never admitted and never holds a grant.
type chats struct {
	mu       sync.Mutex
	byID     map[string]*chat
	refusals []time.Time // within refusalLasts
}

type chat struct {
	used         time.Time
	admitted     bool
	refusedUntil time.Time
	granted      map[string]bool   // places outside the project that it may read
	seen         map[string]string // the state of each file and buffer when it last read or changed it
}

// with runs f on a chat, under the lock.
func (cs *chats) with(id string, f func(*chat)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byID == nil {
		cs.byID = map[string]*chat{}
	}
	if cs.byID[id] == nil {
		if len(cs.byID) >= maxChats {
			byUse := func(a, b string) int { return cs.byID[a].used.Compare(cs.byID[b].used) }
			delete(cs.byID, slices.MinFunc(slices.Collect(maps.Keys(cs.byID)), byUse))
		}
		cs.byID[id] = &chat{granted: map[string]bool{}, seen: map[string]string{}}
	}
	cs.byID[id].used = time.Now()
	f(cs.byID[id])
}

// standing reports whether a chat is admitted and, if not, how long until it may ask.
func (cs *chats) standing(id string, now time.Time) (admitted bool, wait time.Duration) {
	cs.with(id, func(c *chat) {
		admitted, wait = c.admitted, max(0, c.refusedUntil.Sub(now))
		// An agent can make up chats at will, so refusals also count against all of them.
		cs.refusals = slices.DeleteFunc(cs.refusals, func(t time.Time) bool { return now.Sub(t) >= refusalLasts })
		if len(cs.refusals) >= maxRefusals {
			wait = max(wait, refusalLasts-now.Sub(cs.refusals[0]))
		}
	})
	return admitted, wait
}

// decide records the user's answer to a chat's request for admission.
func (cs *chats) decide(id string, allowed bool, now time.Time) {
	cs.with(id, func(c *chat) {
		if c.admitted = allowed && id != ""; allowed {
			return
		}
		cs.refusals = append(cs.refusals, now)
		if c.refusedUntil = now.Add(refusalLasts); id == "" {
			c.refusedUntil = now.Add(anonymousRefusalLasts)
		}
	})
}

func (cs *chats) grant(id, place string) {
	cs.with(id, func(c *chat) {
		if id != "" && len(c.granted) < maxRemembered {
			c.granted[place] = true
		}
	})
}

func (cs *chats) isGranted(id, place string) (granted bool) {
	cs.with(id, func(c *chat) { granted = c.granted[place] })
	return granted
}

// see records that a chat knows a file or buffer in the given state.
func (cs *chats) see(id, what, state string) {
	cs.with(id, func(c *chat) {
		if len(c.seen) >= maxRemembered {
			clear(c.seen)
		}
		c.seen[what] = state
	})
}

// knows reports whether a chat has seen a file or buffer at all, and in this state.
func (cs *chats) knows(id, what, state string) (ever, current bool) {
	cs.with(id, func(c *chat) {
		var seen string
		seen, ever = c.seen[what]
		current = ever && seen == state
	})
	return ever, current
}
