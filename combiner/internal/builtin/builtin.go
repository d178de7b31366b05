// Package builtin holds the combiner's own tools, published as combiner__*.
package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/widget"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// Prefix starts the published name of each tool.
	Prefix = "combiner__"
	// FailurePrefix starts the text of a tool that could not do its job. Such a
	// result is not marked isError.
	FailurePrefix = "Error: "
	// failedLabel starts the part of reload_config's text that names the servers
	// that did not start.
	failedLabel = ", failed="
)

// Failed reports whether a tool's text tells of a failure, whole or partial.
func Failed(text string) bool {
	return strings.HasPrefix(text, FailurePrefix) || strings.Contains(text, "]"+failedLabel+"[")
}

// tool is a definition and what runs it.
type tool struct {
	mcp.Tool
	run func(ctx context.Context, call *upstream.Call) wire.Object
}

// Tools implements [gateway.Builtin].
type Tools struct {
	gateway *gateway.Gateway
	widgets *widget.Host
	byName  map[string]tool
	source  catalog.Source
}

// New returns the tools that act on g and its widgets.
func New(g *gateway.Gateway, widgets *widget.Host) *Tools {
	listing := &upstream.Listing{Known: true, Current: true}
	t := &Tools{
		gateway: g, widgets: widgets, byName: map[string]tool{},
		source: catalog.Source{Def: &config.Server{Name: "combiner"}, Listing: listing, Builtin: true},
	}
	for _, tool := range slices.Concat(t.serverTools(), t.sessionTools(), t.widgetTools()) {
		t.byName[tool.Name] = tool
		listing.Items[wire.Tools] = append(listing.Items[wire.Tools], wire.Marshal(&tool.Tool).Object())
	}
	return t
}

// Source returns the tools' part of the catalog.
func (t *Tools) Source() catalog.Source { return t.source }

// Call runs a tool that the catalog has routed here.
func (t *Tools) Call(ctx context.Context, call *upstream.Call) (wire.Object, error) {
	return t.byName[call.Params.Get("name").Text()].run(ctx, call), nil
}

// parameter is a string argument of a tool.
type parameter struct {
	name, description string
	optional          bool
}

func inputSchema(parameters ...parameter) wire.Raw {
	properties, required := wire.Object{}, []string{}
	for _, p := range parameters {
		properties = properties.With(p.name, wire.Marshal(map[string]string{"type": "string", "description": p.description}))
		if !p.optional {
			required = append(required, p.name)
		}
	}
	return wire.Marshal(map[string]any{"type": "object", "properties": properties.Raw(), "required": required})
}

// prose makes a tool of a function that returns text or fails.
func prose(run func(context.Context, *upstream.Call) (string, error)) func(context.Context, *upstream.Call) wire.Object {
	return func(ctx context.Context, call *upstream.Call) wire.Object {
		text, err := run(ctx, call)
		if err != nil {
			text = FailurePrefix + err.Error()
		}
		return wire.TextResult(text).With("structuredContent", wire.Object{}.With("result", wire.String(text)).Raw())
	}
}

// required returns a string argument that must be there.
func required(call *upstream.Call, p parameter) (string, error) {
	value := call.Params.At("arguments", p.name)
	if value.Kind() != '"' {
		return "", fmt.Errorf("the string argument %q is required", p.name)
	}
	return value.Text(), nil
}
