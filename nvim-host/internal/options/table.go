package options

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// table is a Lua table of options. Reading one removes it, so what is left is unknown.
type table struct {
	*Options
	prefix string
	values map[string]any
}

func newTable(o *Options, name string, value any) *table {
	values, isTable := value.(map[string]any)
	if list, isList := value.([]any); !isTable && value != nil && (!isList || len(list) > 0) { // an empty table is both
		o.warn("%s must be a table of names and values", cmp.Or(name, "setup's argument"))
	}
	return &table{o, strings.TrimPrefix(name+".", "."), values}
}

func (t *table) take(names ...string) (last any) {
	for _, name := range names {
		last = t.values[name]
		delete(t.values, name)
	}
	return last
}

func (t *table) table(name string) *table { return newTable(t.Options, t.prefix+name, t.take(name)) }

// get never shows a value in its warning, as some are secrets.
func (t *table) get[T any](name, expected string, valid func(T) bool) (_ T, given bool) {
	raw := t.take(name)
	if value, ok := raw.(T); ok && (valid == nil || valid(value)) {
		return value, true
	} else if raw != nil {
		t.warn("%s must be %s; using the default", t.prefix+name, expected)
	}
	return *new(T), false
}

func (t *table) text(name string) string {
	text, _ := t.get[string](name, "a string", nil)
	return text
}

func (t *table) level() string {
	choices := []string{"trace", "debug", "info", "warn", "error"}
	text, _ := t.get("level", "one of "+strings.Join(choices, ", "), func(text string) bool { return slices.Contains(choices, text) })
	return text
}

func (t *table) seconds(name string) time.Duration {
	seconds, _ := t.get(name, "a positive number of seconds", func(n float64) bool { return n > 0 })
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}

func (t *table) retired(name, why string) {
	if t.take(name) != nil {
		t.warn("%s does nothing: %s", t.prefix+name, why)
	}
}

func (t *table) done() {
	for _, name := range slices.Sorted(maps.Keys(t.values)) {
		t.warn("%s is not an option; see :help mcp-companion-options", t.prefix+name)
	}
}
