package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// fullFake offers a tool, a prompt, a resource and a template.
func fullFake(t *testing.T) *fake {
	f := newFake(t, legacyStdio, "t")
	f.setList("prompts", `{"name":"p"}`)
	f.setList("resources", `{"uri":"x://r","name":"r"}`)
	f.setList("resources/templates", `{"uriTemplate":"x://{id}","name":"r"}`)
	return f
}

func (d *daemon) filter(token, body string) string {
	d.t.Helper()
	r := d.send("POST", "/sessions/token/"+token+"/filter", body)
	equal(d.t, r.status, 200)
	return string(wire.Raw(r.body).Object().Get("disabled_servers"))
}

func TestFilterIsABoundary(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		a, b := fullFake(t), fullFake(t)
		servers := object{"a": a.entry(), "b": b.entry()}
		d := start(t, servers)
		equal(t, d.filter("filtered-chat", `{"allowed_servers":["a"]}`), `["b"]`)

		c := d.connect(e, "filtered-chat")
		equal(t, c.names("tools")+" "+c.names("prompts")+" "+c.names("resources")+" "+c.names("resources/templates"), "a_t a_p x://a/r x://a/{id}")
		for method, params := range map[string]string{
			"tools/call": `{"name":"b_t"}`, "prompts/get": `{"name":"b_p"}`, "resources/read": `{"uri":"x://b/r"}`,
			"completion/complete": `{"ref":{"type":"ref/prompt","name":"b_p"}}`,
		} {
			contains(t, c.request(method, params).raw, "server 'b' is turned off for this chat by its host")
			equal(t, len(b.got(method)), 0)
		}
		contains(t, c.request("resources/read", `{"uri":"mcp-combiner://b/x://r"}`).raw, "turned off")
		lacks(t, d.connect(modern, "filtered-chat").request("server/discover", "{}").raw, "Server b")
		lacks(t, c.call("combiner__status", "{}").text(), `"b":`)
		equal(t, c.call("a_t", "{}").text(), "ran t")
		equal(t, d.connect(e, "another-chat").call("b_t", "{}").text(), "ran t")

		// The header names the same chat; the path wins over it.
		byHeader := d.connect(modern, "")
		byHeader.headers = []string{"X-MCP-Combiner-Session", "filtered-chat"}
		equal(t, byHeader.names("tools"), "a_t")
		c.headers = []string{"X-MCP-Combiner-Session", "another-chat"}
		equal(t, c.names("tools"), "a_t")

		// The agent cannot get at the hidden server, or at another chat.
		d.ctl("disable", "b")
		for tool, arguments := range map[string]string{
			"session_enable_server": `{"server_name":"b"}`, "enable_server": `{"server_name":"b"}`, "restart_server": `{"server_name":"b"}`,
			"disable_server": `{"server_name":"b"}`, "session_disable_server": `{"server_name":"a","chat_id":"another-chat"}`, "session_status": `{"chat_id":"another-chat"}`,
		} {
			contains(t, c.call("combiner__"+tool, arguments).text(), "Error: ")
		}
		contains(t, d.connect(e, "").call("combiner__session_enable_server", `{"server_name":"b","chat_id":"filtered-chat"}`).text(), "Error: ")
		equal(t, c.call("combiner__reload_config", "{}").text(), "No config changes detected.")
		equal(t, d.health().Servers["b"].State, control.Disabled)
		equal(t, d.filter("another-chat", "{}"), "[]")

		d.configure(object{"servers": with(servers, "later", fullFake(t).entry())})
		d.await("later", control.Ready)
		equal(t, c.names("tools"), "a_t")
		equal(t, d.filter("filtered-chat", "{}"), `["b","later"]`)
	})
}

func TestFilterChangesAreAnnouncedToTheirChatOnly(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		a, b := fullFake(t), fullFake(t)
		d := start(t, object{"a": a.entry(), "b": b.entry()})
		c, twin, other := d.connect(e, "the-chat"), d.connect(e, "the-chat"), d.connect(e, "other-chat")
		for _, each := range []*client{c, twin, other} {
			each.listen("x://a/r", "x://b/r")
		}
		d.filter("the-chat", `{"disable":"b"}`)
		for _, list := range []wire.List{wire.Tools, wire.Prompts, wire.Resources} {
			c.awaitHeard(list.Changed(), 1)
			twin.awaitHeard(list.Changed(), 1)
		}

		// Nor does the chat hear of the hidden server any more.
		b.setTools("t", "more")
		b.notify(wire.Tools.Changed(), "{}")
		b.notify(wire.ResourceUpdated, `{"uri":"x://r"}`)
		other.awaitHeard(wire.Tools.Changed(), 1)
		other.awaitHeard(wire.ResourceUpdated, 1)
		a.notify(wire.ResourceUpdated, `{"uri":"x://r"}`)
		equal(t, c.awaitHeard(wire.ResourceUpdated, 1).at("params", "uri"), `"x://a/r"`)
		other.awaitHeard(wire.ResourceUpdated, 2)
		equal(t, fmt.Sprint(len(c.got(wire.Tools.Changed())), len(other.got(wire.Tools.Changed())), len(other.got(wire.Prompts.Changed()))), "1 1 0")
	})
}

func TestFilterLayers(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		d := start(t, object{"a": fullFake(t).entry(), "b": fullFake(t).entry(), "c": fullFake(t).entry()})
		c := d.connect(e, "the-chat")
		session := map[era]string{legacy: `"` + c.session + `"`, modern: "null"}[e]
		report := func(rest string) string { return `{"session_id":` + session + `,"token":"the-chat",` + rest + `}` }

		equal(t, c.call("combiner__session_disable_server", `{"server_name":"a"}`).text(), report(`"action":"disabled","server":"a","disabled_servers":["a"]`))
		contains(t, c.call("a_t", "{}").text(), "combiner__session_enable_server turns it on")
		equal(t, d.filter("the-chat", `{"disable":"b"}`), `["a","b"]`)
		equal(t, d.filter("the-chat", `{"layer":"project","disabled_servers":["c"]}`), `["a","b","c"]`)
		equal(t, c.names("tools"), "")
		equal(t, c.call("combiner__session_enable_server", `{"server_name":"a","chat_id":"the-chat"}`).text(), report(`"action":"enabled","server":"a","disabled_servers":["b","c"]`))
		contains(t, c.call("combiner__session_enable_server", `{"server_name":"a"}`).text(), `"action":"no_change"`, `"message"`)
		contains(t, c.call("combiner__session_enable_server", `{"server_name":"c"}`).text(), "by its project")
		equal(t, c.call("combiner__session_disable_server", `{"server_name":"x"}`).text(), "Error: Server 'x' not found")

		c.call("combiner__session_disable_server", `{"server_name":"a"}`)
		equal(t, d.send("DELETE", "/sessions/token/the-chat/filter", "").body,
			`{"token":"the-chat","session_id":`+session+`,"action":"cleared","previously_disabled":["a","b","c"]}`)
		equal(t, c.call("combiner__session_status", "{}").text(), report(`"disabled_servers":["c"]`))
		d.send("DELETE", "/sessions/token/the-chat/filter?layer=project", "")
		equal(t, c.names("tools"), "a_t b_t c_t")

		// Without a token a chat is its session, or else it cannot keep a filter.
		loose := d.connect(e, "")
		said := loose.call("combiner__session_disable_server", `{"server_name":"a"}`).text()
		contains(t, said, map[era]string{legacy: `"token":null`, modern: "/mcp/<token>"}[e])
		equal(t, loose.names("tools"), map[era]string{legacy: "b_t c_t", modern: "a_t b_t c_t"}[e])
		equal(t, d.connect(e, "").names("tools"), "a_t b_t c_t")
	})
}

func TestSessionRoutes(t *testing.T) {
	t.Parallel()
	d := start(t, object{"a": fullFake(t).entry(), "b": fullFake(t).entry()})
	named, loose := d.connect(legacy, "the-chat"), d.connect(legacy, "")
	d.connect(modern, "stateless").names("tools")
	ids := strings.NewReplacer("NAMED", named.session, "LOOSE", loose.session)
	const info = `"client_info":{"name":"tester","version":"1"}`
	for _, step := range [][3]string{
		{"GET /sessions/token/the-chat", ``, `200 {"session_id":"NAMED","token":"the-chat"}`},
		{"GET /sessions/token/stateless", ``, `200 {"session_id":null,"token":"stateless"}`},
		{"GET /sessions/token/not-here", ``, `404 {"error":"token not found"}`},
		{"POST /sessions/token/not%2Fhere/filter", `{"disabled_servers":["neovim","a"]}`, `200 {"token":"not/here","session_id":null,"connected":false,"disabled_servers":["a","neovim"]}`},
		{"POST /sessions/token/the-chat/filter", `{"allowed_servers":[]}`, `200 {"token":"the-chat","session_id":"NAMED","connected":true,"disabled_servers":["a","b"]}`},
		{"POST /sessions/token/the-chat/filter", `{"disable":"a","enable":"b"}`, `200 {"token":"the-chat","session_id":"NAMED","connected":true,"disabled_servers":["a"]}`},
		{"POST /sessions/token/the-chat/filter", `{"allowed_servers":"a"}`, `400 {"error":"\"allowed_servers\" cannot be a JSON string"}`},
		{"POST /sessions/token/the-chat/filter", `{"allow_servers":[]}`, `400 {"error":"bad body: json: unknown field \"allow_servers\""}`},
		{"POST /sessions/token/the-chat/filter", `[]`, `400 {"error":"the body must be a JSON object"}`},
		{"GET /sessions/NAMED/filter", ``, `200 {"session_id":"NAMED","disabled_servers":["a"]}`},
		{"POST /sessions/LOOSE/filter", `{"disable":"b"}`, `200 {"session_id":"LOOSE","disabled_servers":["b"],"action":"disabled","server":"b"}`},
		{"POST /sessions/LOOSE/filter", `{"disable":"x"}`, `400 {"error":"Server 'x' not found"}`},
		{"GET /sessions", ``, `200 {"sessions":[{"session_id":"NAMED","disabled_servers":["a"],` + info + `},{"session_id":"LOOSE","disabled_servers":["b"],` + info + `}],` +
			`"chats":[{"token":"stateless","session_id":null,"connected":true,"disabled_servers":[]},{"token":"the-chat","session_id":"NAMED","connected":true,"disabled_servers":["a"]}]}`},
		{"POST /sessions/LOOSE/filter", `{}`, `200 {"session_id":"LOOSE","disabled_servers":[]}`},
		{"POST /sessions/LOOSE/filter", `{"allowed_servers":["b"]}`, `200 {"session_id":"LOOSE","disabled_servers":["a"]}`},
		{"DELETE /sessions/NAMED/filter", ``, `200 {"session_id":"NAMED","action":"cleared","previously_disabled":["a"]}`},
		{"GET /sessions/unknown/filter", ``, `404 {"error":"session not found"}`},
		{"GET /sessions/map", ``, `200 {"tokens":[{"token":"stateless","session_id":null,"instance_id":null},{"token":"the-chat","session_id":"NAMED","instance_id":null}],` +
			`"isolated_live":[],"isolated_parked":[],"grace_seconds":300,"park_ttl_seconds":3600}`},
	} {
		method, path, _ := strings.Cut(ids.Replace(step[0]), " ")
		r := d.send(method, path, step[1])
		equal(t, fmt.Sprint(r.status, " ", r.body), ids.Replace(step[2]))
	}
	equal(t, named.names("tools")+"|"+loose.names("tools"), "a_t b_t|b_t")
	// A session joins the chat of the first token it presents, but not to shed a filter.
	equal(t, d.send("POST", "/mcp/fresh-token", ping, "Mcp-Session-Id", loose.session).status, 400)
	joining := d.connect(legacy, "")
	d.filter("joined-chat", `{"disable":"b"}`)
	for _, joining.path = range []string{"/mcp/joined-chat", "/mcp/fresh-token", "/mcp"} {
		equal(t, joining.names("tools"), "a_t")
	}
	lacks(t, d.send("GET", "/health", "").body, "the-chat", named.session)
}

func TestSessionVerbs(t *testing.T) {
	t.Parallel()
	d := start(t, object{"a": fullFake(t).entry(), "b": fullFake(t).entry()})
	c := d.connect(modern, "the-chat")
	for _, step := range [][2]string{
		{"disable a", "b_t"}, {"enable a", "a_t b_t"}, {"allow --servers a,typo", "a_t"}, {"status", "a_t"}, {"allow --servers=", ""}, {"clear", "a_t b_t"},
	} {
		got := d.ctl(strings.Fields("session " + step[0] + " --token the-chat")...)
		equal(t, got.code, 0)
		contains(t, got.stdout, `"token": "the-chat"`)
		equal(t, strings.Contains(got.stderr, "typo"), strings.Contains(step[0], "typo"))
		equal(t, c.names("tools"), step[1])
	}
	contains(t, d.ctl("session", "status").stdout, `"sessions": []`, "the-chat")
	d.filter("the-chat", `{"layer":"project","disable":"a"}`)
	contains(t, d.ctl("session", "clear", "--token", "the-chat").stderr, "project still hides a")
	equal(t, d.ctl("session", "enable", "a", "--token", "the-chat").code, 1)
	lacks(t, d.ctl("tools", "--token", "the-chat").stdout, "a_t")
	equal(t, d.ctl("call", "a_t", "--token", "the-chat").code, 1)
	equal(t, d.ctl("session", "disable", "a").code, 2)
	equal(t, d.ctl("session", "allow", "--token", "the-chat").code, 2)
}
