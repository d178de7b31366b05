package catalog

import (
	"crypto/sha256"
	"fmt"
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

// Digest returns the [Digest] of the tool's definition.
func (t *tool) Digest() string {
	t.digesting.Do(func() { t.digest = Digest(t.Definition()) })
	return t.digest
}

// Digest stands for a definition in grants and pins. They are stored, so it must
// stay the same from one version to the next.
func Digest(definition wire.Raw) string { return fmt.Sprintf("%x", sha256.Sum256(definition)) }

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
	if !modern && e.legacyItem != nil { // this client was not shown the schema
		return nil
	}
	return e.compiled().output.Check(content)
}
