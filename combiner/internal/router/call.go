package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// MaxCheckedBytes is the size up to which arguments are checked before a call.
	// Larger ones take longer to decode than to relay, so they are checked if it fails.
	MaxCheckedBytes = 16 << 10
	// maxWidgetBytes is the size up to which a widget's HTML is shown to a model beside its URL.
	maxWidgetBytes = 2 << 10
)

// relay turns a call of the router into one of the tool that it names. The
// arguments and a good result pass as they are.
func (r *Router) relay(ctx context.Context, call *upstream.Call, sight *gateway.Sight, name string, arguments wire.Raw) (wire.Object, error) {
	if arguments.Kind() == '"' { // some models write any object as text
		if inner, err := wire.Check([]byte(arguments.Text())); err == nil || arguments.Text() == "" {
			arguments = inner
		}
	}
	tool := lookUp(sight, name)
	if kind := arguments.Kind(); kind == 0 || kind == 'n' {
		arguments = wire.Raw("{}")
	} else if kind != '{' && tool != nil {
		return nil, errors.New(`"args" must be a JSON object. ` + usage(tool))
	} else if kind != '{' {
		return nil, errors.New(`"args" must be a JSON object`)
	}
	call.Params = call.Params.With("name", wire.String(name)).With("arguments", arguments)
	if reader := readerOf(sight, name); reader != nil {
		return r.read(ctx, call, reader)
	}

	// The model has not seen this schema, and nothing has held it to it.
	call.Check, call.Client = len(arguments) <= MaxCheckedBytes, asModel(call.Client)
	client := call.Client
	result, err := r.gateway.Call(ctx, call)
	refused := wire.HasCode(err, wire.CodeInvalidParams)
	if refused {
		result = wire.ErrorResult(err.Error())
	} else if err != nil || !result.Get("isError").True() {
		return result, err
	}
	sight = r.gateway.Sight(ctx, client) // the call may have waited for its server
	tool = lookUp(sight, name)
	misfit := tool != nil && (refused || tool.CheckArguments(arguments) != nil)
	switch {
	case tool == nil && sight.Route(wire.Tools, name) == nil:
		return wire.AddText(result, r.suggest(sight, name)), nil
	case misfit:
		return wire.AddText(result, usage(tool)), nil
	}
	return result, nil
}

func usage(tool *catalog.Entry) string { return "The tool's signature is:\n" + signature(tool) }

// asModel returns a client that hosts no widgets. The router's tool has none that it
// could show, and it is the model that calls it, so the tools for widgets stay shut.
func asModel(client *chat.Client) *chat.Client {
	if !client.HostsWidgets() {
		return client
	}
	model := *client
	model.Capabilities = client.Capabilities.Object().Edit("extensions", func(o wire.Object) wire.Object { return o.Without(wire.ExtensionUI) }).Raw()
	return &model
}

// readerOf returns the reader of that name, or nil if the chat has none.
func readerOf(sight *gateway.Sight, name string) *catalog.Reader {
	if reader := sight.Reader(name); reader != nil && sight.Shows(reader.Entry) {
		return reader
	}
	return nil
}

// read turns a reader's call into a read, and the contents into a tool's result.
func (r *Router) read(ctx context.Context, call *upstream.Call, reader *catalog.Reader) (wire.Object, error) {
	uri, err := expand(reader, call.Params.Get("arguments").Object())
	if err != nil {
		return nil, err
	}
	client := call.Client
	call.Method, call.Params = wire.ReadResource, call.Params.Without("name", "arguments", "task").With("uri", wire.String(uri))
	read, err := r.gateway.Call(ctx, call)
	if err != nil {
		return wire.ErrorResult(err.Error()), nil
	} else if wire.NeedsInput(read) {
		return read, nil
	}
	var link *control.WidgetLink
	if strings.HasPrefix(reader.Own, catalog.WidgetScheme) {
		link = r.widgets.Show(ctx, client, uri)
	}
	var blocks []wire.Raw
	for _, content := range read.Get("contents").Objects() {
		if link == nil || content.Size() <= maxWidgetBytes {
			blocks = append(blocks, blockOf(content).Raw())
		}
	}
	result := wire.Object{}.With("content", wire.Array(blocks...))
	if link == nil {
		return result, nil
	}
	return wire.AddText(result, "This is an interactive widget, which the user can work in at "+link.URL+"\ncombiner__ui_messages tells what they have done there.").
		With("_meta", wire.Object{}.With(control.UIKey, wire.Marshal(link)).Raw()), nil
}

// expand returns the URI that a reader's arguments stand for.
func expand(reader *catalog.Reader, arguments wire.Object) (string, error) {
	if reader.Template == nil {
		return reader.URI, nil
	}
	values := uritemplate.Values{}
	for _, name := range reader.Template.Varnames() {
		switch value := arguments.Get(name); value.Kind() {
		case '"':
			values.Set(name, uritemplate.String(value.Text()))
		case '0':
			values.Set(name, uritemplate.String(string(value)))
		}
	}
	if len(values) < len(arguments) || slices.ContainsFunc(reader.Required, func(name string) bool { return !values.Get(name).Valid() }) {
		return "", fmt.Errorf("the arguments do not fit %s. %s", reader.URI, usage(reader.Entry))
	}
	return reader.Template.Expand(values)
}

// blockOf returns a resource's content in the form that most clients show their model.
func blockOf(content wire.Object) wire.Object {
	switch mediaType := content.Get("mimeType"); {
	case content.Get("text").Kind() == '"':
		return wire.Object{}.With("type", wire.String("text")).With("text", content.Get("text"))
	case strings.HasPrefix(mediaType.Text(), "image/") && !strings.Contains(mediaType.Text(), "svg"):
		return wire.Object{}.With("type", wire.String("image")).With("data", content.Get("blob")).With("mimeType", mediaType)
	}
	return wire.Object{}.With("type", wire.String("resource")).With("resource", content.Raw())
}
