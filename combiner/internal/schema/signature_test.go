package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func TestSignature(t *testing.T) {
	for property, want := range map[string]string{
		`{}`:                                `unknown`,
		`{"type":["string","null"]}`:        `string | null`,
		`{"type":"string","nullable":true}`: `string | null`,
		`{"const":3}`:                       `3`,
		`{"type":"array","items":{"anyOf":[{"type":"string"},{"enum":[1]}]}}`: `(string | 1)[]`,
		`{"type":"array"}`: `unknown[]`,
		`{"type":"array","prefixItems":[{"type":"number"},false]}`: `[number, never]`,
		`{"type":"object"}`: `object`,
		`{"type":"object","additionalProperties":{"type":"integer"}}`:             `{ [key: string]: integer }`,
		`{"properties":{"a-b":{"type":"boolean"}},"required":["a-b"]}`:            `{ "a-b": boolean }`,
		`{"allOf":[{"$ref":"#/$defs/a~1b"},{"oneOf":[{"const":1},{"const":2}]}]}`: `number & (1 | 2)`,
		`{"$ref":"#/$defs/Tree"}`:              `{ kids?: Tree /* as above */[] }`,
		`{"$ref":"https://example.com/other"}`: `unknown`,
	} {
		input := `{"type":"object","required":["p"],"properties":{"p":` + property + `},` +
			`"$defs":{"a/b":{"type":"number"},"Tree":{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/Tree"}}}}}}`
		if got := Signature("t", wire.Raw(input), nil); got != "t(args: { p: "+want+" })" {
			t.Errorf("%s gives %s, want %s", property, got, want)
		}
	}

	const documented = `{"type":"object","properties":{"o":{"description":"Two\nlines","properties":{"n":{"type":"integer","default":1,"maximum":9}}}}}`
	want := "t(args: {\n  o?: { // Two lines\n    n?: integer // (default 1, maximum 9)\n  }\n}): { o?: { n?: integer } }"
	if got := Signature("t", wire.Raw(documented), wire.Raw(documented)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestASignatureStaysSmallWhenReferencesMultiply(t *testing.T) {
	var levels []string
	for level := range 30 {
		next := strings.Repeat(fmt.Sprintf(`,{"$ref":"#/$defs/%d"}`, level+1), 20)
		levels = append(levels, fmt.Sprintf(`"%d":{"type":"array","prefixItems":[%s]}`, level, next[1:]))
	}
	if got := Signature("t", wire.Raw(`{"$ref":"#/$defs/0","$defs":{`+strings.Join(levels, ",")+`}}`), nil); len(got) > 64<<10 {
		t.Errorf("it has %d bytes", len(got))
	}
}

func FuzzSignature(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a":{"$ref":"#"},"b":{"enum":["x",{}],"description":"\n"},"":{"$ref":"#/properties/b"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if input, err := wire.Check([]byte(text)); err == nil {
			if got := Signature("t", input, nil); !strings.HasPrefix(got, "t(args: ") || !strings.HasSuffix(got, ")") {
				t.Errorf("%s gives %s", text, got)
			}
		}
	})
}
