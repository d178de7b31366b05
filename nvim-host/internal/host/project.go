package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/project"
)

// toggleProject reverses, in a chat's project and in that chat, whether the project hides a server.
func (h *host) toggleProject(ctx context.Context, r serverRequest) (string, error) {
	daemon, token, err := h.resolve(ctx, r.scope)
	if err != nil {
		return "", err
	} else if servers, err := hideable(ctx, daemon); err != nil {
		return "", err
	} else if !slices.Contains(servers, r.Server) {
		return "", fmt.Errorf("a project cannot hide '%s'", r.Server)
	}
	show, err := projectHides(ctx, daemon, token, r.Server)
	if err != nil {
		return "", err
	}
	dir := cmp.Or(h.daemon.Folder(token), r.Cwd)
	file, err := project.Open(dir, client)
	if err != nil {
		return "", err
	} else if file.Set(r.Server, show) {
		if err := file.Write(); err != nil {
			return "", err
		}
	}

	change, message := control.FilterChange{Layer: control.ProjectLayer, Disable: &r.Server}, fmt.Sprintf("%s hides %s.", file.Name, r.Server)
	if show {
		// Our own chat tells what all the files say together.
		if _, err := h.ownChat(ctx, dir); err != nil {
			return "", err
		} else if hidden, err := projectHides(ctx, daemon, h.self.Token, r.Server); err != nil || hidden {
			return "", cmp.Or(err, fmt.Errorf("an mcp.json hides %s, which is not undone here", r.Server))
		} else if file.OtherClients && token != h.self.Token { // an agent may be under an entry of its own
			return fmt.Sprintf("%s shows %s to new chats.", file.Name, r.Server), nil
		}
		change.Enable, change.Disable, message = &r.Server, nil, fmt.Sprintf("%s shows %s.", file.Name, r.Server)
	}
	_, err = daemon.ChangeFilter(ctx, token, change)
	return message, err
}

func projectHides(ctx context.Context, daemon *control.Client, token, server string) (bool, error) {
	panel, err := daemon.Panel(ctx, control.PanelQuery{Token: token})
	return err == nil && slices.ContainsFunc(panel.Rows, func(row control.Row) bool { return row.Server == server && row.HiddenBy == control.ProjectLayer }), err
}

// hideable returns all the servers that a filter can hide.
func hideable(ctx context.Context, daemon *control.Client) ([]string, error) {
	health, err := daemon.Health(ctx)
	if err != nil {
		return nil, err
	}
	return append(slices.Sorted(maps.Keys(health.Servers)), control.EditorServer), nil
}

func (h *host) saveProject(ctx context.Context, r struct {
	scope
	Format string
}) (string, error) {
	daemon, token, err := h.resolve(ctx, r.scope)
	if err != nil {
		return "", err
	}
	servers, err := hideable(ctx, daemon)
	if err != nil {
		return "", err
	}
	filter, err := daemon.Filter(ctx, token)
	if err != nil {
		return "", err
	}
	var shown, hidden []string
	for _, server := range servers {
		if slices.Contains(filter.DisabledServers, server) {
			hidden = append(hidden, server)
		} else {
			shown = append(shown, server)
		}
	}

	dir := cmp.Or(h.daemon.Folder(token), r.Cwd)
	file, err := project.Open(dir, client)
	if err == nil && file.Exists {
		var choice int
		err = h.lua.Ask(ctx, chat.Dialog{Prompt: "Replace the list of servers in " + file.Name + "?", Choices: []string{"Replace it", "Keep it"}}, &choice)
		if err != nil || choice != 1 {
			return "Nothing was saved.", err
		}
		file, err = project.Open(dir, client) // it may have changed meanwhile
	}
	if err != nil {
		return "", err
	}
	key, err := file.Replace(shown, hidden, cmp.Or(r.Format, "shortest"))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Saved %s in %s.", key, file.Name), file.Write()
}
