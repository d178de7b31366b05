package catalog

import (
	"sync"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/schema"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// tool is what is worked out from a tool's definition when first needed.
type tool struct {
	definition wire.Object // as the server lists it

	digesting, compiling sync.Once
	digest               string
	input, output        schema.Validator
}

// Definition returns the tool as its server lists it, with sorted keys.
func (t *tool) Definition() wire.Raw { return t.definition.Raw().Canonical() }

// Digest stands for the tool's definition in grants and pins.
func (t *tool) Digest() string {
	t.digesting.Do(func() { t.digest = t.Definition().Digest() })
	return t.digest
}

func (e *Entry) compiled() *tool {
	e.compiling.Do(func() {
		e.input, e.output = schema.Compile(e.Item.Get("inputSchema")), schema.Compile(e.Item.Get("outputSchema"))
	})
	return e.tool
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
	if !modern && e.modernOutput { // this client was not shown the schema
		return nil
	}
	return e.compiled().output.Check(content)
}
