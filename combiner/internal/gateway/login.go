package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/oauth"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
)

func (g *Gateway) loginOf(name string) (server *upstream.Server, login *oauth.Login, err error) {
	server, err = g.withServer(name, func(server *upstream.Server, def *config.Server) (err error) {
		login, err = server.Login(&def.Connection)
		return err
	})
	return server, login, err
}

// BeginLogin starts a server's login, or joins the one that is pending.
func (g *Gateway) BeginLogin(ctx context.Context, name string) (*control.LoginFlow, error) {
	server, login, err := g.loginOf(name)
	if err != nil {
		return nil, err
	}
	login.Claim()
	starting, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	_ = server.Wake(starting) // its refusal says where to log in, and for what
	flow := login.Begin()
	address, err := flow.URL(ctx)
	return &control.LoginFlow{Server: name, ID: flow.ID, URL: address}, err
}

func (g *Gateway) flowOf(name, id string) (*upstream.Server, *oauth.Flow, error) {
	server, login, err := g.loginOf(name)
	if err != nil {
		return nil, nil, err
	} else if flow := login.Flow(id); flow != nil {
		return server, flow, nil
	}
	return nil, nil, errors.New("that login is over")
}

// AnswerLogin hands a pending login the redirect that the user has pasted.
func (g *Gateway) AnswerLogin(name, id, redirect string) error {
	_, flow, err := g.flowOf(name, id)
	if err != nil {
		return err
	}
	return flow.Answer(redirect)
}

// AwaitLogin waits for a login to end and for its server to try it, and returns
// how that server stands.
func (g *Gateway) AwaitLogin(ctx context.Context, name, id string) (*control.Server, error) {
	server, flow, err := g.flowOf(name, id)
	if err != nil {
		return nil, err
	} else if err := flow.Wait(ctx); err != nil {
		return nil, fmt.Errorf("the login failed: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	_ = server.Settle(ctx)
	return new(g.Health(true).Servers[name]), nil
}

// Logout forgets a server's login, and ends the sessions that were opened with it.
func (g *Gateway) Logout(ctx context.Context, name string) (*control.LoggedOut, error) {
	server, login, err := g.loginOf(name)
	if err != nil {
		return nil, err
	}
	if server.Enabled() { // ending a session takes the token
		if err := g.Disable(name); err != nil {
			return nil, err
		}
		defer func() { _ = g.Enable(ctx, name) }() // it is expected to be refused
	}
	return login.Logout(ctx)
}
