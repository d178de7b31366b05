package schema

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const mirrorKeyword = "x-mcp-header"

// mirrors returns the arguments that an input schema wants repeated in headers.
func mirrors(input wire.Object) (found []wire.Mirror, err error) {
	walk(input, nil, func(schema wire.Object, path []string) wire.Object {
		if name := schema.Get(mirrorKeyword); name != nil && err == nil {
			mirror := wire.Mirror{Header: http.CanonicalHeaderKey(wire.HeaderParamPrefix + name.Text()), Path: propertyPath(path)}
			switch {
			case !wire.ValidHeaderName(name.Text()):
				err = fmt.Errorf("%s %.60s is not a header's name", mirrorKeyword, name)
			case mirror.Path == nil:
				err = fmt.Errorf("%s %.60s is not reached through properties alone", mirrorKeyword, name)
			case !isPrimitive(schema.Get("type")):
				err = fmt.Errorf("%s %.60s is not on a string, integer or boolean", mirrorKeyword, name)
			case slices.ContainsFunc(found, func(other wire.Mirror) bool { return other.Header == mirror.Header }):
				err = fmt.Errorf("%s %.60s is used twice", mirrorKeyword, name)
			}
			found = append(found, mirror)
		}
		return schema
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// propertyPath returns the names in a path of the form properties/a/properties/b, or nil.
func propertyPath(path []string) (names []string) {
	for step := range slices.Chunk(path, 2) {
		if len(step) < 2 || step[0] != "properties" {
			return nil
		}
		names = append(names, step[1])
	}
	return names
}

func isPrimitive(kind wire.Raw) bool {
	if kind.Kind() == '[' { // such as ["string","null"]
		return !slices.ContainsFunc(kind.Elements(), func(v wire.Raw) bool { return v.Text() != "null" && !isPrimitive(v) })
	}
	return slices.Contains([]string{"string", "integer", "boolean"}, kind.Text())
}
