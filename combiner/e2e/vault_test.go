package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// expectLocked boots on a login whose key is not there, and tries all that might replace it.
func (h *home) expectLocked(cause string) {
	h.t.Helper()
	_, before := h.storedLogin()
	opened := len(h.opened())
	d := h.serve()
	contains(h.t, d.awaitLogin("s", control.LoginLocked).Reason, cause)
	contains(h.t, d.ctl("call", "s_t").stdout, "locked", cause)
	contains(h.t, d.ctl("status").stdout, "locked", "mcp-combiner logout s")
	contains(h.t, d.login("s").stderr, "locked")
	d.stop(syscall.SIGTERM)
	_, after := h.storedLogin()
	equal(h.t, after, before)
	equal(h.t, len(h.opened()), opened)
}

func TestALoginIsLockedWithoutItsKey(t *testing.T) {
	t.Parallel()
	d := loggedIn(t, newProvider(t, modernHTTP, "t"), "MCP_COMBINER_TOKEN_KEY=correct horse")
	equal(t, d.health().Servers["s"].Login.Key, "environment")
	lacks(t, d.files(), "token.key", "correct horse")
	d.stop(syscall.SIGTERM)
	without := d.withEnv("MCP_COMBINER_TOKEN_KEY=")
	without.expectLocked("which the combiner was started without")
	d.withEnv("MCP_COMBINER_TOKEN_KEY=another").expectLocked("is not the key")
	d.restart(syscall.SIGTERM).await("s", control.Ready)

	d = without.serve()
	contains(t, d.ctl("logout", "s").stdout, "Logged out of 's'.", "has not revoked")
	equal(t, d.login("s").code, 0)
}

func TestTheKeyFile(t *testing.T) {
	t.Parallel()
	d := loggedIn(t, newProvider(t, modernHTTP, "t"))
	d.stop(syscall.SIGTERM)
	path, text := d.storedLogin()
	key := d.path("state/mcp-combiner/token.key")
	for file, mode := range map[string]os.FileMode{key: 0o600, path: 0o600, filepath.Dir(path): 0o700} {
		info, err := os.Stat(file)
		must(t, err)
		equal(t, info.Mode().Perm(), mode)
	}

	// It is found from another state folder, and counts even if a better key has turned up.
	equal(t, d.withEnv("XDG_STATE_HOME="+d.path("other"), "MCP_COMBINER_TOKEN_KEY=new").serve().await("s", control.Ready).Login.Key, "file")

	must(t, os.Rename(key, key+".away"))
	d.expectLocked("cannot be read")
	d = d.serve()
	d.awaitLogin("s", control.LoginLocked)
	must(t, os.Rename(key+".away", key))
	eventually(t, "a call finds the key", func() bool { return d.ctl("call", "s_t").code == 0 })
	d.stop(syscall.SIGTERM)

	must(t, os.WriteFile(path, []byte(strings.Replace(text, `"version":1`, `"version":99`, 1)), 0o600))
	d.expectLocked("a later version")

	// What no key will open is as good as nothing.
	for _, damaged := range []string{text[:len(text)/2], "", strings.Replace(text, `"sealed":"`, `"sealed":"AAAA`, 1)} {
		must(t, os.WriteFile(path, []byte(damaged), 0o600))
		d = d.withEnv(followingBrowser()).serve()
		d.await("s", control.Ready)
		d.stop(syscall.SIGTERM)
	}
}

// systemProgram returns a program that scripts/test gets from the system's packages.
func systemProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	need(t, err)
	return path
}

func TestTheKeyring(t *testing.T) {
	t.Parallel()
	h, p := oauthHome(t), newProvider(t, modernHTTP, "t")
	sockets, err := os.MkdirTemp("", "bus") // a socket's path must be short
	must(t, err)
	defer os.RemoveAll(sockets)
	h = h.withEnv("DBUS_SESSION_BUS_ADDRESS=unix:path="+sockets+"/bus", "XDG_RUNTIME_DIR="+sockets)
	run := func(name, input string, args ...string) (stop func()) {
		cmd := exec.Command(systemProgram(t, name), args...)
		cmd.Env, cmd.Stdin = h.env, strings.NewReader(input)
		must(t, cmd.Start())
		stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
		t.Cleanup(stop)
		return stop
	}
	answers := func(name string) func() bool {
		return func() bool {
			cmd := exec.Command(systemProgram(t, "dbus-send"), "--session", "--print-reply", "--dest="+name, "/", "org.freedesktop.DBus.Peer.Ping")
			cmd.Env = h.env
			return cmd.Run() == nil
		}
	}
	run("dbus-daemon", "", "--nofork", "--config-file", h.write("bus.xml", `<busconfig><listen>unix:path=`+sockets+`/bus</listen>`+
		`<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`))
	eventually(t, "the bus is up", answers("org.freedesktop.DBus"))
	startKeyring := func() (stop func()) {
		stop = run("gnome-keyring-daemon", "password", "--foreground", "--unlock", "--components=secrets")
		eventually(t, "the keyring is up", answers("org.freedesktop.secrets"))
		return stop
	}

	stopKeyring := startKeyring()
	d := h.serveOAuth(object{"s": p.entry()})
	visit(t, d.awaitOpened(1))
	contains(t, d.ctl("status").stdout, "key in the OS keyring")
	lacks(t, d.files(), "token.key")

	// A running daemon does not need the keyring again.
	stopKeyring()
	p.expire()
	callAtOnce(d, 1)
	d.stop(syscall.SIGKILL)
	h.expectLocked("OS keyring")

	startKeyring()
	p.expire()
	callAtOnce(d.restart(syscall.SIGKILL), 1)
}

func TestWhereAndWhetherLoginsAreStored(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		top, own object
		flags    []string
		folder   string // "" if in memory
	}{
		{top: object{"token_dir": "here"}, folder: "here"},
		{top: object{"tokenDir": "here"}, flags: []string{"--oauth-token-dir", "~/there"}, folder: "there"},
		{top: object{"cache_tokens": false}},
		{flags: []string{"--no-oauth-cache"}},
		{top: object{"cache_tokens": false, "token_dir": "here"}, flags: []string{"--oauth-cache"}, folder: "here"},
		{own: object{"cache_tokens": false}, flags: []string{"--oauth-cache"}},
		{top: object{"token_dir": "here"}, own: object{"cache_tokens": true}, flags: []string{"--no-oauth-cache"}, folder: "here"},
	} {
		h, p := oauthHome(t).withEnv(followingBrowser()), newProvider(t, modernHTTP, "t")
		d := h.start(object{"oauth": c.top, "servers": object{"s": p.entry("oauth", c.own)}}, c.flags...)
		equal(t, d.ctl("restart-server", "s").code, 0)
		h.configure(object{"oauth": c.top, "servers": object{"s": p.entry("oauth", with(maps.Collect(maps.All(c.own)), "scopes", "other"))}})
		equal(t, d.ctl("reload").code, 0)
		contains(t, d.await("s", control.Ready).Login.Reason, "scopes have changed")
		if key := d.health().Servers["s"].Login.Key; c.folder == "" {
			equal(t, key, control.InMemory)
			lacks(t, d.files(), ".login: ", "token.key")
		} else {
			contains(t, d.files(), h.path(c.folder+"/s/"))
		}
		d.stop(syscall.SIGTERM)
	}
}

func TestALoginThatCannotBeStoredWorksAndIsStoredLater(t *testing.T) {
	t.Parallel()
	h, p := oauthHome(t).withEnv(followingBrowser()), newProvider(t, modernHTTP, "t")
	obstacle := h.write(".cache", "")
	d := h.serveOAuth(object{"s": p.entry()})
	contains(t, d.await("s", control.Ready).Login.Reason, "could not be stored")
	p.expire()
	callAtOnce(d, 1)

	must(t, os.Remove(obstacle))
	d = d.restart(syscall.SIGTERM)
	callAtOnce(d, 1)

	// Nor does a running daemon lose it when the cache is cleared.
	must(t, os.RemoveAll(obstacle))
	p.expire()
	callAtOnce(d, 1)
	p.expire()
	callAtOnce(d.restart(syscall.SIGKILL), 1)
	equal(t, p.count("authorize"), 1)
}

func TestARestartKeepsTheLoginsSettingsAndKey(t *testing.T) {
	t.Parallel()
	p, port := newProvider(t, modernHTTP, "t"), fixedPort(t)
	h := oauthHome(t, "MCP_COMBINER_TOKEN_KEY=correct horse").withEnv(followingBrowser())
	config := h.configure(object{"oauth": object{"cache_tokens": false}, "servers": object{"s": p.entry()}})
	equal(t, h.run("start", "--config", config, port[0], port[1], "--", "--oauth-cache", "--oauth-token-dir", "tokens").code, 0)
	d := &daemon{home: h, base: "http://127.0.0.1:" + port[1]}
	d.await("s", control.Ready)
	contains(t, h.withEnv("MCP_COMBINER_TOKEN_KEY=").run("restart").stderr, "would lock the stored logins")
	equal(t, h.run("restart").code, 0)
	callAtOnce(d, 1)
	equal(t, p.count("authorize"), 1)
	contains(t, h.files(), h.path("tokens/s/"))
}

func TestALoginFromMemoryDoesNotReplaceALockedOne(t *testing.T) {
	t.Parallel()
	p := newProvider(t, modernHTTP, "t")
	d := loggedIn(t, p, "MCP_COMBINER_TOKEN_KEY=correct horse")
	d.stop(syscall.SIGTERM)
	_, before := d.storedLogin()

	servers := object{"s": p.entry()}
	d = d.withEnv("MCP_COMBINER_TOKEN_KEY=", followingBrowser()).start(object{"oauth": object{"cache_tokens": false}, "servers": servers})
	d.configure(object{"servers": servers})
	equal(t, d.ctl("reload").code, 0)
	p.expire()
	callAtOnce(d, 1)
	contains(t, d.await("s", control.Ready).Login.Reason, "could not be stored", "locked")
	d.stop(syscall.SIGTERM)
	_, after := d.storedLogin()
	equal(t, after, before)
}
