package front

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// chatSessions is the MCP sessions by chat, each list oldest first.
type chatSessions map[chat.ID][]*session

func (f *Front) sessionsByChat() chatSessions {
	byChat := chatSessions{}
	for _, s := range f.sessions.oldestFirst() {
		byChat[s.Client().Chat] = append(byChat[s.Client().Chat], s)
	}
	return byChat
}

// newest returns the id of a chat's newest session, or nil.
func (c chatSessions) newest(id chat.ID) *string {
	if sessions := c[id]; len(sessions) > 0 {
		return &sessions[len(sessions)-1].id
	}
	return nil
}

// connectedTokens returns the chats with a token that have a session or are
// otherwise present, sorted.
func (f *Front) connectedTokens(sessions chatSessions) []string {
	tokens := f.Gateway.Chats().Present()
	for id := range sessions {
		if id.Token != "" {
			tokens = append(tokens, id.Token)
		}
	}
	slices.Sort(tokens)
	return slices.Compact(tokens)
}

func (f *Front) describeChat(id chat.ID, sessions chatSessions) control.Filter {
	return control.Filter{
		Token: id.String(), SessionID: sessions.newest(id), DisabledServers: f.Gateway.Disabled(id),
		Connected: len(sessions[id]) > 0 || f.Gateway.Chats().Presence(id).Connected(),
	}
}

func (f *Front) listSessions(*http.Request) (any, error) {
	body, byChat := control.Sessions{Sessions: []control.Session{}, Chats: []control.Filter{}}, f.sessionsByChat()
	for _, s := range f.sessions.oldestFirst() {
		client := s.Client()
		body.Sessions = append(body.Sessions, control.Session{SessionID: s.id, DisabledServers: f.Gateway.Disabled(client.Chat), ClientInfo: []byte(client.Info)})
	}
	for _, token := range f.connectedTokens(byChat) {
		body.Chats = append(body.Chats, f.describeChat(chat.ID{Token: token}, byChat))
	}
	return body, nil
}

func (f *Front) sessionMap(*http.Request) (any, error) {
	timers, byChat := f.Gateway.Isolation(), f.sessionsByChat()
	body := control.SessionMap{Tokens: []control.TokenSession{}, GraceSeconds: timers.Grace.Seconds(), ParkTTLSeconds: timers.ParkTTL.Seconds()}
	for _, token := range f.connectedTokens(byChat) {
		entry := control.TokenSession{Token: token, SessionID: byChat.newest(chat.ID{Token: token})}
		if bound := f.Gateway.Editors().Bound(token); bound != "" {
			entry.InstanceID = &bound
		}
		body.Tokens = append(body.Tokens, entry)
	}
	body.IsolatedLive, body.IsolatedParked = f.Gateway.IsolatedSessions(func(id chat.ID) int { return len(byChat[id]) })
	return body, nil
}

// withToken serves a route about the chat with the token in the path.
func (f *Front) withToken(serve func(*http.Request, chat.ID) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		token := pathValue(r, "token")
		if token == "" || len(token) > clienttoken.MaxLength {
			return nil, badRequest("a chat token is %s", clienttoken.Grammar)
		}
		id, err := f.chatNamed(token)
		if err != nil {
			return nil, err
		}
		return serve(r, id)
	}
}

// chatNamed returns the chat with a token. A chat without one is shown to users
// by its session, so that names it too.
func (f *Front) chatNamed(name string) (chat.ID, error) {
	sessionID, marked := strings.CutPrefix(name, chat.SessionMark)
	if s := f.sessions.get(sessionID); s != nil {
		return s.Client().Chat, nil
	} else if marked {
		return chat.ID{}, gateway.NotFound("session not found")
	}
	return chat.ID{Token: name}, nil
}

func (f *Front) tokenSession(_ *http.Request, id chat.ID) (any, error) {
	described := f.describeChat(id, f.sessionsByChat())
	if !described.Connected {
		return nil, gateway.NotFound("token not found")
	}
	return map[string]any{"token": id.String(), "session_id": described.SessionID}, nil
}

func (f *Front) tokenFilter(_ *http.Request, id chat.ID) (any, error) {
	return f.describeChat(id, f.sessionsByChat()), nil
}

func (f *Front) changeTokenFilter(r *http.Request, id chat.ID) (any, error) {
	var change control.FilterChange
	if err := decode(r, &change); err != nil {
		return nil, err
	} else if _, err := f.changeFilter(id, change); err != nil {
		return nil, err
	}
	return f.tokenFilter(r, id)
}

func (f *Front) clearTokenFilter(r *http.Request, id chat.ID) (any, error) {
	return f.clearFilter(r, id, f.sessionsByChat().newest(id))
}

func (f *Front) clearFilter(r *http.Request, id chat.ID, sessionID *string) (control.Cleared, error) {
	before, err := f.changeFilter(id, control.FilterChange{DisabledServers: []string{}, Layer: r.URL.Query().Get("layer")})
	return control.Cleared{Token: id.String(), SessionID: sessionID, Action: "cleared", PreviouslyDisabled: before}, err
}

// changeFilter applies a change, and returns what was disabled before it. The
// host outranks the agent: what it enables, replaces or clears is so in the
// agent's layer too.
func (f *Front) changeFilter(id chat.ID, change control.FilterChange) (before []string, _ error) {
	layer, known := map[string]chat.Layer{"host": chat.Host, control.ProjectLayer: chat.Project}[cmp.Or(change.Layer, "host")]
	if !known {
		return nil, badRequest(`"layer" must be "host" or "project"`)
	}
	was, _, err := f.Gateway.EditFilter(id, func(filter *chat.Filter) {
		agent := filter[chat.Agent]
		switch {
		case change.Enable != nil:
			filter[layer], agent = filter[layer].Enable(*change.Enable), agent.Enable(*change.Enable)
		case change.Disable != nil:
			filter[layer] = filter[layer].Disable(*change.Disable)
		case change.AllowedServers != nil:
			filter[layer], agent = chat.Rule{Allow: change.AllowedServers}, chat.Rule{}
		case change.DisabledServers != nil:
			filter[layer], agent = chat.Rule{Deny: change.DisabledServers}, chat.Rule{}
		}
		if layer == chat.Host {
			filter[chat.Agent] = agent
		}
	})
	if err != nil {
		return nil, err
	}
	return was.Disabled(f.Gateway.Servers()), nil
}

func (f *Front) view(_ *http.Request, id chat.ID) (any, error) {
	return control.ViewChange{View: f.Gateway.Glance(id).View}, nil
}

func (f *Front) changeView(r *http.Request, id chat.ID) (any, error) {
	var change control.ViewChange
	if err := decode(r, &change); err != nil {
		return nil, err
	} else if _, err := control.ParseView(string(change.View)); err != nil {
		return nil, badRequest("%v", err)
	} else if err := f.Gateway.SetView(id, change.View); err != nil {
		return nil, err
	}
	return f.view(r, id)
}

func (f *Front) grants(_ *http.Request, id chat.ID) (any, error) {
	return control.Grants{Token: id.String(), Grants: f.Gateway.Grants(id)}, nil
}

func (f *Front) revoke(r *http.Request, id chat.ID) (any, error) {
	revoked, err := f.Gateway.Revoke(id, r.URL.Query().Get("tool"))
	return control.Grants{Token: id.String(), Grants: revoked}, err
}

// withSession serves a route about the chat of the session in the path.
func (f *Front) withSession(serve func(*http.Request, *session) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		s := f.sessions.get(pathValue(r, "id"))
		if s == nil {
			return nil, gateway.NotFound("session not found")
		}
		return serve(r, s)
	}
}

// sessionFilterBody is a filter as the routes by session id give it.
type sessionFilterBody struct {
	control.Session
	Action string `json:"action,omitempty"` // after a change of one server
	Server string `json:"server,omitempty"`
}

func (f *Front) sessionFilter(_ *http.Request, s *session) (any, error) {
	return control.Session{SessionID: s.id, DisabledServers: f.Gateway.Disabled(s.Client().Chat)}, nil
}

// changeSessionFilter differs from the route by token in that it checks the
// names, and takes an empty body for a clearing.
func (f *Front) changeSessionFilter(r *http.Request, s *session) (any, error) {
	var change control.FilterChange
	if err := decode(r, &change); err != nil {
		return nil, err
	}
	var body sessionFilterBody
	names := slices.Concat(change.AllowedServers, change.DisabledServers)
	switch {
	case change.Enable != nil:
		body.Action, body.Server, names = "enabled", *change.Enable, []string{*change.Enable}
	case change.Disable != nil:
		body.Action, body.Server, names = "disabled", *change.Disable, []string{*change.Disable}
	case change.DisabledServers == nil:
		change.DisabledServers = []string{}
	}
	configured := f.Gateway.Servers()
	for _, name := range names {
		if !slices.Contains(configured, name) {
			return nil, badRequest("%v", gateway.ServerNotFound(name))
		}
	}
	_, err := f.changeFilter(s.Client().Chat, change)
	body.Session = control.Session{SessionID: s.id, DisabledServers: f.Gateway.Disabled(s.Client().Chat)}
	return body, err
}

func (f *Front) clearSessionFilter(r *http.Request, s *session) (any, error) {
	cleared, err := f.clearFilter(r, s.Client().Chat, &s.id)
	cleared.Token = ""
	return cleared, err
}
