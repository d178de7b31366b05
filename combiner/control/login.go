package control

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// LoginState is where a server's OAuth login stands.
type LoginState string

// The states.
const (
	LoggedIn     LoginState = "logged_in"
	LoginNeeded  LoginState = "needed"  // the server, or one of its tools, waits for the user to log in
	LoginPending LoginState = "pending" // the user is in the browser
	LoginLocked  LoginState = "locked"  // one is stored, but its key is not available
)

// InMemory is the [Login.Key] of a login that is not stored.
const InMemory = "memory"

// Login is the status of a server's OAuth login. It holds no secret.
type Login struct {
	State   LoginState `json:"state"`
	Reason  string     `json:"reason,omitempty"`  // for the state, or else something that the user should know
	Command string     `json:"command,omitempty"` // that deals with the reason

	// These describe the token, if there is one.
	Issuer  string    `json:"issuer,omitempty"`
	Scopes  []string  `json:"scopes,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	Renews  bool      `json:"renews,omitempty"`
	Key     string    `json:"key,omitempty"` // "environment", "keyring", "file" or [InMemory]
}

// LoginFlow is a login that waits for the user.
type LoginFlow struct {
	Server string `json:"server"`
	ID     string `json:"id"`
	URL    string `json:"url"` // for the user to open
}

// LoginRedirect is the address that a browser on another machine has ended up at.
type LoginRedirect struct {
	Redirect string `json:"redirect"`
}

// LoggedOut is the outcome of a logout.
type LoggedOut struct {
	Server      string `json:"server"`
	WasLoggedIn bool   `json:"was_logged_in"`
	Revoked     bool   `json:"revoked"` // the authorization server has confirmed that
}

func loginPath(server string) string { return "/logins/" + url.PathEscape(server) }

// BeginLogin starts a login, or joins the one that is pending. It opens no browser.
func (c *Client) BeginLogin(ctx context.Context, server string) (*LoginFlow, error) {
	return c.fetch[LoginFlow](ctx, http.MethodPost, loginPath(server), nil)
}

// AwaitLogin waits until a login has succeeded and its server has been tried with
// it, and returns that server's status.
func (c *Client) AwaitLogin(ctx context.Context, flow *LoginFlow) (*Server, error) {
	return c.fetch[Server](ctx, http.MethodGet, loginPath(flow.Server)+"/"+flow.ID, nil)
}

// AnswerLogin hands a login its redirect. If that is not the right one, the login goes on waiting.
func (c *Client) AnswerLogin(ctx context.Context, flow *LoginFlow, redirect string) error {
	_, err := c.fetch[struct{}](ctx, http.MethodPost, loginPath(flow.Server)+"/"+flow.ID, LoginRedirect{redirect})
	return err
}

// Logout forgets a server's login.
func (c *Client) Logout(ctx context.Context, server string) (*LoggedOut, error) {
	return c.fetch[LoggedOut](ctx, http.MethodDelete, loginPath(server), nil)
}
