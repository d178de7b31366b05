package panel

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
)

// ErrUnknownAction is Act's error for an action that there is none of.
var ErrUnknownAction = fmt.Errorf(`"action" must be %q, %q, %q or %q`, control.Toggle, control.ToggleSession, control.Restart, control.Reload)

// Act makes a change as the user, whom no chat's filter or permissions bind, and
// says what has come of it.
func (s Source) Act(ctx context.Context, id chat.ID, action control.Action, server string) (string, error) {
	switch action {
	case control.Reload:
		return s.reload(ctx)
	case control.Toggle, control.ToggleSession, control.Restart:
	default:
		return "", ErrUnknownAction
	}
	status, configured := s.Gateway.Health(false).Servers[server]
	section := s.Gateway.Glance(id).Section(server)
	switch {
	case section == nil:
		return "", gateway.ServerNotFound(server)
	case section.Builtin:
		return "", errors.New("the meta-tools are always on")
	case action == control.ToggleSession:
		return s.toggleSession(id, server)
	case !configured:
		return "", fmt.Errorf("'%s' is not in the config; it can only be hidden from a chat", server)
	case action == control.Restart:
		_, err := s.Gateway.Restart(ctx, server)
		return "Restarted " + server + ".", err
	case status.Disabled:
		return "Enabled " + server + ".", s.Gateway.Enable(ctx, server)
	}
	return "Disabled " + server + " for every chat.", s.Gateway.Disable(server)
}

func (s Source) reload(ctx context.Context) (string, error) {
	changes, err := s.Gateway.Reload(ctx, func(string) bool { return true })
	if err != nil {
		return "", fmt.Errorf("the config was not reloaded: %w", err)
	} else if len(changes.Failed) > 0 {
		return "", fmt.Errorf("the config is reloaded, but these did not start: %s", strings.Join(changes.Failed, ", "))
	}
	return fmt.Sprintf("Config reloaded: %d added, %d removed, %d changed.", len(changes.Added), len(changes.Removed), len(changes.Changed)), nil
}

func (s Source) toggleSession(id chat.ID, server string) (string, error) {
	if id == (chat.ID{}) {
		return "", errors.New("this panel belongs to no chat")
	} else if layer, hidden := s.Gateway.Chats().State(id).Filter.Hides(server); hidden && layer == chat.Project {
		return "", errors.New(layer.TurnedOff(server))
	}
	_, after, err := s.Gateway.EditFilter(id, func(filter *chat.Filter) {
		if filter.Shows(server) {
			filter[chat.Host] = filter[chat.Host].Disable(server)
		} else {
			filter[chat.Host], filter[chat.Agent] = filter[chat.Host].Enable(server), filter[chat.Agent].Enable(server)
		}
	})
	if err != nil {
		return "", err
	} else if after.Shows(server) {
		return "This chat sees " + server + " again.", nil
	}
	return "Hid " + server + " from this chat.", nil
}
