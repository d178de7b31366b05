package control

import (
	"context"
	"net/http"
)

// EditorServer is the name under which editors' tools are published, filtered
// and given permissions.
const EditorServer = "neovim"

// Editor is the body of POST /neovim/instances.
type Editor struct {
	InstanceID string `json:"instance_id"`
	// Socket is the path of a Unix socket of the daemon's user. Each connection to
	// it is an MCP session, one message a line. The editor is gone once
	// nothing answers there.
	Socket     string `json:"socket,omitempty"`
	Cwd        string `json:"cwd"`
	Name       string `json:"name"`
	PID        int    `json:"pid"`
	ServerName string `json:"servername"`
}

// Binding is the body of a request to /neovim/bind, and of the responses of all
// /neovim routes.
type Binding struct {
	Token      string `json:"token,omitempty"`
	InstanceID string `json:"instance_id,omitempty"`
	IfUnbound  bool   `json:"if_unbound,omitempty"` // leaves a chat that has an editor as it is
	Action     string `json:"action,omitempty"`     // in a response, what has been done
}

// CallerKey holds an [EditorCaller] in the _meta of each request that the daemon
// relays to an editor. A client cannot set it.
const CallerKey = "mcp-combiner/caller"

// EditorCaller tells an editor whose request it has.
type EditorCaller struct {
	Chat   string `json:"chat"`   // the same for all of a chat's requests; "" for a chat of one call
	Client string `json:"client"` // as it names itself
	Bound  bool   `json:"bound"`  // the chat is bound to this editor
}

// RegisterEditor lends an editor's tools to the daemon's chats, or updates what is
// known of it. It outlasts a restart of the daemon.
func (c *Client) RegisterEditor(ctx context.Context, editor Editor) error {
	_, err := c.fetch[Binding](ctx, http.MethodPost, "/neovim/instances", editor)
	return err
}

// DeregisterEditor undoes RegisterEditor, and the editor's bindings.
func (c *Client) DeregisterEditor(ctx context.Context, instanceID string) error {
	_, err := c.fetch[Binding](ctx, http.MethodDelete, "/neovim/instances", Binding{InstanceID: instanceID})
	return err
}

// Bind makes a registered editor the one that a chat's calls go to.
func (c *Client) Bind(ctx context.Context, binding Binding) error {
	_, err := c.fetch[Binding](ctx, http.MethodPost, "/neovim/bind", binding)
	return err
}

// Unbind undoes Bind; given an editor, only if the chat is bound to that.
func (c *Client) Unbind(ctx context.Context, token, instanceID string) error {
	_, err := c.fetch[Binding](ctx, http.MethodDelete, "/neovim/bind", Binding{Token: token, InstanceID: instanceID})
	return err
}
