package e2e

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// kind is an upstream's era and transport.
type kind struct {
	era       era
	transport string
}

var (
	legacyStdio = kind{legacy, "stdio"}
	legacyHTTP  = kind{legacy, "http"}
	legacySSE   = kind{legacy, "sse"}
	modernStdio = kind{modern, "stdio"}
	modernHTTP  = kind{modern, "http"}
)

// eachPair runs a test for a client of each era against an upstream of each kind.
func eachPair(t *testing.T, test func(t *testing.T, client era, server kind)) {
	t.Parallel()
	for _, client := range []era{legacy, modern} {
		for _, server := range []kind{legacyStdio, legacyHTTP, legacySSE, modernStdio, modernHTTP} {
			t.Run(fmt.Sprintf("%s to %s %s", client, server.era, server.transport), func(t *testing.T) {
				t.Parallel()
				test(t, client, server)
			})
		}
	}
}

// fake is an MCP server that a test scripts with closures. It writes its own
// JSON and keeps all that it receives.
type fake struct {
	kind
	t       *testing.T
	address string
	http    *httptest.Server

	mu       sync.Mutex
	handlers map[string]func(*request) // by tool name or method
	lists    map[string]string         // the items, by list method
	received []*request
	answers  map[string]chan message
	cancels  map[string]context.CancelFunc
	push     func(string)            // sends outside any call
	streams  map[string]func(string) // of old SSE, by session
	sessions map[string]bool
	opened   int  // sessions or connections
	expired  int  // the status for an unknown session
	lingers  bool // a session stays known after its DELETE
}

// request is a message that a fake has received.
type request struct {
	message
	fake    *fake
	ctx     context.Context // ends when it is cancelled
	header  http.Header
	session string
	send    func(string)
	hangUp  func()
}

func newFake(t *testing.T, k kind, tools ...string) *fake {
	f := &fake{
		kind: k, t: t, handlers: map[string]func(*request){}, lists: map[string]string{}, answers: map[string]chan message{},
		cancels: map[string]context.CancelFunc{}, sessions: map[string]bool{}, streams: map[string]func(string){}, expired: http.StatusNotFound,
	}
	f.setTools(tools...)
	if k.transport != "stdio" {
		f.http = httptest.NewServer(f)
		f.address = f.http.URL + "/mcp"
		t.Cleanup(f.http.Close)
		return f
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	f.address = listener.Addr().String()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go f.serveLines(conn)
		}
	}()
	return f
}

// entry returns the fake's entry for servers.json.
func (f *fake) entry(pairs ...any) object {
	if f.transport == "stdio" {
		self, _ := os.Executable()
		return with(object{"command": self, "args": []string{"relay", f.address}, "inheritEnv": []string{"GORACE"}}, pairs...)
	}
	return with(object{"url": f.address, "type": f.transport}, pairs...)
}

func (f *fake) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fake) on(toolOrMethod string, handle func(*request)) {
	f.locked(func() { f.handlers[toolOrMethod] = handle })
}

func (f *fake) setList(list, items string) { f.locked(func() { f.lists[list+"/list"] = items }) }

// setTools takes whole definitions, or just names.
func (f *fake) setTools(tools ...string) {
	items := slices.Clone(tools)
	for i, tool := range items {
		if !strings.HasPrefix(tool, "{") {
			items[i] = fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object","properties":{}}}`, tool)
		}
	}
	f.setList("tools", strings.Join(items, ","))
}

// notify sends a notification that belongs to no call.
func (f *fake) notify(method, params string) {
	var push func(string)
	eventually(f.t, "the fake has a stream", func() bool {
		f.locked(func() { push = f.push })
		return push != nil
	})
	push(notification(method, params))
}

func notification(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

func (f *fake) got(method string) (found []*request) {
	f.locked(func() {
		found = slices.DeleteFunc(slices.Clone(f.received), func(r *request) bool { return r.Method != method })
	})
	return found
}

func (f *fake) await(method string, n int) *request {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("the fake has had %s %d times", method, n), func() bool { return len(f.got(method)) >= n })
	return f.got(method)[n-1]
}

func (r *request) reply(result string) {
	if r.fake.era == modern && !strings.Contains(result, `"resultType"`) {
		result = string(wire.Finished(wire.Raw(result).Object()).Raw())
	}
	r.send(fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%s}`, result, r.ID))
}

func (r *request) replyText(text string) { r.reply(string(wire.TextResult(text).Raw())) }

func (r *request) fail(failure string) {
	r.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":%s}`, r.ID, failure))
}

// ask asks the client in the way of the fake's era. It returns the answer or
// the error; or "" if it has replied with input_required and will be called again.
func (r *request) ask(method, params string) string {
	if r.fake.era == modern {
		if answer := r.at("params", "inputResponses", "q"); answer != "" && r.at("params", "requestState") == `"state-é"` {
			return answer
		}
		r.reply(fmt.Sprintf(`{"resultType":"input_required","inputRequests":{"q":{"method":%q,"params":%s}},"requestState":"state-é"}`, method, params))
		return ""
	}
	answered, id := make(chan message, 1), ""
	r.fake.locked(func() {
		id = fmt.Sprintf(`"ask-%d"`, len(r.fake.answers))
		r.fake.answers[id] = answered
	})
	r.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params))
	select {
	case m := <-answered:
		return string(m.Result) + string(m.Error)
	case <-r.fake.t.Context().Done():
		return ""
	}
}

// accept records a message, and returns what is left to do about it.
func (f *fake) accept(ctx context.Context, text string, r *request) (handle func()) {
	r.message, _ = parse(text)
	r.fake = f
	f.mu.Lock()
	defer f.mu.Unlock()
	f.received = append(f.received, r)
	switch {
	case r.Method == "":
		if answered := f.answers[string(r.ID)]; answered != nil {
			answered <- r.message
		}
	case r.Method == wire.Cancelled:
		if cancel := f.cancels[r.at("params", "requestId")]; cancel != nil {
			cancel()
		}
	case r.ID != nil:
		r.ctx, f.cancels[string(r.ID)] = context.WithCancel(ctx)
		name := wire.Raw(r.at("params", "name")).Text()
		for _, key := range []string{name, r.Method} {
			if handler := f.handlers[key]; handler != nil {
				return func() { handler(r) }
			}
		}
		items := f.lists[r.Method]
		return func() { f.answerByDefault(r, name, items) }
	}
	return func() {}
}

func (f *fake) answerByDefault(r *request, name, items string) {
	const offer = `"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"subscribe":true,"listChanged":true},` +
		`"logging":{},"completions":{},"tasks":{"requests":{"tools":{"call":{}}}},"extensions":{"io.modelcontextprotocol/tasks":{}}},"instructions":"Mind the gap."`
	list, isList := wire.ListedBy(r.Method)
	switch {
	case r.Method == "initialize" && f.era == legacy:
		r.reply(`{"protocolVersion":"2025-11-25","serverInfo":{"name":"fake","version":"1"},` + offer + `}`)
	case r.Method == "server/discover" && f.era == modern:
		r.reply(`{"supportedVersions":["2026-07-28"],` + offer + `}`)
	case isList:
		r.reply(fmt.Sprintf(`{%q:[%s]}`, list.Member(), items))
	case r.Method == "tools/call":
		r.replyText("ran " + name)
	case r.Method == "resources/read":
		r.reply(`{"contents":[{"uri":` + r.at("params", "uri") + `,"text":"read"}]}`)
	case r.Method == "prompts/get":
		r.reply(`{"messages":[]}`)
	case r.Method == "subscriptions/listen":
		push := func(text string) {
			m := wire.Raw(text).Object()
			r.send(string(m.With("params", m.Get("params").Object().With("_meta", wire.Raw(`{"`+wire.MetaSubscriptionID+`":`+string(r.ID)+`}`)).Raw()).Raw()))
		}
		f.locked(func() { f.push = push })
		push(notification(wire.Acknowledged, `{"notifications":`+r.at("params", "notifications")+`}`))
		<-r.ctx.Done()
	case slices.Contains([]string{"ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}, r.Method):
		r.reply("{}")
	default:
		r.fail(`{"code":-32601,"message":"no such method"}`)
	}
}

func (f *fake) newSession() (id string) {
	f.locked(func() {
		f.opened++
		id = fmt.Sprint("session-", f.opened)
		f.sessions[id] = true
	})
	return id
}

func (f *fake) serveLines(conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	send, session := func(text string) { _, _ = io.WriteString(conn, text+"\n") }, f.newSession()
	f.locked(func() { f.push = send })
	for lines := bufio.NewReader(conn); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		go f.accept(ctx, strings.TrimSpace(line), &request{send: send, session: session, hangUp: func() { conn.Close() }})()
	}
}

// events turns a response into an event stream; end must be called before the handler returns.
func events(w http.ResponseWriter) (send func(string), end func()) {
	var mu sync.Mutex
	open := true
	w.Header().Set("Content-Type", "text/event-stream")
	return func(text string) {
			mu.Lock()
			defer mu.Unlock()
			if open {
				if strings.HasPrefix(text, "{") {
					text = "data: " + text
				}
				_, _ = io.WriteString(w, text+"\r\n\r\n")
				w.(http.Flusher).Flush()
			}
		}, func() {
			mu.Lock()
			defer mu.Unlock()
			open = false
		}
}

func (f *fake) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	var peek struct{ ID, Method json.RawMessage }
	_ = json.Unmarshal(body, &peek)
	r := &request{header: req.Header, session: req.Header.Get("Mcp-Session-Id"), hangUp: f.http.CloseClientConnections}
	var known bool
	var expired int
	var onGet func(*request)
	r.session = cmp.Or(r.session, req.URL.Query().Get("session"))
	f.locked(func() {
		known, expired, r.send, onGet = f.sessions[r.session], f.expired, f.streams[r.session], f.handlers["GET"]
	})

	switch {
	case f.transport == "sse" && req.Method == http.MethodPost && req.URL.Path != "/messages":
		w.WriteHeader(http.StatusMethodNotAllowed)
	case f.transport == "sse" && req.Method == http.MethodPost, known && req.Method == http.MethodPost && (peek.ID == nil || peek.Method == nil):
		go f.accept(f.t.Context(), string(body), r)()
		w.WriteHeader(http.StatusAccepted)
	case f.kind == legacyHTTP && !known && string(peek.Method) != `"initialize"`:
		http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}`, cmp.Or(min(len(r.session), 1)*expired, 400))
	case req.Method == http.MethodDelete:
		f.locked(func() {
			if !f.lingers {
				delete(f.sessions, r.session)
			}
		})
	case req.Method == http.MethodGet:
		send, end := events(w)
		defer end()
		if r.send = send; onGet != nil && req.Header.Get("Last-Event-ID") != "" {
			onGet(r)
			return
		}
		opening := ": open"
		if f.transport == "sse" {
			r.session = f.newSession()
			opening = "event: endpoint\ndata: /messages?session=" + r.session
		}
		f.locked(func() { f.push, f.streams[r.session] = send, send })
		send(opening)
		<-req.Context().Done()
	default:
		ctx := req.Context()
		if f.era == legacy { // in this era hanging up cancels nothing
			ctx = f.t.Context()
		}
		if string(peek.Method) == `"initialize"` {
			r.session = f.newSession()
			w.Header().Set("Mcp-Session-Id", r.session)
		}
		send, end := events(w)
		defer end()
		r.send = send
		f.accept(ctx, string(body), r)()
	}
}
