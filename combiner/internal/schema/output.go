package schema

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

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
			case keyword == "patternProperties":
				return value.Object().Map(func(pattern string, property wire.Raw) wire.Raw {
					if !isECMAScript(pattern) {
						return nil
					}
					return property
				}).Raw()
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
	case "properties", "patternProperties", "dependencies":
		return "{"
	case "uniqueItems", "nullable":
		return "tf"
	case "additionalProperties", "additionalItems", "propertyNames", "contains", "not", "if", "then", "else":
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

// isECMAScript rules out what other languages allow in a pattern and JavaScript,
// in Unicode mode, does not: their groups and flags, escapes such as \Z or \_,
// brackets that stand for themselves, and a range from or to a class such as \w.
func isECMAScript(pattern string) bool {
	return patternGrammar().MatchString(pattern) && balanced(pattern)
}

var patternGrammar = sync.OnceValue(func() *regexp.Regexp {
	const (
		class  = `\\[dDwWsS]|\\[pP]\{[\w=]+\}`
		single = `\\[$^\\.*+?()[\]{}|/bfnrtv0]|\\c[A-Za-z]|\\x[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\u\{[[:xdigit:]]+\}`
		member = `(?:[^\\\]-]|\\-|` + single + `)`
		set    = `\[\^?-?(?:` + member + `(?:-` + member + `-?)?|` + class + `)*-?\]`
		repeat = `(?:(?:[*+?]|\{\d+(?:,\d*)?\})\??)?`
		atom   = `[^\\()[\]{}*+?]|\)|\\[B1-9]|\\k<\w+>|` + class + `|` + single + `|` + set
		group  = `\((?:\?(?:[:=!]|<[=!]|<\w+>))?`
	)
	return regexp.MustCompile(`^(?:(?:` + atom + `)` + repeat + `|` + group + `)*$`)
})

// balanced reports whether the parentheses outside a pattern's sets pair up.
func balanced(pattern string) bool {
	inSet, depth := false, 0
	for i := 0; i < len(pattern) && depth >= 0; i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inSet || c == '[':
			inSet = c != ']'
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return depth == 0
}

// resolver returns a test of whether a $ref leads to a place within root.
func resolver(root wire.Raw) func(ref string) bool {
	names := map[string]bool{}
	if root.Mentions("$id") || root.Mentions("$anchor") {
		rewrite(root.Object(), func(schema wire.Object) wire.Object {
			id := schema.Get("$id").Text()
			names[id], names[path.Base(id)], names["#"+schema.Get("$anchor").Text()] = true, true, true
			return schema
		})
	}
	objects := map[*byte]wire.Object{} // so that many references into $defs scan it once
	return func(ref string) bool {
		ref, _ = url.PathUnescape(ref)
		pointer, isPointer := strings.CutPrefix(ref, "#/")
		if !isPointer { // an anchor, or a schema that names itself
			base, _, _ := strings.Cut(ref, "#")
			return ref == "#" || names[ref] || base != "" && names[base]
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
