package schema

import (
	"encoding/json"
	"errors"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// Validator checks values against one schema. The zero value accepts anything.
type Validator struct{ resolved *jsonschema.Resolved }

// Compile returns a validator. A schema that is absent, or that the library
// cannot compile, accepts anything: the server still has the last word.
func Compile(text wire.Raw) Validator {
	var schema jsonschema.Schema
	if json.Unmarshal(text, &schema) != nil {
		return Validator{}
	}
	resolved, _ := schema.Resolve(nil)
	return Validator{resolved}
}

// Check returns the reason why value does not fit the schema, or nil.
func (v Validator) Check(value wire.Raw) error {
	if v.resolved == nil {
		return nil
	} else if value == nil {
		return errors.New("there is no structured content")
	}
	var decoded any
	if err := json.Unmarshal(value, &decoded); err != nil {
		return err
	}
	return v.resolved.Validate(decoded)
}
