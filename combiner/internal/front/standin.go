package front

import (
	"maps"
	"net/http"
	"sync"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// standIns has the chat that each [clienttoken.StandIn] has come to stand for. It is
// not stored: a client that connects anew presents its own token.
type standIns struct {
	mu    sync.RWMutex
	chats map[string]string
}

// resolve returns the token of the chat that a presented one means.
func (s *standIns) resolve(token string) string {
	if !clienttoken.IsStandIn(token) {
		return token
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if own, claimed := s.chats[token]; claimed {
		return own
	}
	return token
}

// claimStandIn makes a stand-in's connections, present and future, those of a chat.
func (f *Front) claimStandIn(r *http.Request, id chat.ID) (any, error) {
	var claim control.Claim
	if err := decode(r, &claim); err != nil {
		return nil, err
	} else if !clienttoken.IsStandIn(claim.StandIn) || !clienttoken.Valid(claim.StandIn) || id.Token == "" {
		return nil, badRequest(`"stand_in" must be a token that starts with %s`, clienttoken.StandIn(""))
	}
	chats, s := f.Gateway.Chats(), &f.standIns
	s.mu.Lock()
	if len(s.chats) >= MaxSessions {
		maps.DeleteFunc(s.chats, func(_, own string) bool { return !chats.Presence(chat.ID{Token: own}).Connected() })
	}
	s.chats[claim.StandIn] = id.Token
	s.mu.Unlock()
	f.Gateway.Move(chat.ID{Token: claim.StandIn}, id)
	return claim, nil
}
