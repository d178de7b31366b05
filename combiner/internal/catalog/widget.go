package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// WidgetScheme starts the URI of each widget.
	WidgetScheme = "ui://"
	// SummaryMember is the member of structured content that tells what the user
	// has done in a widget that we host.
	SummaryMember = "_widget"
)

// readWidget notes what a tool's definition says of widgets. A visibility that is
// not a list grants nothing.
func (e *Entry) readWidget() {
	meta := e.Item.Get("_meta").Object()
	ui := meta.Get("ui").Object()
	if uri := cmp.Or(ui.Get("resourceUri").Text(), meta.Get("ui/resourceUri").Text()); strings.HasPrefix(uri, WidgetScheme) {
		e.Widget = uri
	}
	if visibility := ui.Get("visibility"); visibility != nil && visibility.Kind() != 'n' {
		lacks := func(who string) bool {
			return !slices.ContainsFunc(visibility.Elements(), func(v wire.Raw) bool { return v.Text() == who })
		}
		e.NotForModel, e.NotForWidgets = lacks("model"), lacks("app")
	}
}

// AsOwn returns an entry's definition for its server's widgets, which know
// only the server's own names and URIs.
func (e *Entry) AsOwn(list wire.List) wire.Object {
	item := e.itemFor(Audience{HostsWidgets: true}).With(list.Key(), wire.String(e.Own))
	if e.tool != nil {
		item = item.With("_meta", e.definition.Get("_meta"))
	}
	return item
}

// Own returns the entry that a server lists under its own name or URI, even if it
// is withheld; or nil.
func (s *Section) Own(list wire.List, name string) *Entry {
	for _, entries := range [][]*Entry{s.Entries[list], s.Withheld} {
		if i := slices.IndexFunc(entries, func(e *Entry) bool { return e.Own == name && (e.tool != nil) == (list == wire.Tools) }); i >= 0 {
			return entries[i]
		}
	}
	return nil
}

// HasWidgets reports whether a server lists a widget, or a tool that binds one.
func (s *Section) HasWidgets() bool { return len(s.widgets) > 0 }

// HasResource reports whether a server lists a URI of its own, or has a tool that binds it.
func (s *Section) HasResource(uri string) bool {
	return slices.Contains(s.widgets, uri) || s.Own(wire.Resources, uri) != nil
}

// findWidgets notes the widgets among a section's entries.
func (s *Section) findWidgets() {
	for _, tool := range s.Entries[wire.Tools] {
		if tool.Widget != "" {
			s.widgets = append(s.widgets, tool.Widget)
		}
	}
	for _, resource := range s.Entries[wire.Resources] {
		if strings.HasPrefix(resource.Own, WidgetScheme) {
			s.widgets = append(s.widgets, resource.Own)
		}
	}
}

// aliased returns the tools that widgets can call by bare names that are nobody
// else's. A client that hosts widgets forwards such names, and
// some refuse a name that is not in their list.
func (c *Catalog) aliased() map[*Entry]bool {
	owners, aliased := map[string][]*Entry{}, map[*Entry]bool{}
	for _, section := range c.Sections {
		for _, tool := range section.Entries[wire.Tools] {
			if section.HasWidgets() && !tool.NotForWidgets {
				owners[tool.Own] = append(owners[tool.Own], tool)
			}
		}
	}
	for name, tools := range owners {
		// Only a name that is fit to publish stands whole in the published one.
		_, taken := c.routes[wire.Tools][name]
		aliased[tools[0]] = len(tools) == 1 && !taken && tools[0].Published == c.byServer[tools[0].Server].prefix+name
	}
	return aliased
}

// asAlias returns a tool under its bare name, for widgets only.
func (e *Entry) asAlias() *Entry {
	alias := *e
	alias.Published, alias.NotForModel = e.Own, true
	alias.Item = e.Item.With("name", wire.String(e.Own)).With("_meta", wire.Raw(`{"ui":{"visibility":["app"]}}`))
	return &alias
}
