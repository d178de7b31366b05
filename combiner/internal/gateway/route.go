package gateway

import (
	"context"
	"fmt"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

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

// find looks a subject up. The target's server is "" if nobody publishes it.
func (snap *snapshot) find(s subject, params wire.Object) target {
	to, own := target{snap: snap}, ""
	if s.list == wire.Resources {
		to.server, own = snap.URIs.Resolve(s.name)
	} else if to.entry = snap.Route(s.list, s.name); to.entry != nil {
		to.server, own = to.entry.Server, to.entry.Own
	}
	to.params = params.EditText(func(string) string { return own }, s.path...)
	return to
}

// route finds the server for a call. If that server, or one that may turn out
// to be it, is starting or waiting to restart, route waits for it and looks
// again in what it lists then.
func (g *Gateway) route(ctx context.Context, call *upstream.Call) (target, error) {
	s, err := subjectOf(call)
	if err != nil {
		return target{}, err
	}
	to := g.snapshot.Load().find(s, call.Params)
	candidates := []string{to.server}
	if to.server == "" {
		if s.list == wire.Resources {
			g.settled(ctx)
			candidates = nil
		} else {
			candidates = to.snap.Expecting(s.name)
		}
	} else if server := to.snap.servers[to.server]; server == nil || server.Up() {
		return to, nil
	}

	var absence error
	for _, name := range candidates {
		if err := to.snap.servers[name].Wake(ctx); err != nil && (absence == nil || !to.snap.Section(name).Def.Bare) {
			absence = err
		}
	}
	if to = g.fresh().find(s, call.Params); to.server != "" {
		return to, nil
	}
	return to, notFound(s, call, absence)
}

// notFound returns the error for a subject that nobody publishes. absence is
// why a server that might have is not there, or nil.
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
	return wire.Errorf(code, "resource not found: %.200s", s.name).WithData(map[string]string{"uri": s.name})
}
