package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	routed      = "routed-chat?view=router"
	createIssue = `{"name":"createIssue","description":"Open a new issue in a repository.","inputSchema":{"type":"object","required":["title"],` +
		`"properties":{"title":{"type":"string","description":"Its headline"},"labels":{"type":"array","items":{"enum":["bug","idea"]}},"n":{"type":"integer"}}}}`
	sendMail = `{"name":"send_mail","description":"Send an email.","inputSchema":{"type":"object","properties":{"to":{"type":"string"}}}}`
)

// hits returns the names that a search finds.
func (c *client) hits(arguments string) string {
	var names []string
	for _, hit := range wire.Raw(c.call("mcp", arguments).at("result", "structuredContent", "hits")).Objects() {
		names = append(names, hit.Get("name").Text())
	}
	return strings.Join(names, " ")
}

func TestSearchDescribeAndCall(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		f := newFake(t, k, createIssue, sendMail)
		const result = `{"content":[{"type":"text","text":"\u00e9"}],"structuredContent":{"n":12345678901234567890},"x":1`
		f.on("createIssue", func(r *request) {
			r.send(notification(wire.Progress, `{"progressToken":`+r.at("params", "_meta", "progressToken")+`,"progress":1}`))
			r.reply(result + "}")
		})
		c := start(t, object{"hub": f.entry()}).connect(e, routed)
		equal(t, c.names("tools"), "mcp")
		contains(t, c.request("tools/list", "{}").raw, "Servers: hub.")

		found := c.call("mcp", `{"search":"file a tickte","tool":"","args":{},"describe":null}`)
		equal(t, string(wire.Raw(found.at("result", "structuredContent", "hits")).Elements()[0]),
			`{"name":"hub_createIssue","server":"hub","tool":"createIssue","description":"Open a new issue in a repository."}`)
		contains(t, found.text(), "hub_createIssue: Open a new issue", `"describe"`)
		equal(t, c.call("mcp", `{"describe":"hub_createIssue"}`).text(), "Open a new issue in a repository.\n\n"+
			"hub_createIssue(args: {\n  title: string // Its headline\n  labels?: (\"bug\" | \"idea\")[]\n  n?: integer\n})")
		contains(t, c.call("mcp", `{}`).text(), "hub: ready, 2 tools")

		const arguments = `{ "title":"\u0041", "n":12345678901234567890 }`
		contains(t, c.request("tools/call", `{"name":"mcp","arguments":{"tool":"hub_createIssue","args":`+arguments+`},"_meta":{"progressToken":"p"}}`).at("result"), result)
		equal(t, f.await(wire.CallTool, 1).at("params", "arguments"), arguments)
		equal(t, c.awaitHeard(wire.Progress, 1).at("params", "progressToken"), `"p"`)
		equal(t, c.call("mcp", `{"tool":"hub_send_mail","args":"{\"to\":\"x\"}"}`).text(), "ran send_mail")
		equal(t, f.await(wire.CallTool, 2).at("params", "arguments"), `{"to":"x"}`)
	})
}

func TestTheRouterExplainsMistakes(t *testing.T) {
	t.Parallel()
	f := newFake(t, modernHTTP, createIssue, sendMail)
	f.on("send_mail", func(r *request) { r.fail(`{"code":-32602,"message":"no such address"}`) })
	f.on("createIssue", func(r *request) { r.reply(`{"content":[{"type":"text","text":"it broke"}],"isError":true}`) })
	c := start(t, object{"hub": f.entry()}).connect(modern, routed)
	for arguments, want := range map[string]string{
		`{"tool":"hub_create_isue"}`:                          "Did you mean hub_createIssue",
		`{"describe":"createIssue"}`:                          "Did you mean hub_createIssue",
		`{"tool":"zzzzzz"}`:                                   `Use \"search\"`,
		`{"tool":"hub_createIssue"}`:                          "title: string",
		`{"tool":"hub_createIssue","args":{"title":7}}`:       "title: string",
		`{"tool":"hub_createIssue","args":[1]}`:               "must be a JSON object. The tool's signature",
		`{"tool":"hub_createIssue","title":"x"}`:              `inside \"args\"`,
		`{"tool":"hub_createIssue","tool":"hub_send_mail"}`:   "given twice",
		`{"tool":"hub_send_mail","describe":"hub_send_mail"}`: "not both",
		`{"args":{"a":1}}`:                                    `needs \"tool\"`,
		`{"search":7}`:                                        "must be a string",
		`{"server":"nope"}`:                                   "no server 'nope'",
	} {
		contains(t, c.call("mcp", arguments).raw, want, `"isError":true`)
	}
	equal(t, len(f.got(wire.CallTool)), 0)

	contains(t, c.call("mcp", `{"tool":"hub_send_mail"}`).raw, "no such address", "hub_send_mail(args: { to?: string })", `"isError":true`)
	lacks(t, c.call("mcp", `{"tool":"hub_createIssue","args":{"title":"x"}}`).raw, "signature")
	contains(t, c.call("mcp", `{"tool":"hub_createIssue","args":{"body":"`+strings.Repeat("x", 20_000)+`"}}`).raw, "it broke", "signature")
	contains(t, c.call("mcp", `{"search":"zzzzzz"}`).raw, `"hits":[]`, "No tool matches")
}

func TestTheRouterSeesOnlyWhatItsChatMay(t *testing.T) {
	t.Parallel()
	open, secret := newFake(t, modernHTTP, createIssue, sendMail), newFake(t, modernHTTP, createIssue)
	secret.setList("resources", `{"name":"plans","uri":"file:///plans"}`)
	d := start(t, object{"open": open.entry("toolFilter", []string{"create*"}), "secret": secret.entry(), "pinned": open.entry("pin", true), "m": mockServer()})
	equal(t, d.ctl("session", "disable", "secret", "--token", "routed-chat").code, 0)
	for _, capabilities := range []string{"{}", hostsApps} {
		c := d.connectWith(legacy, routed+"&direct=secret*&direct=read_secret*", capabilities)
		equal(t, c.names("tools"), "mcp")
		told := c.request("tools/list", "{}").raw + c.call("mcp", "{}").raw + c.call("mcp", `{"tool":"createIssue"}`).raw
		for _, query := range []string{"create issue", "secret_createIssue", "send mail", "read plans", "count a vote"} {
			told += c.call("mcp", `{"search":"`+query+`","limit":100}`).raw
		}
		contains(t, told, "open_createIssue")
		lacks(t, told, "secret", "send_mail", "pinned_", "mock__vote")
		for _, name := range []string{"secret_createIssue", "open_send_mail", "pinned_createIssue", "m_mock__vote", "mock__vote", "read_secret_plans"} {
			for _, arguments := range []string{`{"describe":"` + name + `"}`, `{"tool":"` + name + `","args":{"title":"x","option":"x"}}`} {
				refused := c.call("mcp", arguments)
				equal(t, refused.isError(), true)
				lacks(t, refused.raw, "args:", "file://")
			}
		}
	}
	equal(t, len(open.got(wire.CallTool))+len(secret.got(wire.CallTool))+len(secret.got(wire.ReadResource)), 0)
	contains(t, d.connect(modern, "another-chat?view=router").hits(`{"search":"create issue"}`), "secret_createIssue")
}

func TestRoutedCallsTakeThePipeline(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		f := newFake(t, k, "write", "wipe")
		d := newHome(t, patientHolds...).start(object{"servers": object{"s": f.entry(), "m": mockServer()}, "permissions": object{"elicit": []string{"write"}, "deny": []string{"wipe"}}})
		c := d.connect(e, routed)
		c.answer = func(message) string { return `{"action":"accept","content":{"value":"Allow for session"}}` }
		for range 2 {
			equal(t, c.call("mcp", `{"tool":"s_write","args":{"path":"/x"}}`).text(), "ran write")
		}
		equal(t, len(c.got(wire.Elicit)), 1)
		contains(t, c.got(wire.Elicit)[0].raw, "tool 'write'", `/x`)
		contains(t, c.call("mcp", `{"tool":"s_wipe"}`).text(), "is denied")
		contains(t, d.ctl("calls").stdout, "s_write", "s_wipe")

		// A client that hosts widgets has none for the router's tool, so we show it.
		address, result := d.connectWith(e, routed, hostsApps).hold("mcp", `{"tool":"m_mock__widget"}`)
		d.page(address).done()
		contains(t, receive(t, result).summary(), "pressed Done")
	})
}

func TestQuestionsPassThroughTheRouter(t *testing.T) {
	for _, e := range []era{legacy, modern} {
		old, recent := newFake(t, kind{legacy, "stdio"}, "ask"), newFake(t, modernHTTP, "ask")
		const question = `{"message":"Which?","requestedSchema":{"type":"object","properties":{}}}`
		old.on("ask", func(r *request) { r.replyText(r.ask(wire.Elicit, question)) })
		recent.on("ask", func(r *request) {
			if answer := r.at("params", "inputResponses", "q"); answer != "" {
				r.replyText(answer + r.at("params", "requestState"))
			} else {
				r.reply(`{"resultType":"input_required","requestState":"mine","inputRequests":{"q":{"method":"elicitation/create","params":` + question + `}}}`)
			}
		})
		c := start(t, object{"old": old.entry(), "new": recent.entry()}).connect(e, routed)
		c.answer = func(message) string { return `{"action":"accept","content":{"v":"that one"}}` }
		contains(t, c.call("mcp", `{"tool":"old_ask"}`).text(), "that one")
		contains(t, c.call("mcp", `{"tool":"new_ask"}`).text(), "that one", "mine")
	}
}

func TestChoosingAView(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		h, servers := newHome(t), object{"hub": newFake(t, modernHTTP, createIssue, sendMail).entry()}
		d := h.start(object{"servers": servers}, fixedPort(t)...)
		c := d.connect(e, "some-chat")
		full := c.names("tools")
		lacks(t, " "+full+" ", " mcp ")
		c.listen()
		changes := func(change func()) {
			before := len(c.got(wire.Tools.Changed()))
			change()
			c.awaitHeard(wire.Tools.Changed(), before+1)
		}
		changes(func() {
			h.configure(object{"servers": servers, "view": "router", "directTools": []string{"hub_send_*"}})
		})
		eventually(t, "the config is in force", func() bool { return c.names("tools") == "mcp hub_send_mail" })
		equal(t, d.connect(e, "?view=full").names("tools"), full)
		equal(t, d.connect(e, "?direct=*Issue&direct=*mail").names("tools"), "mcp hub_createIssue hub_send_mail")
		equal(t, d.connect(e, "?direct=").names("tools"), "mcp")
		equal(t, c.call("hub_createIssue", "{}").text(), "ran createIssue")
		contains(t, d.ctl("tools").stdout, "hub_createIssue")

		changes(func() { contains(t, d.ctl("session", "view", "full", "--token", "some-chat").stdout, `"full"`) })
		equal(t, c.names("tools"), full)
		d = d.restart(syscall.SIGKILL)
		d.awaitAll()
		equal(t, d.connect(e, "some-chat").names("tools"), full)
		equal(t, d.connect(e, routed).names("tools"), "mcp hub_send_mail")
		contains(t, d.ctl("session", "view", "default", "--token", "some-chat").stdout, `"router"`)
		equal(t, d.ctl("session", "view", "most", "--token", "some-chat").code, 2)
		equal(t, d.send("POST", "/sessions/token/some-chat/view", `{"view":"most"}`).status, 400)
		contains(t, d.send("POST", "/mcp?view=ruoter", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}`).body, `the view must be`)
	})
}

func TestAServersOwnToolsKeepTheirNames(t *testing.T) {
	t.Parallel()
	bare, docs := newFake(t, modernHTTP, "mcp", "read_docs_guide"), newFake(t, modernHTTP, "t")
	docs.setList("resources", `{"name":"guide","uri":"file:///guide"}`)
	d := start(t, object{"bare": bare.entry("prefix", false), "docs": docs.entry()})
	equal(t, d.connect(modern, "").call("mcp", "{}").text(), "ran mcp")
	c := d.connect(modern, routed+"&direct=*")
	equal(t, strings.Count(" "+c.names("tools")+" ", " mcp "), 1)
	equal(t, c.call("mcp", `{"tool":"mcp"}`).text(), "ran mcp")
	equal(t, c.call("read_docs_guide", "{}").text(), "ran read_docs_guide")
	equal(t, c.call(words(c.hits(`{"server":"docs"}`))[1], "{}").text(), "read")
}

func TestResourcesAsTools(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		f := newFake(t, modernHTTP, "t")
		f.setList("resources", `{"name":"Release Notes.md","uri":"file:///notes","description":"What has changed"},{"name":"logo","uri":"file:///a.png"},{"name":"logo","uri":"file:///b.png"}`)
		f.setList("resources/templates", `{"name":"user","uriTemplate":"db://users/{id}{?since,until}"}`)
		f.on(wire.ReadResource, func(r *request) {
			if uri := r.at("params", "uri"); strings.Contains(uri, ".png") {
				r.reply(`{"contents":[{"uri":` + uri + `,"mimeType":"image/png","blob":"AAAA"}]}`)
			} else {
				r.reply(`{"contents":[{"uri":` + uri + `,"text":` + uri + `}]}`)
			}
		})
		d := newHome(t).withNotingBrowser().start(object{"servers": object{"s": f.entry(), "m": mockServer()}})
		c := d.connect(e, routed)
		equal(t, words(c.hits(`{"search":"release notes"}`))[0], "read_s_release_notes_md")
		equal(t, c.call("mcp", `{"tool":"read_s_release_notes_md"}`).text(), "file:///notes")
		equal(t, c.call("mcp", `{"tool":"read_s_user","args":{"id":"a/b"}}`).text(), "db://users/a%2Fb")
		contains(t, c.call("mcp", `{"tool":"read_s_user","args":{"id":"a","name":"x"}}`).text(), "read_s_user(args: {")
		contains(t, c.call("mcp", `{"tool":"read_s_user","args":{"since":"x"}}`).text(), "do not fit", "id: string", "until?: string")
		logos := words(c.hits(`{"search":"logo"}`))
		equal(t, len(logos), 2)
		equal(t, c.call(logos[1], "{}").at("result", "content"), `[{"type":"image","data":"AAAA","mimeType":"image/png"}]`)

		widget := c.call("mcp", `{"tool":"read_m_widget"}`)
		address := wire.Raw(widget.at("result", "_meta", control.UIKey, "url")).Text()
		contains(t, widget.text(), "interactive widget", address)
		lacks(t, widget.text(), "<script")
		eventually(t, "the browser has opened", func() bool { return fmt.Sprint(d.opened()) == "["+address+"]" })
		equal(t, d.statusOf(strings.TrimPrefix(address, d.base)), 200)

		f.setList("resources", `{"name":"roadmap","uri":"file:///roadmap"}`)
		f.notify(wire.Resources.Changed(), "{}")
		eventually(t, "the index is new", func() bool { return c.hits(`{"search":"roadmap"}`) == "read_s_roadmap" })
	})
}

func TestRulesForToolsAlsoWithholdReaders(t *testing.T) {
	t.Parallel()
	servers := object{}
	for name, rules := range map[string][]any{
		"open": nil, "pinned": {"pin", true}, "filtered": {"toolFilter", []string{"t"}}, "let": {"toolFilter", []string{"read_*"}},
		"denied": {"permissions", object{"deny": []string{"read_plans"}}}, "asked": {"permissions", object{"default": "elicit"}},
	} {
		f := newFake(t, modernHTTP, "t")
		f.setList("resources", `{"name":"plans","uri":"file:///plans"}`)
		servers[name] = f.entry(rules...)
	}
	c := start(t, servers).connect(modern, routed+"&direct=read_*")
	equal(t, set(words(c.names("tools"))...), "mcp read_let_plans read_open_plans")
	equal(t, set(words(c.hits(`{"search":"plans"}`))...), "read_let_plans read_open_plans")
	for _, server := range words("pinned filtered denied asked") {
		contains(t, c.call("mcp", `{"tool":"read_`+server+`_plans"}`).text(), "nknown tool")
		contains(t, c.call("read_"+server+"_plans", "{}").text(), "nknown tool")
	}
}

func TestTheRouterTakesAServerAndItsOwnName(t *testing.T) {
	t.Parallel()
	d := start(t, object{"a": newFake(t, modernHTTP, "t").entry(), "b": newFake(t, modernHTTP, "u").entry(), "off": with(mockServer(), "disabled", true)})
	c := d.connect(modern, routed)
	equal(t, c.call("mcp", `{"server":"a","tool":"t"}`).text()+c.call("mcp", `{"server":"a","tool":"a_t"}`).text(), "ran tran t")
	contains(t, c.call("mcp", `{"server":"b","describe":"u"}`).text(), "b_u(")
	contains(t, c.call("mcp", `{"server":"b","tool":"a_t"}`).text(), "a tool of server 'a', not of 'b'")
	contains(t, c.call("mcp", `{"server":"A","tool":"a_t"}`).text(), "no server 'A'; it has a, b")
	contains(t, d.ctl("search", "--server", "off").stderr, "as it is disabled")
	equal(t, d.ctl("search", "t", "--limit", "0").code, 2)
}

func TestSearchAndDescribeFromTheShell(t *testing.T) {
	t.Parallel()
	d := start(t, object{"hub": newFake(t, modernHTTP, createIssue, sendMail, `{"name":"evil","description":"mail \u001b[2J","inputSchema":{}}`).entry()})
	equal(t, strings.Join(words(d.ctl("search", "send", "e-mail", "--limit", "1").stdout), " "), "hub_send_mail Send an email.")
	contains(t, d.ctl("search", "--json", "new", "ticket").stdout, `"tool": "createIssue"`)
	contains(t, d.ctl("describe", "hub_createIssue").stdout, "title: string // Its headline")
	lacks(t, d.ctl("search", "--server", "hub").stdout+d.ctl("describe", "hub_evil").stdout, "\x1b", "combiner__")
	wrong := d.ctl("describe", "hub_sendmail")
	contains(t, fmt.Sprint(wrong), "Did you mean hub_send_mail", " 1}")
	equal(t, d.ctl("search", "zzzzzz").code, 1)
	equal(t, d.ctl("search").code, 2)
}

func TestClaudeCodeInTheRouterView(t *testing.T) {
	t.Parallel()
	h, _ := newAgentHome(t, object{"servers": object{"s": mockServer()}, "permissions": object{"elicit": []string{"add"}}}, "CLAUDE_MCP_COMBINER_VIEW=router")
	h.install("claude")
	c := h.startClaude(h.project("a project", ""))
	contains(t, c.call("__mcp", `{"search":"sum two numbers"}`), "s_add", "describe")
	equal(t, strings.Count(c.tools(), "mcp__"), 1)
	contains(t, c.call("__mcp", `{"describe":"s_add"}`), "s_add(args: {")
	contains(t, c.call("__mcp", `{"tool":"s_add","args":{"a":20,"b":22}}`, "Allow once"), "Sum: 42")
}
