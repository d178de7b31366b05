package front

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/panel"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// panelOf returns what a panel shows, and the chat with this token; nobody for "".
func (f *Front) panelOf(token string) (source panel.Source, id chat.ID, err error) {
	if len(token) > clienttoken.MaxLength {
		return source, id, badRequest("a chat token is %s", clienttoken.Grammar)
	}
	id, err = f.chatNamed(token)
	return panel.Source{Gateway: f.Gateway, Address: f.Address.String()}, id, err
}

func (f *Front) panel(r *http.Request) (any, error) {
	values := r.URL.Query()
	source, id, err := f.panelOf(values.Get("token"))
	if err != nil {
		return nil, err
	}
	query := control.PanelQuery{Search: values.Get("search"), Open: values["open"], After: values.Get("after")}
	for name, number := range map[string]*int{"width": &query.Width, "calls": &query.Calls} {
		if *number, err = strconv.Atoi(values.Get(name)); err != nil && values.Has(name) {
			return nil, badRequest("%q must be a whole number", name)
		}
	}
	ctx, cancel := f.standing(r)
	defer cancel()
	return source.Watch(ctx, id, query), nil
}

func (f *Front) act(r *http.Request) (any, error) {
	var action control.PanelAction
	if err := decode(r, &action); err != nil {
		return nil, err
	}
	source, id, err := f.panelOf(action.Token)
	if err != nil {
		return nil, err
	}
	message, err := source.Act(r.Context(), id, action.Action, action.Server)
	if errors.Is(err, panel.ErrUnknownAction) {
		return nil, badRequest("%v", err)
	}
	return conflictUnlessNotFound(control.PanelOutcome{Message: plain.Line(message)}, err)
}
