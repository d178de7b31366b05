package editor

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
)

func (s *Server) addResources(server *mcp.Server) {
	t := toolset{s, server}
	addResource(t, "buffers", listBuffers, "The buffers that are open in the user's editor.")
	addResource(t, "workspace", describeWorkspace, "The editor's working directory, with its Git branch and its entries.")
	addResource(t, "diagnostics/workspace", workspaceDiagnostics, "The errors and warnings that the editor shows, by file.")
}

func addResource[Out any](t toolset, name string, handle func(*call, struct{}) (Out, error), description string) {
	resource := &mcp.Resource{URI: "neovim://" + name, Name: name, Description: description, MIMEType: "application/json"}
	t.mcp.AddResource(resource, func(ctx context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		c := &call{Server: t.server, session: request.Session, name: resource.URI, tier: read}
		var body []byte
		err := c.run(ctx, request.Params.Meta, func() error {
			out, err := handle(c, struct{}{})
			if err == nil {
				body, err = json.Marshal(out)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		return &mcp.ReadResourceResult{
			CacheScope: "private",
			Contents:   []*mcp.ResourceContents{{URI: resource.URI, MIMEType: resource.MIMEType, Text: string(body)}},
		}, nil
	})
}

type workspace struct {
	Cwd       string       `json:"cwd"`
	GitBranch string       `json:"git_branch,omitempty"`
	Entries   []disk.Entry `json:"entries"`
}

func describeWorkspace(c *call, _ struct{}) (workspace, error) {
	dir, err := listDirectory(c, directoryChoice{})
	if err != nil {
		return workspace{}, err
	}
	return workspace{dir.Path, disk.Branch(c.ctx, dir.Path), dir.Entries}, nil
}
