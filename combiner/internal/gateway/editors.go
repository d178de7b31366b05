package gateway

import (
	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/editor"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// Editors returns those that lend their tools. Bind chats through Bind.
func (g *Gateway) Editors() *editor.Editors { return g.editors }

// Bind makes an editor a chat's own, and tells the chat.
func (g *Gateway) Bind(binding control.Binding) error {
	changed, err := g.editors.Bind(binding)
	if changed {
		g.notifyChat(chat.ID{Token: binding.Token}, wire.Tools.Changed())
	}
	return err
}

// editorSourcesLocked returns the editors as one server, once there has been one.
// Filters and policy treat it as any other.
func (g *Gateway) editorSourcesLocked() []catalog.Source {
	listing := g.editors.Listing()
	if listing == nil {
		return nil
	}
	def := &config.Server{Name: control.EditorServer, Field: "builtins." + control.EditorServer, Permissions: g.config.Builtins[control.EditorServer]}
	return []catalog.Source{{Def: def, Listing: listing, Editors: true}}
}

// WithEditors adds the editors to the servers of a [Gateway.Health], as if they were one.
func (g *Gateway) WithEditors(servers map[string]control.Server) map[string]control.Server {
	if section := g.fresh().Section(control.EditorServer); section != nil {
		status := control.Server{State: control.Ready, Tools: len(section.Entries[wire.Tools]), Resources: len(section.Entries[wire.Resources]), AutoApprove: []string{}}
		if len(g.editors.List()) == 0 {
			status.State, status.Error = control.Disconnected, "no editor is running"
		}
		servers[control.EditorServer] = status
	}
	return servers
}
