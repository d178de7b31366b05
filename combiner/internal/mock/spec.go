package mock

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const defaultSpecs = `[
	{"name": "echo", "description": "Echo a message back.", "response_template": "Echo: {message}"},
	{"name": "add", "description": "Add two numbers.", "params": {"a": "number", "b": "number"}, "response_template": "Sum: {_sum}"}
]`

var errUnknownTool = errors.New("no such tool")

// spec describes a tool. The mock's lock guards what can change.
type spec struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	Params       json.RawMessage `json:"params"` // raw, because their order counts
	InputSchema  json.RawMessage `json:"input_schema"`
	OutputSchema json.RawMessage `json:"output_schema"`
	Template     *string         `json:"response_template"`
	Responses    []response      `json:"responses"`
	behavior

	calls int // since the error mode was set
}

// response is a scripted answer; one field is set.
type response struct {
	Text  string          `json:"text"`
	JSON  json.RawMessage `json:"json"`
	Error *string         `json:"error"`
}

// behavior is a tool's fault injection.
type behavior struct {
	Latency   *float64 `json:"latency_ms,omitempty"`
	ErrorMode string   `json:"error_mode,omitempty"`
	ErrorN    *int     `json:"error_n,omitempty"`
}

func (b behavior) check() error {
	if !slices.Contains([]string{"", "none", "always", "first_n", "after_n"}, b.ErrorMode) {
		return fmt.Errorf("error_mode %q is not one of none, always, first_n and after_n", b.ErrorMode)
	}
	return nil
}

// parseSpecs reads a list of specs, or an object that has one under "tools".
func parseSpecs(text []byte) (specs []*spec, err error) {
	if text == nil {
		text = []byte(defaultSpecs)
	}
	list, err := wire.Check(text)
	if err != nil {
		return nil, err
	} else if list.Kind() == '{' {
		list = list.Object().Get("tools")
	}
	if list.Kind() != '[' {
		return nil, errors.New(`expected a list of specs, or {"tools": [...]}`)
	}
	return specs, json.Unmarshal(list, &specs)
}

func (s *spec) params() wire.Object {
	if s.Params == nil {
		return wire.Object{}.With("message", wire.String("string"))
	}
	return wire.Raw(s.Params).Object()
}

// published returns the tool as it is listed.
func (s *spec) published() *mcp.Tool {
	tool := &mcp.Tool{Name: s.Name, Description: s.Description, InputSchema: s.InputSchema}
	if s.OutputSchema != nil {
		tool.OutputSchema = s.OutputSchema
	}
	if s.InputSchema == nil {
		required := []string{}
		properties := s.params().Map(func(name string, kind wire.Raw) wire.Raw {
			required = append(required, name)
			return wire.Object{}.With("type", kind).Raw()
		})
		tool.InputSchema = map[string]any{"type": "object", "properties": properties.Raw(), "required": required}
	}
	return tool
}

func (m *mock) addTool(s *spec) error {
	if s == nil || s.Name == "" {
		return errors.New(`a spec needs a "name"`)
	} else if err := s.check(); err != nil {
		return err
	}
	for name, kind := range s.params().All() {
		if !slices.Contains([]string{"string", "integer", "number", "boolean"}, kind.Text()) {
			return fmt.Errorf("parameter %q of %q is not a string, integer, number or boolean", name, s.Name)
		}
	}
	m.mu.Lock()
	m.tools[s.Name] = s
	m.mu.Unlock()
	m.server.AddTool(&mcp.Tool{Name: s.Name, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			m.mu.Lock()
			latency := *cmp.Or(s.Latency, new(float64))
			result := s.answer(wire.Raw(call.Params.Arguments).Object())
			m.mu.Unlock()
			return result, sleep(ctx, latency)
		})
	return nil
}

func (m *mock) removeTool(name string) bool {
	m.mu.Lock()
	found := m.tools[name] != nil
	delete(m.tools, name)
	m.mu.Unlock()
	if found {
		m.server.RemoveTools(name)
	}
	return found
}

// editTool changes a spec under the lock.
func (m *mock) editTool(name string, edit func(*spec)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tools[name] == nil {
		return fmt.Errorf("%w: %q", errUnknownTool, name)
	}
	edit(m.tools[name])
	return nil
}

func (m *mock) pushResponses(name string, responses []response) error {
	return m.editTool(name, func(s *spec) { s.Responses = append(s.Responses, responses...) })
}

func (m *mock) setBehavior(name string, b behavior) error {
	if err := b.check(); err != nil {
		return err
	}
	return m.editTool(name, func(s *spec) {
		s.behavior = behavior{cmp.Or(b.Latency, s.Latency), cmp.Or(b.ErrorMode, s.ErrorMode), cmp.Or(b.ErrorN, s.ErrorN)}
		if b.ErrorMode != "" {
			s.calls = 0
		}
	})
}

// answer returns the next result: an injected error, a queued response, or the template.
func (s *spec) answer(arguments wire.Object) *mcp.CallToolResult {
	s.calls++
	next, n := response{}, *cmp.Or(s.ErrorN, new(int))
	switch {
	case s.ErrorMode == "always", s.ErrorMode == "first_n" && s.calls <= n, s.ErrorMode == "after_n" && s.calls > n:
		next.Error = new(fmt.Sprintf("injected error in %s (call %d)", s.Name, s.calls))
	case len(s.Responses) > 0:
		next, s.Responses = s.Responses[0], s.Responses[1:]
	default:
		next.Text = s.fill(arguments)
	}

	result := textResult(cmp.Or(string(next.JSON), next.Text))
	if next.Error != nil {
		result.Content, result.IsError = textResult(*next.Error).Content, true
	} else if wire.Raw(next.JSON).Kind() == '{' {
		result.StructuredContent = next.JSON
	}
	return result
}

func (s *spec) fill(arguments wire.Object) string {
	sum, swaps := 0.0, []string{"{_args}", string(arguments.Raw())}
	for name, value := range arguments.All() {
		text := string(value)
		if value.Kind() == '"' {
			text = value.Text()
		} else if number, err := strconv.ParseFloat(text, 64); err == nil {
			sum += number
		}
		swaps = append(swaps, "{"+name+"}", text)
	}
	template := "{_args}"
	for name := range s.params().All() {
		if arguments.Get(name) != nil {
			template = "{" + name + "}"
		}
		break
	}
	return strings.NewReplacer(append(swaps, "{_sum}", strconv.FormatFloat(sum, 'f', -1, 64))...).Replace(*cmp.Or(s.Template, &template))
}
