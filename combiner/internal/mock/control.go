package mock

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// addControl registers a mock__ tool whose result is text.
func (m *mock) addControl[In any](name, description string, run func(ctx context.Context, session string, in In) (string, error)) {
	mcp.AddTool(m.server, &mcp.Tool{Name: "mock__" + name, Description: description},
		func(ctx context.Context, call *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
			text, err := run(ctx, m.sessionOf(call), in)
			return textResult(text), nil, err
		})
}

// addControlTools registers the tools that observe and steer the mock.
func (m *mock) addControlTools() {
	m.addControl("whoami", "Report this process and the calls it has seen.", func(context.Context, string, struct{}) (string, error) {
		return string(wire.Marshal(m.whoami())), nil
	})
	m.addControl("stats", "Count the calls so far.", func(context.Context, string, struct{}) (string, error) {
		return string(wire.Marshal(m.stats())), nil
	})
	m.addControl("remember", "Keep one value for this session.", m.remember)
	m.addControl("recall", "Return this session's value.", m.recall)
	m.addControl("sleep", "Wait, then answer.", func(ctx context.Context, _ string, in struct {
		MS float64 `json:"ms"`
	}) (string, error) {
		return fmt.Sprintf("slept %vms", in.MS), sleep(ctx, in.MS)
	})
	m.addControl("crash", "Answer, then exit with status 1.", func(_ context.Context, _ string, in struct {
		Delay *int `json:"delay_ms,omitempty"`
	}) (string, error) {
		delay := time.Duration(*cmp.Or(in.Delay, new(100))) * time.Millisecond
		time.AfterFunc(delay, func() { m.exit(errors.New("crashing, as asked")) })
		return "crashing in " + delay.String(), nil
	})
	m.addControl("add_tool", "Add a tool, given its spec as JSON text.", func(_ context.Context, _ string, in struct {
		Spec string `json:"spec"`
	}) (string, error) {
		s := new(spec)
		if err := json.Unmarshal([]byte(in.Spec), s); err != nil {
			return "", err
		}
		return "added " + s.Name, m.addTool(s)
	})
	type named struct {
		Name string `json:"name"`
	}
	m.addControl("remove_tool", "Remove a tool.", func(_ context.Context, _ string, in named) (string, error) {
		if !m.removeTool(in.Name) {
			return "", fmt.Errorf("%w: %q", errUnknownTool, in.Name)
		}
		return "removed " + in.Name, nil
	})
	m.addControl("push_responses", "Queue responses for a tool, given a list as JSON text.", func(_ context.Context, _ string, in struct {
		named
		Responses string `json:"responses"`
	}) (string, error) {
		var responses []response
		if err := json.Unmarshal([]byte(in.Responses), &responses); err != nil {
			return "", err
		}
		return fmt.Sprintf("queued %d", len(responses)), m.pushResponses(in.Name, responses)
	})
	m.addControl("set_behavior", "Change a tool's latency and injected errors.", func(_ context.Context, _ string, in struct {
		named
		behavior
	}) (string, error) {
		return "ok", m.setBehavior(in.Name, in.behavior)
	})
}

func (m *mock) remember(_ context.Context, session string, in struct {
	Value string `json:"value"`
}) (string, error) {
	if session == "" {
		return "", errors.New("this request has no session")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remembered[session] = in.Value
	return "remembered", nil
}

func (m *mock) recall(_ context.Context, session string, _ struct{}) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.remembered[session]
	if !ok {
		return "", errors.New("nothing has been remembered in this session")
	}
	return value, nil
}
