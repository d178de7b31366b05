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
	return s.widgets[uri] || s.Own(wire.Resources, uri) != nil
}

// findWidgets notes the sections' widgets, and gives an alias to each tool that
// they can call, unless its bare name is another's too. A client that hosts widgets
// forwards those bare names, and some refuse a name that is not in their list.
func (c *Catalog) findWidgets(maxName int) {
	owners := map[string][]*Entry{}
	for _, section := range c.Sections {
		section.widgets = map[string]bool{}
		for _, tool := range section.Entries[wire.Tools] {
			if tool.Widget != "" {
				section.widgets[tool.Widget] = true
			}
		}
		for _, resource := range section.Entries[wire.Resources] {
			if strings.HasPrefix(resource.Own, WidgetScheme) {
				section.widgets[resource.Own] = true
			}
		}
		for _, tool := range section.Entries[wire.Tools] {
			if section.HasWidgets() && !tool.NotForWidgets {
				owners[tool.Own] = append(owners[tool.Own], tool)
			}
		}
	}
	for _, section := range c.Sections {
		for _, tool := range section.Entries[wire.Tools] {
			_, taken := c.routes[wire.Tools][tool.Own]
			if only := owners[tool.Own]; len(only) == 1 && only[0] == tool && !taken && tool.Own != "" && legal(tool.Own) == tool.Own && len(tool.Own) <= maxName {
				alias := *tool
				alias.Item = tool.Item.With("name", wire.String(tool.Own)).With("_meta", wire.Raw(`{"ui":{"visibility":["app"]}}`))
				section.aliases = append(section.aliases, &alias)
			}
		}
	}
}
