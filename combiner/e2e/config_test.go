package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func TestSavesAreAppliedAndOnlyChangedServersRestart(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	config := func(servers object) string {
		return "\uFEFF// mine\r\n" + strings.TrimSuffix(string(wire.Marshal(object{"mcpServers": servers})), "}") + ",\r\n}"
	}
	servers := object{"kept": mockServer(), "changed": mockServer(), "removed": mockServer(), "paused": mockServer()}
	must(t, os.Symlink(h.write("dotfiles/v1.json", config(servers)), h.path("servers.json")))
	d := h.serve()
	d.awaitAll()
	d.ctl("disable", "paused")
	before := d.health().Servers
	c := d.connect(legacy, "")
	c.listen()

	// Renamed over the symlink's target.
	delete(servers, "removed")
	with(servers, "added", mockServer(), "changed", mockServer("--name", "new"), "kept", with(mockServer(), "toolFilter", []string{"echo"}))
	h.write("dotfiles/v1.json", config(servers))
	d.await("added", control.Ready)
	c.awaitHeard(wire.Tools.Changed(), 1)
	contains(t, c.call("changed_mock__whoami", "{}").text(), `"server_name":"new"`)
	equal(t, d.health().Servers["kept"].PID, before["kept"].PID)
	equal(t, d.health().Servers["paused"].State, control.Disabled)
	lacks(t, c.names("tools"), "removed_", "kept_add")

	// Written in place, and wrong.
	must(t, os.WriteFile(h.path("servers.json"), []byte("{\"servers\": {\n\"kept\": {\n\"command\": \"x\", \"args\": \"-y\"}}}"), 0o600))
	eventually(t, "status shows the fault", func() bool { return d.health().ConfigError != "" })
	const fault = "servers.json:3: servers.kept.args: expected a list, found a string"
	contains(t, d.ctl("status").stdout, fault)
	contains(t, c.call("combiner__status", "{}").text(), fault)
	reload := d.ctl("reload")
	equal(t, reload.code, 1)
	contains(t, reload.stderr, fault)
	equal(t, c.call("kept_echo", `{"message":"still here"}`).text(), "Echo: still here")

	// The symlink pointed elsewhere.
	must(t, os.Remove(h.path("servers.json")))
	must(t, os.Symlink(h.write("dotfiles/v2.json", config(servers)), h.path("servers.json")))
	eventually(t, "the fault is gone", func() bool { return d.health().ConfigError == "" })
	equal(t, d.health().Servers["kept"].PID, before["kept"].PID)

	equal(t, d.ctl("reload").stdout, "Config reloaded: added=[], removed=[], changed=['paused'], mounted=['paused']\n")
	equal(t, d.ctl("reload").stdout, "No config changes detected.\n")
}

func TestConfigIsFoundInTheStandardPlaces(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.write("servers.json", `{"servers":{}}`) // in the current folder, which does not count
	none := h.run("--mcp")
	equal(t, none.code, 2)
	contains(t, none.stderr, "~/.config/mcp-combiner/servers.json")

	for _, place := range []string{".config/mcp/servers.json", ".config/mcp-combiner/servers.json", ".cache/secrets/tester.mcpservers.json", "named.json"} {
		path := h.write(place, `{"servers":{}}`)
		if place == "named.json" {
			h.env = append(h.env, "MCP_COMBINER_CONFIG=~/named.json")
		}
		equal(t, *h.launch("mcp-combiner", "--mcp", "--port", "0").health().ConfigPath, path)
	}
}

func TestStalledReloadHoldsUpNothing(t *testing.T) {
	t.Parallel()
	d := start(t, object{"s": mockServer()})
	must(t, syscall.Mkfifo(d.path("pipe.env"), 0o600))
	d.configure(object{"servers": object{"s": with(mockServer(), "envFile", "pipe.env")}})
	eventually(t, "status says why", func() bool { return strings.Contains(d.health().ConfigError, "took longer") })
	contains(t, d.connect(modern, "").names("tools"), "s_echo")
	equal(t, d.stop(syscall.SIGTERM), 0)
}
