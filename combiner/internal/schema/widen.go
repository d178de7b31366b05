package schema

import (
	"slices"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// Admit returns an output schema that also takes objects with one more member,
// of any value. It returns nil if the schema has rules that an edit of its top
// level cannot be sure to relax: having none never makes a result invalid.
func Admit(schema wire.Raw, member string) wire.Raw {
	top := schema.Object()
	has := func(keywords ...string) bool {
		return slices.ContainsFunc(keywords, func(keyword string) bool { return top.Get(keyword) != nil })
	}
	switch properties := top.Get("properties").Object(); {
	case has("$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum",
		"propertyNames", "patternProperties", "maxProperties", "dependentSchemas", "dependencies"):
		return nil
	case has("additionalProperties", "unevaluatedProperties") || properties.Get(member) != nil:
		return top.With("properties", properties.With(member, wire.Raw("{}")).Raw()).Raw()
	}
	return schema
}
