package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/printable"
)

// Dialog is one use of vim.ui: select if it has choices, open if it has a URL, and else input.
type Dialog struct {
	Prompt  string   `json:"prompt,omitempty"`
	Choices []string `json:"choices,omitempty"`
	Default string   `json:"default,omitempty"`
	URL     string   `json:"url,omitempty"`
}

// Dialogs puts servers' questions, and the daemon's consent prompts, to the user, one at a time.
type Dialogs struct {
	show func(ctx context.Context, dialog, answer any) error
	turn chan struct{}
}

// NewDialogs takes what shows a [Dialog]. Its answer is the text, the number of the
// choice from 1, or null if it was dismissed.
func NewDialogs(show func(ctx context.Context, dialog, answer any) error) *Dialogs {
	return &Dialogs{show, make(chan struct{}, 1)}
}

var errDismissed = errors.New("dismissed")

func (d *Dialogs) elicit(ctx context.Context, q *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	result, err := d.answer(ctx, q)
	if errors.Is(err, errDismissed) {
		return &mcp.ElicitResult{Action: "cancel"}, nil
	}
	return result, err
}

func (d *Dialogs) answer(ctx context.Context, q *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	var form jsonschema.Schema
	if text, _ := json.Marshal(q.RequestedSchema); q.RequestedSchema != nil { // it came from JSON
		if err := json.Unmarshal(text, &form); err != nil {
			return nil, err
		}
	}
	if len(form.Properties) == 0 {
		return d.confirm(ctx, q)
	}
	// The server's order is lost in go-sdk's map.
	names := slices.Concat(form.Required, slices.Sorted(maps.Keys(form.Properties)))
	content := map[string]any{}
	for i, name := range names {
		field, required := form.Properties[name], i < len(form.Required)
		if field == nil || slices.Index(names, name) < i {
			continue
		}
		prompt := q.Message
		if len(form.Properties) > 1 || field.Enum == nil || field.Description != "" { // a lone choice, as in a consent prompt, needs no label
			prompt += " — " + strings.TrimSuffix(cmp.Or(field.Title, name)+map[bool]string{false: " (optional)"}[required]+": "+field.Description, ": ")
		}
		if value, err := d.fill(ctx, prompt, field, required); err != nil {
			return nil, err
		} else if value != nil {
			content[name] = value
		}
	}
	return &mcp.ElicitResult{Action: "accept", Content: content}, nil
}

func (d *Dialogs) confirm(ctx context.Context, q *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	yes, result := "Accept", &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}
	if q.URL != "" {
		yes, result.Content = "Open it", nil
		if !strings.HasPrefix(q.URL, "https://") && !strings.HasPrefix(q.URL, "http://") { // the desktop would run whatever handles another scheme
			return &mcp.ElicitResult{Action: "decline"}, nil
		}
	}
	agreed, err := d.choose(ctx, q.Message+" "+q.URL, []choice{{yes, true}, {"Decline", false}})
	if err != nil || agreed == false {
		return &mcp.ElicitResult{Action: "decline"}, err
	} else if q.URL != "" {
		err = d.show(ctx, Dialog{URL: q.URL}, new(any))
	}
	return result, err
}

type choice struct {
	label string
	value any
}

func choicesOf(field *jsonschema.Schema) (choices []choice) {
	if field == nil {
		return nil
	} else if field.Type == "boolean" {
		return []choice{{"Yes", true}, {"No", false}}
	}
	labels, _ := field.Extra["enumNames"].([]any)
	for i, value := range field.Enum {
		if choices = append(choices, choice{fmt.Sprint(value), value}); i < len(labels) {
			choices[i].label = fmt.Sprint(labels[i])
		}
	}
	for _, option := range slices.Concat(field.OneOf, field.AnyOf) {
		if option != nil && option.Const != nil {
			choices = append(choices, choice{cmp.Or(option.Title, fmt.Sprint(*option.Const)), *option.Const})
		}
	}
	return choices
}

// fill asks for a field until its value is valid. That is nil for one that is left out.
func (d *Dialogs) fill(ctx context.Context, prompt string, field *jsonschema.Schema, required bool) (value any, _ error) {
	rules, err := field.Resolve(nil)
	if err != nil {
		return nil, err
	}
	choices := choicesOf(field)
	if !required && choices != nil {
		choices = append(choices, choice{"Skip", nil})
	}
	for asked := prompt; ; {
		switch {
		case field.Type == "array":
			value, err = d.chooseSeveral(ctx, asked, field)
		case choices != nil:
			value, err = d.choose(ctx, asked, choices)
		default:
			value, err = d.input(ctx, asked, field)
		}
		if err != nil || !required && (value == nil || value == "") {
			return nil, err
		} else if err = rules.Validate(value); err == nil {
			return value, nil
		} else if chosen, isList := value.([]any); isList && len(chosen) == 0 && !required {
			return nil, nil
		}
		asked = prompt + " (" + strings.TrimPrefix(err.Error(), "validating root: ") + ")"
	}
}

func oneLine(text string) string { return printable.Line(strings.Join(strings.Fields(text), " ")) }

func (d *Dialogs) choose(ctx context.Context, prompt string, choices []choice) (any, error) {
	dialog := Dialog{Prompt: oneLine(prompt)}
	for _, choice := range choices {
		dialog.Choices = append(dialog.Choices, oneLine(choice.label))
	}
	var number int
	if err := d.show(ctx, dialog, &number); err != nil || number < 1 || number > len(choices) {
		return nil, cmp.Or(err, errDismissed)
	}
	return choices[number-1].value, nil
}

func (d *Dialogs) chooseSeveral(ctx context.Context, prompt string, field *jsonschema.Schema) (any, error) {
	var defaults []any
	_ = json.Unmarshal(field.Default, &defaults) // there may be none
	choices, ticked := choicesOf(field.Items), map[int]bool{}
	for i, choice := range choices {
		ticked[i] = slices.ContainsFunc(defaults, func(value any) bool { return jsonschema.Equal(value, choice.value) })
	}
	for {
		boxes, chosen := []choice{}, []any{}
		for i, option := range choices {
			if boxes = append(boxes, choice{map[bool]string{false: "[ ] ", true: "[x] "}[ticked[i]] + option.label, i}); ticked[i] {
				chosen = append(chosen, option.value)
			}
		}
		picked, err := d.choose(ctx, prompt, append(boxes, choice{"Done", nil}))
		i, isBox := picked.(int)
		if !isBox {
			return chosen, err
		}
		ticked[i] = !ticked[i]
	}
}

func (d *Dialogs) input(ctx context.Context, prompt string, field *jsonschema.Schema) (any, error) {
	dialog := Dialog{Prompt: oneLine(prompt) + ": "}
	if json.Unmarshal(field.Default, &dialog.Default) != nil {
		dialog.Default = string(field.Default)
	}
	dialog.Default = printable.Line(dialog.Default)
	var text *string
	if err := d.show(ctx, dialog, &text); err != nil || text == nil {
		return nil, cmp.Or(err, errDismissed)
	}
	var number float64
	if (field.Type == "number" || field.Type == "integer") && json.Unmarshal([]byte(*text), &number) == nil {
		return number, nil
	}
	return *text, nil
}
