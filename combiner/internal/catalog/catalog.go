// Package catalog merges what the servers offer into one immutable snapshot:
// the routing table from published names to their owners, and the lists as the
// bytes that clients are sent.
package catalog

import (
	"strings"
	"sync"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// Source is a server, or a set of built-in tools, and what it lists.
type Source struct {
	Def     *config.Server
	Listing *upstream.Listing
	Builtin bool // its tools are published under two underscores, and win any collision
}

// Entry is one published tool, prompt, resource or template.
type Entry struct {
	Server    string
	Own       string // the server's name or URI for it
	Published string
	Item      wire.Object   // its definition as published, schemas repaired
	Mirrors   []wire.Mirror // for a tool

	legacyItem wire.Object // Item for legacy clients, where that differs; else nil
	hash       uint64      // of Item
	validators *validators
}

// Section is one source's part of the catalog.
type Section struct {
	Source
	Entries  [wire.ListCount][]*Entry // empty unless the listing is current
	Warnings []string                 // about items that could not be published

	label  string // the source's name, made legal and unique
	prefix string // of its tools and prompts
}

// Catalog is a snapshot. It is safe for concurrent use.
type Catalog struct {
	Sections []*Section // in the order of the lists
	URIs     *URIs

	byServer map[string]*Section
	routes   [wire.Prompts + 1]map[string]*Entry
	lists    [wire.ListCount][2]func() *rendered // for legacy and modern clients, made on first use
}

// Section returns the named source's section, or nil.
func (c *Catalog) Section(server string) *Section { return c.byServer[server] }

// Route returns the tool or prompt published under name, or nil.
func (c *Catalog) Route(list wire.List, name string) *Entry { return c.routes[list][name] }

// Expecting returns the servers that could come to publish name. It serves to
// explain a name that has no route, or to wait for one; it routes nothing.
func (c *Catalog) Expecting(name string) (servers []string) {
	for _, section := range c.Sections {
		if !section.Builtin && strings.HasPrefix(name, section.prefix) {
			servers = append(servers, section.Def.Name)
		}
	}
	return servers
}

// Changes returns the sources whose part of a list differs from that in
// before. A new order is no change.
func (c *Catalog) Changes(before *Catalog, list wire.List) (servers []string) {
	digest := func(section *Section) (sum uint64) {
		if section != nil {
			for _, entry := range section.Entries[list] {
				sum += entry.hash
			}
		}
		return sum
	}
	for name, section := range c.byServer {
		if digest(section) != digest(before.byServer[name]) {
			servers = append(servers, name)
		}
	}
	for name, section := range before.byServer {
		if c.byServer[name] == nil && digest(section) != 0 {
			servers = append(servers, name)
		}
	}
	return servers
}

// List returns a list as a JSON array, for a client of the given era.
func (c *Catalog) List(list wire.List, modern bool) wire.Raw {
	era := 0
	if modern {
		era = 1
	}
	return c.lists[list][era]().array
}

// rendered is a list's text.
type rendered struct{ array wire.Raw }

// prepareLists arranges for each list to be rendered once, when first asked
// for. The eras share the text unless an item differs between them.
func (c *Catalog) prepareLists() {
	for list := range wire.ListCount {
		modern := sync.OnceValue(func() *rendered { return c.render(list, false) })
		c.lists[list] = [2]func() *rendered{modern, modern}
		for _, section := range c.Sections {
			for _, entry := range section.Entries[list] {
				if entry.legacyItem != nil {
					c.lists[list][0] = sync.OnceValue(func() *rendered { return c.render(list, true) })
				}
			}
		}
	}
}

func (c *Catalog) render(list wire.List, legacy bool) *rendered {
	size := len("[]")
	for _, section := range c.Sections {
		for _, entry := range section.Entries[list] {
			size += entry.Item.Size()
		}
	}
	text := append(make([]byte, 0, size), '[')
	for _, section := range c.Sections {
		for _, entry := range section.Entries[list] {
			if len(text) > 1 {
				text = append(text, ',')
			}
			if legacy && entry.legacyItem != nil {
				text = entry.legacyItem.AppendTo(text)
			} else {
				text = entry.Item.AppendTo(text)
			}
		}
	}
	return &rendered{array: append(text, ']')}
}

// Instructions returns ours, followed by those of the servers.
func (c *Catalog) Instructions() string {
	var text strings.Builder
	text.WriteString("This server combines several MCP servers. A tool or prompt is named <server>_<name>. " +
		"combiner__status shows the servers and their states.")
	for _, section := range c.Sections {
		own := strings.TrimSpace(section.Listing.Instructions)
		if own == "" || !section.Listing.Current {
			continue
		}
		text.WriteString("\n\n## Server " + section.label)
		if section.prefix != "" {
			text.WriteString(" (put " + section.prefix + " before the tool names below)")
		}
		text.WriteString("\n\n" + own)
	}
	return text.String()
}
