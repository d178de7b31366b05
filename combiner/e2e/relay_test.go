package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// awkward is JSON that no decoder and encoder would give back as it was.
const awkward = `{"z": 1, "a":[12345678901234567890123,1.0,-0,1E400],"z":"\u00e9\/\ud800<&>é", "nested":{ "b" : null }}`

func TestBytesPassUnchanged(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		const rest = `,"future":` + awkward + `, "inputSchema":{"properties":{"n":{"maximum":9007199254740993}}, "type":"object"}}`
		const result = `{"zed":` + awkward + `, "content":[{"type":"hologram","x":1.50}],"structuredContent":` + awkward
		f := newFake(t, k, `{"name": "tool"`+rest)
		f.on("tool", func(r *request) { r.reply(result + "}") })
		c := start(t, object{"s": f.entry()}).connect(e, "")

		contains(t, c.request("tools/list", "{}").raw, `{"name": "s_tool"`+rest)
		for _, id := range []string{`"\u0061b"`, `12345678901234567890`} {
			m := c.exchange(t.Context(), id, "tools/call", `{"extra":`+awkward+`,"name":"s_tool","arguments":`+awkward+`,"_meta":{"traceparent":"00-a-b-01"}}`)
			equal(t, string(m.ID), id)
			if e == legacy && k.era == legacy {
				equal(t, string(m.Result), result+"}")
			} else {
				equal(t, string(m.Result), result+`,"resultType":"complete"}`)
			}
		}
		sent := f.got("tools/call")[0]
		contains(t, sent.raw, `{"extra":`+awkward+`,"name":"tool","arguments":`+awkward+`,"_meta":{"traceparent":"00-a-b-01"`)
		if k.era == legacy {
			equal(t, sent.at("params", "_meta"), `{"traceparent":"00-a-b-01"}`)
		} else {
			equal(t, sent.at("params", "_meta", wire.MetaVersion), `"2026-07-28"`)
			equal(t, sent.at("params", "_meta", wire.MetaCapabilities), askable)
			contains(t, sent.at("params", "_meta", wire.MetaClientInfo), "tester")
		}

		const failure = `{"message":"no","code":7,"data":` + awkward + `,"hint":1}`
		f.on("tool", func(r *request) { r.fail(failure) })
		equal(t, string(c.call("s_tool", "{\r\n\"pretty\": true\n}").Error), failure)
		equal(t, strings.Join(strings.Fields(f.got("tools/call")[2].at("params", "arguments")), ""), `{"pretty":true}`)
	})
}

func TestClientsWithTheSameIDsAreKeptApart(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		const clients = 8
		f := newFake(t, k, "tool")
		var arrived, finished sync.WaitGroup
		arrived.Add(clients)
		f.on("tool", func(r *request) {
			arrived.Done()
			arrived.Wait()
			n := r.at("params", "arguments", "n")
			r.send(notification(wire.Progress, `{"progressToken":`+r.at("params", "_meta", "progressToken")+`,"progress":`+n+`}`))
			r.replyText(n)
		})
		d := start(t, object{"s": f.entry()})
		for i := range clients {
			c := d.connect(e, "")
			finished.Go(func() {
				m := c.exchange(t.Context(), "1", "tools/call", fmt.Sprintf(`{"name":"s_tool","arguments":{"n":%d},"_meta":{"progressToken":"s\u0061me"}}`, i))
				equal(t, m.text(), fmt.Sprint(i))
				if progress := c.got(wire.Progress); len(progress) != 1 || string(progress[0].Params) != fmt.Sprintf(`{"progressToken":"s\u0061me","progress":%d}`, i) {
					t.Errorf("client %d heard %v", i, progress)
				}
			})
		}
		finished.Wait()
	})
}

func TestCancellationReachesTheServer(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		f := newFake(t, k, "slow", "quick")
		f.on("slow", func(r *request) { <-r.ctx.Done() })
		c := start(t, object{"s": f.entry()}).connect(e, "")
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		reply := background(func() message { return c.exchange(ctx, `"mine"`, "tools/call", `{"name":"s_slow"}`) })
		running := f.await("tools/call", 1)
		if e == legacy {
			equal(t, c.post(notification(wire.Cancelled, `{"requestId":"mine"}`)).status, 202)
		} else {
			hangUp()
		}
		receive(t, running.ctx.Done())
		equal(t, string(receive(t, reply).Result), "")
		equal(t, c.call("s_quick", "{}").text(), "ran quick")
	})
}

func TestLegacyHangUpCancelsNothing(t *testing.T) {
	t.Parallel()
	f := newFake(t, legacyStdio, "slow", "quick")
	f.on("slow", func(*request) {})
	c := start(t, object{"s": f.entry()}).connect(legacy, "")
	ctx, hangUp := context.WithCancel(t.Context())
	reply := background(func() message { return c.exchange(ctx, `"mine"`, "tools/call", `{"name":"s_slow"}`) })
	running := f.await("tools/call", 1)
	hangUp()
	receive(t, reply)
	equal(t, c.call("s_quick", "{}").text(), "ran quick")
	equal(t, running.ctx.Err(), nil)

	equal(t, c.send("DELETE", c.path, "", "Mcp-Session-Id", c.session).status, 200)
	receive(t, running.ctx.Done())
}

func TestLogsGoToTheCallerAtItsLevel(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		f := newFake(t, k, "tool")
		f.on("tool", func(r *request) {
			r.send(notification(wire.Log, `{"level":"info","data":"chatter"}`))
			r.send(notification(wire.Log, `{"level":"error","data":"trouble"}`))
			r.replyText("done")
		})
		d := start(t, object{"s": f.entry()})
		c, bystander := d.connect(e, ""), d.connect(legacy, "")
		bystander.request("logging/setLevel", `{"level":"debug"}`)
		bystander.listen()
		if c.logLevel = "warning"; e == legacy {
			c.request("logging/setLevel", `{"level":"warning"}`)
		}
		equal(t, c.call("s_tool", "{}").text(), "done")
		equal(t, len(c.got(wire.Log)), 1)
		equal(t, string(c.awaitHeard(wire.Log, 1).Params), `{"level":"error","data":"trouble"}`)
		equal(t, len(bystander.got(wire.Log)), 0)
		if k.era == modern {
			equal(t, f.got("tools/call")[0].at("params", "_meta", wire.MetaLogLevel), `"warning"`)
		}
	})
}

func TestResourcesPromptsAndCompletions(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		f := newFake(t, k, `{"name":"view","inputSchema":{},"_meta":{"ui":{"resourceUri":"ui://s/view"},"openai/outputTemplate":"ui://s/view","x":"ui://s/view"}}`)
		f.setList("resources", `{"uri":"file:///a/b","name":"b"},{"uri":"urn:isbn:1","name":"book"}`)
		f.setList("resources/templates", `{"uriTemplate":"note://{id}/body","name":"note"}`)
		f.setList("prompts", `{"name":"plan"}`)
		f.on("view", func(r *request) {
			r.reply(`{"content":[{"type":"text","text":"file:///a/b"}, {"type":"resource_link","uri":"file:///c"},{"type":"resource","resource":{"uri":"urn:x:2"}}]}`)
		})
		f.on("plan", func(r *request) { r.reply(`{"messages":[{"content":{"type":"resource_link","uri":"file:///d"}}]}`) })
		f.on("completion/complete", func(r *request) { r.reply(`{"completion":{"values":[]},"ref":` + r.at("params", "ref") + `}`) })
		c := start(t, object{"s": f.entry()}).connectWith(e, "", hostsApps)

		equal(t, c.names("resources"), "file://s//a/b urn:isbn:1")
		equal(t, c.names("resources/templates"), "note://s/{id}/body")
		equal(t, c.names("prompts"), "s_plan")
		contains(t, c.request("tools/list", "{}").raw, `{"ui":{"resourceUri":"ui://s/s/view"},"openai/outputTemplate":"ui://s/s/view","x":"ui://s/view"}`)
		equal(t, c.call("s_view", "{}").at("result", "content"),
			`[{"type":"text","text":"file:///a/b"}, {"type":"resource_link","uri":"file://s//c"},{"type":"resource","resource":{"uri":"urn:x:2"}}]`)
		contains(t, c.request("prompts/get", `{"name":"s_plan"}`).raw, `"uri":"file://s//d"`)

		for published, own := range map[string]string{
			"file://s//a/b": "file:///a/b", "urn:isbn:1": "urn:isbn:1", "urn:x:2": "urn:x:2", "note://s/é/body": "note://é/body", "ui://s/s/view": "ui://s/view",
		} {
			m := c.request("resources/read", `{"uri":"`+published+`"}`)
			reads := f.got("resources/read")
			equal(t, reads[len(reads)-1].at("params", "uri"), `"`+own+`"`)
			equal(t, m.at("result", "contents"), `[{"uri":"`+published+`","text":"read"}]`)
			if e == modern && k.era == legacy {
				contains(t, m.raw, `"ttlMs":0`, `"cacheScope":"private"`)
			}
		}
		for published, own := range map[string]string{
			`{"type":"ref/prompt","name":"s_plan"}`:              `{"type":"ref/prompt","name":"plan"}`,
			`{"type":"ref/resource","uri":"note://s/{id}/body"}`: `{"type":"ref/resource","uri":"note://{id}/body"}`,
		} {
			equal(t, c.request("completion/complete", `{"ref":`+published+`,"argument":{"name":"id","value":""}}`).at("result", "ref"), own)
		}

		missing := map[era]string{legacy: "-32002", modern: "-32602"}
		f.on("resources/read", func(r *request) {
			r.fail(`{"code":` + missing[k.era] + `,"message":"not found","data":{"uri":` + r.at("params", "uri") + `}}`)
		})
		for _, uri := range []string{"file://s//nowhere", "file://nobody//a"} {
			m := c.request("resources/read", `{"uri":"`+uri+`"}`)
			equal(t, m.at("error", "code"), missing[e])
			equal(t, m.at("error", "data", "uri"), `"`+uri+`"`)
		}
		equal(t, c.request("prompts/get", `{"name":"s_nothing"}`).at("error", "code"), "-32602")
	})
}

func TestSubscriptionsAndListChanges(t *testing.T) {
	eachPair(t, func(t *testing.T, e era, k kind) {
		f := newFake(t, k, "one", "two")
		d := start(t, object{"s": f.entry()})
		c, second, bystander := d.connect(e, ""), d.connect(e, ""), d.connect(e, "")
		stopFirst, stopSecond := c.listen("file://s//dir"), second.listen("file://s//dir")
		bystander.listen()

		f.notify(wire.ResourceUpdated, `{"uri":"file:///directory"}`)
		f.notify(wire.ResourceUpdated, `{"uri":"file:///dir/child"}`)
		update := c.awaitHeard(wire.ResourceUpdated, 1)
		equal(t, update.at("params", "uri"), `"file://s//dir/child"`)
		equal(t, update.at("params", "_meta", wire.MetaSubscriptionID), map[era]string{modern: `"listen-1"`}[e])

		// A new order is no change; a new schema is.
		f.setTools("two", "one")
		f.notify(wire.Tools.Changed(), "{}")
		eventually(t, "the new order is served", func() bool { return c.names("tools") == "s_two s_one" })
		f.setList("prompts", `{"name":"new"}`)
		f.notify(wire.Prompts.Changed(), "{}")
		bystander.awaitHeard(wire.Prompts.Changed(), 1)
		equal(t, bystander.names("prompts"), "s_new")
		equal(t, len(bystander.got(wire.Tools.Changed())), 0)
		f.setTools("two", `{"name":"one","inputSchema":{"type":"object","properties":{"fresh":{}}}}`)
		f.notify(wire.Tools.Changed(), "{}")
		bystander.awaitHeard(wire.Tools.Changed(), 1)
		contains(t, bystander.request("tools/list", "{}").raw, "fresh")
		equal(t, len(bystander.got(wire.ResourceUpdated)), 0)

		// The subscription lasts while anyone wants it, and over a restart.
		subscriptions := func() (n int) {
			for _, r := range append(f.got("resources/subscribe"), f.got("subscriptions/listen")...) {
				n += strings.Count(r.raw, `"file:///dir"`)
			}
			return n
		}
		stopFirst()
		equal(t, subscriptions(), 1)
		equal(t, d.ctl("restart-server", "s").code, 0)
		eventually(t, "it is subscribed again", func() bool { return subscriptions() == 2 })
		eventually(t, "an update comes", func() bool {
			f.notify(wire.ResourceUpdated, `{"uri":"file:///dir"}`)
			return len(second.got(wire.ResourceUpdated)) > 1
		})
		listens := len(f.got("subscriptions/listen"))
		stopSecond()
		if k.era == legacy {
			f.await("resources/unsubscribe", 1)
		} else {
			lacks(t, f.await("subscriptions/listen", listens+1).raw, "file:///dir")
		}
	})
}

func TestModernHeadersAreBuiltForTheServer(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		f := newFake(t, modernHTTP,
			`{"name":"sql","inputSchema":{"type":"object","properties":{"db":{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}}}`,
			`{"name":"bad","inputSchema":{"type":"object","properties":{"n":{"type":"number","x-mcp-header":"N"}}}}`)
		d := start(t, object{"s": f.entry()})
		c := d.connect(e, "")
		equal(t, c.names("tools"), "s_sql")
		contains(t, d.ctl("status").stdout, `tool "bad" is left out`)

		const arguments, encoded = `{"db":{"region":"世界"}}`, "=?base64?5LiW55WM?="
		if e == modern {
			m := c.call("s_sql", arguments)
			equal(t, m.status, 400)
			equal(t, m.at("error", "code"), "-32020")
			c.headers = []string{"Mcp-Param-Region", encoded, "Mcp-Param-Other", "kept"}
		}
		equal(t, c.call("s_sql", arguments).text(), "ran sql")
		header := f.got("tools/call")[0].header
		equal(t, header.Get("Mcp-Method")+" "+header.Get("Mcp-Name")+" "+header.Get("Mcp-Param-Region"), "tools/call sql "+encoded)
		equal(t, header.Get("Mcp-Param-Other"), map[era]string{modern: "kept"}[e])
	})
}

func TestLegacyClientsGetObjectsAsStructuredContent(t *testing.T) {
	t.Parallel()
	f := newFake(t, modernStdio, `{"name":"list","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}`)
	f.on("list", func(r *request) { r.reply(`{"content":[],"structuredContent":[1]}`) })
	d := start(t, object{"s": f.entry()})
	old, current := d.connect(legacy, ""), d.connect(modern, "")
	lacks(t, old.request("tools/list", "{}").raw, `"outputSchema"`)
	equal(t, old.call("s_list", "{}").at("result", "structuredContent"), `{"result":[1]}`)
	contains(t, current.request("tools/list", "{}").raw, `"outputSchema":{"type":"array"}`)
	equal(t, current.call("s_list", "{}").at("result", "structuredContent"), `[1]`)
}

func TestHandshakeCarriesInstructions(t *testing.T) {
	t.Parallel()
	d := start(t, object{"old": newFake(t, legacyStdio, "a").entry(), "new": newFake(t, modernHTTP, "a").entry()})
	hello := d.send("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{}}}`)
	contains(t, hello.body, `"protocolVersion":"2025-03-26"`, `"name":"mcp-combiner"`)
	for _, text := range []string{hello.body, d.connect(modern, "").request("server/discover", "{}").raw} {
		contains(t, text, "<server>_<name>", `old_ before the tool names below)\n\nMind the gap.`, `new_ before`)
	}

	batch := d.send("POST", "/mcp", `[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"old_a"}},`+
		`{"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":2,"method":"ping"}]`, "Mcp-Session-Id", hello.header.Get("Mcp-Session-Id"))
	equal(t, batch.body, `[{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"ran a"}]}},{"jsonrpc":"2.0","id":2,"result":{}}]`)
}

func TestValidationFlags(t *testing.T) {
	t.Parallel()
	const schema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`
	f := newFake(t, legacyStdio, `{"name":"t","inputSchema":`+schema+`,"outputSchema":`+schema+`}`)
	f.on("t", func(r *request) { r.reply(`{"content":[],"structuredContent":` + r.at("params", "arguments") + `}`) })
	for flags, want := range map[string]string{
		"--output-validation --no-output-validation": `"structuredContent":{"n":"x"}`,
		"--input-validation":                         "arguments do not fit",
		"--output-validation":                        "result does not fit",
	} {
		c := start(t, object{"s": f.entry()}, strings.Fields(flags)...).connect(modern, "")
		contains(t, c.call("s_t", `{"n":"x"}`).raw, want)
		equal(t, c.call("s_t", `{"n":1}`).at("result", "structuredContent"), `{"n":1}`)
	}
}
