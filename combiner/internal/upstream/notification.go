package upstream

import (
	"context"
	"slices"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// audience is what a conn knows about whom its server may be addressing. The
// conn's lock guards it.
type audience struct {
	first   chat.ID  // the first chat to call
	several bool     // another has called since
	latest  *Call    // on a chat's own connection, the way back to that chat
	visitor *visitor // there, whose roots the server has
	asked   int      // questions so far

	questions    map[string]context.CancelCauseFunc // open ones, by the server's id
	elicitations map[string]chat.ID                 // URL elicitations not yet completed
	tasks        map[int64]chat.Caller              // legacy tasks, by their progress token
}

// remember notes where to send an optional notification. Nothing says when the
// note is no longer needed, so the table starts afresh when it is full.
func remember[K comparable, V any](table *map[K]V, key K, value V) {
	if *table == nil || len(*table) >= maxOpenQuestions {
		*table = map[K]V{}
	}
	(*table)[key] = value
}

func (a *audience) add(id chat.ID) {
	if a.first == (chat.ID{}) {
		a.first = id
	}
	a.several = a.several || id != a.first
}

// open notes a question, unless there are too many.
func (a *audience) open(id string, withdraw context.CancelCauseFunc) bool {
	if a.questions == nil {
		a.questions = map[string]context.CancelCauseFunc{}
	}
	if _, repeated := a.questions[id]; repeated || len(a.questions) >= maxOpenQuestions {
		return false
	}
	a.questions[id] = withdraw
	a.asked++
	return true
}

// expectCompletion notes who is to hear when a URL elicitation has been completed.
func (c *conn) expectCompletion(elicitation wire.Object, id chat.ID) {
	key := elicitation.Get("elicitationId").Text()
	if key == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	remember(&c.audience.elicitations, key, id)
}

// notification routes a notification from the server.
func (c *conn) notification(m *wire.Message, origin *pending) {
	c.mu.Lock()
	deliver := c.routeLocked(m, origin)
	c.mu.Unlock()
	if deliver != nil {
		deliver()
	}
}

// routeLocked returns the delivery to make once the lock is released, or nil.
func (c *conn) routeLocked(m *wire.Message, origin *pending) func() {
	toCall := func(p *pending) func() { return func() { p.call.Caller.Notify(m.Method, m.Params) } }
	toChat := func(id chat.ID) func() { return func() { c.notify(Notice{m.Method, m.Params, id}) } }

	switch m.Method {
	case wire.Progress:
		if p := c.lookUpLocked(m.Params.Get("progressToken")); p != nil && p.call != nil && !p.over {
			return toCall(p)
		} else if caller := c.audience.tasks[ownID(m.Params.Get("progressToken"))]; caller != nil {
			return func() { caller.Notify(m.Method, m.Params) }
		}
	case wire.Log:
		// A log line can hold a chat's data, so one of uncertain cause goes to nobody.
		suspects := c.suspectsLocked(origin)
		if len(suspects) == 0 && !c.audience.several {
			return toChat(c.audience.first)
		} else if calls := running(suspects); len(calls) > 0 && oneChat(suspects) {
			level := m.Params.Get("level").Text()
			if i := slices.IndexFunc(calls, func(p *pending) bool { return p.call.Client.WantsLog(level) }); i >= 0 {
				return toCall(calls[i])
			}
		}
	case wire.ResourceUpdated, wire.LegacyTaskStatus, wire.ModernTaskStatus:
		return toChat(chat.ID{})
	case wire.ElicitationDone:
		key := m.Params.Get("elicitationId").Text()
		if id, known := c.audience.elicitations[key]; known {
			delete(c.audience.elicitations, key)
			return toChat(id)
		}
	case wire.Cancelled:
		id := m.Params.Get("requestId")
		if withdraw := c.audience.questions[string(id)]; withdraw != nil {
			withdraw(errWithdrawn)
		} else if p := c.lookUpLocked(id); p != nil && p.acknowledged != nil { // how stdio ends a listen
			c.finishLocked(p, nil, errWithdrawn)
		}
	case wire.Acknowledged:
		if p := c.lookUpLocked(m.Params.At("_meta", wire.MetaSubscriptionID)); p != nil {
			select {
			case p.acknowledged <- m.Params.Get("notifications").Object():
			default:
			}
		}
	default:
		for list := range wire.ListCount {
			if m.Method == list.Changed() {
				c.listChangedOn(list)
			}
		}
	}
	return nil
}
