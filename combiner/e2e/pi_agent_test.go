package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// newPiHome returns a machine with the extension installed, whose Pi starts its combiner on a port of the test's.
func newPiHome(t *testing.T, config object, env ...string) (*home, *daemon) {
	installed(t, "@earendil-works/pi-coding-agent", "dist/bundle/cli.js")
	h, d := newAgentHome(t, config, env...)
	h = h.withEnv("MCP_COMPANION_COMBINER_URL=", "PI_MCP_COMBINER_PORT="+d.port(), "PI_OFFLINE=1", "PI_TELEMETRY=0")
	// Only npm gets the real environment, for its registry and its cache.
	install := exec.Command(program("mcp-combiner"), "install", "pi")
	install.Env = append(os.Environ(), "PI_CODING_AGENT_DIR="+h.path(".pi/agent"), "npm_config_prefer_offline=true")
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return h, d
}

// piCommand returns the command line of a Pi that talks to m.
func (h *home) piCommand(m *model, args ...string) []string {
	h.write(".pi/agent/models.json", `{"providers":{"mock":{"baseUrl":"`+m.URL+`","api":"anthropic-messages","apiKey":"dummy","models":[{"id":"m"}]}}}`)
	return append([]string{systemProgram(h.t, "node"), installed(h.t, "@earendil-works/pi-coding-agent", "dist/bundle/cli.js"), "--model", "mock/m"}, args...)
}

func (h *home) piProcess(m *model, dir string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	h.t.Cleanup(cancel)
	args = h.piCommand(m, args...)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, h.env
	return cmd
}

// runPi has Pi take one turn with no interface, and returns what it printed.
func (h *home) runPi(m *model, dir string, args ...string) string {
	h.t.Helper()
	out, err := h.piProcess(m, dir, append([]string{"-p"}, args...)...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("pi: %v\n%s", err, out)
	}
	return string(out)
}

// pi is a running Pi, driven over its RPC protocol.
type pi struct {
	*model
	t       *testing.T
	cmd     *exec.Cmd
	input   io.WriteCloser
	lines   chan wire.Object
	output  *buffer
	answers []string // to the next dialogs; "ESC" dismisses one
	dialogs []string // that it has shown
}

func (h *home) startPi(dir string, args ...string) *pi {
	p := &pi{model: newModel(h.t), t: h.t, output: new(buffer)}
	p.cmd = h.piProcess(p.model, dir, append(words("--mode rpc"), args...)...)
	p.cmd.Stderr = p.output
	p.input, _ = p.cmd.StdinPipe()
	p.lines = startLines(h.t, p.cmd, p.output)
	h.t.Cleanup(func() {
		if p.exit(); h.t.Failed() {
			h.t.Logf("Pi has shown:\n%.6000s", p.shown())
		}
	})
	return p
}

// do sends a command, and answers dialogs until a line of the given type comes.
func (p *pi) do(command object, until string) wire.Object {
	p.t.Helper()
	send := func(line object) { fmt.Fprintf(p.input, "%s\n", wire.Marshal(line)) }
	for send(command); ; {
		switch line := receive(p.t, p.lines); {
		case line == nil:
			p.t.Fatal("Pi has exited")
		case line.Get("type").Text() == until:
			return line
		case line.Get("method").Text() == "select" || line.Get("method").Text() == "input":
			if p.dialogs = append(p.dialogs, string(line.Raw())); len(p.answers) == 0 {
				p.t.Fatalf("an unexpected dialog: %s", line.Raw())
			}
			answer := object{"type": "extension_ui_response", "id": line.Get("id").Text(), "value": p.answers[0]}
			if p.answers[0] == "ESC" {
				answer = object{"type": answer["type"], "id": answer["id"], "cancelled": true}
			}
			send(answer)
			p.answers = p.answers[1:]
		}
	}
}

// say takes a turn.
func (p *pi) say(text string) { p.do(object{"type": "prompt", "message": text}, "agent_settled") }

// slash runs a command that starts no turn, and returns what it has shown.
func (p *pi) slash(text string) string {
	before := len(p.shown())
	p.do(object{"type": "prompt", "message": text}, "response")
	return p.shown()[before:]
}

// call has the model call a tool, and returns what the model was told.
func (p *pi) call(tool, arguments string, answers ...string) string {
	p.t.Helper()
	p.answers = answers
	p.willCall(tool, arguments)
	p.say("Go on.")
	equal(p.t, len(p.answers), 0)
	return p.result()
}

// shown returns Pi's notices, statuses and errors so far.
func (p *pi) shown() (text string) {
	for line := range strings.Lines(p.output.String()) {
		if strings.HasSuffix(line, "\n") && (strings.Contains(line, `"type":"extension_`) || !strings.HasPrefix(line, "{")) {
			text += line
		}
	}
	return text
}

func (p *pi) token() string {
	return "pi-" + p.do(object{"type": "get_state"}, "response").At("data", "sessionId").Text()
}

func (p *pi) exit() {
	_ = p.input.Close()
	for range p.lines { // until it has ended
	}
}
