package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Request is one of MCP's, from a chat.
type Request struct {
	Method    string
	Name      string // of the tool or prompt, or the resource's URI
	Arguments string // a JSON object, or ""
}

// Do returns the result, or for a list the items of all its pages.
func (c *Client) Do(ctx context.Context, url string, r Request) (any, error) {
	if r.Method == "tools/call" {
		return c.Call(ctx, url, r.Name, r.Arguments)
	}
	return c.withSession(ctx, url, func(ctx context.Context, s *mcp.ClientSession) (any, error) {
		switch r.Method {
		case "tools/list":
			return collect(s.Tools(ctx, nil))
		case "resources/list":
			return collect(s.Resources(ctx, nil))
		case "resources/templates/list":
			return collect(s.ResourceTemplates(ctx, nil))
		case "prompts/list":
			return collect(s.Prompts(ctx, nil))
		case "resources/read":
			return s.ReadResource(ctx, &mcp.ReadResourceParams{Meta: wantProgress(), URI: r.Name})
		case "prompts/get":
			params := &mcp.GetPromptParams{Meta: wantProgress(), Name: r.Name}
			if r.Arguments != "" && json.Unmarshal([]byte(r.Arguments), &params.Arguments) != nil {
				return nil, errors.New("a prompt's arguments must be strings, by name")
			}
			return s.GetPrompt(ctx, params)
		}
		return nil, fmt.Errorf("%s is not a method", r.Method)
	})
}

func wantProgress() mcp.Meta { return mcp.Meta{"progressToken": "neovim"} }

func collect[T any](pages iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	for item, err := range pages {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Call calls a tool. Its arguments go as they are written.
func (c *Client) Call(ctx context.Context, url, tool, arguments string) (*mcp.CallToolResult, error) {
	params := &mcp.CallToolParams{Meta: wantProgress(), Name: tool}
	if arguments != "" {
		if err := json.Unmarshal([]byte(arguments), new(map[string]json.RawMessage)); err != nil {
			return nil, fmt.Errorf(`the arguments must be a JSON object, such as {"path": "a.txt"}: %w`, err)
		}
		params.Arguments = json.RawMessage(arguments)
	}
	return c.withSession(ctx, url, func(ctx context.Context, s *mcp.ClientSession) (*mcp.CallToolResult, error) {
		return s.CallTool(ctx, params)
	})
}

// ToolNames returns those of the tools that the chat at url is listed.
func (c *Client) ToolNames(ctx context.Context, url string) ([]string, error) {
	tools, err := c.withSession(ctx, url, func(ctx context.Context, s *mcp.ClientSession) ([]*mcp.Tool, error) {
		return collect(s.Tools(ctx, nil))
	})
	names := []string{}
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names, err
}

// Page is a result as a buffer shows it.
type Page struct {
	Text     string `json:"text"`
	Filetype string `json:"filetype"`
}

// Show spells out a result for a person.
func Show(result *mcp.CallToolResult) Page {
	var parts []string
	if result.IsError {
		parts = append(parts, "Error:")
	}
	for _, block := range result.Content {
		switch block := block.(type) {
		case *mcp.TextContent:
			parts = append(parts, block.Text)
		case *mcp.ImageContent:
			parts = append(parts, fmt.Sprintf("[%s, %d bytes]", block.MIMEType, len(block.Data)))
		case *mcp.AudioContent:
			parts = append(parts, fmt.Sprintf("[%s, %d bytes]", block.MIMEType, len(block.Data)))
		case *mcp.ResourceLink:
			parts = append(parts, "["+block.URI+"]")
		case *mcp.EmbeddedResource:
			if block.Resource != nil {
				parts = append(parts, strings.TrimSpace("["+block.Resource.URI+"]\n"+block.Resource.Text))
			}
		}
	}
	if len(result.Content) == 0 && result.StructuredContent != nil {
		text, _ := json.Marshal(result.StructuredContent) // it came from JSON
		parts = append(parts, string(text))
	}
	text := strings.Join(parts, "\n")
	var indented bytes.Buffer
	if strings.IndexAny(text, "{[") == 0 && json.Indent(&indented, []byte(text), "", "  ") == nil {
		return Page{indented.String(), "json"}
	}
	return Page{Text: text}
}
