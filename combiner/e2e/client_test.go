package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

type era string

const (
	legacy era = "legacy"
	modern era = "modern"

	askable = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`
)

// eachEra runs a test for a client of each era.
func eachEra(t *testing.T, test func(t *testing.T, client era)) {
	t.Parallel()
	for _, e := range []era{legacy, modern} {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// message is a JSON-RPC message, as it was sent.
type message struct {
	ID, Params, Result, Error json.RawMessage
	Method                    string
	raw                       string
	status                    int
}

func parse(text string) (m message, err error) {
	m.raw = text
	return m, json.Unmarshal([]byte(text), &m)
}

// at returns the raw JSON at a path of member names.
func (m message) at(path ...string) string { return string(wire.Raw(m.raw).Object().At(path...)) }

// text returns a tool result's first text, or else the whole message.
func (m message) text() string {
	var result struct{ Content []struct{ Text string } }
	if json.Unmarshal(m.Result, &result) != nil || len(result.Content) == 0 {
		return m.raw
	}
	return result.Content[0].Text
}

func (m message) isError() bool { return m.at("result", "isError") == "true" }

// client is an MCP client that writes its own JSON, so that tests see every byte.
type client struct {
	*daemon
	era                era
	path, capabilities string
	session, logLevel  string
	headers            []string
	answer             func(question message) string // nil leaves "input_required" to the test
	lastID             atomic.Int64

	mu    sync.Mutex
	heard []message // notifications and questions
}

// connect returns a client of the chat with this token, or of no token.
func (d *daemon) connect(e era, token string) *client { return d.connectWith(e, token, askable) }

func (d *daemon) connectWith(e era, token, capabilities string) *client {
	d.t.Helper()
	c := &client{daemon: d, era: e, path: strings.TrimSuffix("/mcp/"+token, "/"), capabilities: capabilities}
	if e == legacy {
		hello := d.send("POST", c.path, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":`+
			capabilities+`,"clientInfo":{"name":"tester","version":"1"}}}`)
		if c.session = hello.header.Get("Mcp-Session-Id"); c.session == "" {
			d.t.Fatalf("no session: %v", hello)
		}
		c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return c
}

func (c *client) post(body string) response {
	return c.send("POST", c.path, body, "Mcp-Session-Id", c.session)
}

func (c *client) hear(m message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = append(c.heard, m)
}

// got returns what the client has heard with this method.
func (c *client) got(method string) []message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.heard), func(m message) bool { return m.Method != method })
}

func (c *client) awaitHeard(method string, n int) message {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%s has come %d times", method, n), func() bool { return len(c.got(method)) >= n })
	return c.got(method)[n-1]
}

func (c *client) call(tool, arguments string) message {
	return c.request("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

// request sends a request and answers its questions, as its era has it.
func (c *client) request(method, params string) message {
	for {
		m := c.exchange(c.t.Context(), fmt.Sprint(c.lastID.Add(1)), method, params)
		if c.answer == nil || m.at("result", "resultType") != `"input_required"` {
			return m
		}
		answers := wire.Raw(m.at("result", "inputRequests")).Object().Map(func(_ string, request wire.Raw) wire.Raw {
			question, _ := parse(string(request))
			c.hear(question)
			return wire.Raw(c.answer(question))
		})
		state := wire.Raw(m.Result).Object().Get("requestState")
		params = string(wire.Raw(params).Object().With("inputResponses", answers.Raw()).With("requestState", state).Raw())
	}
}

// frame returns the body and headers of a request.
func (c *client) frame(id, method, params string) (body string, headers []string) {
	headers = []string{"Mcp-Session-Id", c.session, "Mcp-Protocol-Version", "2025-11-25"}
	if c.era == modern {
		members := wire.Raw(params).Object()
		meta := members.Get("_meta").Object().With(wire.MetaVersion, wire.Raw(`"2026-07-28"`)).With(wire.MetaCapabilities, wire.Raw(c.capabilities)).
			With(wire.MetaClientInfo, wire.Raw(`{"name":"tester","version":"1"}`))
		if c.logLevel != "" {
			meta = meta.With(wire.MetaLogLevel, wire.String(c.logLevel))
		}
		params = string(members.With("_meta", meta.Raw()).Raw())
		headers = []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", wire.EncodeHeader(members.Get(wire.Subject(method)).Text())}
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params), append(headers, c.headers...)
}

// exchange makes one POST. If no response comes, the message says why.
func (c *client) exchange(ctx context.Context, id, method, params string) message {
	body, headers := c.frame(id, method, params)
	resp, err := c.open(ctx, "POST", c.path, strings.NewReader(body), headers...)
	if err != nil {
		return message{raw: err.Error()}
	}
	return c.read(resp)
}

func (c *client) read(resp *http.Response) message {
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		text, _ := io.ReadAll(resp.Body)
		m, _ := parse(string(text))
		m.status = resp.StatusCode
		return m
	}
	for lines := bufio.NewReader(resp.Body); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return message{raw: "the stream ended"}
		}
		data, isData := strings.CutPrefix(strings.TrimSpace(line), "data: ")
		m, err := parse(data)
		switch {
		case !isData:
		case err != nil || m.Method == "":
			m.status = resp.StatusCode
			return m
		default:
			if c.hear(m); m.ID != nil && c.answer != nil {
				// The test may be over before this returns, so a failure shows only in what it was waiting for.
				answer := strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, c.answer(m)))
				if accepted, err := c.open(c.t.Context(), "POST", c.path, answer, "Mcp-Session-Id", c.session); err == nil {
					accepted.Body.Close()
				}
			}
		}
	}
}

// listen opens the client's standing stream, for list changes and these resources.
func (c *client) listen(uris ...string) (end func()) {
	c.t.Helper()
	ctx, stop := context.WithCancel(c.t.Context())
	if c.era == modern {
		acknowledged := len(c.got(wire.Acknowledged))
		go c.exchange(ctx, `"listen-1"`, "subscriptions/listen", `{"notifications":{"toolsListChanged":true,"promptsListChanged":true,`+
			`"resourcesListChanged":true,"resourceSubscriptions":`+string(wire.Marshal(append([]string{}, uris...)))+`}}`)
		c.awaitHeard(wire.Acknowledged, acknowledged+1)
		return stop
	}
	c.names("tools")
	resp, err := c.open(ctx, "GET", c.path, nil, "Mcp-Session-Id", c.session) //nolint:bodyclose // read closes it
	must(c.t, err)
	go c.read(resp)
	for _, uri := range uris {
		equal(c.t, string(c.request("resources/subscribe", `{"uri":"`+uri+`"}`).Result), "{}")
	}
	return func() {
		for _, uri := range uris {
			c.request("resources/unsubscribe", `{"uri":"`+uri+`"}`)
		}
		stop()
	}
}

// names returns what a list holds, less the meta-tools, in its order and joined by spaces.
func (c *client) names(list string) string {
	l, _ := wire.ListedBy(list + "/list")
	var names []string
	for _, item := range wire.Raw(c.request(l.Method(), "{}").at("result", l.Member())).Objects() {
		if name := item.Get(l.Key()).Text(); !strings.HasPrefix(name, "combiner__") {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}
