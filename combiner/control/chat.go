package control

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// Sessions is the body of GET /sessions.
type Sessions struct {
	Sessions []Session `json:"sessions"`
	// Chats has every connected chat with a token. A modern client has no
	// session, so it shows only here.
	Chats []Filter `json:"chats"`
}

// Session is a legacy client's MCP session.
type Session struct {
	SessionID       string          `json:"session_id"`
	DisabledServers []string        `json:"disabled_servers"`
	ClientInfo      json.RawMessage `json:"client_info,omitempty"`
}

// Filter is a chat's filter, as GET /sessions/token/{token}/filter gives it.
type Filter struct {
	Token           string   `json:"token"`
	SessionID       *string  `json:"session_id"` // of its newest session
	Connected       bool     `json:"connected"`
	DisabledServers []string `json:"disabled_servers"` // by any layer
}

// ProjectLayer is the layer of a filter that holds what a project's files say.
const ProjectLayer = "project"

// FilterChange is the body of a POST to a filter. The first field that is set
// counts. The lists replace the filter; an allow list also excludes servers that
// are added later.
type FilterChange struct {
	Enable          *string  `json:"enable,omitempty"`
	Disable         *string  `json:"disable,omitempty"`
	AllowedServers  []string `json:"allowed_servers,omitzero"`
	DisabledServers []string `json:"disabled_servers,omitzero"`

	// Layer is "host", the default, or [ProjectLayer].
	Layer string `json:"layer,omitempty"`
}

// Claim is the body of POST /sessions/token/{token}/claim, and of its response.
type Claim struct {
	StandIn string `json:"stand_in"`
}

// Cleared is the response to a DELETE of a filter.
type Cleared struct {
	Token              string   `json:"token,omitempty"`
	SessionID          *string  `json:"session_id"`
	Action             string   `json:"action"` // "cleared"
	PreviouslyDisabled []string `json:"previously_disabled"`
}

// Grants lists consent: all that a chat has after a GET, and what it has lost
// after a DELETE.
type Grants struct {
	Token  string  `json:"token"`
	Grants []Grant `json:"grants"`
}

// Grant is a user's "Allow for session".
type Grant struct {
	Name   string    `json:"name"` // as published; "" while the tool is not listed
	Server string    `json:"server"`
	Tool   string    `json:"tool"` // the server's own name
	Since  time.Time `json:"since"`
}

// SessionMap is the body of GET /sessions/map.
type SessionMap struct {
	Tokens         []TokenSession    `json:"tokens"`
	IsolatedLive   []IsolatedSession `json:"isolated_live"`
	IsolatedParked []IsolatedSession `json:"isolated_parked"`
	GraceSeconds   float64           `json:"grace_seconds"`
	ParkTTLSeconds float64           `json:"park_ttl_seconds"`
}

// TokenSession is a connected chat and its newest session.
type TokenSession struct {
	Token      string  `json:"token"`
	SessionID  *string `json:"session_id"`
	InstanceID *string `json:"instance_id"` // the editor that it is bound to
}

// IsolatedSession is one chat's own session with a server.
type IsolatedSession struct {
	Server             string  `json:"server"`
	Token              string  `json:"token"`                         // "sid:" and the session id, for a chat without one
	DownstreamSessions *int    `json:"downstream_sessions,omitempty"` // of a live one
	UpstreamSessionID  *string `json:"upstream_session_id"`
	ProtocolVersion    string  `json:"protocol_version,omitempty"` // of a parked one
}

func chatPath(token, rest string) string { return "/sessions/token/" + url.PathEscape(token) + rest }

// Sessions returns the sessions and the connected chats.
func (c *Client) Sessions(ctx context.Context) (*Sessions, error) {
	return c.fetch[Sessions](ctx, http.MethodGet, "/sessions", nil)
}

// Filter returns a chat's filter. The chat need not have connected.
func (c *Client) Filter(ctx context.Context, token string) (*Filter, error) {
	return c.fetch[Filter](ctx, http.MethodGet, chatPath(token, "/filter"), nil)
}

// ChangeFilter changes a chat's filter, and returns it once it is stored.
func (c *Client) ChangeFilter(ctx context.Context, token string, change FilterChange) (*Filter, error) {
	return c.fetch[Filter](ctx, http.MethodPost, chatPath(token, "/filter"), change)
}

// Claim makes whoever presents a [clienttoken.StandIn] part of a chat.
func (c *Client) Claim(ctx context.Context, token, standIn string) error {
	_, err := c.fetch[Claim](ctx, http.MethodPost, chatPath(token, "/claim"), Claim{standIn})
	return err
}

// ClearFilter removes what the host and the agent have set of a chat's filter.
func (c *Client) ClearFilter(ctx context.Context, token string) (*Cleared, error) {
	return c.fetch[Cleared](ctx, http.MethodDelete, chatPath(token, "/filter"), nil)
}

// Grants returns a chat's consent.
func (c *Client) Grants(ctx context.Context, token string) (*Grants, error) {
	return c.fetch[Grants](ctx, http.MethodGet, chatPath(token, "/grants"), nil)
}

// Revoke withdraws a chat's consent to a tool, by its published name, or to all
// if that is "".
func (c *Client) Revoke(ctx context.Context, token, tool string) (*Grants, error) {
	return c.fetch[Grants](ctx, http.MethodDelete, chatPath(token, "/grants?tool="+url.QueryEscape(tool)), nil)
}
