package schema_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/schema"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func repair(member, text string, fixes ...string) string {
	parsed, _ := schema.ParseFixes(fixes)
	tool, _ := schema.Repair(wire.Raw(`{"name":"t","`+member+`":`+text+`}`).Object(), parsed, false)
	return string(tool.Item.Get(member))
}

func TestSoundSchemasAreUntouched(t *testing.T) {
	const sound = `{ "$defs": {"a/b": {"$anchor":"node", "items": {"$ref": "#/$defs/a~1b"}}}, "type": "object",
		"properties": {"id": {"anyOf": [ {"$ref":"#node"} , {"pattern":"^[\\w\\-]+(?:\\.\\d)?$"} ], "default": {"type": 1}}, "x": {"$ref":"#/properties/id/anyOf/1"}} }`
	for _, member := range []string{"inputSchema", "outputSchema"} {
		if got := repair(member, sound, "anyof_type_hoist", "drop_invalid_required", "empty_object"); got != sound {
			t.Errorf("%s became %s", member, got)
		}
	}
}

func TestRepairs(t *testing.T) {
	const root = `{"type":"object","properties":`
	for _, c := range [][4]string{
		{"inputSchema", `null`, root + `{}}`},
		{"inputSchema", `{"properties":[],"type":"array"}`, `{"properties":{},"type":"object"}`},
		{"inputSchema", root + `{"a":true,"b":false},"required":"a"}`, root + `{"a":{},"b":{"not":{}}},"required":["a"]}`},
		{"inputSchema", root + `{},"required":{}}`, root + `{}}`},
		{"inputSchema", root + `{},"required":"a"}`, root + `{}}`, "drop_invalid_required"},
		{"inputSchema", root + `{"a":{"type":"array","minItems":1,"title":"A","anyOf":[{"minItems":2},{"type":"null"}]}}}`,
			root + `{"a":{"title":"A","anyOf":[{"minItems":2,"type":"array"},{"type":"null"}]}}}`, "anyof_type_hoist"},
		{"inputSchema", root + `{"a":{"items":{"type":"string","x-mcp-header":"A"}}}}`, root + `{"a":{"items":{"type":"string"}}}}`},
		{"outputSchema", `{"title":"T"}`, `{"title":"T","type":"object"}`},
		{"outputSchema", root + `{"a":{"type":"str","required":true,"pattern":"(?i)a","title":"A"},"b":{"$ref":"#/gone"}}}`, root + `{"a":{"title":"A"},"b":{}}}`},
		{"outputSchema", `null`, ``},
		{"annotations", `{"readOnlyHint":null,"title":"T","x":null}`, `{"title":"T","x":null}`},
	} {
		var fixes []string
		if c[3] != "" {
			fixes = c[3:]
		}
		if got := repair(c[0], c[1], fixes...); got != c[2] {
			t.Errorf("%s\n got %s\nwant %s", c[1], got, c[2])
		}
	}
}

func TestMirrors(t *testing.T) {
	for properties, want := range map[string]string{
		`"a":{"properties":{"b":{"type":"integer","x-mcp-header":"b-id"}}}`:                 "[{Mcp-Param-B-Id [a b]}] false",
		`"x-mcp-header":{"type":"string"}`:                                                  "[] false",
		`"a":{"type":"number","x-mcp-header":"A"}`:                                          "[] true",
		`"a":{"type":"string","x-mcp-header":"A: b"}`:                                       "[] true",
		`"a":{"anyOf":[{"type":"string","x-mcp-header":"A"}]}`:                              "[] true",
		`"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`: "[] true",
	} {
		tool, err := schema.Repair(wire.Raw(`{"inputSchema":{"properties":{`+properties+`}}}`).Object(), schema.Fixes{}, true)
		if got := fmt.Sprint(tool.Mirrors, err != nil); got != want {
			t.Errorf("%s: got %s", properties, got)
		}
	}
}

func FuzzRepair(f *testing.F) {
	f.Add([]byte(`{"inputSchema":{"type":"a","anyOf":[{},1],"x-mcp-header":1},"outputSchema":{"$ref":"#/0/a","pattern":"\\"},"icons":[1]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		raw, err := wire.Check(text)
		if err != nil {
			return
		}
		tool, _ := schema.Repair(raw.Object(), schema.Fixes{HoistAnyOfType: true}, false)
		if tool.Item.At("inputSchema", "type").Text() != "object" || tool.Item.At("inputSchema", "properties").Kind() != '{' || !json.Valid(tool.Item.Raw()) {
			t.Fatalf("repaired to %s", tool.Item.Raw())
		}
		if again, _ := schema.Repair(tool.Item, schema.Fixes{}, false); !bytes.Equal(again.Item.Get("inputSchema"), tool.Item.Get("inputSchema")) {
			t.Fatalf("a second repair gave %s", again.Item.Raw())
		}
	})
}

func TestPatternsThatJavaScriptAcceptsAreKept(t *testing.T) {
	for kept, patterns := range map[bool][]string{
		true:  {`^[a-zA-Z0-9_-]{1,64}$`, `^(?:\d{4}-\d{2})|(?<n>[^\s@\]]+?)\.\p{L}$`, `^(?!\.)[A-Za-z0-9_'+\-\.]*[-+a-z0-9-_]@[\w.-]+\/\u00e9(a|)`},
		false: {`[\w-.]`, `^{.*}$`, `(?i)a`, `a\Z`, `\-`, `a++`, `(a`, `a)(`, `[a`, `*a`},
	} {
		for _, pattern := range patterns {
			text := `{"type":"object","propertyNames":{"pattern":` + string(wire.String(pattern)) + `}}`
			if got := repair("outputSchema", text); (got == text) != kept {
				t.Errorf("%s became %s", pattern, got)
			}
		}
	}
}
