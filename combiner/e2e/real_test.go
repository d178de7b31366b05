package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// nodeProgram returns a program of the pinned npm packages.
func nodeProgram(t *testing.T, name string) string { return installed(t, ".bin", name) }

func installed(t *testing.T, folder, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("node", "node_modules", folder, name))
	must(t, err)
	_, err = os.Stat(path)
	need(t, err)
	return path
}

// need skips a test whose program is missing; under CI that is a failure.
func need(t *testing.T, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("CI") != "" {
		t.Fatal(missing)
	} else if missing != nil {
		t.Skipf("%v; see scripts/test", missing)
	}
}

// startRealServers runs the three reference servers behind one combiner.
func startRealServers(t *testing.T, more object) (d *daemon, files string) {
	h := newHome(t)
	files, err := filepath.EvalSymlinks(filepath.Dir(h.write("files/hello.txt", "hello from disk")))
	must(t, err)
	return h.start(object{"mcpServers": with(more,
		"everything", object{"command": nodeProgram(t, "mcp-server-everything")},
		"files", object{"command": nodeProgram(t, "mcp-server-filesystem"), "args": []string{files}},
		"memory", object{"command": nodeProgram(t, "mcp-server-memory"), "env": object{"MEMORY_FILE_PATH": "${HOME}/memory.jsonl"}},
	)}), files
}

func TestRealServersWithTheTypeScriptClients(t *testing.T) {
	t.Parallel()
	// Each of these, unrepaired, costs a TypeScript client its whole list.
	broken := newFake(t, legacyStdio,
		`{"name":"a"}`, `{"name":"b","description":null,"inputSchema":{"anyOf":[{}]},"annotations":{"readOnlyHint":"yes"}}`,
		`{"name":"c","inputSchema":{"type":["object","null"],"properties":{"x":true},"required":[1]},"outputSchema":{"properties":{}}}`,
		`{"name":"d","inputSchema":[],"outputSchema":{"type":"object","properties":{"x":{"$ref":"#/$defs/gone"}}}}`,
		`{"name":"e","inputSchema":{},"outputSchema":{"type":"object","properties":{"x":{"type":"str"}}}}`,
		`{"name":"f","inputSchema":{},"outputSchema":{"type":"object","properties":{"x":{"type":"string","pattern":"(?P<n>a)"},`+
			`"y":{"pattern":"^[\\w-.]+$"},"z":{"pattern":"^{.*}$","uniqueItems":"true"},"r":{"$id":"mine.json","items":{"$ref":"other.json"}}}}}`,
		`{"name":"g","inputSchema":{},"icons":[{}],"execution":{"taskSupport":"sometimes"}}`)
	broken.setList("prompts", `{"name":"p","description":null,"arguments":[{"name":"a","required":null}]}`)
	broken.setList("resources", `{"uri":"x://y","mimeType":null,"size":"big"}`)
	d, files := startRealServers(t, object{"broken": broken.entry()})
	for _, e := range []era{legacy, modern} {
		ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
		defer cancel()
		out, err := exec.CommandContext(ctx, "node", "node/drive.mjs", string(e), d.base+"/mcp/typescript-"+string(e), files).CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", e, err, out)
		}
		contains(t, string(out), "all checks held")
	}
}

func sdkCall(t *testing.T, session *mcp.ClientSession, tool string, arguments object) (text string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	must(t, err)
	for _, block := range result.Content {
		switch block := block.(type) {
		case *mcp.TextContent:
			text += block.Text
		case *mcp.ResourceLink:
			text += "<" + block.URI + ">"
		}
	}
	if result.IsError {
		t.Errorf("%s failed: %s", tool, text)
	}
	return text
}

func TestRealServersWithTheGoClient(t *testing.T) {
	t.Parallel()
	d, files := startRealServers(t, object{})
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		client := mcp.NewClient(&mcp.Implementation{Name: "tester", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: object{"name": "Tester " + version}}, nil
			},
			CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { //nolint:staticcheck // deprecated, but in use
				return &mcp.CreateMessageResult{Role: "assistant", Model: "m", Content: &mcp.TextContent{Text: "sampled words"}}, nil //nolint:staticcheck // likewise
			},
		})
		session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: d.base + "/mcp"}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		must(t, err)
		defer session.Close()
		equal(t, session.InitializeResult().ProtocolVersion, version)

		text := sdkCall(t, session, "files_read_text_file", object{"path": files + "/hello.txt"})
		sdkCall(t, session, "memory_create_entities", object{"entities": []object{{"name": version, "entityType": "file", "observations": []string{text}}}})
		contains(t, sdkCall(t, session, "memory_open_nodes", object{"names": []string{version}}), "hello from disk")
		contains(t, sdkCall(t, session, "everything_trigger-elicitation-request", object{}), "Tester "+version)
		contains(t, sdkCall(t, session, "everything_trigger-sampling-request", object{"prompt": "?"}), "sampled words")

		link := regexp.MustCompile(`<(.*?)>`).FindStringSubmatch(sdkCall(t, session, "everything_get-resource-links", object{"count": 1}))[1]
		read, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: link})
		must(t, err)
		equal(t, read.Contents[0].URI, link)
	}
}
