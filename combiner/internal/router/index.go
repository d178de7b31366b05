package router

import (
	"cmp"
	"slices"
	"sync"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/schema"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/search"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// index is the tools and readers of a catalog, ready to be searched. All chats share
// it, and each search passes over what its chat may not see.
type index struct {
	*search.Index
	tools []*catalog.Entry
}

// indexes keeps the latest index. None is made until somebody searches.
type indexes struct {
	mu     sync.Mutex
	source *catalog.Catalog
	latest *index
}

func (ix *indexes) of(c *catalog.Catalog) *index {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	differs := func(list wire.List) bool { return c.Changes(ix.source, list) != nil }
	if ix.source == nil || ix.source != c && slices.ContainsFunc([]wire.List{wire.Tools, wire.Resources, wire.Templates}, differs) {
		ix.latest = newIndex(c)
	}
	ix.source = c
	return ix.latest
}

func newIndex(c *catalog.Catalog) *index {
	var tools []*catalog.Entry
	for _, section := range c.Sections {
		tools = append(tools, section.Entries[wire.Tools]...)
	}
	for _, reader := range c.Readers() {
		tools = append(tools, reader.Entry)
	}
	texts := make([]search.Tool, len(tools))
	for i, tool := range tools {
		texts[i] = textOf(tool)
		if c.Reader(tool.Published) != nil {
			texts[i].Own = tool.Published
		}
	}
	return &index{search.NewIndex(texts), tools}
}

func textOf(tool *catalog.Entry) search.Tool {
	text := search.Tool{
		Name: tool.Published, Server: tool.Server, Own: tool.Own, Description: tool.Item.Get("description").Text(),
		Title: cmp.Or(tool.Item.Get("title").Text(), tool.Item.At("annotations", "title").Text()),
	}
	schema.Properties(tool.Item.Get("inputSchema").Object(), func(name string, property wire.Object) {
		about := property.Get("description").Text() + " " + string(property.Get("enum"))
		text.Parameters = append(text.Parameters, search.Parameter{Name: name, Text: about})
	})
	return text
}
