package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func (d *daemon) storePath() string { return d.path("state/mcp-combiner/chats-" + d.port() + ".store") }

func TestChatFindsEverythingAsItLeftIt(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		h := newHome(t)
		mock := h.launch("mcp-combiner", "mock", "--port", "0", "--protocol", "both")
		d := h.start(object{"servers": object{
			"m": object{"url": mock.base + "/mcp?key=hush-key", "auth": object{"bearer": "hush-bearer"}, "isolate": true, "permissions": object{"elicit": []string{"echo"}}},
			"a": fullFake(t).entry(), "b": fullFake(t).entry(),
		}}, fixedPort(t)...)
		equal(t, d.health().Handover, control.Handover{})
		d.filter("the-chat", `{"disable":"a"}`)
		c := d.connect(e, "the-chat")
		c.call("combiner__session_disable_server", `{"server_name":"b"}`)
		c.call("m_mock__remember", `{"value":"my state"}`)
		c.prompted("m_echo", "Allow for session")
		loose := d.connect(legacy, "")
		loose.call("m_mock__remember", `{"value":"tokenless"}`)
		equal(t, d.send("POST", "/handover/prepare", "").status, 200)

		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL} {
			boot := d.health().BootID
			d = d.restart(signal)
			receipt := fmt.Sprintf(`"_handover":{"restored":true,"clean":%t,"from_boot":%q,"filters":1,"grants":1,"parked":1}`, signal == syscall.SIGTERM, boot)
			contains(t, d.send("GET", "/health", "").body, receipt)
			equal(t, d.send("POST", "/mcp", ping, "Mcp-Session-Id", loose.session).status, 404)

			c = d.connect(e, "the-chat")
			contains(t, c.call("a_t", "{}").text(), "by its host")
			contains(t, c.call("b_t", "{}").text(), "by its agent")
			equal(t, c.call("m_mock__recall", "{}").text(), "my state")
			equal(t, c.prompted("m_echo", "Deny"), false)
			contains(t, c.call("combiner__status", "{}").text(), receipt)
		}
		stored, err := os.ReadFile(d.storePath())
		must(t, err)
		lacks(t, string(stored), "hush", loose.session)
		info, err := os.Stat(d.storePath())
		must(t, err)
		equal(t, info.Mode().Perm(), 0o600)
	})
}

func TestNoAcknowledgedChangeIsLostToSIGKILL(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(50, 0))
	d := start(t, object{"s": newFake(t, modernHTTP, "t").entry("permissions", elicitAll())}, fixedPort(t)...)
	var filtered, granted []string
	latest := 0 // of the changes to one chat, each of which replaces the last
	for round := range 50 {
		api := &control.Client{BaseURL: d.base}
		var writers, underWay sync.WaitGroup
		write := func(change func(token string) bool) {
			underWay.Add(1)
			writers.Go(func() {
				begun := sync.OnceFunc(underWay.Done)
				defer begun()
				for i := 0; change(fmt.Sprintf("the-chat-%d-%d", round, i)); i++ {
					begun()
				}
			})
		}
		write(func(token string) bool {
			_, err := api.ChangeFilter(t.Context(), token, control.FilterChange{DisabledServers: []string{"for-" + token}})
			if err == nil {
				filtered = append(filtered, token)
			}
			return err == nil
		})
		write(func(token string) bool {
			c := d.connect(modern, token)
			c.answer = always(choose("Allow for session"))
			ran := c.call("s_t", "{}").text() == "ran t"
			if ran {
				granted = append(granted, token)
			}
			return ran
		})
		write(func(string) bool { // large, so that the file is often written anew
			_, err := api.ChangeFilter(t.Context(), "busy-chat", control.FilterChange{DisabledServers: []string{fmt.Sprint(latest + 1), strings.Repeat("x", 50_000)}})
			if err == nil {
				latest++
			}
			return err == nil
		})
		underWay.Wait()
		time.Sleep(time.Duration(r.Int64N(int64(40 * time.Millisecond))))
		d.stop(syscall.SIGKILL)
		writers.Wait()

		d = d.restart(syscall.SIGKILL)
		if found := d.filter("busy-chat", "{}"); !strings.HasPrefix(found, fmt.Sprintf(`["%d"`, latest)) && !strings.HasPrefix(found, fmt.Sprintf(`["%d"`, latest+1)) {
			t.Fatalf("round %d: change %d was acknowledged, and the filter is %.20s", round, latest, found)
		}
	}
	for _, token := range filtered {
		equal(t, d.filter(token, "{}"), `["for-`+token+`"]`)
	}
	for _, token := range granted {
		equal(t, d.connect(modern, token).call("s_t", "{}").text(), "ran t")
	}
	if len(filtered) < 50 || len(granted) < 50 {
		t.Errorf("only %d filters and %d grants were written", len(filtered), len(granted))
	}
	t.Logf("%d filters, %d grants and %d replacements were acknowledged", len(filtered), len(granted), latest)
}

func TestDamagedStoreStopsTheStart(t *testing.T) {
	t.Parallel()
	d := start(t, object{"s": fullFake(t).entry()}, fixedPort(t)...)
	d.filter("the-chat", `{"disable":"s"}`)
	d.stop(syscall.SIGTERM)
	sound, err := os.ReadFile(d.storePath())
	must(t, err)
	var refused outcome
	for _, damaged := range []string{"", "garbage", string(sound[:len(sound)-1]), strings.Replace(string(sound), `["s"]`, `["x"]`, 1), strings.Replace(string(sound), "store 1", "store 2", 1)} {
		must(t, os.WriteFile(d.storePath(), []byte(damaged), 0o600))
		refused = d.run("--mcp", "--config", "servers.json", "--port", d.port())
		equal(t, refused.code, 1)
		contains(t, refused.stderr, "the chat store "+d.storePath())
		left, _ := os.ReadFile(d.storePath())
		equal(t, string(left), damaged)
	}
	lines := strings.Split(strings.TrimSpace(refused.stderr), "\n")
	must(t, exec.Command("sh", "-c", lines[len(lines)-1]).Run())
	equal(t, d.restart(syscall.SIGTERM).connect(modern, "the-chat").names("tools"), "s_t")
}

func TestChangeThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	f := fullFake(t)
	d := start(t, object{"s": f.entry("permissions", elicitAll())})
	must(t, os.Remove(d.storePath()))
	must(t, os.Mkdir(d.storePath(), 0o700))
	equal(t, d.send("POST", "/sessions/token/the-chat/filter", `{"disable":"s"}`).status, 500)
	c := d.connect(modern, "the-chat")
	c.answer = always(choose("Allow for session"))
	contains(t, c.call("s_t", "{}").text(), "could not be stored")
	c.answer = always(choose("Allow once"))
	equal(t, c.call("s_t", "{}").text(), "ran t")
	must(t, os.Remove(d.storePath()))
	equal(t, d.filter("the-chat", `{"disable":"s"}`), `["s"]`)
}

func TestAudit(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		f, other := newFake(t, legacyStdio, "read", "send", "wipe", "fail"), fullFake(t)
		f.on("read", func(r *request) { r.replyText("hush-result") })
		f.on("fail", func(r *request) { r.reply(`{"content":[],"isError":true}`) })
		d := start(t, object{"s": f.entry("permissions", object{"deny": []string{"w*"}, "elicit": []string{"send"}}), "other": other.entry()})
		c := d.connect(e, "the-chat")
		c.answer = always(choose("Allow for session"))
		for _, tool := range []string{"s_read", "s_send", "s_send", "s_wipe", "s_fail", `\u001b[2J` + strings.Repeat("x", 100_000)} {
			c.call(tool, `{"text":"hush-argument"}`)
		}
		d.connect(e, "other-chat").request("resources/read", `{"uri":"x://other/hush-uri"}`)

		var got []string
		for line := range strings.Lines(d.ctl("calls", "--json", "--chat", "the-chat").stdout) {
			call := decode[control.Call](t, line)
			got = append(got, fmt.Sprintf("%.6s %s %s %s %s %s", call.Tool, call.Decision, call.Rule, call.Pattern, call.Consent, call.Outcome))
			if call.Client != "tester" || time.Since(call.Time) > time.Hour || call.RequestBytes < 20 || (call.ResponseBytes > 0) != (call.Outcome == "ok" || call.Outcome == "tool_error") || len(line) > 1000 {
				t.Errorf("odd record: %s", line)
			}
		}
		equal(t, strings.Join(got, "\n"), strings.Join([]string{
			"s_read allow default   ok", "s_send elicit servers.s.permissions.elicit send session ok", "s_send allow grant   ok",
			"s_wipe deny servers.s.permissions.deny w*  denied", "s_fail allow default   tool_error", "\x1b[2Jxx     error",
		}, "\n"))
		contains(t, d.ctl("calls", "--server", "other").stdout, "other resources/read  (tester, other-chat)")
		lacks(t, d.ctl("calls", "--server", "other").stdout, "s_read")
		lacks(t, d.ctl("calls").stdout, "\x1b")

		following := new(buffer)
		follow := exec.Command(program("mcp-combiner"), "calls", "--follow", "--url", d.base)
		follow.Env, follow.Stdout = d.env, following
		must(t, follow.Start())
		eventually(t, "it has caught up", func() bool { return strings.Contains(following.String(), "other-chat") })
		c.call("other_t", "{}")
		eventually(t, "it shows the new call", func() bool { return strings.Contains(following.String(), "other_t") })
		must(t, follow.Process.Signal(syscall.SIGINT))
		must(t, follow.Wait())

		d.stop(syscall.SIGTERM)
		equal(t, strings.Count(d.ctl("calls").stdout, "\n"), 8)
		path := d.path("state/mcp-combiner/calls-" + d.port() + ".jsonl")
		text, err := os.ReadFile(path)
		must(t, err)
		lacks(t, string(text), "hush")
		info, err := os.Stat(path)
		must(t, err)
		equal(t, info.Mode().Perm(), 0o600)
	})
}

// A store that a release has written must open, whole, in every later one. The
// file is never to be regenerated; a new format gets a new file beside it. Its
// chat was last used in the year 3000, so that it does not expire.
func TestStoreFormat1Opens(t *testing.T) {
	t.Parallel()
	h, port := newHome(t), fixedPort(t)
	stored, err := os.ReadFile("testdata/format1.store")
	must(t, err)
	h.write("state/mcp-combiner/chats-"+port[1]+".store", string(stored))
	const tool = `{"name":"t","description":"Caf\u00e9 <1>","inputSchema":{"type":"object","properties":{"n":{"maximum":1.0}}}}`
	d := h.start(object{"servers": object{
		"pinned": newFake(t, legacyStdio, tool).entry("pin", true, "permissions", elicitAll()),
		"a":      fullFake(t).entry(), "b": fullFake(t).entry(), "c": fullFake(t).entry(),
		"web": newFake(t, legacyHTTP, "t").entry("isolate", true),
	}}, port...)
	contains(t, d.send("GET", "/health", "").body, `"restored":true,"clean":true`, `"filters":1,"grants":1,"parked":1`)
	c := d.connect(modern, "the-chat")
	equal(t, c.call("pinned_t", "{}").text(), "ran t")
	for tool, layer := range map[string]string{"a_t": "project", "b_t": "host", "c_t": "agent"} {
		contains(t, c.call(tool, "{}").text(), "by its "+layer)
	}
	equal(t, len(c.got(wire.Elicit)), 0)
}
