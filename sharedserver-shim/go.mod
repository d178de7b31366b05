module github.com/mcpcombiner/mcp-combiner/sharedserver-shim

go 1.27.0

require (
	al.essio.dev/pkg/shellescape v1.6.1
	github.com/spf13/cobra v1.10.2
	golang.org/x/sys v0.51.0
)

require (
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	github.com/spf13/pflag v1.1.0 // indirect
)
