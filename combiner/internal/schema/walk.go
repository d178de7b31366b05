package schema

import (
	"slices"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// maxWalkDepth bounds the path to a subschema; each level is scanned once more.
const maxWalkDepth = 128

// walk replaces each subschema, and then schema itself, with edit's result. The
// path holds the member names from the root. Data, as under default or enum, is not visited.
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
		switch kind := value.Kind(); {
		case holdsSchemasByName(keyword) && kind == '{':
			return value.Object().Map(func(name string, member wire.Raw) wire.Raw { return visit(member, keyword, name) }).Raw()
		case !holdsSchemas(keyword):
			return value
		case kind != '[':
			return visit(value, keyword)
		}
		return value.EditObjects(func(element wire.Object) wire.Object {
			return walk(element, append(slices.Clip(path), keyword), edit)
		})
	}), path)
}

// rewrite is walk for an edit that does not care where it is.
func rewrite(schema wire.Object, edit func(wire.Object) wire.Object) wire.Object {
	return walk(schema, nil, func(o wire.Object, _ []string) wire.Object { return edit(o) })
}

func holdsSchemasByName(keyword string) bool {
	switch keyword {
	case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
		return true
	}
	return false
}

// holdsSchemas reports whether keyword's value is a schema or an array of them.
func holdsSchemas(keyword string) bool {
	switch keyword {
	case "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "unevaluatedItems",
		"contains", "additionalProperties", "unevaluatedProperties", "propertyNames":
		return true
	}
	return false
}
