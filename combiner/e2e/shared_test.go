package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// sharedMock returns the entry of a shared process, and a server that uses it.
func sharedMock(t *testing.T, name string) (backend object, server func() object) {
	port := fixedPort(t)
	return object{"command": program("mcp-combiner"), "args": append([]string{"mock"}, port...)},
		func() object { return object{"url": "http://127.0.0.1:" + port[1] + "/mcp", "sharedServer": name} }
}

func TestASharedProcessOutlivesARestartAndStaysWhileUsed(t *testing.T) {
	t.Parallel()
	h := newHome(t, "ANYTHING=passes", "MCP_COMBINER_AUTH_TOKEN=s3cret-bearer")
	backend, server := sharedMock(t, "notes")
	d := h.share(object{
		"sharedServers": object{"notes": with(backend, "grace_period", "1h", "env", object{"OWN": "${ANYTHING} too"}), "unused": object{"command": "false"}},
		"servers":       object{"a": with(server(), "isolate", true), "b": server(), "off": with(server(), "disabled", true)},
	})
	d.bearer = "s3cret-bearer"
	d.awaitAll()
	first := h.supervised("notes")
	equal(t, h.holders("notes"), fmt.Sprint(d.health().PID))
	equal(t, h.supervised("unused").State, sharedserver.Stopped)
	environ := strings.Join(proc.Environ(first.PID), "\n")
	contains(t, environ, "ANYTHING=passes", "OWN=passes too")
	lacks(t, environ, "s3cret")

	c := d.connect(modern, "the-chats-token")
	c.call("a_mock__remember", `{"value":"kept"}`)
	h.attach("restart")
	contains(t, c.call("a_mock__recall", "{}").text(), "kept")
	must(t, syscall.Kill(d.health().PID, syscall.SIGKILL))
	h.attach("start", "--port", d.port())
	contains(t, c.call("a_mock__recall", "{}").text(), "kept")
	equal(t, h.supervised("notes").PID, first.PID)

	d.awaitAll()
	eventually(t, "only the new daemon holds it", func() bool { return h.holders("notes") == fmt.Sprint(d.health().PID) })
	equal(t, d.ctl("disable", "a").code, 0)
	equal(t, h.supervised("notes").State, sharedserver.Active)
	equal(t, d.ctl("disable", "b").code, 0)
	equal(t, h.supervised("notes").State, sharedserver.Grace)
	equal(t, d.ctl("enable", "off").code, 0)
	equal(t, h.holders("notes"), fmt.Sprint(d.health().PID))
	equal(t, h.supervised("notes").PID, first.PID)
	h.run("stop", "--force")
	equal(t, h.supervised("notes").State, sharedserver.Grace)
}

func TestASharedProcessIsReplacedWhenItMustBe(t *testing.T) {
	t.Parallel()
	h := newHome(t, "MCP_COMBINER_HEALTH_INTERVAL=0.2", "MCP_COMBINER_HEALTH_PING_TIMEOUT=2", "MCP_COMBINER_HEALTH_FAILURES=1")
	backend, server := sharedMock(t, "notes")
	config := object{"sharedServers": object{"notes": with(backend, "healthTimeout", 2, "gracePeriod", 1)}, "servers": object{"a": server(), "b": server()}}
	d := h.start(config)
	c := d.connect(modern, "")
	replaced := func(how string, cause func(pid int)) {
		t.Helper()
		old := h.supervised("notes")
		cause(old.PID)
		eventually(t, "it is replaced after "+how, func() bool {
			now := h.supervised("notes")
			serves := func(name string) bool {
				return strings.Contains(c.call(name+"_mock__whoami", "{}").text(), fmt.Sprintf(`"pid":%d`, now.PID))
			}
			return !old.Alive() && serves("a") && serves("b")
		})
	}
	replaced("a restart", func(int) { equal(t, d.ctl("restart-server", "a").code, 0) })
	replaced("a crash", func(pid int) { must(t, syscall.Kill(pid, syscall.SIGKILL)) })
	replaced("an edit", func(int) { with(backend, "env", object{"NEW": "value"}); d.configure(config) })
	replaced("a hang", func(pid int) { must(t, syscall.Kill(pid, syscall.SIGSTOP)) })

	last := h.supervised("notes")
	d.stop(syscall.SIGTERM)
	h.awaitGone(last.PID, last.WatcherPID)
}

func TestASharedProcessThatFailsSaysWhy(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	use := func(name string) object { _, server := sharedMock(t, name); return server() }
	h.configure(object{
		"sharedServers": object{
			"missing": object{"command": "no-such-program"},
			"quits":   object{"command": "sh", "args": []string{"-c", "echo bad key $KEY >&2"}, "env": object{"KEY": "hunter22"}},
			"deaf":    object{"command": "sleep", "args": []string{"600"}, "health_timeout": 1},
		},
		"servers": object{"missing": use("missing"), "quits": use("quits"), "deaf": use("deaf"), "typo": use("nope"), "fine": mockServer()},
	})
	d := h.serve()
	d.await("fine", control.Ready)
	contains(t, d.await("missing", control.Unreachable).Error, `"no-such-program" not found`)
	contains(t, d.await("deaf", control.Unreachable).Error, "did not answer within 1s")
	equal(t, fmt.Sprint(d.await("quits", control.Unreachable).Stderr), "[bad key ***]")
	contains(t, d.ctl("status").stdout, "✗ quits", "| bad key ***", `"sharedServers" has no such entry`)
}

func TestASharedProcessFollowsItsEntryAcrossDaemons(t *testing.T) {
	t.Parallel()
	h := newHome(t, "KEY=first-secret")
	backend, server := sharedMock(t, "notes")
	config := object{"sharedServers": object{"notes": with(backend, "env", object{"K": "${KEY}"})}, "servers": object{"a": server()}}
	d := h.share(config)
	d.awaitAll()
	first := h.supervised("notes").PID
	with(backend, "healthTimeout", 31)
	h.configure(config)
	equal(t, d.ctl("reload").code, 0)
	d.awaitAll()
	equal(t, h.supervised("notes").PID, first)

	h.withEnv("KEY=second-secret").attach("restart")
	d.awaitAll()
	contains(t, fmt.Sprint(proc.Environ(h.supervised("notes").PID)), "K=second-secret")
}

func TestAnotherProgramsSharedProcessIsNeitherEndedNorQuoted(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	holder, _ := h.idler()
	log := h.write("state/mcp-combiner/shared-notes.log", "using key an-old-secret\n")
	equal(t, h.runProgram("sharedserver-shim", "use", "notes", "--pid", holder, "--log-file", log, "--", "sleep", "600").code, 0)
	theirs := h.supervised("notes").PID
	backend, _ := sharedMock(t, "notes")
	var probes atomic.Int32
	deaf := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { probes.Add(1); <-r.Context().Done() }))
	t.Cleanup(deaf.Close)
	h.configure(object{"sharedServers": object{"notes": with(backend, "healthTimeout", 1)}, "servers": object{"a": object{"url": deaf.URL, "sharedServer": "notes"}}})
	d := h.serve()
	eventually(t, "it has been tried five times", func() bool { return probes.Load() >= 5 })
	equal(t, h.supervised("notes").PID, theirs)
	status := d.ctl("status").stdout
	contains(t, status, "its output is in "+log)
	lacks(t, status+d.output.String(), "an-old-secret")
}
