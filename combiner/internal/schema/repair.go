// Package schema repairs tool definitions, so that one server's bad schema
// never costs a client its other tools: strict clients reject a whole list for
// one fault in it. A sound definition is left as it is, byte for byte, and $ref
// is never inlined.
package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// maxHoistBytes bounds what one hoist may copy. Nested ones multiply.
const maxHoistBytes = 64 << 10

// Fixes are the optional repairs of input schemas.
type Fixes struct {
	HoistAnyOfType      bool
	DropInvalidRequired bool
}

// ParseFixes reads the names that --schema-fix takes.
func ParseFixes(names []string) (fixes Fixes, err error) {
	for _, name := range names {
		switch name {
		case "anyof_type_hoist":
			fixes.HoistAnyOfType = true
		case "drop_invalid_required":
			fixes.DropInvalidRequired = true
		case "empty_object": // every schema gets this
		default:
			return fixes, fmt.Errorf("unknown schema fix %q; there are anyof_type_hoist, drop_invalid_required and empty_object", name)
		}
	}
	return fixes, nil
}

// Tool is a repaired definition.
type Tool struct {
	Item    wire.Object
	Mirrors []wire.Mirror
	// ModernOutput is set if the output schema allows more than objects, which
	// only the modern era permits.
	ModernOutput bool
}

// Repair mends a tool's definition from a server of the given era. The tool is
// usable even with an error, which says why its x-mcp-header annotations have
// been removed.
func Repair(item wire.Object, fixes Fixes, modern bool) (tool Tool, err error) {
	item = repairCommon(item)
	if support := item.At("execution", "taskSupport"); support != nil && !slices.Contains([]string{"forbidden", "optional", "required"}, support.Text()) {
		item = item.With("execution", item.Get("execution").Object().Without("taskSupport").Raw())
	}

	given := item.Get("inputSchema")
	item = item.Edit("inputSchema", func(input wire.Object) wire.Object {
		if fixes.DropInvalidRequired && input.Get("required").Kind() != '[' {
			input = input.Without("required")
		}
		if fixes.HoistAnyOfType && given.Mentions("anyOf") {
			input = rewrite(input, hoistAnyOfType)
		}
		if given.Mentions(mirrorKeyword) {
			if tool.Mirrors, err = mirrors(input); err != nil {
				input = rewrite(input, func(o wire.Object) wire.Object { return o.Without(mirrorKeyword) })
			}
		}
		return objectRoot(input).WithDefault("properties", wire.Raw("{}"))
	})

	if output := item.Get("outputSchema").Object(); output != nil {
		output = compilable(output)
		if kind := output.Get("type"); kind.Text() == "object" || kind == nil && !modern {
			output = objectRoot(output)
		} else {
			tool.ModernOutput = true
		}
		item = item.With("outputSchema", output.Raw())
	}
	tool.Item = item
	return tool, err
}

// RepairOther mends a prompt, a resource or a template.
func RepairOther(item wire.Object, list wire.List) wire.Object {
	item = repairCommon(item)
	if item.Get("name").Kind() != '"' {
		item = item.With("name", item.Get(list.Key()))
	}
	return item.With("arguments", item.Get("arguments").EditObjects(repairCommon))
}

// repairCommon mends the optional members that all listed items may have.
func repairCommon(item wire.Object) wire.Object {
	item = dropMistyped(item, itemKinds)
	if item.Get("annotations") != nil {
		item = item.Edit("annotations", func(annotations wire.Object) wire.Object { return dropMistyped(annotations, itemKinds) })
	}
	if slices.ContainsFunc(item.Get("icons").Objects(), func(icon wire.Object) bool { return icon.Get("src").Kind() != '"' }) {
		return item.Without("icons")
	}
	return item.With("icons", item.Get("icons").EditObjects(repairCommon))
}

// itemKinds returns the kinds that an optional member of an item, or of its
// annotations, icons or arguments, may have; "" if any.
func itemKinds(member string) string {
	switch member {
	case "size", "priority":
		return "0"
	case "title", "description", "mimeType", "lastModified", "theme":
		return `"`
	case "icons", "arguments", "audience", "sizes":
		return "["
	case "annotations", "execution", "outputSchema", "_meta":
		return "{"
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint", "required":
		return "tf"
	}
	return ""
}

// dropMistyped removes the members whose kind is not allowed for their name.
// Most are a null that stands for "absent".
func dropMistyped(o wire.Object, allowed func(name string) string) wire.Object {
	return o.Map(func(name string, value wire.Raw) wire.Raw {
		if kinds := allowed(name); kinds != "" && strings.IndexByte(kinds, value.Kind()) < 0 {
			return nil
		}
		return value
	})
}

// objectRoot gives a schema the top level that clients insist on.
func objectRoot(schema wire.Object) wire.Object {
	if schema.Get("type").Text() != "object" {
		schema = schema.With("type", wire.String("object"))
	}
	if schema.Get("properties") != nil {
		schema = schema.Edit("properties", func(properties wire.Object) wire.Object {
			return properties.Map(func(_ string, property wire.Raw) wire.Raw {
				switch property.Kind() {
				case '{':
					return property
				case 'f':
					return wire.Raw(`{"not":{}}`)
				}
				return wire.Raw("{}")
			})
		})
	}
	notText := func(v wire.Raw) bool { return v.Kind() != '"' }
	switch required := schema.Get("required"); required.Kind() {
	case '"':
		return schema.With("required", wire.Array(required))
	case '[':
		if names := required.Elements(); slices.ContainsFunc(names, notText) {
			return schema.With("required", wire.Array(slices.DeleteFunc(names, notText)...))
		}
		return schema
	}
	return schema.Without("required")
}

// hoistAnyOfType moves a type that stands beside anyOf, and the keywords that
// go with it, into the branches that have no type. Moonshot's API wants that.
func hoistAnyOfType(schema wire.Object) wire.Object {
	branches := schema.Get("anyOf").Elements()
	if schema.Get("type") == nil || len(branches) == 0 || len(branches)*schema.Size() > maxHoistBytes {
		return schema
	}
	moved := strings.Fields(`type items prefixItems minItems maxItems uniqueItems contains minLength maxLength pattern format
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf properties required additionalProperties patternProperties`)
	for i, raw := range branches {
		if branch := raw.Object(); branch != nil && branch.Get("type") == nil {
			for _, keyword := range moved {
				branch = branch.WithDefault(keyword, schema.Get(keyword))
			}
			branches[i] = branch.Raw()
		}
	}
	return schema.Without(moved...).With("anyOf", wire.Array(branches...))
}
