// Package editor serves one Neovim as an MCP server.
package editor

import (
	_ "github.com/modelcontextprotocol/go-sdk/mcp"
	_ "github.com/neovim/go-client/nvim"

	_ "github.com/mcpcombiner/mcp-combiner/combiner/control"
	_ "github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)
