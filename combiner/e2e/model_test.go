package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// model is a scripted stand-in for the Anthropic Messages API. It makes the tool
// call that it has been given, and otherwise ends its turn.
type model struct {
	*httptest.Server
	mu        sync.Mutex
	tool      string // the ending of the name to call next; "" for none
	arguments string
	callID    string
	last      wire.Raw // of the requests that offer tools
	onRequest func()
}

func newModel(t *testing.T) *model {
	m := new(model)
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

func (m *model) willCall(tool, arguments string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tool, m.arguments, m.callID = tool, arguments, "toolu_"+rand.Text()
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path != "/v1/messages" {
		http.NotFound(w, r)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	block, delta, reason := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if tools := toolsIn(body); len(tools) > 0 {
		if m.last = body; m.onRequest != nil {
			m.onRequest()
		}
		if i := slices.IndexFunc(tools, func(name string) bool { return strings.HasSuffix(name, m.tool) }); m.tool != "" && i >= 0 {
			block = object{"type": "tool_use", "id": m.callID, "name": tools[i], "input": object{}}
			delta, reason = object{"type": "input_json_delta", "partial_json": m.arguments}, "tool_use"
		}
		m.tool = ""
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []object{
		{"type": "message_start", "message": object{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "m", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": usage},
		{"type": "message_stop"},
	} {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], wire.Marshal(event))
	}
}

func toolsIn(request wire.Raw) (names []string) {
	for _, tool := range request.Object().Get("tools").Objects() {
		names = append(names, tool.Get("name").Text())
	}
	return names
}

// request returns all that the model was last told.
func (m *model) request() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return string(m.last)
}

// tools returns the names that it was last offered.
func (m *model) tools() string { return strings.Join(toolsIn(wire.Raw(m.request())), " ") }

// result returns what it was told of its last call, as JSON.
func (m *model) result() string {
	for _, message := range wire.Raw(m.request()).Object().Get("messages").Objects() {
		for _, block := range message.Get("content").Objects() {
			if block.Get("tool_use_id").Text() == m.callID {
				return string(block.Get("content"))
			}
		}
	}
	return "no call was made; the tools were " + m.tools()
}
