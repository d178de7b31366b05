package widget

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// maxPages bounds the pages of one session that are told apart.
const maxPages = 100

// Status is where a session stands.
type Status string

// The statuses. The last two are the user's doing, and final.
const (
	Open      Status = "open"
	Done      Status = "done"
	Cancelled Status = "cancelled"
)

// release is why a call is no longer held although its widget is open.
type release string

const (
	outOfTime release = "timeout"
	noPage    release = "no_page"
	pageLeft  release = "page_left"
	callEnded release = "call_ended" // the client has cancelled it, its server is hidden, or the daemon is ending
	notHeld   release = "not_held"
	noCall    release = "no_call"
)

// session is one showing of a widget.
type session struct {
	gateway.Widget
	chat     chat.ID
	audience audience
	client   chat.Client // that the widget's requests come from
	link     control.WidgetLink
	began    time.Time
	size     int         // guarded by the host's lock
	expiry   *time.Timer // likewise

	capability string // lets the host page act for the session
	relayID    string // only finds the relay page's policy, so the widget may know it

	ctx    context.Context // ends when the session is removed
	cancel context.CancelFunc

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced at each change of what follows
	state     state
	events    []event
	lastEvent int
	streams   int             // that are open; a page that is out of view has none
	pages     map[string]bool // that have come and not gone, by their ids
	pending   map[string]*pending
	attached  bool
	used      time.Time
	left      time.Time // when the last page was closed; zero if one has come since
	frame     frame
	viewState wire.Raw
	questions []*question
	activity  activity
}

// state is what the page shows of a session.
type state struct {
	Status   Status  `json:"status"`
	Deadline int64   `json:"deadline,omitempty"` // of the hold, in Unix milliseconds; 0 if the call is not held
	Released release `json:"released,omitempty"` // "" if it is held, or was until the user finished
	ByWidget bool    `json:"byWidget,omitempty"` // it is done because the widget has said so, not the user
}

// event is a numbered message to the pages. Only the latest of each name is kept,
// which is all that a replay needs.
type event struct {
	id   int
	name string
	data wire.Raw
}

func newSession(ctx context.Context, from *chat.Client, w gateway.Widget, size int) *session {
	// A server that is started for this chat's sake is to have its agent's roots.
	capabilities := wire.Object{}.With("elicitation", wire.Raw(`{"form":{}}`)).With("roots", from.Capabilities.Object().Get("roots"))
	s := &session{
		Widget: w, chat: from.Chat, audience: audienceOf(from), began: time.Now(), used: time.Now(), size: size,
		client:     chat.Client{Chat: from.Chat, Name: "widget", Capabilities: chat.WithWidgets(capabilities.Raw()), Server: w.Server, Widget: true},
		capability: newSecret(), relayID: newSecret(), changed: make(chan struct{}), pending: map[string]*pending{}, pages: map[string]bool{},
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.setState(func(state *state) { state.Status, state.Released = Open, noCall })
	return s
}

// update makes a change under the lock, and wakes all who watch.
func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *session) publishLocked(name string, data wire.Raw) {
	s.lastEvent++
	s.events = append(slices.DeleteFunc(slices.Clone(s.events), func(e event) bool { return e.name == name }), event{s.lastEvent, name, data})
}

func (s *session) publish(name string, data wire.Object) {
	s.update(func() { s.publishLocked(name, data.Raw()) })
}

func (s *session) setInput(arguments wire.Raw) {
	if arguments.Kind() != '{' {
		arguments = wire.Raw("{}")
	}
	s.publish("tool-input", wire.Object{}.With("arguments", arguments))
}

// setResult passes a result on as a widget's SDK takes it, which is the legacy era's way.
func (s *session) setResult(result wire.Object) {
	s.publish("tool-result", wire.ObjectStructure(result))
}

func (s *session) setState(edit func(*state)) {
	s.update(func() {
		edit(&s.state)
		s.publishLocked("state", wire.Marshal(s.state))
	})
}

// finish ends the user's work, unless that has ended already.
func (s *session) finish(how Status, byWidget bool) {
	s.setState(func(state *state) {
		if state.Status == Open {
			state.Status, state.ByWidget = how, byWidget
		}
	})
}

func (s *session) isOpen() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Status == Open
}

// attach counts a page's stream, until detach is called.
func (s *session) attach(page string) (detach func()) {
	s.update(func() {
		if s.streams, s.attached, s.left = s.streams+1, true, (time.Time{}); len(s.pages) < maxPages {
			s.pages[page] = true
		}
	})
	return func() { s.update(func() { s.streams, s.used = s.streams-1, time.Now() }) }
}

// leave notes that a page has been closed.
func (s *session) leave(page string) {
	s.update(func() {
		if delete(s.pages, page); len(s.pages) == 0 {
			s.left = time.Now()
		}
	})
}

// idleFor returns how long it has been since a page or a call last had a use for the session.
func (s *session) idleFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams > 0 || s.state.Deadline != 0 {
		return 0
	}
	return time.Since(s.used.Round(0)) // the wall clock counts the machine's sleep too
}

// How much would be lost with a session.
const (
	worthFinished = iota
	worthUnseen
	worthOpen
	worthHeld
)

func (s *session) worth() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.state.Deadline != 0:
		return worthHeld
	case s.state.Status != Open || !s.left.IsZero():
		return worthFinished
	case !s.attached:
		return worthUnseen
	}
	return worthOpen
}
