package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// chromium is a headless browser with one page; see node/browser.mjs.
type chromium struct {
	t       *testing.T
	input   io.Writer
	outputs *json.Decoder
}

func newChromium(t *testing.T) *chromium {
	installed(t, "playwright-core", "package.json")
	cmd := exec.Command("node", "node/browser.mjs", systemProgram(t, "chromium"))
	cmd.Env, cmd.Stderr = newHome(t).env, os.Stderr
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	b := &chromium{t, input, json.NewDecoder(output)}
	b.do("") // so that no hold's time goes on its start
	return b
}

// do runs a script, with the arguments filled in as JSON, and returns its value as text.
func (b *chromium) do(script string, args ...any) string {
	b.t.Helper()
	for i, arg := range args {
		args[i] = string(wire.Marshal(arg))
	}
	if len(args) > 0 {
		script = fmt.Sprintf(script, args...)
	}
	fmt.Fprintf(b.input, "%s\n", wire.String(script))
	var outcome struct{ Value, Error string }
	must(b.t, b.outputs.Decode(&outcome))
	if outcome.Error != "" {
		b.t.Fatalf("%s\nin: %s", outcome.Error, script)
	}
	return outcome.Value
}

func (b *chromium) visit(address string) {
	b.t.Helper()
	b.do("await page.goto(%s)", address)
}

// ask has the mock's widget send a request, and returns the result or the error.
func (b *chromium) ask(method string, params any) string {
	b.t.Helper()
	return b.do("return inWidget(([method, params]) => request(method, params).catch((error) => error), [%s, %s])", method, params)
}

// shoot saves a screenshot, if $SCREENSHOTS names a folder.
func (b *chromium) shoot(name string) {
	b.t.Helper()
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		b.do("await page.waitForTimeout(700); await page.screenshot({path: %s})", filepath.Join(dir, name+".png"))
	}
}

// patientHolds keeps a slow machine from ending a hold.
var patientHolds = []string{"MCP_COMBINER_UI_HOLD_TIMEOUT=300", "MCP_COMBINER_UI_ATTACH_TIMEOUT=300"}

// hold calls a tool that has a widget, and returns the URL that comes meanwhile.
func (c *client) hold(tool, arguments string) (address string, result <-chan message) {
	c.t.Helper()
	token := fmt.Sprintf(`"hold-%d"`, c.lastID.Add(1))
	result = background(func() message {
		return c.request("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`,"_meta":{"progressToken":`+token+`}}`)
	})
	eventually(c.t, "the widget's URL has come", func() bool {
		for _, m := range c.got(wire.Progress) {
			if m.at("params", "progressToken") == token {
				address = wire.Raw(m.at("params", "_meta", control.UIKey, "url")).Text()
			}
		}
		return address != ""
	})
	return address, result
}

// summary returns the text that has been added to a result.
func (m message) summary() (text string) {
	for _, block := range wire.Raw(m.at("result", "content")).Objects()[1:] {
		text += block.Get("text").Text()
	}
	return text
}
