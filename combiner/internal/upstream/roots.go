package upstream

import (
	"context"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// rootsAnswerTime bounds the wait for a client's roots, and rootsApplyTime is
	// what a server then gets to apply them; nothing confirms that it has.
	rootsAnswerTime = 5 * time.Second
	rootsApplyTime  = 100 * time.Millisecond
)

// visitor tells one of a chat's clients from the next, which may work in another
// folder: a legacy one by its session, a modern one by its arrival.
type visitor struct {
	session string
	arrival int
}

func (c *conn) visitorOf(client *chat.Client) visitor {
	if client.Modern {
		return visitor{arrival: c.Chats.Presence(client.Chat).Arrivals}
	}
	return visitor{session: client.Session}
}

// keepsRoots reports whether the server holds on to a chat's roots. A modern one
// asks in each call.
func (c *conn) keepsRoots() bool { return c.roots && !c.peer.Load().modern }

// meet sees that the server has the roots of a call's client before it gets the
// call. unasked says that it has no reason of its own to ask for them.
func (c *conn) meet(ctx context.Context, call *Call, unasked bool) {
	if !c.keepsRoots() || call.Caller == nil || call.Client.Server != "" { // a widget works with its chat's
		return
	}
	now := c.visitorOf(call.Client)
	c.mu.Lock()
	known, asked := c.audience.visitor != nil && *c.audience.visitor == now, c.audience.asked
	c.audience.visitor, c.audience.latest = &now, call
	c.mu.Unlock()
	if known {
		return
	}
	if unasked {
		c.rootsChanged()
	} else {
		asked = 0 // it may have asked during the handshake
	}

	ctx, cancel := context.WithTimeout(ctx, rootsAnswerTime)
	defer cancel()
	pinging, stop := context.WithTimeout(ctx, extrasTimeout)
	defer stop()
	_, _ = c.request(pinging, wire.Ping, nil) // if it asks, it does so before it answers this
	var hasAsked bool
	_ = c.mu.await(ctx, func() bool {
		hasAsked = c.audience.asked > asked
		return len(c.audience.questions) == 0
	})
	if hasAsked {
		pause(ctx, rootsApplyTime, nil)
	}
}

func (c *conn) rootsChanged() { _ = c.post(c.peer.Load(), &wire.Message{Method: wire.RootsChanged}) }

// RootsChanged tells the server, if a chat has a connection of its own to it.
func (s *Server) RootsChanged(id chat.ID) {
	if iso := s.isolation(); iso != nil {
		if c := iso.connOf(id); c != nil && c.keepsRoots() {
			c.spawn(c.rootsChanged)
		}
	}
}
