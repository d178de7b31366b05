package editor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	instanceArgument = "nvim_instance"
	instanceSchema   = `{"type":"string","description":"The editor's instance_id. By default this chat's own editor, or else the only one."}`

	listTool       = "list_instances"
	listDefinition = `{"name":"` + listTool + `","description":"List the running Neovim editors, and say which one this chat is bound to.",` +
		`"inputSchema":{"type":"object","properties":{}},"outputSchema":{"type":"object","required":["instances","bound"],"properties":{` +
		`"instances":{"type":"array","items":{"type":"object","properties":{"instance_id":{"type":"string"},"cwd":{"type":"string"},"name":{"type":"string"},` +
		`"pid":{"type":"integer"},"servername":{"type":"string"}}}},"bound":{"anyOf":[{"type":"string"},{"type":"null"}]}}},"annotations":{"readOnlyHint":true}}`
)

// Listing returns what the newest editor offers. It is nil until one has been
// connected, and outlasts the last, so that chats' lists do not come and go with editors.
func (e *Editors) Listing() *upstream.Listing {
	var source *upstream.Listing
	for _, in := range e.all() {
		if listing := in.server.Listing(); listing.Current {
			source = listing
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if source == nil || source == e.source {
		return e.listing
	}
	listing := *source
	listing.Items[wire.Tools] = []wire.Object{wire.Raw(listDefinition).Object()}
	for _, tool := range source.Items[wire.Tools] {
		listing.Items[wire.Tools] = append(listing.Items[wire.Tools], tool.Edit("inputSchema", func(schema wire.Object) wire.Object {
			return schema.Edit("properties", func(properties wire.Object) wire.Object {
				return properties.With(instanceArgument, wire.Raw(instanceSchema))
			})
		}))
	}
	e.source, e.listing = source, &listing
	return e.listing
}

// Call runs a request in the editor that it is for, and tells that whose it is.
func (e *Editors) Call(ctx context.Context, call *upstream.Call) (wire.Object, error) {
	bound := e.Bound(call.Client.Chat.Token)
	if call.Method == wire.CallTool && call.Params.Get("name").Text() == listTool {
		content := wire.Object{}.With("instances", wire.Marshal(e.List())).With("bound", wire.Raw("null"))
		if bound != "" {
			content = content.With("bound", wire.String(bound))
		}
		return wire.StructuredResult(content), nil
	}
	arguments := call.Params.Get("arguments").Object()
	named := arguments.Get(instanceArgument)
	if kind := named.Kind(); kind != '"' && kind != 'n' && kind != 0 {
		return nil, fmt.Errorf("%s must be a string", instanceArgument)
	} else if named != nil {
		call.Params = call.Params.With("arguments", arguments.Without(instanceArgument).Raw())
	}
	target, err := choose(e.present(), named.Text(), bound)
	if err != nil {
		return nil, err
	}
	caller := control.EditorCaller{Chat: call.Client.Chat.String(), Client: call.Client.Name, Bound: bound == target.InstanceID}
	call.Params = call.Params.Edit("_meta", func(meta wire.Object) wire.Object { return meta.With(control.CallerKey, wire.Marshal(caller)) })
	return target.server.Call(ctx, call)
}

// choose returns the editor that is named, else the bound one, else the only one.
func choose(present []instance, named, bound string) (instance, error) {
	wanted := cmp.Or(named, bound)
	if i := slices.IndexFunc(present, func(in instance) bool { return in.InstanceID == wanted || wanted == "" && len(present) == 1 }); i >= 0 {
		return present[i], nil
	} else if len(present) == 0 {
		return instance{}, errors.New("no Neovim with the combiner's plugin is running")
	}
	fault := "several editors are running"
	if named != "" {
		fault = fmt.Sprintf("no editor is running as '%.200s'", named)
	} else if bound != "" {
		fault = "this chat's editor is not running"
	}
	var choices []string
	for _, in := range present {
		choices = append(choices, fmt.Sprintf("%q (in %s)", in.InstanceID, in.Cwd))
	}
	return instance{}, fmt.Errorf("%s; %s can be %s", fault, instanceArgument, strings.Join(choices, ", "))
}
