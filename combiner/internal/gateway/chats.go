package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/policy"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// Chats returns the registry of chats. Change filters through EditFilter.
func (g *Gateway) Chats() *chat.Registry { return g.options.Upstream.Chats }

// Servers returns the names that a filter can hide: the configured servers, and the editors.
func (g *Gateway) Servers() (names []string) {
	for _, section := range g.fresh().Sections {
		if !section.Builtin {
			names = append(names, section.Def.Name)
		}
	}
	return names
}

// Disabled returns the servers that a chat's filter hides, sorted.
func (g *Gateway) Disabled(id chat.ID) []string {
	return g.Chats().State(id).Filter.Disabled(g.Servers())
}

// EditFilter changes a chat's filter. Once the change is stored and in force,
// that chat alone is told which of its lists have changed.
func (g *Gateway) EditFilter(id chat.ID, edit func(*chat.Filter)) (before, after *chat.Filter, _ error) {
	was, is, err := g.Chats().Edit(id, func(state *chat.State) { edit(&state.Filter) })
	if err != nil {
		return nil, nil, err
	}
	changed := map[string]bool{}
	for _, section := range g.snapshot.Load().Sections {
		for list := range wire.ListCount {
			if policy.Sees(was, section) != policy.Sees(is, section) && (list == wire.Tools || len(section.Entries[list]) > 0) {
				changed[list.Changed()] = true
			}
		}
	}
	g.notifyChat(id, slices.Collect(maps.Keys(changed))...)
	return &was.Filter, &is.Filter, nil
}

// notifyChat follows a change of a chat's settings with the notifications for its lists.
func (g *Gateway) notifyChat(id chat.ID, methods ...string) {
	g.activity.stateChanged()
	for _, l := range g.listeners.all() {
		if l.receiver.Client().Chat == id {
			for _, method := range methods {
				l.receiver.Notify(method, nil)
			}
		}
	}
}

// Grants returns a chat's consent, less what has lapsed.
func (g *Gateway) Grants(id chat.ID) []control.Grant {
	snap, shown := g.fresh(), []control.Grant{}
	for _, grant := range g.Chats().State(id).Grants {
		if view, lapsed := snap.describe(grant); !lapsed {
			shown = append(shown, view)
		}
	}
	return shown
}

// describe returns a grant as users see it, and whether its tool has changed.
func (snap *snapshot) describe(grant chat.Grant) (view control.Grant, lapsed bool) {
	view = control.Grant{Server: grant.Server, Tool: grant.Tool, Since: grant.Since}
	for _, tool := range snap.Tools(grant.Server) {
		if tool.Own == grant.Tool {
			view.Name, lapsed = tool.Published, tool.Digest() != grant.Digest
		}
	}
	return view, lapsed
}

// Revoke withdraws a chat's consent to a tool, or to all if tool is "", and
// returns what it has withdrawn. A tool goes by its published name or, since it
// has none while its server is away, by server and own name joined by "_".
func (g *Gateway) Revoke(id chat.ID, tool string) ([]control.Grant, error) {
	snap, revoked := g.fresh(), []control.Grant{}
	_, _, err := g.Chats().Edit(id, func(state *chat.State) {
		state.Revoke(func(grant chat.Grant) bool {
			view, _ := snap.describe(grant)
			matches := tool == "" || tool == cmp.Or(view.Name, grant.Server+"_"+grant.Tool)
			if matches {
				revoked = append(revoked, view)
			}
			return matches
		})
	})
	return revoked, err
}

// NotFound is the error for a tool or a server that there is none of.
type NotFound string

func (e NotFound) Error() string { return string(e) }

// ServerNotFound returns the error for a name that the config does not have.
func ServerNotFound(name string) error { return NotFound(fmt.Sprintf("Server '%s' not found", name)) }

// Explain says what would become of a chat's call to a tool, without making it.
func (g *Gateway) Explain(ctx context.Context, id chat.ID, name string) (*control.Explanation, error) {
	snap := g.settled(ctx)
	tool := snap.Route(wire.Tools, name)
	if tool == nil {
		reason := "`mcp-combiner tools` lists the names"
		for _, server := range snap.Expecting(name) {
			if err := snap.servers[server].Down(); err != nil {
				reason = err.Error()
			}
		}
		return nil, NotFound(fmt.Sprintf("unknown tool '%s'; %s", name, reason))
	}
	d := policy.DecideFor(new(chat.Client), snap.config, g.Chats().State(id), snap.Section(tool.Server), tool)
	return &control.Explanation{
		Name: name, Server: tool.Server, Tool: tool.Own, Listed: !d.Hidden,
		Decision: string(d.Action), Rule: d.Rule, Pattern: d.Pattern, Reason: d.Why(), ElicitUnavailable: string(d.Unavailable),
	}, nil
}

// RootsChanged passes a client's notice on to the servers that it has to itself.
func (g *Gateway) RootsChanged(id chat.ID) {
	for _, server := range g.snapshot.Load().servers {
		server.RootsChanged(id)
	}
}

// Isolation returns the timers of isolated sessions.
func (g *Gateway) Isolation() config.Isolation { return *g.isolation.Load() }

// IsolatedSessions returns the sessions that chats have to themselves. count
// gives the number of a chat's MCP sessions.
func (g *Gateway) IsolatedSessions(count func(chat.ID) int) (live, parked []control.IsolatedSession) {
	live, parked = []control.IsolatedSession{}, []control.IsolatedSession{}
	for name, server := range g.snapshot.Load().servers {
		for _, session := range server.ChatSessions() {
			view := control.IsolatedSession{Server: name, Token: session.Chat.String(), UpstreamSessionID: orNull(session.ID)}
			if session.Live {
				view.DownstreamSessions = new(count(session.Chat))
				live = append(live, view)
			} else {
				view.ProtocolVersion = session.Version
				parked = append(parked, view)
			}
		}
	}
	for _, views := range [][]control.IsolatedSession{live, parked} {
		slices.SortFunc(views, func(a, b control.IsolatedSession) int {
			return cmp.Or(strings.Compare(a.Server, b.Server), strings.Compare(a.Token, b.Token))
		})
	}
	return live, parked
}
