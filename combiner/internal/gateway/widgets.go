package gateway

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/policy"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// Widget is a server's widget, and the tool by which it was reached.
type Widget struct {
	Server    string
	URI       string // the server's own
	Published string
	Tool      *catalog.Entry // nil if it was reached as a resource
}

// WidgetHost shows widgets to the users of clients that cannot.
type WidgetHost interface {
	// Attend is told of each request that is about to call a widget's tool or
	// read its resource, and may edit it. The result then passes through show,
	// in the server's terms and in the client's, and show may hold it.
	Attend(call *upstream.Call, w Widget, arrived time.Time) (show func(ctx context.Context, own, published wire.Object) wire.Object)
	// Status gets ready to serve, if need be, and says whether it can. It must not call the gateway.
	Status() *control.Widgets
}

// widgetOf returns the hosted widget that a request is about, if any. A widget's
// own requests never open another.
func (to target) widgetOf(call *upstream.Call) (_ Widget, found bool) {
	w := Widget{Server: to.server}
	switch {
	case call.Client.Server != "":
		return w, false
	case to.entry != nil:
		if !to.entry.Hosted {
			return w, false
		}
		w.URI, w.Tool = to.entry.Widget, to.entry
	default:
		w.URI = to.params.Get("uri").Text()
		if call.Method != wire.ReadResource || !strings.HasPrefix(w.URI, catalog.WidgetScheme) || !to.snap.Section(to.server).Def.UI.Enabled {
			return w, false
		}
	}
	w.Published = to.snap.URIs.Publish(to.server, w.URI)
	return w, true
}

// FindWidget returns the widget that a published tool or URI stands for, if the
// chat may have it.
func (g *Gateway) FindWidget(ctx context.Context, id chat.ID, name string) (Widget, error) {
	call := &upstream.Call{Method: wire.CallTool, Params: wire.Object{}.With("name", wire.String(name)), Client: &chat.Client{Chat: id}}
	if strings.Contains(name, "://") {
		call.Method, call.Params = wire.ReadResource, wire.Object{}.With("uri", wire.String(name))
	}
	to, err := g.admit(ctx, call, new(control.Call))
	if err != nil {
		return Widget{}, NotFound(err.Error())
	} else if w, found := to.widgetOf(call); found {
		return w, nil
	} else if !to.snap.Section(to.server).Def.UI.Enabled && !to.snap.Section(to.server).Builtin {
		return Widget{}, fmt.Errorf(`the widgets of server '%s' are turned off by "ui": {"enabled": false}`, to.server)
	}
	return Widget{}, NotFound(fmt.Sprintf("'%s' has no widget", name))
}

// UI returns the settings for a server's widgets. They are off if the server is
// gone, or hidden from the chat.
func (g *Gateway) UI(id chat.ID, server string) (all config.UI, own config.ServerUI) {
	snap := g.snapshot.Load()
	if section := snap.Section(server); section != nil && policy.Sees(g.Chats().State(id), section) {
		own = section.Def.UI
	}
	return snap.config.UI, own
}

// ListOwn returns one of a server's lists as its widgets are to see it.
func (g *Gateway) ListOwn(server string, list wire.List) (items []wire.Object) {
	if section := g.fresh().Section(server); section != nil {
		for _, entry := range section.Entries[list] {
			if !entry.NotForWidgets {
				items = append(items, entry.AsOwn(list))
			}
		}
	}
	return items
}

// widgetStatusLocked returns nil unless some server has widgets for us to host.
func (g *Gateway) widgetStatusLocked(snap *snapshot) *control.Widgets {
	for _, section := range snap.Sections {
		if section.HasWidgets() && section.Def.UI.Enabled {
			return g.widgets.Status()
		}
	}
	return nil
}

// findBare looks for a subject by its server's own name or URI, which is what a
// client that hosts widgets passes on from them. It returns all that it may mean.
func (snap *snapshot) findBare(s subject, state *chat.State) (found []target) {
	for _, section := range snap.Sections {
		switch {
		case !section.HasWidgets() || !policy.Sees(state, section):
		case s.list == wire.Resources && section.HasResource(s.name):
			found = append(found, target{snap: snap, server: section.Def.Name})
		case s.list == wire.Tools:
			if tool := section.Own(wire.Tools, s.name); tool != nil && !tool.NotForWidgets {
				found = append(found, target{snap: snap, server: section.Def.Name, entry: tool})
			}
		}
	}
	return found
}

// ambiguity names the published forms of what a bare name may mean.
func ambiguity(s subject, rivals []target) error {
	var names []string
	for _, to := range rivals {
		if to.entry != nil {
			names = append(names, to.entry.Published)
		} else {
			names = append(names, to.snap.URIs.Publish(to.server, s.name))
		}
	}
	return fmt.Errorf("several servers with widgets have it, as %s", strings.Join(names, " and "))
}
