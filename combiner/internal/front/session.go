package front

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// SessionIdle is how long a session lives with no request and no open stream.
	// Real clients never end theirs.
	SessionIdle = 24 * time.Hour
	// crowdedIdle is the same once MaxSessions is reached.
	crowdedIdle = 5 * time.Minute
)

var errSessionEnded = errors.New("the combiner has ended the session, as it does in a restart; the call may or may not have run")

// session is a legacy client's MCP session.
type session struct {
	id       string
	client   atomic.Pointer[chat.Client] // replaced, never modified
	listener *gateway.Listener
	gateway  *gateway.Gateway
	began    time.Time

	mu        sync.Mutex
	requests  int // HTTP requests in progress
	lastUsed  time.Time
	ended     bool
	detach    func()                 // from its chat; once it has had a stream, only that attaches it
	calls     map[string]*legacyCall // by the client's request id
	lastAsked int64
	questions map[string]chan<- *wire.Message // by our request id
	stream    *stream                         // the GET stream; nil if none
	endStream context.CancelFunc
	missed    map[string]bool // list changes that found no stream
}

func newSession(client chat.Client, g *gateway.Gateway) *session {
	s := &session{
		id: rand.Text(), gateway: g, began: time.Now(), lastUsed: time.Now(),
		calls: map[string]*legacyCall{}, questions: map[string]chan<- *wire.Message{},
		// A client that replaces a stale session may keep the tools of the old one.
		missed: map[string]bool{wire.Tools.Changed(): true},
	}
	if client.Session = s.id; client.Chat.Token == "" {
		client.Chat.Session = s.id
		g.Chats().Begin(client.Chat)
	}
	s.detach = g.Chats().AttachSession(client.Chat)
	s.client.Store(&client)
	s.listener = g.Listen(s)
	return s
}

// Client returns the session's client as it is now.
func (s *session) Client() *chat.Client { return s.client.Load() }

func (s *session) setLogLevel(level string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	client := *s.Client()
	client.LogLevel = level
	s.client.Store(&client)
}

// adopt makes a session that has had no token part of that token's chat, for good.
// It refuses if that would lift a filter.
func (s *session) adopt(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	client, chats := s.Client(), s.gateway.Chats()
	if client.Chat.Token != "" || s.ended {
		return true
	} else if !chats.State(client.Chat).Filter.IsEmpty() {
		return false
	}
	s.joinLocked(chat.ID{Token: token})
	return true
}

// Join makes the session part of another chat.
func (s *session) Join(id chat.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.joinLocked(id)
	}
}

func (s *session) joinLocked(id chat.ID) {
	client := *s.Client()
	defer s.gateway.Chats().Leave(client.Chat)
	client.Chat = id
	s.client.Store(&client)
	s.attachLocked()
}

// attachLocked counts the session, or its stream, towards its chat's presence.
func (s *session) attachLocked() {
	defer s.detach()
	if chats := s.gateway.Chats(); s.stream != nil {
		s.detach = chats.AttachStream(s.Client().Chat)
	} else {
		s.detach = chats.AttachSession(s.Client().Chat)
	}
}

// Notify sends a notification on the GET stream. A list change that cannot be
// sent is kept for the next stream.
func (s *session) Notify(method string, params wire.Object) {
	if client := s.Client(); method == wire.Log && (client.LogLevel == "" || !client.WantsLog(params.Get("level").Text())) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sendLocked(&wire.Message{Method: method, Params: params}) && params == nil {
		s.missed[method] = true
	}
}

// sendLocked sends on the GET stream. One that has fallen too far behind is
// ended, so that its client opens another and hears what it missed.
func (s *session) sendLocked(m *wire.Message) bool {
	if s.stream == nil {
		return false
	}
	sent := s.stream.send(m)
	if !sent {
		s.endStream()
	}
	return sent
}

// listed notes that the client is about to get a list as it is now.
func (s *session) listed(list wire.List) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if list != wire.Templates {
		delete(s.missed, list.Changed())
	}
}

// serveStream makes out the session's GET stream, in place of any other, until ctx ends.
func (s *session) serveStream(ctx context.Context, out *stream) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	if s.stream != nil {
		s.endStream()
	}
	s.stream, s.endStream = out, cancel
	s.attachLocked()
	out.comment()
	maps.DeleteFunc(s.missed, func(method string, _ bool) bool { return s.sendLocked(&wire.Message{Method: method}) })
	if s.ended {
		cancel()
	}
	s.mu.Unlock()

	<-ctx.Done()
	s.mu.Lock()
	if s.stream == out {
		s.stream = nil
		s.detach()
	}
	s.mu.Unlock()
}

// use counts an HTTP request as begun (1) or done (-1).
func (s *session) use(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests += n
	s.lastUsed = time.Now()
}

func (s *session) idleFor(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests == 0 && time.Since(s.lastUsed) >= d
}

func (s *session) end() {
	s.listener.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	if s.stream != nil {
		s.endStream()
	}
	for _, call := range s.calls {
		call.cancel(errSessionEnded)
	}
	s.detach()
	s.gateway.Chats().Leave(s.Client().Chat)
}

// sessions is the table of legacy sessions.
type sessions struct {
	mu   sync.RWMutex
	byID map[string]*session
}

func (t *sessions) get(id string) *session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byID[id]
}

func (t *sessions) all() []*session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.byID))
}

func (t *sessions) oldestFirst() []*session {
	all := t.all()
	slices.SortFunc(all, func(a, b *session) int { return a.began.Compare(b.began) })
	return all
}

// add admits s, making room if need be. It ends s if there is none.
func (t *sessions) add(s *session) error {
	for _, makeRoom := range []bool{false, true} {
		if makeRoom {
			t.removeIdle(crowdedIdle)
		}
		t.mu.Lock()
		room := len(t.byID) < MaxSessions
		if room {
			t.byID[s.id] = s
		}
		t.mu.Unlock()
		if room {
			return nil
		}
	}
	s.end()
	return wire.Errorf(wire.CodeFailed, "the limit of %d client sessions has been reached", MaxSessions)
}

func (t *sessions) remove(s *session) {
	t.mu.Lock()
	delete(t.byID, s.id)
	t.mu.Unlock()
	s.end()
}

func (t *sessions) removeIdle(d time.Duration) {
	for _, s := range t.all() {
		if s.idleFor(d) {
			t.remove(s)
		}
	}
}

// expire removes idle sessions until ctx ends, and then all.
func (t *sessions) expire(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-time.After(crowdedIdle):
			t.removeIdle(SessionIdle)
		case <-ctx.Done():
		}
	}
	for _, s := range t.all() {
		t.remove(s)
	}
}
