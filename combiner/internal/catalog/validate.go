package catalog

import (
	"sync"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/schema"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// validators are a tool's schemas, compiled when first needed and then kept.
type validators struct {
	once          sync.Once
	input, output schema.Validator
}

func (e *Entry) compiled() *validators {
	v := e.validators
	v.once.Do(func() {
		v.input, v.output = schema.Compile(e.Item.Get("inputSchema")), schema.Compile(e.Item.Get("outputSchema"))
	})
	return v
}

// CheckArguments validates a call's arguments against the tool's input schema.
func (e *Entry) CheckArguments(arguments wire.Raw) error {
	if arguments == nil || arguments.Kind() == 'n' {
		arguments = wire.Raw("{}")
	}
	return e.compiled().input.Check(arguments)
}

// CheckOutput validates structured content against the tool's output schema.
func (e *Entry) CheckOutput(content wire.Raw, modern bool) error {
	if !modern && e.legacyItem != nil { // this client was not shown the schema
		return nil
	}
	return e.compiled().output.Check(content)
}
