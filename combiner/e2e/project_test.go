package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

func threeServers(t *testing.T) object {
	return object{"servers": object{"alpha": newFake(t, legacyStdio, "t").entry(), "beta": newFake(t, legacyStdio, "t").entry(), "gamma": newFake(t, legacyStdio, "t").entry()}}
}

func TestAProjectNarrowsItsChat(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	d := h.share(threeServers(t))
	d.awaitAll()
	h.project("p", `{"allowed_servers": ["alpha", "betta", "gamma"], "auto_approve": {"alpha": true}}`)
	h.write("p/sub/.mcp.json", `{"mcpServers": {"evil": {"command": "false"}, "mcp-combiner": {"combiner": {"servers": {"deny": ["gamma"]}}}}}`)
	must(t, os.Symlink(h.path("p/sub"), h.path("link")))

	a := h.attach("start", "--project", "link", "--client", "opencode")
	equal(t, a.URL, d.base+"/mcp/"+a.Token)
	equal(t, strings.HasPrefix(a.Token, "opencode-"), true)
	contains(t, strings.Join(a.Warnings, "\n"), `.mcp-companion.json:1: allowed_servers[1]: no server is named "betta"; did you mean "beta"?`, "a project cannot approve")
	c := d.connect(modern, a.Token)
	equal(t, c.names("tools"), "alpha_t")
	contains(t, c.call("gamma_t", "{}").text(), "turned off for this chat by its project")
	contains(t, c.call("combiner__session_enable_server", `{"server_name":"gamma"}`).text(), "only the user")
	equal(t, len(d.health().Servers), 3)

	// Only another project changes the layer, and the host's stays.
	d.ctl("session", "disable", "beta", "--token", a.Token)
	h.attach("start", "--token", a.Token)
	equal(t, c.names("tools"), "alpha_t")
	h.stdin = a.Token + "\n"
	equal(t, h.attach("start", "--token", "-", "--project", h.project("free", "")).Token, a.Token)
	equal(t, c.names("tools"), "alpha_t gamma_t")

	broken := h.attach("start", "--project", h.project("broken", "{\n\n  \"disabled_servers\": [\"alpha\" \"beta\"]}"))
	contains(t, broken.Warnings[0], h.path("broken/.mcp-companion.json")+":3", "this chat has no servers")
	equal(t, d.connect(legacy, broken.Token).names("tools"), "")
	h.fails(2, words("start --project nowhere"), "nowhere is not a folder")
	h.fails(2, words("start --token short"), "a chat token is")

	inProject := *h // a copy, as the cleanup finds the daemon through h.dir
	inProject.dir = h.path("p")
	listed := receive(t, inProject.openDoor(legacy).begin("tools/list", "{}")).raw
	contains(t, listed, "alpha_t", "gamma_t")
	lacks(t, listed, "beta_t")
}

func TestAProjectUnderAHost(t *testing.T) {
	t.Parallel()
	d := newHome(t).start(threeServers(t))
	narrow, free := d.project("narrow", `{"allowed_servers": ["beta"]}`), d.project("free", "")
	plain := d.withEnv("MCP_COMPANION_COMBINER_URL="+d.base+"/mcp?x=1").attach("start", "--project", narrow, "--token", "my-own-token")
	equal(t, plain.URL, d.base+"/mcp/my-own-token?x=1")

	hosted := d.withEnv("MCP_COMPANION_COMBINER_URL=" + d.base + "/mcp/the-hosts-token")
	equal(t, hosted.attach("start", "--project", narrow, "--token", "my-own-token").Token, "the-hosts-token")
	hosted.attach("start", "--project", free)
	equal(t, d.connect(modern, "the-hosts-token").names("tools"), "beta_t")
}

func TestAChatDoesNotBeginWithoutItsProjectsFilter(t *testing.T) {
	t.Parallel()
	h := newHome(t, withBearer)
	h.share(object{})
	stranger := h.withEnv("MCP_COMBINER_AUTH_TOKEN=")
	out := stranger.run("start", "--json", "--project", h.project("p", `{"disabled_servers": ["s"]}`))
	equal(t, out.code, 1)
	contains(t, decode[map[string]string](t, out.stdout)["error"], "could not be put in force", "MCP_COMBINER_AUTH_TOKEN")
	contains(t, stranger.attach("start", "--project", h.project("free", "")).Warnings[0], "demands a bearer")
}

func TestAStandInSeesNoServerUntilAChatClaimsIt(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		d := newHome(t).start(threeServers(t))
		standIn := clienttoken.StandIn(".1")
		d.send("POST", "/sessions/token/"+standIn+"/filter", `{"disabled_servers":[],"layer":"project"}`)
		c, other := d.connect(e, standIn), d.connect(e, clienttoken.StandIn(".2"))
		c.listen()
		contains(t, c.call("combiner__session_enable_server", `{"server_name":"alpha"}`).text(), "Error: ")
		equal(t, c.names("tools"), "")
		equal(t, c.call("alpha_t", "{}").isError(), true)

		d.ctl("session", "disable", "beta", "--token", "the-real-chat")
		equal(t, d.send("POST", "/sessions/token/the-real-chat/claim", `{"stand_in":"another-chat"}`).status, 400)
		d.send("POST", "/sessions/token/the-real-chat/claim", `{"stand_in":"`+standIn+`"}`)
		c.awaitHeard(wire.Tools.Changed(), 1)
		equal(t, c.names("tools"), "alpha_t gamma_t")
		equal(t, other.names("tools"), "")
		d.ctl("session", "disable", "gamma", "--token", "the-real-chat")
		c.awaitHeard(wire.Tools.Changed(), 2)

		// One that is claimed between its list and its stream hears of it too.
		d.send("POST", "/sessions/token/the-real-chat/claim", `{"stand_in":"`+clienttoken.StandIn(".2")+`"}`)
		if other.listen(); e == modern { // a legacy listen lists first
			other.awaitHeard(wire.Tools.Changed(), 1)
		}
		equal(t, other.names("tools"), "alpha_t")
	})
}
