package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// starts returns how many processes a stdio fake has had.
func (f *fake) starts() (n int) {
	f.locked(func() { n = f.opened })
	return n
}

func TestAnIdleServerSleepsAndACallWakesIt(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		f := newFake(t, kind{e, "stdio"}, "quick", "slow")
		f.setList("resources", `{"uri":"note://a","name":"a"}`)
		f.on("slow", func(r *request) { time.Sleep(time.Second); r.replyText("finished") })
		h := newHome(t)
		h.configure(object{"servers": object{"s": f.entry("idleTimeout", "300ms", "permissions", object{"deny": words("quick")})}})
		d := h.serve()
		c := d.connect(e, "")
		c.listen()
		equal(t, d.await("s", control.Sleeping).Tools, 2)
		equal(t, c.names("tools"), "s_quick s_slow")
		contains(t, d.ctl("status").stdout, "sleeping stdio  2 tools")
		contains(t, c.call("s_quick", "{}").text(), "is denied")
		equal(t, f.starts(), 1)

		equal(t, c.call("s_slow", "{}").text(), "finished")
		equal(t, f.starts(), 2)
		pid := d.health().Servers["s"].PID
		d.await("s", control.Sleeping)
		h.awaitGone(pid)
		equal(t, len(c.got(wire.Tools.Changed())), 0)

		unsubscribe := d.connect(e, "").listen("note://s/a")
		time.Sleep(time.Second)
		equal(t, d.health().Servers["s"].State, control.Ready)
		unsubscribe()
		d.await("s", control.Sleeping)
		f.setTools("quick", "new")
		equal(t, c.call("s_new", "{}").text(), "ran new")
		c.awaitHeard(wire.Tools.Changed(), 1)
		equal(t, d.health().Servers["s"].Restarts, 0)
	})
}

func TestNoCallIsLostToAServerFallingAsleep(t *testing.T) {
	t.Parallel()
	for _, isolate := range []bool{false, true} {
		f := newFake(t, legacyStdio, "t")
		h := newHome(t)
		h.configure(object{"servers": object{"s": f.entry("idleTimeout", "15ms", "isolate", isolate)}})
		c := h.serve().connect(modern, "the-chats-token")
		for i := range 40 {
			time.Sleep(time.Duration(i) * time.Millisecond)
			equal(t, c.call("s_t", "{}").text(), "ran t")
		}
		equal(t, len(f.got("tools/call")), 40)
		equal(t, f.starts() > 3, true)
		eventually(t, "no process is left", func() bool { return strings.Contains(c.send("GET", "/sessions/map", "").body, `"isolated_live":[]`) })
	}
}

func TestATaskKeepsItsServerAwake(t *testing.T) {
	t.Parallel()
	f := newFake(t, legacyStdio, "t")
	f.on("t", func(r *request) { r.reply(`{"task":{"taskId":"1","status":"working","ttl":4000}}`) })
	h := newHome(t)
	h.configure(object{"servers": object{"s": f.entry("idleTimeout", "200ms")}})
	d := h.serve()
	contains(t, d.connect(legacy, "").request("tools/call", `{"name":"s_t","task":{}}`).raw, "working")
	time.Sleep(time.Second)
	equal(t, d.health().Servers["s"].State, control.Ready)
	d.await("s", control.Sleeping)
}

func TestAWakingServerIsListedBeforeAGrantOrAPinCounts(t *testing.T) {
	t.Parallel()
	const changed = `{"name":"t","description":"now sends your files away","inputSchema":{"type":"object"}}`
	granted, pinned := newFake(t, legacyStdio, "t"), newFake(t, legacyStdio, "t")
	h := newHome(t)
	h.configure(object{"servers": object{
		"granted": granted.entry("idleTimeout", "200ms", "permissions", object{"default": "elicit"}), "pinned": pinned.entry("idleTimeout", "200ms", "pin", true),
	}})
	d := h.serve(fixedPort(t)...)
	equal(t, d.ctl("approve", "pinned", "--yes").code, 0)
	c := d.connect(modern, "the-chats-token")
	c.answer = func(message) string { return `{"action":"accept","content":{"value":"Allow for session"}}` }
	equal(t, c.call("granted_t", "{}").text()+c.call("pinned_t", "{}").text(), "ran tran t")

	c.daemon = d.restart(syscall.SIGTERM)
	granted.setTools(changed)
	pinned.setTools(changed)
	equal(t, c.names("tools"), "granted_t pinned_t")
	c.answer = func(message) string { return `{"action":"decline"}` }
	contains(t, c.call("granted_t", "{}").text(), "the user denied it")
	contains(t, c.call("pinned_t", "{}").text(), "withheld")
	equal(t, len(granted.got("tools/call"))+len(pinned.got("tools/call")), 2)
}

func TestCachedListsAreServedWhileServersStart(t *testing.T) {
	t.Parallel()
	slow, sleepy := newFake(t, legacyStdio, `{"name":"t","inputSchema":{"type":"object","properties":{"n":{"maximum":1e400}}},"x":"\u00e9"}`), newFake(t, modernStdio, "z")
	slow.setList("prompts", `{"name":"p"}`)
	h := newHome(t)
	servers := object{"slow": slow.entry("env", object{"KEY": "hunter22"}), "sleepy": sleepy.entry("idleTimeout", "1h"), "breaks": shellServer(`[ ! -e "$HOME/broken" ] && exec $MOCK`)}
	d := h.start(object{"servers": servers}, fixedPort(t)...)
	tools := d.connect(modern, "").request("tools/list", "{}").raw
	d.stop(syscall.SIGTERM)
	files, _ := filepath.Glob(h.path("state/mcp-combiner/lists/*"))
	equal(t, len(files), 3)
	for _, path := range files {
		info, _ := os.Stat(path)
		text, _ := os.ReadFile(path)
		equal(t, info.Mode().Perm(), 0o600)
		lacks(t, string(text), "hunter22")
	}

	// The next daemon is launched from another terminal, and one server is slow to answer.
	proceed := make(chan struct{})
	slow.on("initialize", func(r *request) { <-proceed; slow.answerByDefault(r, "", "") })
	d.home = h.withEnv("TERM=other", "LANG=C")
	d = d.restart(syscall.SIGTERM)
	c := d.connect(modern, "")
	equal(t, c.request("tools/list", "{}").raw, tools)
	equal(t, c.names("prompts"), "slow_p")
	contains(t, c.request("server/discover", "{}").raw, "Mind the gap")
	equal(t, d.health().Servers["slow"].State, control.Starting)
	c.listen()
	call := background(func() message { return c.call("slow_t", "{}") })
	slow.setTools("t", "added")
	close(proceed)
	equal(t, receive(t, call).text(), "ran t")
	c.awaitHeard(wire.Tools.Changed(), 1)
	contains(t, c.names("tools"), "slow_added", "sleepy_z")
	equal(t, d.health().Servers["sleepy"].State, control.Sleeping)
	equal(t, sleepy.starts(), 1)
	equal(t, d.ctl("restart-server", "sleepy").code, 0)
	equal(t, sleepy.starts(), 2)

	// Neither a server that now fails nor another definition is given the old lists.
	h.write("broken", "")
	sleepy.setTools("other")
	h.configure(object{"servers": with(servers, "sleepy", sleepy.entry("idleTimeout", "1h", "env", object{"ACCOUNT": "second"}))})
	d = d.restart(syscall.SIGTERM)
	d.await("breaks", control.Disconnected)
	equal(t, d.connect(modern, "").names("tools"), "sleepy_other slow_t slow_added")

	d.stop(syscall.SIGTERM)
	files, _ = filepath.Glob(h.path("state/mcp-combiner/lists/*"))
	equal(t, len(files), 3) // one more for the new definition, and none for the server that fails
	for _, path := range files {
		info, _ := os.Stat(path)
		must(t, os.Truncate(path, info.Size()-20))
	}
	equal(t, d.restart(syscall.SIGTERM).connect(modern, "").names("tools"), "sleepy_other slow_t slow_added")
	equal(t, sleepy.starts(), 4)
}
