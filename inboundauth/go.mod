module github.com/mcpcombiner/mcp-combiner/inboundauth

go 1.26.0
