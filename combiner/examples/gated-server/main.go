// Command gated-server is a go-sdk MCP server behind the inboundauth gate.
//
//	GREETER_AUTH_TOKEN=s3cret go run ./combiner/examples/gated-server
//
// The combiner reaches it with this entry in servers.json:
//
//	"greeter": {"url": "http://127.0.0.1:9770/mcp", "auth": {"bearer": "${GREETER_AUTH_TOKEN}"}}
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/inboundauth"
)

type greeting struct {
	Name string `json:"name" jsonschema:"whom to greet"`
}

func greet(_ context.Context, _ *mcp.CallToolRequest, in greeting) (*mcp.CallToolResult, any, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Hello, " + in.Name}}}, nil, nil
}

func main() {
	address := flag.String("listen", "127.0.0.1:9770", "address to listen on")
	tokenFile := flag.String("auth-token-file", "", "file with the bearer token (default: $GREETER_AUTH_TOKEN)")
	flag.Parse()

	token, err := inboundauth.ResolveToken("GREETER_AUTH_TOKEN", *tokenFile)
	if err != nil {
		log.Fatal(err)
	}
	gate := inboundauth.Gate(token, func(path string) bool { return path != "/health" })

	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet", Description: "Say hello."}, greet)
	mux := http.NewServeMux()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening at http://%s/mcp (gated: %t)", listener.Addr(), token != "")
	log.Fatal((&http.Server{Handler: gate(mux), ReadHeaderTimeout: time.Minute}).Serve(listener))
}
