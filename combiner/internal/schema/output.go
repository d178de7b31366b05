package schema

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// compilable removes from an output schema the keywords that a validator cannot
// compile. The TypeScript SDK compiles every output schema as it lists tools,
// and gives up the whole list over one.
func compilable(root wire.Object) wire.Object {
	resolves := resolver(root.Raw())
	return rewrite(root, func(schema wire.Object) wire.Object {
		schema = dropMistyped(schema, keywordKinds).Map(func(keyword string, value wire.Raw) wire.Raw {
			switch {
			case keyword == "$ref" && !resolves(value.Text()),
				keyword == "type" && !isType(value),
				keyword == "pattern" && !isECMAScript(value.Text()),
				keyword == "enum" && len(value.Elements()) == 0,
				keyword == "id": // draft 4's $id
				return nil
			}
			return value
		})
		if schema.Get("type") == nil { // OpenAPI's keyword needs one
			return schema.Without("nullable")
		}
		return schema
	})
}

// keywordKinds returns the kinds that a keyword's value may have; "" if any.
func keywordKinds(keyword string) string {
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return "0"
	case "$ref", "pattern", "format":
		return `"`
	case "required", "enum", "allOf", "anyOf", "oneOf":
		return "["
	case "properties", "patternProperties":
		return "{"
	case "additionalProperties", "not":
		return "{tf"
	case "items":
		return "{[tf"
	}
	return ""
}

func isType(value wire.Raw) bool {
	if value.Kind() == '[' {
		return !slices.ContainsFunc(value.Elements(), func(v wire.Raw) bool { return v.Kind() == '[' || !isType(v) })
	}
	return slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, value.Text())
}

// isECMAScript rules out what Python and Go allow in a pattern and JavaScript,
// in Unicode mode, does not: their groups and flags, and escapes such as \Z or \_.
func isECMAScript(pattern string) bool {
	inClass, depth := false, 0
	for i := 0; i < len(pattern) && depth >= 0; i++ {
		rest := pattern[i+1:]
		switch c := pattern[i]; {
		case c == '\\':
			if rest == "" || !strings.ContainsAny(rest[:1], `^$\.*+?()[]{}|/dDwWsSbBfnrtvcxupPk0123456789`) && (!inClass || rest[0] != '-') {
				return false
			}
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(':
			if len(rest) > 1 && rest[0] == '?' && !strings.ContainsAny(rest[1:2], ":=!<") {
				return false
			}
			depth++
		case c == ')':
			depth--
		}
	}
	return !inClass && depth == 0
}

// resolver returns a test of whether a $ref leads to a place within root.
func resolver(root wire.Raw) func(ref string) bool {
	objects := map[*byte]wire.Object{} // so that many references into $defs scan it once
	return func(ref string) bool {
		ref, _ = url.PathUnescape(ref)
		pointer, isPointer := strings.CutPrefix(ref, "#/")
		if !isPointer { // an anchor, or a schema that names itself
			return ref == "#" || root.Mentions("$id") || strings.HasPrefix(ref, "#") && root.Mentions(ref[1:])
		}
		place := root
		for step := range strings.SplitSeq(pointer, "/") {
			if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(place.Elements()) {
				place = place.Elements()[index]
				continue
			}
			if objects[&place[0]] == nil {
				objects[&place[0]] = place.Object()
			}
			if place = objects[&place[0]].Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")); place == nil {
				return false
			}
		}
		return true
	}
}
