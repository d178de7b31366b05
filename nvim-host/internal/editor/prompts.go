package editor

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/link"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/printable"
)

// Each argument is shortened by itself, so that a long one cannot hide another.
const (
	shownValueRunes  = 200
	shownClientRunes = 24
)

func (c *call) admissionPrompt() link.Prompt {
	extent := "Allow this chat from now on?"
	if c.caller.Chat == "" {
		extent = "It has no chat to be remembered by. Allow this one call?"
	}
	return link.Prompt{Title: "Lend this editor?", Lines: []string{
		c.client() + " wants to use this editor, but was not started from it.",
		"",
		"  Its first call:     " + c.name,
		"  Working directory:  " + printable.Line(c.policy.Cwd),
		"",
		extent,
		"Your auto_approve settings still decide what it must ask for.",
	}}
}

// callPrompt shows the arguments as the agent wrote them, and in full where they lead.
func (c *call) callPrompt(places []string) link.Prompt {
	lines := []string{c.client() + " wants to run " + c.name + "."}
	section := func(heading string, items []string) {
		if len(items) > 0 {
			lines = append(append(lines, "", heading), items...)
		}
	}
	var inside, outside, arguments []string
	for _, place := range places {
		if c.isOutside(place) {
			outside = append(outside, "  "+describe(place, place))
		} else {
			inside = append(inside, "  "+describe(place, c.shortName(place)))
		}
	}
	var values map[string]any
	_ = json.Unmarshal(c.arguments, &values) // they have passed the tool's schema, or there are none
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var value strings.Builder
		encoder := json.NewEncoder(&value)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(values[name]) // it came from JSON
		arguments = append(arguments, "  "+printable.Line(name+": "+shorten(strings.TrimSpace(value.String()), shownValueRunes)))
	}

	if len(outside) > 0 && c.tier != write && c.caller.Chat != "" {
		outside = append(outside, "If you allow it, this chat may read the same again without asking.")
	}
	if c.project == "" {
		section("Not in a project (the working directory is "+printable.Line(c.policy.Cwd)+"):", outside)
	} else {
		section("Outside the working directory:", outside)
	}
	section("Affects:", inside)
	section("Arguments:", arguments)
	return link.Prompt{Title: "Allow " + c.name + "?", Lines: lines}
}

func describe(place, name string) string {
	if disk.IsDir(place) {
		name += " (a directory)"
	}
	return printable.Line(name)
}

func (c *call) client() string {
	return printable.Line(shorten(cmp.Or(c.caller.Client, "An agent"), shownClientRunes))
}

// shortName returns a place as the user would type it.
func (c *call) shortName(place string) string {
	if relative, err := filepath.Rel(c.project, place); err == nil && disk.Within(c.project, place) {
		return relative
	}
	return cmp.Or(place, "[No Name]")
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit/2]) + "…" + string(runes[len(runes)-limit/2:])
	}
	return text
}
