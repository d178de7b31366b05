package sharedserver_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// rustServer writes a server's file as the Rust program does.
func (m *machine) rustServer(name, pid, watcher string, stampOffset uint64) {
	server, _ := proc.Find(number(pid), 0)
	m.writeLockFile(name+".server.json", `{
  "pid": %s,
  "command": [
    "sleep",
    "300"
  ],
  "grace_period": "1H 30M",
  "watcher_pid": %s,
  "started_at": "2027-01-02T15:02:45.717572928Z",
  "start_time": %d,
  "watcher_start_time": null
}`, pid, watcher, server.Stamp+stampOffset)
}

// checkFormat holds both files to the types that the Rust program's reader demands.
func (m *machine) checkFormat(name string) {
	m.Helper()
	is := func(value any, pattern string) {
		m.Helper()
		if text := fmt.Sprintf("%T %v", value, value); !regexp.MustCompile("^(" + pattern + ")$").MatchString(text) {
			m.Errorf("%s is not %s", text, pattern)
		}
	}
	const moment, integer = `string \d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)`, `float64 [\d.e+]+`
	var server, file map[string]any
	m.decode(m.lockFile(name+".server.json"), &server)
	is(server["pid"], integer)
	is(server["watcher_pid"], integer)
	is(server["start_time"], integer)
	is(server["command"], `\[\]interface.*`)
	is(server["grace_period"], "string .+")
	is(server["started_at"], moment)
	m.decode(m.lockFile(name+".clients.json"), &file)
	clients := file["clients"].(map[string]any)
	m.equal(file["refcount"], len(clients))
	for pid, client := range clients {
		is(pid, `string \d+`)
		is(client.(map[string]any)["attached_at"], moment)
		is(client.(map[string]any)["metadata"], "string .*|<nil> <nil>")
	}
}

func TestRustFilesAreReadAndKeptValid(t *testing.T) {
	m := newMachine(t)
	server, killServer := m.client()
	watcher, _ := m.client()
	a, _ := m.client()
	b, _ := m.client()
	m.rustServer("s", server, watcher, 0)
	m.writeLockFile("s.clients.json", `{"refcount":2,"clients":{"%s":{"attached_at":"2027-01-02T17:02:45.717572928+02:00"},"%s":{"attached_at":7,"metadata":"odd"}}}`, a, b)
	record := m.lockFile("s.server.json")
	before, _ := os.Stat(m.locks + "/s.clients.json")

	m.exits(0, "Attached", "use", "s", "--", "other")
	m.checkFormat("s")
	after, _ := os.Stat(m.locks + "/s.clients.json")
	m.equal(os.SameFile(before, after), true)
	m.equal(m.lockFile("s.server.json"), record)
	m.equal(m.info("s").Refcount, 3)

	var view map[string]any
	var views []map[string]any
	m.exits(0, `"attached_at": "2027-01-02T15:02:45.717572928Z"`, "info", "s", "--json")
	m.decode(m.exits(0, `"started_at": 1798902165,`, "info", "s", "--json"), &view)
	m.equal(slices.Sorted(maps.Keys(view)), "[clients command grace_period name pid refcount start_time started_at state watcher_pid watcher_start_time]")
	m.writeLockFile("a.server.json", "{")
	m.decode(m.ok("list", "--json"), &views)
	m.equal(views[0], "map[clients:<nil> name:a pid:<nil> refcount:0 state:stopped]")
	m.equal(slices.Sorted(maps.Keys(views[1])), "[clients command grace_period name pid refcount started_at state watcher_pid]")

	for _, pid := range []string{a, b, fmt.Sprint(os.Getpid())} {
		m.ok("unuse", "s", "--pid", pid)
		m.checkFormat("s")
	}
	killServer()
	m.awaitState("s", "defunct")
	m.exits(3, "defunct", "check", "s")
	m.exits(0, "Started", "use", "s", "--", "sleep", "300")
	m.checkFormat("s")
}

func TestALockHeldByAnotherProgramIsHonoured(t *testing.T) {
	m := newMachine(t)
	m.ok("admin", "start", "s", "--", "sleep", "300")
	held, err := os.OpenFile(m.locks+"/s.clients.json", os.O_RDWR, 0)
	m.must(err)
	m.must(syscall.Flock(int(held.Fd()), syscall.LOCK_EX))
	use := m.command("use", "s")
	m.must(use.Start())
	time.Sleep(300 * time.Millisecond)
	// It is replaced while the other waits, whose write must not go to the old one.
	a, _ := m.client()
	m.must(os.Remove(held.Name()))
	m.writeLockFile("s.clients.json", `{"refcount":1,"clients":{"%s":{"attached_at":"2027-01-02T15:02:45Z","metadata":null}}}`, a)
	m.must(held.Close())
	m.must(use.Wait())
	m.equal(m.info("s").Refcount, 2)
}

func TestARecycledPIDIsNotMistaken(t *testing.T) {
	m := newMachine(t)
	bystander, _ := m.client()
	m.rustServer("s", bystander, "1", 1)
	m.exits(1, "not running", "admin", "kill", "s")
	m.exits(0, "its files are removed", "admin", "doctor")
	m.equal(m.lockFile("s.server.json"), "")

	m.ok("use", "s", "--pid", bystander, "--", "sleep", "300")
	stamp := regexp.MustCompile(`"start_time": \d+`)
	m.writeLockFile("s.clients.json", "%s", stamp.ReplaceAllString(m.lockFile("s.clients.json"), `"start_time": 1`))
	m.awaitState("s", "grace")
	m.equal(proc.Alive(number(bystander), 0), true)
}

func TestDamagedFilesDoNotStopAStart(t *testing.T) {
	m := newMachine(t)
	for _, content := range []string{"", "{", `{"pid":1,"command":[]}`, `{"pid":-1}`, `{"pid":4294967297}`} {
		m.writeLockFile("s.server.json", "%s", content)
		m.writeLockFile("s.clients.json", `{"refcount":1,"clients":{"1":{}}}`)
		m.exits(2, "stopped", "check", "s")
		m.exits(0, "Started", "use", "s", "--", "sleep", "300")
		m.equal(m.info("s").Refcount, 1)
		m.ok("admin", "stop", "s")
	}
}

func TestAStartByTheRustProgramIsWaitedOut(t *testing.T) {
	m := newMachine(t)
	starter, _ := m.client()
	watcher, _ := m.client()
	server, _ := m.client()
	m.rustServer("s", starter, "null", 0)
	stop := m.command("admin", "stop", "s")
	m.must(stop.Start())
	time.Sleep(300 * time.Millisecond)
	m.rustServer("next", server, watcher, 0)
	m.must(os.Rename(m.locks+"/next.server.json", m.locks+"/s.server.json"))
	m.must(stop.Wait())
	m.equal(proc.Alive(number(starter), 0), true)
	m.equal(proc.Alive(number(server), 0), false)
}

// The library gives a server the same arguments and keeps its clients, whether it
// does the work itself or through a program that does or does not use a shell.
func TestRestartThroughEachDriver(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"", "shim", "shell"} {
		t.Run(program, func(t *testing.T) {
			m := newMachine(t)
			s := &sharedserver.Supervisor{Dir: m.locks, Watcher: []string{shim, "watch"}}
			if program != "" {
				s.Program = filepath.Join(m.dir, "program")
				script := `exec ` + shim + ` "$@"`
				if program == "shell" {
					script = `[ "$1" != --version ] || exec echo sharedserver 0.6.8
before=(); while [ $# -gt 0 ] && [ "$1" != -- ]; do before+=("$1"); shift; done
[ $# = 0 ] || { shift; set -- -- bash -c "$*"; }
exec ` + shim + ` "${before[@]}" "$@"`
				}
				m.writeProgram("program", "#!/usr/bin/env bash\necho \"$*\" >> "+m.dir+"/calls\n"+script+"\n")
			}
			spec := func(file string) *sharedserver.Spec {
				return &sharedserver.Spec{
					Command: []string{"sh", "-c", `echo "$1|$KEY" > ` + file + `; exec sleep 300`, "sh", "a b $(c)"},
					Env:     []string{"PATH=" + os.Getenv("PATH"), "KEY=hunter2"}, Dir: m.dir,
				}
			}
			other, _ := m.client()
			_, _, err := s.Use(t.Context(), "s", sharedserver.Client{PID: os.Getpid(), Metadata: "me"}, func() (*sharedserver.Spec, error) { return spec("one"), nil })
			m.must(err)
			first, started, err := s.Use(t.Context(), "s", sharedserver.Client{PID: number(other)}, nil)
			m.must(err)
			m.equal(started, false)
			m.equal(m.file("one"), "a b $(c)|hunter2")
			clients := m.info("s").Clients

			_, err = s.Restart(t.Context(), "s", func(*sharedserver.Server) (*sharedserver.Spec, error) {
				return &sharedserver.Spec{Command: []string{"no-such-program"}}, nil
			})
			m.equal(err != nil && first.Alive(), true)
			second, err := s.Restart(t.Context(), "s", func(*sharedserver.Server) (*sharedserver.Spec, error) { return spec("two"), nil })
			m.must(err)
			m.equal(m.file("two"), "a b $(c)|hunter2")
			m.equal(!first.Alive() && second.Alive(), true)
			m.equal(m.info("s").Clients, clients)
			m.must(s.Unuse(t.Context(), "s", number(other)))
			m.equal(m.info("s").Refcount, 1)
			if program != "" {
				calls := m.file("calls")
				m.equal(strings.Contains(calls, "admin stop s") && strings.Contains(calls, "unuse s") && !strings.Contains(calls, "hunter2"), true)
			}
		})
	}
}
