package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/policy"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// target is where a request goes, and whether it may.
type target struct {
	snap     *snapshot
	server   string
	entry    *catalog.Entry // for a tool or a prompt
	params   wire.Object    // in the server's own terms
	decision policy.Decision
	rivals   []target // what a bare name may mean, if that is why server is ""
}

// owner returns the chat whose own connection the request goes over, or the
// zero ID if the server is shared.
func (to target) owner(client *chat.Client) chat.ID {
	if to.snap.Section(to.server).Def.Connection.Isolate {
		return client.Chat
	}
	return chat.ID{}
}

// subject is the tool, prompt or resource that a request is about.
type subject struct {
	list wire.List
	path []string // where params name it
	name string
}

func subjectOf(call *upstream.Call) (subject, error) {
	s := subject{list: wire.Resources, path: []string{"uri"}}
	switch call.Method {
	case wire.CallTool:
		s = subject{list: wire.Tools, path: []string{"name"}}
		// A server that ignores case would run "Arguments" that no prompt has shown.
		if call.Params.Get("arguments") == nil && call.Params.With("arguments", wire.Raw("{}")).Repeated() != "" {
			return s, wire.Errorf(wire.CodeInvalidParams, `"arguments" must be in lower case`)
		}
	case wire.GetPrompt:
		s = subject{list: wire.Prompts, path: []string{"name"}}
	case wire.Complete:
		ref := call.Params.Get("ref").Object()
		if repeated := ref.Repeated(); repeated != "" {
			return s, wire.Errorf(wire.CodeInvalidParams, "%s is repeated in ref", repeated)
		}
		if s.path = []string{"ref", "uri"}; ref.Get("type").Text() == "ref/prompt" {
			s = subject{list: wire.Prompts, path: []string{"ref", "name"}}
		}
	}
	name := call.Params.At(s.path...)
	if name.Kind() != '"' {
		return s, wire.Errorf(wire.CodeInvalidParams, "%s needs the string %q", call.Method, s.path[len(s.path)-1])
	}
	s.name = name.Text()
	return s, nil
}

// find looks a subject up. The target's server is "" if the client has none for it.
func (g *Gateway) find(snap *snapshot, s subject, client *chat.Client, params wire.Object) target {
	to, own := target{snap: snap}, s.name
	switch {
	case client.Server != "":
		if section := snap.Section(client.Server); section != nil {
			if s.list != wire.Resources {
				to.entry = section.Own(s.list, s.name)
			}
			if to.entry != nil || s.list == wire.Resources {
				to.server = client.Server
			}
		}
		to.params = params
		return to
	case s.list == wire.Resources:
		to.server, own = snap.URIs.Resolve(s.name)
	default:
		if to.entry = snap.Route(s.list, s.name); to.entry != nil {
			to.server, own = to.entry.Server, to.entry.Own
		}
	}
	// A server's own URI can look like a published one: ui://a/b on server a.
	if known := to.entry != nil || to.server != "" && snap.Section(to.server).HasResource(own); !known && client.HostsWidgets() {
		if found := snap.findBare(s, g.Chats().State(client.Chat)); len(found) == 1 {
			to, own = found[0], s.name
		} else if len(found) > 1 {
			to = target{snap: snap, rivals: found}
		}
	}
	to.params = params.EditText(func(string) string { return own }, s.path...)
	return to
}

// admit routes a request and decides on it, noting both in record. It fails
// unless the request may run, at once or with the user's consent.
func (g *Gateway) admit(ctx context.Context, call *upstream.Call, record *control.Call) (target, error) {
	s, err := subjectOf(call)
	if err != nil {
		return target{}, err
	} else if s.list != wire.Resources { // a URI is as private as an argument
		record.Tool = s.name
	}
	to, err := g.route(ctx, s, call)
	if err != nil {
		return to, err
	}
	var tool *catalog.Entry
	if s.list == wire.Tools {
		if tool = to.entry; s.name == tool.Own { // as a widget has it
			record.Tool = tool.Published
		}
	}
	to.decision = policy.DecideFor(call.Client, to.snap.config, g.Chats().Use(call.Client.Chat), to.snap.Section(to.server), tool)
	record.Server, record.Decision, record.Rule, record.Pattern = to.server, string(to.decision.Action), to.decision.Rule, to.decision.Pattern
	if to.decision.Action != config.Deny {
		return to, nil
	}
	record.Outcome = control.Denied
	if tool != nil {
		return to, fmt.Errorf("tool '%s' is denied: %s", s.name, to.decision.Why())
	}
	return to, notFound(s, call, errors.New(to.decision.Why()))
}

// route finds the server for a call. If that server, or one that may turn out
// to be it, is starting or waiting to restart, route waits for it and looks
// again in what it lists then. A chat neither wakes a server that is hidden from
// it, nor learns its state.
func (g *Gateway) route(ctx context.Context, s subject, call *upstream.Call) (target, error) {
	to := g.find(g.snapshot.Load(), s, call.Client, call.Params)
	var candidates []string
	switch server := to.snap.servers[to.server]; {
	case to.server == "" && call.Client.Server != "":
		if to.snap.servers[call.Client.Server] != nil {
			candidates = []string{call.Client.Server}
		}
	case to.server == "" && s.list == wire.Resources:
		g.settled(ctx)
	case to.server == "" && strings.HasPrefix(s.name, control.EditorServer+"_"):
		candidates = to.snap.Expecting(s.name)
		g.settled(ctx) // the last daemon's editors are being sought
	case to.server == "":
		candidates = to.snap.Expecting(s.name)
	case server != nil && !server.Up():
		if s.list == wire.Tools {
			d := policy.Decide(to.snap.config, g.Chats().State(call.Client.Chat), to.snap.Section(to.server), to.entry)
			if d.Action == config.Deny && !d.Hidden { // by its name, whatever the server would list
				return to, nil
			}
		}
		candidates = []string{to.server}
	case server == nil || server.Listing() == to.snap.Section(to.server).Listing:
		return to, nil // else its tools have just changed, and a pin or a grant may no longer hold
	}

	var absence error
	for _, name := range candidates {
		section, err := to.snap.Section(name), error(nil)
		if d := policy.Decide(to.snap.config, g.Chats().State(call.Client.Chat), section, nil); d.Hidden {
			err = errors.New(d.Why())
		} else {
			err = to.snap.servers[name].Wake(ctx)
		}
		if err != nil && (absence == nil || !section.Def.Bare) {
			absence = err
		}
	}
	if to = g.find(g.fresh(), s, call.Client, call.Params); to.server != "" {
		return to, nil
	} else if to.rivals != nil {
		absence = ambiguity(s, to.rivals)
	}
	return to, notFound(s, call, absence)
}

// notFound returns the error for a subject that is not there for the chat.
// absence is the likely reason, or nil.
func notFound(s subject, call *upstream.Call, absence error) error {
	reason := ""
	if absence != nil {
		reason = "; " + absence.Error()
	}
	switch s.list {
	case wire.Tools:
		return fmt.Errorf("unknown tool '%.200s'%s", s.name, reason)
	case wire.Prompts:
		return wire.Errorf(wire.CodeInvalidParams, "unknown prompt '%.200s'%s", s.name, reason)
	}
	code := wire.CodeResourceNotFound
	if call.Client.Modern || call.Method == wire.Complete {
		code = wire.CodeInvalidParams
	}
	return wire.Errorf(code, "resource not found: %.200s%s", s.name, reason).WithData(map[string]string{"uri": s.name})
}
