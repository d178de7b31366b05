package gateway

import (
	"slices"
	"sync"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// RecentCalls is how many finished calls are kept for onlookers.
const RecentCalls = 64

// activity is what onlookers follow. The zero value is idle.
type activity struct {
	mu      sync.Mutex
	running map[*control.Call]runningCall // by their records, which their own goroutines still change
	recent  [RecentCalls]control.Call
	ended   int

	// These are closed at a change, and nil while nobody waits.
	state, stateOrCalls chan struct{}
}

type runningCall struct {
	chat, client, server, tool string
	began                      time.Time
}

func wake(waiting *chan struct{}) {
	if *waiting != nil {
		close(*waiting)
		*waiting = nil
	}
}

func (a *activity) stateChanged() {
	a.mu.Lock()
	defer a.mu.Unlock()
	wake(&a.state)
	wake(&a.stateOrCalls)
}

func (a *activity) begin(record *control.Call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running == nil {
		a.running = map[*control.Call]runningCall{}
	}
	a.running[record] = runningCall{record.Chat, record.Client, record.Server, record.Tool, record.Time}
	wake(&a.stateOrCalls)
}

func (a *activity) end(record *control.Call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, record)
	a.recent[a.ended%RecentCalls] = *record
	a.ended++
	wake(&a.stateOrCalls)
}

// Changed returns a channel that is closed at the next change of a server, a list
// or a chat's settings; and with calls, when one begins or ends.
func (g *Gateway) Changed(calls bool) <-chan struct{} {
	a := &g.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	waiting := &a.state
	if calls {
		waiting = &a.stateOrCalls
	}
	if *waiting == nil {
		*waiting = make(chan struct{})
	}
	return *waiting
}

// Calls returns those that are running, which have no outcome, and then the latest
// that have ended; each the newest first.
func (g *Gateway) Calls() (calls []control.Call) {
	a := &g.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, call := range a.running {
		calls = append(calls, control.Call{Time: call.began, Chat: call.chat, Client: call.client, Server: call.server, Tool: call.tool})
	}
	slices.SortFunc(calls, func(x, y control.Call) int { return y.Time.Compare(x.Time) })
	for i := a.ended - 1; i >= max(0, a.ended-RecentCalls); i-- {
		calls = append(calls, a.recent[i%RecentCalls])
	}
	return calls
}

func (o observer) StateChanged() { o.activity.stateChanged() }
