package schema

import (
	"slices"
	"strconv"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// maxWalkDepth bounds the path to a subschema; each level is scanned once more.
const maxWalkDepth = 128

// walk replaces each subschema, and then schema itself, with edit's result. The
// path holds the steps from the root. Data, as under default or enum, is not visited.
func walk(schema wire.Object, path []string, edit func(schema wire.Object, path []string) wire.Object) wire.Object {
	if len(path) > maxWalkDepth {
		return schema
	}
	visit := func(value wire.Raw, steps ...string) wire.Raw {
		if value.Kind() != '{' {
			return value
		}
		return walk(value.Object(), slices.Concat(path, steps), edit).Raw()
	}
	return edit(schema.Map(func(keyword string, value wire.Raw) wire.Raw {
		switch keyword {
		case "default", "const", "enum", "examples":
			return value
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			if value.Kind() != '{' {
				return value
			}
			return value.Object().Map(func(name string, member wire.Raw) wire.Raw { return visit(member, keyword, name) }).Raw()
		}
		elements := value.Elements()
		if !slices.ContainsFunc(elements, func(v wire.Raw) bool { return v.Kind() == '{' }) {
			return visit(value, keyword)
		}
		for i, element := range elements {
			elements[i] = visit(element, keyword, strconv.Itoa(i))
		}
		return wire.Array(elements...)
	}), path)
}

// rewrite is walk for an edit that does not care where it is.
func rewrite(schema wire.Object, edit func(wire.Object) wire.Object) wire.Object {
	return walk(schema, nil, func(o wire.Object, _ []string) wire.Object { return edit(o) })
}
