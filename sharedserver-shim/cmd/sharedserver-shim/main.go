// Command sharedserver-shim shares one server process among the processes that use it.
package main

import (
	"os"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/internal/cli"
)

// version is replaced at link time in a release.
var version = "1.0.0"

func main() { os.Exit(cli.Main(version)) }
