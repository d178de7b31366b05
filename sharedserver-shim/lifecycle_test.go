package sharedserver_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

func TestVerbsAndExitCodes(t *testing.T) {
	m := newMachine(t)
	a, _ := m.client()
	b, _ := m.client()
	m.equal(m.ok("list", "--json"), "[]\n")
	m.equal(m.ok("info", "--json", "s"), `{"name":"s","state":"stopped"}`+"\n")
	m.exits(2, "stopped", "check", "s")
	m.exits(1, "Error: server 's' is not running", "use", "s")
	m.exits(1, "not running", "admin", "incref", "s", "--pid", a)
	for _, verb := range []string{"stop", "kill"} {
		m.exits(1, "not running", "admin", verb, "s")
	}
	for _, usage := range []string{"", "use", "use s sleep", "admin", "admin start s", "admin incref s", "admin decref s", "unuse s --pid x", "nope"} {
		m.exits(2, "Error:", strings.Fields(usage)...)
	}

	m.exits(0, "Started", "use", "--pid", a, "s", "--metadata", "first", "--", "sleep", "300")
	m.exits(0, "Attached", "use", "s", "--pid", b, "--grace-period", "nonsense", "--env", "odd", "--", "other")
	m.ok("admin", "incref", "s", "--pid", a, "--metadata", "again")
	server := m.info("s")
	m.equal(server.Command, "[sleep 300]")
	m.equal(server.Refcount, 2)
	m.equal(strings.Count(m.ok("info", "s"), "again"), 1)
	m.exits(0, "active", "check", "s")
	m.exits(0, "active", "list")
	m.exits(1, "already running", "admin", "start", "s", "--", "sleep", "300")

	m.ok("unuse", "s", "--pid", a)
	m.exits(1, "holds no reference", "unuse", "s", "--pid", a)
	m.ok("admin", "decref", "s", "--pid", b)
	m.exits(1, "grace", "check", "s")
	m.exits(0, `"clients": null`, "info", "s", "--json")
	m.ok("use", "s") // as this process, its parent
	m.equal(m.info("s").Clients[0].PID, os.Getpid())

	m.ok("admin", "stop", "s")
	m.equal(proc.Alive(server.PID, 0) || proc.Alive(server.Watcher, 0), false)
	m.equal(m.lockFile("s.server.json")+m.lockFile("s.clients.json"), "")
	m.ok("admin", "start", "s", "--", "sleep", "300")
	server = m.info("s")
	m.equal(server.State, "grace")
	m.ok("admin", "kill", "s")
	m.awaitGone(server.PID, server.Watcher)

	var commands []string
	for line := range strings.Lines(m.ok("admin", "debug", "s")) {
		var record struct{ Command string }
		m.decode(line, &record)
		commands = append(commands, record.Command)
	}
	m.equal(commands, "[start incref incref decref decref incref stop start kill]")
	m.exits(0, "sharedserver-shim", "completion", "bash")
}

func TestSimultaneousStartsGiveOneServer(t *testing.T) {
	m := newMachine(t)
	var clients []string
	for range 16 {
		pid, _ := m.client()
		clients = append(clients, pid)
	}
	for round := range 100 {
		var starts sync.WaitGroup
		for _, pid := range clients {
			starts.Go(func() {
				if output, code := m.run("use", "s", "--pid", pid, "--", "sh", "-c", fmt.Sprintf("echo $$ >> %d; exec sleep 300", round)); code != 0 {
					t.Error(output)
				}
			})
		}
		starts.Wait()
		server := m.info("s")
		m.equal(server.Refcount, 16)
		m.equal(m.file(fmt.Sprint(round)), server.PID)
		m.ok("admin", "stop", "s")
	}
}

func TestKilledClientsAreDroppedAndTheGraceExpires(t *testing.T) {
	m := newMachine(t)
	a, killA := m.client()
	b, killB := m.client()
	m.ok("use", "s", "--pid", a, "--grace-period", "1s", "--", "sleep", "300")
	m.ok("use", "s", "--pid", b)
	server := m.info("s")
	killA()
	m.eventually("one client is left", func() bool { return m.info("s").Refcount == 1 })
	m.exits(1, "no process "+a, "use", "s", "--pid", a)
	killB()
	m.awaitGone(server.PID, server.Watcher)
	m.equal(m.lockFile("s.server.json")+m.lockFile("s.clients.json"), "")
}

func TestANewClientCancelsTheGraceAndAnIdleWatcherWritesNothing(t *testing.T) {
	m := newMachine(t)
	m.ok("admin", "start", "s", "--grace-period", "3s", "--", "sleep", "300")
	before := m.info("s")
	time.Sleep(700 * time.Millisecond)
	m.exits(0, "Attached", "use", "s")
	times := func() (all []time.Time) {
		files, _ := filepath.Glob(m.locks + "/*")
		for _, path := range append(files, m.locks) {
			file, err := os.Stat(path)
			m.must(err)
			all = append(all, file.ModTime())
		}
		return all
	}
	written := times()
	time.Sleep(4 * time.Second)
	m.equal(times(), written)
	m.equal(m.info("s").PID, before.PID)
	m.ok("unuse", "s")
	m.awaitState("s", "stopped")
}

func TestAttachingToADyingServerStartsANewOne(t *testing.T) {
	m := newMachine(t)
	m.ok("admin", "start", "s", "--grace-period", "1s", "--", "sh", "-c", `trap 'echo > dying; sleep 1; echo > dead; exit' TERM; while :; do sleep 0.1; done`)
	old := m.info("s")
	m.file("dying")
	m.exits(0, "Started", "use", "s", "--", "sh", "-c", "ls dead > seen; exec sleep 300")
	m.equal(m.file("seen"), "dead")
	m.awaitGone(old.PID, old.Watcher)
	m.equal(m.info("s").Refcount, 1)
}

func TestTheWholeGroupEnds(t *testing.T) {
	m := newMachine(t)
	const stubborn = `sh -c 'trap "" TERM; echo $$ > %s; exec sleep 300' &`
	m.ok("use", "quits", "--", "sh", "-c", fmt.Sprintf(stubborn, "orphan")+" until [ -s orphan ]; do sleep 0.1; done")
	m.ok("use", "stays", "--", "sh", "-c", fmt.Sprintf(stubborn, "child")+` trap "" TERM; echo > ready; wait`)
	child := number(m.file("child"))
	m.file("ready")
	m.exits(1, "has not ended within 1s", "admin", "stop", "stays", "--timeout", "1s")
	m.equal(m.info("stays").State, "active")
	m.ok("admin", "stop", "stays", "--timeout", "1s", "--force")
	m.equal(proc.Alive(child, 0), false)
	m.awaitGone(number(m.file("orphan")))
}

func TestADeadWatcherIsReplaced(t *testing.T) {
	m := newMachine(t)
	a, killA := m.client()
	b, killB := m.client()
	m.ok("use", "s", "--pid", a, "--grace-period", "1s", "--", "sleep", "300")
	before := m.info("s")
	m.must(syscall.Kill(before.Watcher, syscall.SIGKILL))
	m.awaitGone(before.Watcher)
	killA()
	m.awaitGone(number(a))
	m.exits(0, "its watcher, process", "admin", "doctor")
	m.exits(0, "client "+a+" has died", "admin", "doctor", "s")

	m.ok("use", "s", "--pid", b)
	after := m.info("s")
	m.equal(after.PID, before.PID)
	m.equal(proc.Alive(after.Watcher, 0), true)
	killB()
	m.awaitGone(after.PID, after.Watcher)
}

func TestWhatAServerIsGiven(t *testing.T) {
	m := newMachine(t)
	ours, theirs, err := os.Pipe()
	m.must(err)
	defer ours.Close()
	cmd := m.command("use", "s", "--env", "KEY=hunter2, \xff=x", "--log-file", "logs/out", "--",
		"sh", "-c", `printf '[%s]' "$@" "$KEY" "$PWD" > args; echo >> args; cat; echo said >&2; exec sleep 300`, "sh", "a b", "$(echo no)", "")
	cmd.Stdin, cmd.Stdout, cmd.ExtraFiles = ours, theirs, []*os.File{theirs, theirs, theirs, theirs, theirs}
	m.must(cmd.Run())
	m.must(theirs.Close())
	_, err = io.ReadAll(ours) // it would never end if the watcher or the server held the pipe
	m.must(err)

	dir, _ := filepath.EvalSymlinks(m.dir)
	m.equal(m.file("args"), "[a b][$(echo no)][][hunter2, \xff=x]["+dir+"]")
	m.equal(m.file("logs/out"), "said")
	m.equal(proc.Args(m.info("s").Watcher)[1:], "[watch s]")
	files, _ := filepath.Glob(m.locks + "/*")
	for _, path := range append(files, m.locks, m.dir+"/logs/out") {
		file, _ := os.Stat(path)
		content, _ := os.ReadFile(path)
		m.equal(file.Mode().Perm()&0o077 == 0 && !strings.Contains(string(content), "hunter2"), true)
	}
}

func TestWhatCannotStartFailsAndLeavesNothing(t *testing.T) {
	m := newMachine(t)
	m.writeProgram("text", "no program\n")
	for cause, args := range map[string][]string{
		`"no-such-program" not found`: {"--", "no-such-program"},
		"no shell reads it":           {"--", "sleep 300"},
		"exec format error":           {"--", "./text"},
		"NAME=value":                  {"--env", "bare", "--", "sleep", "300"},
		"the grace period":            {"--grace-period", "500ms", "--", "sleep", "300"},
		"the log file":                {"--log-file", "text/log", "--", "sleep", "300"},
	} {
		m.exits(1, cause, append([]string{"use", "s"}, args...)...)
		m.equal(m.ok("list", "--json"), "[]\n")
	}
	for _, name := range []string{"../x", "a/b", "", ".", "a\nb", strings.Repeat("n", 201)} {
		m.exits(1, "cannot be a server's name", "use", name, "--", "sleep", "300")
	}
	m.exits(1, "by hand", "watch", "s")
	for range 20 {
		m.exits(0, "Started", "use", "brief", "--", "true")
		m.awaitState("brief", "stopped")
	}
}

func TestTheWatcherRestoresRemovedFiles(t *testing.T) {
	m := newMachine(t)
	pid, kill := m.client()
	dead, killDead := m.client()
	m.ok("use", "db", "--pid", pid, "--grace-period", "1s", "--", "sleep", "600")
	m.ok("use", "db", "--pid", dead)
	killDead()
	m.eventually("the watcher has seen the clients", func() bool { return m.info("db").Refcount == 1 })
	server := m.info("db").PID
	m.must(os.Rename(m.locks, m.locks+".gone"))
	m.awaitState("db", "active")
	m.equal(m.info("db").PID, server)
	kill()
	m.awaitGone(server)
}
