package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/lua"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/project"
)

// scope is in every request.
type scope struct {
	Cwd   string
	Token string // of the chat that it is for; "" for the editor's own
}

type none = struct{}

func (h *host) addRequests() {
	handle(h, "moved", func(ctx context.Context, s scope) (none, error) {
		h.daemon.Move(ctx, s.Cwd, filepath.Base(s.Cwd))
		return none{}, nil
	})
	handle(h, "restart", func(ctx context.Context, r struct{ Force bool }) (string, error) {
		if err := h.daemon.Restart(ctx, r.Force); err != nil {
			return "", errors.New(strings.Replace(err.Error(), "; --force ", "; :MCPRestart! ", 1))
		}
		return "Restarted the combiner.", nil
	})
	handle(h, "act", h.act)
	handle(h, "panel", h.panel)
	handle(h, "toggle_project", h.toggleProject)
	handle(h, "save_project", h.saveProject)

	handle(h, "open_own_chat", func(ctx context.Context, s scope) (*control.Attachment, error) { return h.ownChat(ctx, s.Cwd) })
	handle(h, "open_chat", h.openChat)
	handle(h, "close_chat", func(ctx context.Context, s scope) (none, error) {
		h.daemon.CloseChat(ctx, s.Token)
		return none{}, nil
	})
	handle(h, "listen", func(ctx context.Context, r struct{ Endpoint string }) (none, error) {
		h.chats.Listen(ctx, r.Endpoint, func(what string) { h.lua.Progress(ctx, what) })
		return none{}, nil
	})
	handle(h, "mcp", h.request)
	handle(h, "try", h.try)
}

// handle serves a request that needs the editor's greeting.
func handle[In, Out any](h *host, method string, serve func(context.Context, In) (Out, error)) {
	lua.Handle(h.lua, method, func(ctx context.Context, in In) (out Out, _ error) {
		select {
		case <-h.greeted:
			return serve(ctx, in)
		case <-ctx.Done():
			return out, ctx.Err()
		}
	})
}

// ownChat gives the editor's own chat the project's filter as that is now.
func (h *host) ownChat(ctx context.Context, cwd string) (*control.Attachment, error) {
	return h.daemon.OpenChat(ctx, cwd, h.self.Token, false)
}

// resolve returns the daemon and the token that a request is for.
func (h *host) resolve(ctx context.Context, s scope) (_ *control.Client, token string, err error) {
	if s.Token == "" {
		_, err = h.ownChat(ctx, s.Cwd)
	} else {
		_, err = h.daemon.Start(ctx)
	}
	if err != nil {
		return nil, "", err
	}
	daemon, err := h.daemon.Client()
	return daemon, cmp.Or(s.Token, h.self.Token), err
}

// opened is a new chat, and how a program joins it.
type opened struct {
	Token        string            `json:"token"`
	Endpoint     string            `json:"endpoint"` // it carries the token
	URL          string            `json:"url"`      // with Headers, as token_in_url has it
	Headers      map[string]string `json:"headers"`
	Env          map[string]string `json:"env"`
	Instructions string            `json:"instructions"`
}

func (h *host) openChat(ctx context.Context, s scope) (*opened, error) {
	a, err := h.daemon.OpenChat(ctx, s.Cwd, cmp.Or(s.Token, clienttoken.Mint(client+"-")), true)
	if err != nil {
		return nil, err
	}
	c := &opened{a.Token, a.URL, a.URL, map[string]string{}, map[string]string{control.HostURLVariable: a.URL}, a.Instructions}
	if !h.options.TokenInURL {
		c.URL, c.Headers[clienttoken.ChatHeader] = clienttoken.URL(clienttoken.Base(a.URL), ""), a.Token
	}
	if bearer := h.options.Bearer; bearer != "" {
		c.Headers[clienttoken.BearerHeader], c.Env[clienttoken.BearerVariable] = clienttoken.BearerValue(bearer), bearer
	}
	return c, nil
}

type chatRequest struct {
	scope
	chat.Request
	Endpoint string // "" for the editor's own chat
}

func (h *host) request(ctx context.Context, r chatRequest) (any, error) {
	if r.Endpoint == "" {
		own, err := h.ownChat(ctx, r.Cwd)
		if err != nil {
			return nil, err
		}
		r.Endpoint = own.URL
	}
	return h.chats.Do(ctx, r.Endpoint, r.Request)
}

func (h *host) try(ctx context.Context, r chatRequest) (page chat.Page, _ error) {
	own, err := h.ownChat(ctx, r.Cwd)
	if err != nil {
		return page, err
	}
	result, err := h.chats.Call(ctx, own.URL, r.Name, r.Arguments)
	if err != nil {
		return page, err
	}
	return chat.Show(result), nil
}

type serverRequest struct {
	scope
	Server string
	Action control.Action
}

func (h *host) act(ctx context.Context, r serverRequest) (string, error) {
	daemon, token, err := h.resolve(ctx, r.scope)
	if err != nil {
		return "", err
	}
	outcome, err := daemon.Act(ctx, control.PanelAction{Action: r.Action, Server: r.Server, Token: token})
	if err != nil {
		return "", err
	}
	return outcome.Message, nil
}

// panel starts no daemon, as an open window asks again and again.
func (h *host) panel(ctx context.Context, q control.PanelQuery) (*control.Panel, error) {
	daemon, err := h.daemon.Client()
	if err != nil {
		return nil, err
	}
	q.Token = cmp.Or(q.Token, h.self.Token)
	panel, err := daemon.Panel(ctx, q)
	if err != nil {
		return nil, err
	}
	for i, row := range panel.Rows {
		if row.HiddenBy == control.ProjectLayer {
			panel.Rows[i].Text = strings.Replace(row.Text, control.HiddenLabel, "[project off]", 1)
		}
	}
	return panel, nil
}

func (h *host) toggleProject(ctx context.Context, r serverRequest) (string, error) {
	daemon, token, err := h.resolve(ctx, r.scope)
	if err != nil {
		return "", err
	} else if servers, err := h.servers(ctx, daemon); err != nil {
		return "", err
	} else if !slices.Contains(servers, r.Server) {
		return "", fmt.Errorf("a project cannot hide '%s'", r.Server)
	}
	file, err := project.Open(r.Cwd, client)
	if err != nil {
		return "", err
	}
	change, verb := control.FilterChange{Layer: control.ProjectLayer, Disable: &r.Server}, "hides"
	if file.Toggle(r.Server) {
		change.Enable, change.Disable, verb = &r.Server, nil, "shows"
	}
	if err := file.Write(); err != nil {
		return "", err
	}
	// An agent's layer may be from its own entry in the file, so only this server changes there.
	if r.Token == "" {
		_, err = h.ownChat(ctx, r.Cwd)
	} else {
		_, err = daemon.ChangeFilter(ctx, token, change)
	}
	return fmt.Sprintf("%s %s %s.", control.ProjectFile, verb, r.Server), err
}

// servers returns all that a filter can hide.
func (h *host) servers(ctx context.Context, daemon *control.Client) ([]string, error) {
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
	servers, err := h.servers(ctx, daemon)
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

	file, err := project.Open(r.Cwd, client)
	if err == nil && file.Exists {
		var choice int
		err = h.lua.Ask(ctx, chat.Dialog{Prompt: "Replace the list of servers in " + file.Path + "?", Choices: []string{"Replace it", "Keep it"}}, &choice)
		if err != nil || choice != 1 {
			return "Nothing was saved.", err
		}
		file, err = project.Open(r.Cwd, client) // it may have changed meanwhile
	}
	if err != nil {
		return "", err
	}
	key, err := file.Replace(shown, hidden, cmp.Or(r.Format, "shortest"))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Saved %s in %s.", key, file.Path), file.Write()
}
