package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// manyServers returns a config with 700 tools on 14 servers, and one server that is down.
func manyServers(t *testing.T) (servers object, github *fake) {
	servers = object{"broken": shellServer(`echo "no licence key" >&2; exit 3`)}
	for _, name := range words("aws calendar docs figma files github jira linear mail notion postgres sentry slack stripe") {
		var tools []string
		for _, verb := range words("create delete get list search") {
			for _, noun := range words("comment file group issue label message page project report user") {
				tools = append(tools, fmt.Sprintf(`{"name":"%s_%s","description":"%s the %s.","inputSchema":{"type":"object","properties":{"id":{"type":"string"}}}}`, verb, noun, verb, noun))
			}
		}
		f := newFake(t, modernHTTP, tools...)
		if servers[name] = f.entry(); name == "github" {
			github = f
			f.setList("prompts", `{"name":"review"}`)
			f.setList("resources", `{"name":"a","uri":"x://a"},{"name":"b","uri":"x://b"}`)
		}
	}
	return servers, github
}

// drivePanel tries each key of a panel that is open on manyServers, for a chat from
// which calendar is hidden.
func drivePanel(t *testing.T, term *terminal, d *daemon, github *fake, token, name string) {
	term.shows("connected to 127.0.0.1:"+d.port(), "chat "+token, "hides calendar", "14 servers enabled (13 ready) · 650 tools", "q close",
		"● aws ready 50 tools 0 res 0 prompts ~1.", "○ broken", "exit status 3", "no licence key", "calendar [session off]")
	term.press("j", "Enter")
	term.shows("▾ ○ broken")
	term.press("Enter")
	term.shows("!▾")
	term.press("G")
	term.shows("⬢ combiner meta-tools 10 tools", "!aws")

	term.press("/", "ghlsissue")
	term.shows("/ghlsissue", "github ready 50 tools 2 res 1 prompts", "github_list_issue ~33 tok list the issue.", "!stripe")
	term.press("Enter", "Enter")
	term.shows("▾ ● github", "github_create_comment", "!/ghls")

	release := make(chan struct{})
	github.on("get_user", func(r *request) { <-release; r.replyText("done") })
	call := background(func() message { return d.connect(modern, token).call("github_get_user", "{}") })
	term.shows("github_get_user running")
	term.shoot(name)
	close(release)
	receive(t, call)
	term.shows("github_get_user ok")

	term.press("e")
	term.shows("⊘ github disabled", "(12 ready) · 600 tools")
	term.press("e")
	term.shows("● github ready", "Enabled github.")
	greetings := len(github.got(wire.Discover))
	term.press("x")
	term.shows("Restarted github.")
	equal(t, len(github.got(wire.Discover)), greetings+1)
	term.press("s")
	term.shows("github [session off]", "host hides")
	lacks(t, d.connect(modern, token).names("tools"), "github_")
	term.press("s")
	term.shows("● github ready", "!turned off")
	term.press("Down", "c")
	term.shows("Copied github_create_comment")
	eventually(t, "the clipboard has it", func() bool { return strings.Contains(term.tmux("list-buffers"), `"github_create_comment"`) })
	term.press("r")
	term.shows("Refreshed")

	term.press("/", "e")
	term.shows("/e", "row 1 of 7")
	term.press("zzz")
	term.shows("Nothing matches")
	term.press("Escape")
	term.shows("!Nothing matches", "!/ezzz")
}

func TestThePanelInATerminal(t *testing.T) {
	t.Parallel()
	h := newHome(t, withBearer)
	servers, github := manyServers(t)
	h.configure(object{"servers": servers})
	d := h.serve(fixedPort(t)...)
	d.bearer = "s3cret-bearer"
	equal(t, d.ctl("session", "disable", "calendar", "--token", "some-chat").code, 0)
	contains(t, d.ctl("panel").stderr, "needs a terminal")
	contains(t, h.withEnv("MCP_COMBINER_AUTH_TOKEN=").run("panel", "--port", d.port()).stderr, "unauthorized")

	// A shell gives the exit status, as tmux can miss the end of its child.
	term := h.terminal(h.dir, "sh", "-c", `"$@"; echo "status $?"; exec cat`, "sh", program("mcp-combiner"), "panel", "--port", d.port(), "--token", "some-chat")
	drivePanel(t, term, d, github, "some-chat", "panel")
	d.stop(syscall.SIGTERM)
	term.shows("no combiner answers")
	h.serve("--port", d.port())
	term.shows("connected to", "hides calendar")
	term.tmux("resize-window", "-x", "30", "-y", "6")
	term.press("q")
	term.shows("status 0")
}

func TestThePanelsView(t *testing.T) {
	t.Parallel()
	f := newFake(t, modernHTTP, `{"name":"t","description":"\u001b]0;x\u0007 \u202e\nmore","inputSchema":{}}`)
	f.setList("resources", `{"name":"r","uri":"x://\u001b[2J"}`)
	d := start(t, object{"s\x1b[1m": f.entry()})
	api := control.Client{BaseURL: d.base}
	query := control.PanelQuery{Open: []string{"s\x1b[1m"}, Calls: 5}
	d.connect(modern, "").call(`no\u001b[2J`, "{}")
	first := must1(api.Panel(t.Context(), query))
	equal(t, fmt.Sprint(len(first.Rows), len(first.Calls), first.Compact), "4 1MCP 1/1")
	for _, row := range append(first.Rows, first.Calls...) {
		lacks(t, row.Lead+row.Text+row.Detail+row.Copy, "\x1b", "\a", "\u202e", "\n")
	}

	query.After = first.Version
	next := background(func() *control.Panel { return must1(api.Panel(t.Context(), query)) })
	f.setTools("t", "u")
	f.notify(wire.Tools.Changed(), "{}")
	contains(t, receive(t, next).Summary, "2 tools")

	for body, want := range map[string]string{
		`{"action":"explode"}`: "400", `{"action":"toggle","server":"nope"}`: "404", `{"action":"toggle","server":"combiner"}`: "409",
		`{"action":"toggle_session","server":"s\u001b[1m"}`: "409", `{"action":"reload"}`: "200",
	} {
		equal(t, fmt.Sprint(d.send("POST", "/panel", body).status), want)
	}
	equal(t, d.send("GET", "/panel?width=wide", "").status, 400)
}
