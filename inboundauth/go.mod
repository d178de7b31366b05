module github.com/mcpcombiner/mcp-combiner/inboundauth

go 1.27.0
