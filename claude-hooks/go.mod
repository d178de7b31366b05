module github.com/mcpcombiner/mcp-combiner/claude-hooks

go 1.27.0

require (
	github.com/adrg/xdg v0.5.3
	github.com/mcpcombiner/mcp-combiner/combiner v1.0.0
	github.com/mcpcombiner/mcp-combiner/inboundauth v1.0.0
)

require (
	github.com/google/renameio/v2 v2.0.2 // indirect
	github.com/mcpcombiner/mcp-combiner/sharedserver-shim v1.0.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)
