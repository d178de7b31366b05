package editor

import (
	"context"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const reviewed = " Unless the user has approved such edits beforehand, the call waits while they accept, change or reject it in a diff."

func (s *Server) addTools(server *mcp.Server) {
	t := toolset{s, server}
	add(t, read, "list_buffers", listBuffers, "List the buffers that are open in the user's editor.")
	add(t, read, "read_buffer", readBuffer, "Read a buffer, with its unsaved changes. After a heading, each line is its number, a tab and its text.")
	add(t, read, "get_cursor", getCursor, "Get the position of the user's cursor in the code window.")
	add(t, read, "get_selection", getSelection, "Get the text that the user is selecting in a buffer, or else selected last.")
	add(t, read, "get_diagnostics", getDiagnostics, "Get the errors and warnings that the editor shows, for one buffer or for all.")
	add(t, read, "read_file", readFile, "Read a text file from disk, without any unsaved changes.")
	add(t, read, "read_files", readFiles, `Read several text files from disk. The text for a file that cannot be read starts with "ERROR: ".`)
	add(t, read, "find_files", findFiles, "Find files and directories by a glob. Links are not followed, and hidden names match only a pattern that spells out their dot.")
	add(t, read, "list_directory", listDirectory, "List a directory.")

	add(t, navigate, "open_file", openFile, "Show an existing file to the user, and so give it a buffer.")
	add(t, navigate, "set_cursor", setCursor, "Move the user's cursor, bringing the buffer into the code window if it is hidden.")
	add(t, navigate, "goto_diagnostic", gotoDiagnostic, "Move the user's cursor to a diagnostic in the code window.")

	add(t, write, "edit_buffer", editBuffer, "Change an open buffer by search and replace, without saving it. Either every block applies or none does."+reviewed)
	add(t, write, "set_buffer_lines", setBufferLines, "Replace, insert or delete lines of a buffer, without saving it. Refused if the buffer has changed since you read it."+reviewed)
	add(t, write, "write_file", writeFile, "Create or replace a file in an existing directory. Refused if it is open with unsaved changes, or has changed since you read it."+reviewed)
	add(t, write, "save_buffer", saveBuffer, "Save a buffer to its file.")
	add(t, write, "move_item", moveItem, "Move or rename a file or directory, and the buffers that hold it. It never replaces anything.")
	add(t, write, "delete_items", deleteItems, "Delete files, and directories with all that they hold. This cannot be undone.")
}

type toolset struct {
	server *Server
	mcp    *mcp.Server
}

// text is a result that is sent as it is. Any other is structured, and has a schema.
type text string

func add[In, Out any](t toolset, tier tier, name string, handle func(*call, In) (Out, error), description string) {
	tool := &mcp.Tool{Name: name, Description: description, InputSchema: inputSchema[In](), Annotations: &mcp.ToolAnnotations{
		ReadOnlyHint:    tier == read,
		DestructiveHint: new(tier == write),
		OpenWorldHint:   new(false),
	}}
	if _, plain := any(*new(Out)).(text); !plain {
		tool.OutputSchema = schemaFor[Out]()
	}
	mcp.AddTool(t.mcp, tool, func(ctx context.Context, request *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		c := &call{Server: t.server, session: request.Session, name: name, tier: tier, arguments: request.Params.Arguments}
		var out any
		err := c.run(ctx, request.Params.Meta, func() (err error) {
			out, err = handle(c, in)
			return err
		})
		if plain, ok := out.(text); ok && err == nil {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(plain)}}}, nil, nil
		}
		return nil, out, err
	})
}

func schemaFor[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err) // a mistake in a struct of this package, which every test would show
	}
	return schema
}

// inputSchema adds what struct tags cannot say. A parameter's name means the same in every tool.
func inputSchema[In any]() *jsonschema.Schema {
	schema := schemaFor[In]()
	for name, property := range schema.Properties {
		if slices.Contains(property.Types, "null") { // some model providers refuse a list of types
			property.Type, property.Types = property.Types[1], nil
		}
		switch name {
		case "scope":
			property.Enum = []any{"buffer", "workspace"}
		case "direction":
			property.Enum = []any{"next", "prev", "first"}
		case "severity":
			property.Enum = []any{"ERROR", "WARN", "INFO", "HINT"}
		case "line", "start_line":
			property.Minimum = new(1.0)
		case "col", "end_line", "buffer":
			property.Minimum = new(0.0)
		}
	}
	return schema
}
