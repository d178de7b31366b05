package e2e

import (
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func TestOpenCodeFromAColdStart(t *testing.T) {
	t.Parallel()
	h, d := newAgentHome(t, object{})
	h = h.withEnv(withBearer, "MCP_COMPANION_COMBINER_URL=", "OPENCODE_MCP_COMBINER_PORT="+fixedPort(t)[1], "OPENCODE_MCP_COMBINER_CONFIG="+h.configure(object{"servers": object{"s": mockServer()}}))
	h.install("opencode")
	options := object{"port": d.port(), "token": "my-own-token", "mcpName": "tools", "instructions": false}
	m := newModel(t)
	m.willCall("tools_s_add", `{"a":20,"b":22}`)
	h.write(".config/opencode/opencode.json", string(wire.Marshal(object{"plugin": []any{[]any{"./mcp-combiner.ts", options}}})))
	h.runOpenCode(m, h.project("a project", ""))
	contains(t, m.result(), "Sum: 42")
	lacks(t, m.request(), "Your MCP tools come through", "s3cret", "mcp-combiner_s_add")
	equal(t, d.health().Gated, true)
	equal(t, h.holders(daemonName), "")
	eventually(t, "the call is on record", func() bool {
		return strings.Contains(h.run("calls", "--port", d.port(), "--chat", "my-own-token").stdout, "add")
	})
}

func TestOpenCodeStartsWithoutACombiner(t *testing.T) {
	t.Parallel()
	h, _ := newAgentHome(t, object{"servers": 7})
	h.install("opencode")
	m := newModel(t)
	contains(t, h.runOpenCode(m, h.dir), "mcp-combiner: ", "servers.json:1", "Done.")
	lacks(t, m.request(), "combiner")
}
