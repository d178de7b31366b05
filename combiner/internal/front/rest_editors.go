package front

import (
	"net/http"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

func (f *Front) registerEditor(r *http.Request) (any, error) {
	var editor control.Editor
	if err := decode(r, &editor); err != nil {
		return nil, err
	} else if err := f.Gateway.Editors().Register(r.Context(), editor); err != nil {
		return nil, badRequest("%v", err)
	}
	return control.Binding{InstanceID: editor.InstanceID, Action: "registered"}, nil
}

func (f *Front) deregisterEditor(r *http.Request) (any, error) {
	var editor control.Editor
	if err := decode(r, &editor); err != nil {
		return nil, err
	} else if editor.InstanceID == "" {
		return nil, badRequest(`"instance_id" is required`)
	}
	return control.Binding{InstanceID: editor.InstanceID, Action: "deregistered"}, f.Gateway.Editors().Deregister(editor.InstanceID)
}

// bind serves both POST and DELETE.
func (f *Front) bind(r *http.Request) (any, error) {
	var binding control.Binding
	if err := decode(r, &binding); err != nil {
		return nil, err
	} else if binding.Token == "" || len(binding.Token) > clienttoken.MaxLength {
		return nil, badRequest(`"token" is required; a chat token is %s`, clienttoken.Grammar)
	}
	if binding.Action = "bound"; r.Method == http.MethodDelete {
		return control.Binding{Token: binding.Token, Action: "unbound"}, f.Gateway.Editors().Unbind(binding.Token, binding.InstanceID)
	} else if binding.InstanceID == "" {
		return nil, badRequest(`"instance_id" is required`)
	} else if err := f.Gateway.Bind(binding); err != nil {
		return nil, badRequest("%v", err)
	}
	return binding, nil
}
