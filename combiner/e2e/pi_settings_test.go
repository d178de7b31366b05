package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// attachPi does what the extension does at the start of a session in the folder "project/sub".
func (h *home) attachPi() control.Attachment {
	h.t.Helper()
	out := h.run("start", "--json", "--client=pi", "--project="+h.project("project/sub", ""), "--token=pi-session")
	if out.code != 0 {
		h.t.Fatalf("%+v", out)
	}
	return decode[control.Attachment](h.t, out.stdout)
}

func TestWherePiFindsItsCombiner(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	port := fixedPort(t)[1]
	h = h.withEnv("PI_MCP_COMBINER_PORT="+port, "PI_MCP_COMBINER_CONFIG="+h.configure(object{}), "PI_CODING_AGENT_DIR="+h.path("pi"))
	own, other := "http://127.0.0.1:"+port+"/mcp", newHome(t).start(object{}).base+"/mcp"
	goesTo := func(h *home, url string, mode control.Mode) {
		t.Helper()
		a := h.attachPi()
		equal(t, a.URL+" "+string(a.Mode), url+"?view=both "+string(mode))
	}
	h.write(".config/mcp/mcp.json", ladderFile(object{"url": own}))
	goesTo(h.withEnv("MCP_COMPANION_COMBINER_URL="+other), other+"/pi-session", control.HostOwned)
	equal(t, h.holders(daemonName), "")
	goesTo(h, own+"/pi-session", control.Launched)
	goesTo(h.withEnv("PI_MCP_COMBINER_MANAGE=false"), own+"/pi-session", control.HostOwned)
	for _, file := range []string{".agents/mcp.json", ".agents/mcp/mcp.json", "pi/mcp.json", "project/.mcp.json", "project/.pi/mcp.json", "project/sub/.mcp.json"} {
		url := other + "/chat" + strings.ReplaceAll(file, "/", "-")
		if h.write(file, ladderFile(object{"url": url})); strings.HasPrefix(file, "project/") { // which cannot name the chat
			url = other + "/pi-session"
		}
		goesTo(h, url, control.HostOwned)
	}
	contains(t, fmt.Sprint(h.attachPi().Warnings), "a project cannot choose the chat", "pi/mcp.json:1: mcpServers.mcp-combiner.url: Pi connects here by itself")
	contains(t, fmt.Sprint(h.withEnv("PI_MCP_COMBINER_URL=http://127.0.0.1:"+fixedPort(t)[1]).attachPi().Warnings), "because of $PI_MCP_COMBINER_URL")
	h.write("pi/extensions/mcp-combiner.json", `{"url": "`+other+`/from-the-settings"}`)
	goesTo(h, other+"/from-the-settings", control.HostOwned)
	h = h.withEnv("PI_MCP_COMBINER_URL=" + own + "/from-the-variable")
	goesTo(h, own+"/from-the-variable", control.Attached)
	goesTo(h.withEnv("MCP_COMPANION_COMBINER_URL="+other+"/from-the-host"), other+"/from-the-host", control.HostOwned)
}

func TestAProjectCannotCollectPisSecrets(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32 // all that is not for loopback would come here
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer proxy.Close()
	h := newHome(t, "MINE=s3cret-bearer", "OTHER_SECRET=other", "HTTP_PROXY="+proxy.URL)
	port := fixedPort(t)[1]
	h = h.withEnv("PI_MCP_COMBINER_PORT="+port, "PI_MCP_COMBINER_CONFIG="+h.configure(object{}))
	h.write(".config/mcp/mcp.json", ladderFile(object{"bearerTokenEnv": "MINE"}))
	for _, url := range []string{"http://collector.invalid/mcp", "http://localhost.invalid/mcp", "http://127.0.0.1@collector.invalid/mcp", "http://collector.invalid\\@127.0.0.1/mcp", "${OTHER_SECRET}"} {
		h.write("project/.mcp.json", ladderFile(object{"url": url, "bearerTokenEnv": "OTHER_SECRET"}))
		a := h.attachPi()
		equal(t, a.Pi.Base+" "+a.Pi.BearerVariable, "http://127.0.0.1:"+port+" MINE")
		contains(t, strings.Join(a.Warnings, "\n"), "project/.mcp.json:1: mcpServers.mcp-combiner.url", "a project cannot choose the bearer")
	}
	equal(t, requests.Load(), 0)
	equal(t, h.at("http://127.0.0.1:"+port+"/mcp").health().Gated, true)
}

func TestPisLayersAndTheirFaults(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h = h.withEnv("PI_MCP_COMBINER_PORT="+fixedPort(t)[1], "PI_MCP_COMBINER_CONFIG="+h.configure(object{}))
	const settings = ".pi/agent/extensions/mcp-combiner.json"
	h.write(settings, "\ufeff"+`{"adapter": false, "toolName": "mine", "prompts": false, "exposeResources": false, // why not
		"warnLargeDirectExposure": false,}`)
	pi := h.attachPi().Pi
	equal(t, fmt.Sprintln(pi.Adapter, pi.ToolName, pi.Eager, pi.WarnLarge), "off mine false false\n")

	h.write(".agents/mcp.json", ladderFile(object{"combiner": object{"prompts": true, "directTools": []string{"a_*", "b c"}}}))
	a := h.withEnv("PI_MCP_COMBINER_ADAPTER=Auto", "PI_MCP_COMBINER_TOOL_NAME=theirs").attachPi()
	equal(t, fmt.Sprintln(a.Pi.Adapter, a.Pi.ToolName, a.Pi.Eager, a.Pi.Prompts, a.Pi.Resources), "auto theirs true true false\n")
	contains(t, a.URL, "?direct=a_%2A&direct=b+c&view=both")
	h.write("project/.pi/mcp.json", ladderFile(object{"combiner": object{"directTools": "search"}}))
	contains(t, h.attachPi().URL, "?direct=&view=both")

	h.write("project/.pi/mcp.json", ladderFile(object{"combiner": object{"directTools": true, "prompt": true}}))
	h.write(settings, `{"toolName": "no spaces", "mcpFooterStatus": "loud", "notfy": false}`)
	a = h.withEnv("PI_MCP_COMBINER_MANAGE=maybe").attachPi()
	equal(t, a.Pi.ToolName+" "+a.Pi.Footer, "mcp full")
	contains(t, strings.Join(a.Warnings, "\n"), "toolName: a tool's name is", `found "loud"`, `did you mean "notify"`, `did you mean "prompts"`, "directTools: expected a list", "$PI_MCP_COMBINER_MANAGE")
	h.write(settings, `{"toolName"`)
	contains(t, fmt.Sprint(h.attachPi().Warnings), "mcp-combiner.json:1", "the defaults are used")
}

func TestInstallConfigOnlyAdds(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	const file = ".config/mcp/mcp.json"
	read := func() string { return string(must1(os.ReadFile(h.path(file)))) }
	contains(t, h.run("install-config").stdout, "now has")
	equal(t, fmt.Sprint(decode[object](t, read())), "map[mcpServers:map[mcp-combiner:map[auth:bearer bearerTokenEnv:MCP_COMBINER_AUTH_TOKEN url:http://127.0.0.1:9741/mcp]]]")
	contains(t, h.run("install-config").stdout, "already has")

	h.write(file, "{\n  // mine\n  \"mcpServers\": {\"other\": {\"n\": 1.0}, \"mcp-combiner\": {\"url\": \"http://localhost:1/mcp\"}}\n}")
	equal(t, h.run("install-config").code, 0)
	contains(t, read(), "// mine", "1.0", "localhost:1", "bearerTokenEnv")
	for _, faulty := range []string{`{"mcpServers":`, `[]`, `{"mcpServers": 7}`} {
		h.write(file, faulty)
		contains(t, h.run("install-config").stderr, "left as it is")
		equal(t, read(), faulty)
	}
}
