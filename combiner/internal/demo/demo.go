// Package demo holds the sample servers of `mcp-combiner demo`.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Config returns a servers.json that runs each sample server as command, args
// and the server's name, which must lead to [Serve]; and the mock, for its widget.
func Config(command string, args ...string) []byte {
	servers := map[string]any{
		"mock": map[string]any{"command": command, "args": []string{"mock", "--transport", "stdio"}, "toolFilter": []string{"mock__widget", "mock__vote"}},
	}
	for _, name := range []string{"clock", "notes"} {
		servers[name] = map[string]any{"command": command, "args": append(args[:len(args):len(args)], name)}
	}
	text, _ := json.MarshalIndent(map[string]any{"servers": servers}, "", "  ") // strings always encode
	return append(text, '\n')
}

// Serve runs the named sample server on standard input and output.
func Serve(ctx context.Context, name, version string) error {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: version}, nil)
	switch name {
	case "clock":
		addClock(server)
	case "notes":
		addNotes(server)
	default:
		return fmt.Errorf("there is no sample server %q", name)
	}
	return server.Run(ctx, &mcp.StdioTransport{})
}

func text(format string, args ...any) (*mcp.CallToolResult, any, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}, nil, nil
}

func addClock(server *mcp.Server) {
	type input struct {
		Zone string `json:"zone,omitempty" jsonschema:"a time zone such as Asia/Tokyo; the default is the local one"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "now", Description: "Tell the date and time."},
		func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			now := time.Now()
			if in.Zone != "" {
				zone, err := time.LoadLocation(in.Zone)
				if err != nil {
					return nil, nil, err
				}
				now = now.In(zone)
			}
			return text("%s", now.Format(time.RFC1123))
		})
}

func addNotes(server *mcp.Server) {
	var mu sync.Mutex
	var notes []string
	type input struct {
		Text string `json:"text" jsonschema:"what to note"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "add", Description: "Keep a note, which every client can then read."},
		func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			mu.Lock()
			defer mu.Unlock()
			notes = append(notes, fmt.Sprintf("%d. %s", len(notes)+1, in.Text))
			return text("Saved note %d.", len(notes))
		})
	mcp.AddTool(server, &mcp.Tool{Name: "list", Description: "Read all notes."},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			mu.Lock()
			defer mu.Unlock()
			if len(notes) == 0 {
				return text("There are no notes yet.")
			}
			return text("%s", strings.Join(notes, "\n"))
		})
}
