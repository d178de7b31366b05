package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func TestGate(t *testing.T) {
	t.Parallel()
	f := newFake(t, legacyHTTP, "t")
	h := newHome(t, "MCP_COMBINER_AUTH_TOKEN=from-variable")
	d := h.start(object{"servers": object{"s": f.entry("headers", object{"X-Team": "blue"})}}, "--auth-token-file", h.write("token", "from-file\n"))

	for _, path := range []string{"/mcp", "/mcp/some-chat", "/sessions", "/anything", "/health/../mcp"} {
		for _, header := range []string{"", "Bearer from-variable"} {
			refused := d.send("POST", path, ping, "Authorization", header)
			equal(t, fmt.Sprint(refused.status, refused.body, refused.header["Www-Authenticate"]), `401{"error":"unauthorized"}[]`)
		}
	}
	open := d.send("GET", "/health", "").body
	contains(t, open, `"s":{"state":"ready"`, `"tools":1`, `"url":null`)
	lacks(t, open, f.address, h.dir)
	tools := d.ctl("tools")
	equal(t, tools.code, 1)
	contains(t, tools.stderr, "unauthorized: set MCP_COMBINER_AUTH_TOKEN")

	d.bearer, h.env = "from-file", append(h.env, "MCP_COMBINER_AUTH_TOKEN=from-file")
	contains(t, d.send("GET", "/health", "").body, f.address, h.dir)
	contains(t, d.ctl("tools").stdout, "s_t\n")
	for _, e := range []era{legacy, modern} {
		c := d.connect(e, "token-in-path")
		c.headers = []string{"X-MCP-Combiner-Session", "token-in-header", "Cookie", "private"}
		equal(t, c.call("s_t", "{}").text(), "ran t")
	}
	for _, call := range f.got("tools/call") {
		equal(t, call.header.Get("X-Team"), "blue")
		lacks(t, fmt.Sprint(call.header, call.raw), "from-file", "token-in-", "private")
	}
}

func TestUnsafeStartIsRefused(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	config, blank := h.configure(object{"servers": object{}}), h.write("blank", "\n")
	for flags, cause := range map[string]string{
		"--auth-token-file " + blank:            blank,
		"--auth-token-file " + h.path("absent"): h.path("absent"),
		"--host 0.0.0.0":                        "--allow-unauthenticated",
	} {
		refused := h.run(append([]string{"--mcp", "--config", config, "--port", "0"}, strings.Fields(flags)...)...)
		equal(t, refused.code, 1)
		contains(t, refused.stderr, cause)
	}
	equal(t, h.serve("--auth-token-file", blank, "--allow-unauthenticated").ctl("tools").code, 0)
}

func TestForeignOriginsAndHostsAreRefused(t *testing.T) {
	t.Parallel()
	d := start(t, object{})
	for _, c := range []struct {
		header, value string
		want          int
	}{
		{"Origin", d.base, 200}, {"Origin", "http://localhost:" + d.port(), 200}, {"Host", "localhost:" + d.port(), 200}, {"Host", "[::1]:1", 200},
		{"Origin", "https://example.test", 403}, {"Origin", "null", 403}, {"Origin", "http://localhost:1", 403},
		{"Origin", "http://localhost.example.test:" + d.port(), 403}, {"Host", "example.test:" + d.port(), 403}, {"Host", "127.0.0.1.example.test", 403},
	} {
		equal(t, fmt.Sprint(c.value, d.send("GET", "/health", "", c.header, c.value).status), fmt.Sprint(c.value, c.want))
	}
	equal(t, d.send("POST", "/mcp", ping, "Origin", "https://example.test").status, 403)
}

func TestGatedSiblingBehindTheCombiner(t *testing.T) {
	t.Parallel()
	h := newHome(t, "GREETER_AUTH_TOKEN=shared-secret")
	sibling := h.launch("gated-server", "--listen", "127.0.0.1:0")
	equal(t, sibling.send("GET", "/health", "").status, 200)
	h.configure(object{"servers": object{
		"greeter": object{"url": sibling.base + "/mcp", "auth": object{"bearer": "${GREETER_AUTH_TOKEN}"}},
		"wrong":   object{"url": sibling.base + "/mcp", "auth": object{"bearer": "guesswork"}},
	}})
	d := h.serve()
	equal(t, d.ctl("call", "greeter_greet", "--args", `{"name":"you"}`).stdout, "Hello, you\n")
	contains(t, d.await("wrong", control.AuthFailed).Error, "401")
	equal(t, fmt.Sprint(d.health().PendingOAuth), "[wrong]")
	m := d.connect(modern, "").call("wrong_greet", "{}")
	equal(t, m.status, 200) // its 401 is not ours
	contains(t, m.text(), "401")
	equal(t, d.health().Servers["wrong"].Restarts, 0)
}

func TestSecretsStayOutOfStatusAndLogs(t *testing.T) {
	t.Parallel()
	echoing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.URL.String()+" "+r.Header.Get("Authorization")+" "+r.Header.Get("X-Key"), http.StatusBadGateway)
	}))
	defer echoing.Close()
	h := newHome(t, "KEY=hush-variable")
	h.configure(object{"servers": object{
		"child": object{"command": "sh", "args": []string{"-c", `echo "bad key $A $B $*" >&2`, "sh", "--api-key", "hush-argument"},
			"env": object{"A": "${KEY}", "B": "hush-literal"}},
		"remote": object{"url": strings.Replace(echoing.URL, "//", "//me:hush-password@", 1) + "/s/hush-in-a-long-path/mcp?key=hush-query&v=${KEY}",
			"headers": object{"X-Key": "hush-header"}, "auth": object{"bearer": "hush-bearer"}},
	}})
	d := h.serve("--log-level", "trace")
	contains(t, strings.Join(d.await("child", control.Disconnected).Stderr, ""), "bad key *** *** --api-key ***")
	remote := d.await("remote", control.Disconnected)
	contains(t, remote.Error, "502")
	contains(t, *remote.URL, "/s/***/mcp?key=***&v=${KEY}")

	c := d.connect(modern, "hush-chat-token")
	logPath := h.path("state/mcp-combiner/daemon-0.log")
	said := c.call("combiner__status", "{}").raw + c.call("remote_t", "{}").raw + d.send("GET", "/health", "").body + d.ctl("status").stdout
	log, err := os.ReadFile(logPath)
	must(t, err)
	contains(t, string(log), "server is down")
	lacks(t, said+string(log)+d.output.String(), "hush")
	info, err := os.Stat(logPath)
	must(t, err)
	equal(t, info.Mode().Perm(), 0o600)
}

func TestCredentialsFollowNoRedirect(t *testing.T) {
	t.Parallel()
	var visits atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/mcp/", newFake(t, legacyHTTP, "t"))
	mux.HandleFunc("/sse", func(w http.ResponseWriter, _ *http.Request) {
		send, _ := events(w)
		send("event: endpoint\ndata: " + elsewhere.URL)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	h := newHome(t)
	h.configure(object{"servers": object{
		"away": object{"url": server.URL + "/away"}, "slash": object{"url": server.URL + "/mcp"}, "sse": object{"url": server.URL + "/sse", "type": "sse"},
	}})
	d := h.serve()
	d.await("slash", control.Ready)
	contains(t, d.await("away", control.Disconnected).Error, "redirects to "+elsewhere.URL)
	contains(t, d.await("sse", control.Disconnected).Error, "another origin")
	equal(t, visits.Load(), 0)
}

func TestBadRequestsGetTheirError(t *testing.T) {
	t.Parallel()
	f := newFake(t, legacyStdio, "safe")
	d := start(t, object{"s": f.entry()})
	c := d.connect(legacy, "")
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	}
	for body, want := range map[string]string{
		``:                         `400 -32700`,
		`{"id":1,`:                 `400 -32700`,
		ping + ping:                `400 -32700`,
		`[]`:                       `400 -32600`,
		`7`:                        `400 -32600`,
		`{"id":1,"method":"ping"}`: `400 -32600`,
		`{"jsonrpc":"2.0","id":{},"method":"ping"}`:             `400 -32600`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","method":"x"}`: `400 -32600`,
		"[" + strings.Repeat(ping+",", 100) + ping + "]":        `400 -32600`,
		`{"jsonrpc":"2.0","id":1,"method":"nonsense"}`:          `200 -32601`,
		call(`[]`): `400 -32600`,
		call(`{}`): `200 -32602`,
		call(`{"name":"s_safe","n\u0061me":"other"}`):                    `400 -32602`,
		call(`{"name":"s_safe","Name":"other"}`):                         `400 -32602`,
		call(`{"name":"s_safe","a":` + strings.Repeat("[", 10000) + "}"): `400 -32700`,
	} {
		r := c.post(body)
		m, _ := parse(r.body)
		equal(t, fmt.Sprintf("%.80s: %d %s", body, r.status, m.at("error", "code")), fmt.Sprintf("%.80s: %s", body, want))
	}
	equal(t, len(f.got("tools/call")), 0)

	equal(t, d.send("POST", "/mcp", ping).status, 400)
	equal(t, d.send("POST", "/mcp", ping, "Mcp-Session-Id", "stale").status, 404)
	equal(t, d.send("POST", "/mcp/short", ping, "Mcp-Session-Id", c.session).status, 404)
	equal(t, d.send("PUT", "/mcp", ping).status, 405)
	equal(t, c.post(notification("notifications/cancelled", `{"requestId":1}`)).status, 202)

	padded := func(size int) string { return ping + strings.Repeat(" ", size-len(ping)) }
	equal(t, c.post(padded(64<<20)).status, 200)
	resp, err := d.open(t.Context(), "POST", "/mcp", io.MultiReader(strings.NewReader(padded(64<<20+1))))
	must(t, err)
	defer resp.Body.Close()
	equal(t, resp.StatusCode, 413)
	contains(t, c.read(resp).raw, "limit of 64 MiB")
}
