package router

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/schema"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// hitBytes is how much of its description a hit has.
	hitBytes = 200
	// nearMatches is how many names are offered for a wrong one.
	nearMatches = 5
)

// answer returns a result that says the same twice, since some clients show their
// model only the text, and others only the structured content.
func answer(text string, content any) wire.Object {
	return wire.TextResult(text).With("structuredContent", wire.Marshal(content))
}

// search finds the best tools for a query, or with none lists a server's. A limit of 0 is the default.
func (r *Router) search(sight *gateway.Sight, query, server string, limit int) (wire.Object, error) {
	if section := sight.Section(server); server != "" && (section == nil || !sight.Sees(section)) {
		return nil, noServer(sight, server)
	} else if server != "" && len(section.Entries[wire.Tools]) == 0 {
		if status := r.gateway.Health(true).Servers[server]; status.Disabled || status.Error != "" {
			return nil, errors.New(strings.TrimSuffix(fmt.Sprintf("server '%s' has no tools, as it is %s: %s", server, status.State, status.Error), ": "))
		}
	}
	ix := r.indexes.of(sight.Catalog)
	visible := func(i int) bool { return (server == "" || ix.tools[i].Server == server) && sight.Shows(ix.tools[i]) }
	var found []int
	hint := `Next, give "describe" one of these names for its parameters.`
	if query != "" {
		found = ix.Search(query, cmp.Or(limit, DefaultHits), visible)
	} else {
		for i := range ix.tools {
			if visible(i) {
				found = append(found, i)
			}
		}
		if limit = cmp.Or(limit, MaxHits); len(found) > limit {
			found, hint = found[:limit], fmt.Sprintf(`%d more are left out; add "search" to narrow them. %s`, len(found)-limit, hint)
		}
	}
	if len(found) == 0 {
		hint = "No tool matches. Try other words. With no arguments, this tool shows the servers, and which are down."
	}
	var text strings.Builder
	hits := make([]control.Hit, len(found))
	for i, position := range found {
		tool := ix.tools[position]
		hits[i] = control.Hit{Name: tool.Published, Server: tool.Server, Tool: tool.Own, Description: tool.Summary(hitBytes)}
		text.WriteString(strings.TrimSuffix(tool.Published+": "+hits[i].Description, ": ") + "\n")
	}
	return answer(text.String()+hint, struct {
		Hits []control.Hit `json:"hits"`
		Hint string        `json:"hint"`
	}{hits, hint}), nil
}

func noServer(sight *gateway.Sight, server string) error {
	return fmt.Errorf("this chat has no server '%.100s'; it has %s", server, cmp.Or(serverNames(sight), "none with tools"))
}

// nameOn returns the published name of a server's tool. A hit has both that and the
// server's own name for it, and a model may copy either.
func nameOn(sight *gateway.Sight, server, name string) (string, error) {
	section := sight.Section(server)
	if section == nil || !sight.Sees(section) {
		return "", noServer(sight, server)
	}
	tool := lookUp(sight, name)
	if tool != nil && tool.Server == server {
		return name, nil
	}
	for _, own := range section.Entries[wire.Tools] {
		if own.Own == name && sight.Shows(own) {
			return own.Published, nil
		}
	}
	if tool != nil {
		return "", fmt.Errorf("'%s' is a tool of server '%s', not of '%s'", name, tool.Server, server)
	}
	return name, nil
}

// lookUp returns the tool or reader of that name, or nil if the chat has none.
func lookUp(sight *gateway.Sight, name string) *catalog.Entry {
	if tool := sight.Route(wire.Tools, name); tool != nil && sight.Shows(tool) {
		return tool
	} else if reader := readerOf(sight, name); reader != nil {
		return reader.Entry
	}
	return nil
}

func (r *Router) describe(sight *gateway.Sight, name string) (wire.Object, error) {
	tool := lookUp(sight, name)
	if tool == nil {
		return nil, fmt.Errorf("unknown tool '%.200s'. %s", name, r.suggest(sight, name))
	}
	hit := control.Hit{
		Name: tool.Published, Server: tool.Server, Tool: tool.Own,
		Description: strings.TrimSpace(tool.Item.Get("description").Text()), Signature: signature(tool),
	}
	return answer(strings.TrimSpace(hit.Description+"\n\n"+hit.Signature), hit), nil
}

func signature(tool *catalog.Entry) string {
	return schema.Signature(tool.Published, tool.Item.Get("inputSchema"), tool.Item.Get("outputSchema"))
}

// suggest returns a sentence with what a wrong name may have meant.
func (r *Router) suggest(sight *gateway.Sight, name string) string {
	ix := r.indexes.of(sight.Catalog)
	var names []string
	for _, i := range ix.Near(name, nearMatches, func(i int) bool { return sight.Shows(ix.tools[i]) }) {
		names = append(names, ix.tools[i].Published)
	}
	if names == nil {
		return `Use "search" to find one.`
	}
	return "Did you mean " + strings.Join(names, ", ") + "?"
}

// status tells of the servers that the chat sees.
func (r *Router) status(sight *gateway.Sight) wire.Object {
	type server struct {
		Name      string        `json:"name"`
		State     control.State `json:"state"`
		Tools     int           `json:"tools"`
		Resources int           `json:"resources"`
		Error     string        `json:"error,omitempty"`
	}
	const hint = `Give "search" a few words to find a tool, or "server" a name to list its tools.`
	var text strings.Builder
	servers := []server{}
	statuses := r.gateway.WithEditors(r.gateway.Health(true).Servers)
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		section, status := sight.Section(name), statuses[name]
		if section == nil || !sight.Sees(section) {
			continue
		}
		tools := len(slices.DeleteFunc(slices.Clone(section.Entries[wire.Tools]), func(tool *catalog.Entry) bool { return !sight.Shows(tool) }))
		servers = append(servers, server{name, status.State, tools, status.Resources, status.Error})
		line := fmt.Sprintf("%s: %s, %s", name, status.State, plain.Count(tools, "tool"))
		if status.Resources > 0 {
			line += ", " + plain.Count(status.Resources, "resource")
		}
		if status.Error != "" {
			line += " (" + status.Error + ")"
		}
		text.WriteString(plain.Line(line) + "\n")
	}
	if len(servers) == 0 {
		text.WriteString("This chat has no servers.\n")
	}
	return answer(text.String()+hint, map[string]any{"servers": servers, "hint": hint})
}
