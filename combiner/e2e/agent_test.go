package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// agentProgram returns a pinned client's binary, from the npm package for this platform.
func agentProgram(t *testing.T, packagePrefix, file string) string {
	t.Helper()
	return installed(t, fmt.Sprint(packagePrefix, runtime.GOOS, "-", strings.Replace(runtime.GOARCH, "amd64", "x64", 1)), file)
}

// newAgentHome returns a machine whose paths have spaces, and whose agents find
// their combiner on a port of the test's. Our programs are not on its PATH.
func newAgentHome(t *testing.T, config object, env ...string) (*home, *daemon) {
	port := fixedPort(t)[1]
	url := "http://127.0.0.1:" + port + "/mcp"
	h := newHomeIn(t, filepath.Join(t.TempDir(), "the user's home"), env...)
	h.env = append(h.env, "TMPDIR="+t.TempDir(), "MCP_COMPANION_COMBINER_URL="+url, "CLAUDE_MCP_COMBINER_PORT="+port, "OPENCODE_MCP_COMBINER_PORT="+port)
	h.write(".config/mcp-combiner/servers.json", string(wire.Marshal(config)))
	return h, h.at(url)
}

func (h *home) install(client string) {
	h.t.Helper()
	if out := h.run("install", client); out.code != 0 {
		h.t.Fatalf("%+v", out)
	}
}

// project makes a folder, with this .mcp-companion.json unless that is "".
func (h *home) project(name, file string) string {
	must(h.t, os.MkdirAll(h.path(name), 0o700))
	if file != "" {
		h.write(name+"/.mcp-companion.json", file)
	}
	return h.path(name)
}

func (h *home) claudeCommand(m *model, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	h.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, agentProgram(h.t, "@anthropic-ai/claude-code-", "claude"), args...)
	cmd.Dir, cmd.Env = h.dir, h.withEnv(words(`ANTHROPIC_API_KEY=dummy DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1 ENABLE_TOOL_SEARCH=false
		CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 MCP_CONNECTION_NONBLOCKING=false MCP_CONNECT_TIMEOUT_MS=40000 ANTHROPIC_BASE_URL=`+m.URL)...).env
	return cmd
}

// claudeSays runs one of Claude Code's own commands, which must succeed.
func (h *home) claudeSays(args ...string) string {
	h.t.Helper()
	out, err := h.claudeCommand(newModel(h.t), args...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("claude %q: %v\n%s", args, err, out)
	}
	return string(out)
}

// claude is a running Claude Code, driven over its stream-json protocol.
type claude struct {
	*model
	t       *testing.T
	cmd     *exec.Cmd
	input   io.WriteCloser
	lines   chan wire.Object
	output  *buffer
	session string   // the id of its latest
	answers []string // to the next consent prompts
	prompts []string // that it has shown
}

func (h *home) startClaude(dir string, args ...string) *claude {
	c := &claude{model: newModel(h.t), t: h.t, output: new(buffer)}
	c.cmd = h.claudeCommand(c.model, append(words("-p --verbose --input-format stream-json --output-format stream-json --allowedTools mcp__plugin_mcp-combiner_mcp-combiner"), args...)...)
	c.cmd.Dir, c.cmd.Stderr = dir, c.output
	c.input, _ = c.cmd.StdinPipe()
	c.lines = startLines(h.t, c.cmd, c.output)
	h.t.Cleanup(func() {
		if c.exit(); h.t.Failed() {
			h.t.Logf("Claude Code printed:\n%.6000s", c.output)
		}
	})
	return c
}

// startLines starts a program, and returns the JSON lines that it prints, until it has ended.
func startLines(t *testing.T, cmd *exec.Cmd, copied io.Writer) chan wire.Object {
	output, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	objects := make(chan wire.Object, 10_000)
	go func() {
		defer close(objects)
		lines := bufio.NewReader(io.TeeReader(output, copied))
		for line, err := lines.ReadBytes('\n'); err == nil; line, err = lines.ReadBytes('\n') {
			objects <- wire.Raw(line).Object()
		}
		_ = cmd.Wait()
	}()
	return objects
}

func (c *claude) pid() string { return fmt.Sprint(c.cmd.Process.Pid) }

// say takes a turn.
func (c *claude) say(text string) {
	c.t.Helper()
	send := func(line object) { fmt.Fprintf(c.input, "%s\n", wire.Marshal(line)) }
	send(object{"type": "user", "message": object{"role": "user", "content": text}})
	for {
		switch line := receive(c.t, c.lines); line.Get("type").Text() {
		case "":
			c.t.Fatal("Claude Code has exited")
		case "result":
			c.session = line.Get("session_id").Text()
			return
		case "control_request":
			if c.prompts = append(c.prompts, string(line.Get("request"))); len(c.answers) == 0 {
				c.t.Fatalf("an unexpected prompt: %s", line.Raw())
			}
			send(object{"type": "control_response", "response": object{"subtype": "success", "request_id": line.Get("request_id").Text(),
				"response": object{"action": "accept", "content": object{"value": c.answers[0]}}}})
			c.answers = c.answers[1:]
		}
	}
}

// call has the model call a tool, and returns what the model was told.
func (c *claude) call(tool, arguments string, answers ...string) string {
	c.t.Helper()
	c.answers = answers
	c.willCall(tool, arguments)
	c.say("Go on.")
	equal(c.t, len(c.answers), 0)
	return c.result()
}

func (c *claude) exit() {
	_ = c.input.Close()
	for range c.lines { // until it has ended
	}
}

// runOpenCode has OpenCode take one turn, and returns what it printed.
func (h *home) runOpenCode(m *model, dir string) string {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), 5*patience)
	defer cancel()
	file := h.write("opencode.json", string(wire.Marshal(object{"model": "mock/m", "autoupdate": false, "share": "disabled",
		"provider": object{"mock": object{"npm": "@ai-sdk/anthropic", "options": object{"baseURL": m.URL + "/v1", "apiKey": "dummy"}, "models": object{"m": object{}}}}})))
	cmd := exec.CommandContext(ctx, agentProgram(h.t, "opencode-", "bin/opencode"), "run", "--title", "t", "Go on.")
	cmd.Dir, cmd.Env = dir, h.withEnv(append(words(`OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
		OPENCODE_DISABLE_LSP_DOWNLOAD=1 OPENCODE_DISABLE_PROJECT_CONFIG=1 npm_config_offline=true npm_config_fetch_retries=0`), "OPENCODE_CONFIG="+file, "PWD="+dir)...).env
	out, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("opencode: %v\n%s", err, out)
	}
	return string(out)
}

// relayFiles returns the names of the files between Claude Code's hook and its helper.
func (h *home) relayFiles() string {
	entries, _ := os.ReadDir(h.path("state/mcp-companion"))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return set(names...)
}
