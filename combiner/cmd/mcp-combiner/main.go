// Command mcp-combiner serves many MCP servers behind one endpoint.
package main

import (
	"os"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/cli"
)

// version is replaced at link time in a release.
var version = "1.0.0"

func main() { os.Exit(cli.Main(version)) }
