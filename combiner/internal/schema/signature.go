package schema

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// References can make a small schema stand for a vast type. What lies past one of
// these limits is shown as unknown.
const (
	maxSignatureDepth   = 12
	maxSignatureSchemas = 2000
	maxCommentBytes     = 400
)

// Signature returns a tool as a TypeScript function, which a model reads in fewer
// tokens than its schemas. output may be nil.
func Signature(name string, input, output wire.Raw) string {
	text := name + "(args: " + (&typist{root: input.Object(), comments: true}).typeOf(input, "").text + ")"
	if output != nil {
		text += ": " + (&typist{root: output.Object()}).typeOf(output, "").text
	}
	return text
}

// typist spells the types of one schema.
type typist struct {
	root     wire.Object
	comments bool // each property has a line, with its description

	depth, visited int
	targets        map[string]wire.Raw // of the references met so far
	within         []string            // the references being spelt
}

type spelling struct {
	text     string
	compound bool // it needs parentheses before [] and beside &
}

func (s spelling) operand() string {
	if s.compound {
		return "(" + s.text + ")"
	}
	return s.text
}

func join(operator string, parts []spelling) spelling {
	if len(parts) == 0 {
		return spelling{text: "unknown"}
	} else if len(parts) == 1 {
		return parts[0]
	}
	var texts []string
	for _, part := range parts {
		if operator == "&" {
			part.text = part.operand()
		}
		texts = append(texts, part.text)
	}
	texts = slices.Compact(texts)
	return spelling{strings.Join(texts, " "+operator+" "), len(texts) > 1}
}

func (t *typist) typeOf(value wire.Raw, indent string) spelling {
	if t.visited++; string(value) == "false" {
		return spelling{text: "never"}
	} else if t.depth >= maxSignatureDepth || t.visited > maxSignatureSchemas {
		return spelling{text: "unknown"}
	}
	t.depth++
	defer func() { t.depth-- }()
	schema := value.Object()
	each := func(keyword string) (types []spelling) {
		for _, element := range schema.Get(keyword).Elements() {
			types = append(types, t.typeOf(element, indent))
		}
		return types
	}
	all := slices.Concat([]spelling{t.own(schema, indent), t.referred(schema.Get("$ref").Text(), indent)}, each("allOf"))
	all = append(all, join("|", each("anyOf")), join("|", each("oneOf")))
	whole := join("&", slices.DeleteFunc(all, func(s spelling) bool { return s.text == "unknown" }))
	if schema.Get("nullable").True() {
		return join("|", []spelling{whole, {text: "null"}})
	}
	return whole
}

// own spells what a schema says without its combinations.
func (t *typist) own(schema wire.Object, indent string) spelling {
	var types []spelling
	literals := schema.Get("enum").Elements()
	if constant := schema.Get("const"); constant != nil {
		literals = []wire.Raw{constant}
	}
	for _, literal := range literals[:min(len(literals), max(0, maxSignatureSchemas-t.visited))] {
		types = append(types, spelling{text: string(literal.Canonical())})
	}
	if t.visited += len(literals); literals != nil {
		if len(types) < len(literals) {
			types = append(types, spelling{text: "unknown"})
		}
		return join("|", types)
	}

	names := append(schema.Get("type").Elements(), schema.Get("type"))
	if schema.Get("type") == nil && schema.Get("properties") != nil {
		names = []wire.Raw{wire.String("object")}
	}
	combined := schema.Get("anyOf") != nil || schema.Get("oneOf") != nil || schema.Get("allOf") != nil || schema.Get("$ref") != nil
	for _, name := range names {
		switch name := name.Text(); name {
		case "object":
			if !combined || len(schema.Get("properties").Object()) > 0 {
				types = append(types, spelling{text: t.object(schema, indent)})
			}
		case "array":
			types = append(types, spelling{text: t.array(schema, indent)})
		case "string", "number", "integer", "boolean", "null":
			types = append(types, spelling{text: name})
		}
	}
	return join("|", types)
}

// referred spells the target of a reference within the schema. One that contains
// itself goes by its name there.
func (t *typist) referred(ref, indent string) spelling {
	if slices.Contains(t.within, ref) {
		return spelling{text: key(ref[strings.LastIndex(ref, "/")+1:]) + " /* as above */"}
	}
	t.within = append(t.within, ref)
	defer func() { t.within = t.within[:len(t.within)-1] }()
	if target := t.target(ref); target != nil {
		return t.typeOf(target, indent)
	}
	return spelling{text: "unknown"}
}

func (t *typist) target(ref string) wire.Raw {
	target, known := t.targets[ref]
	if known || !strings.HasPrefix(ref, "#") {
		return target
	}
	pointer, _ := url.PathUnescape(ref)
	if path := strings.Split(pointer, "/")[1:]; len(path) == 0 {
		target = t.root.Raw()
	} else {
		for i := range path {
			path[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(path[i])
		}
		target = t.root.At(path...)
	}
	if t.targets == nil {
		t.targets = map[string]wire.Raw{}
	}
	t.targets[ref] = target
	return target
}

func (t *typist) array(schema wire.Object, indent string) string {
	var tuple []string
	for _, element := range append(schema.Get("prefixItems").Elements(), schema.Get("items").Elements()...) {
		tuple = append(tuple, t.typeOf(element, indent).text)
	}
	if tuple != nil {
		return "[" + strings.Join(tuple, ", ") + "]"
	}
	return t.typeOf(schema.Get("items"), indent).operand() + "[]"
}

func (t *typist) object(schema wire.Object, indent string) string {
	required := map[string]bool{}
	for _, name := range schema.Get("required").Elements() {
		required[name.Text()] = true
	}
	var members []string
	inner, commented := indent+"  ", false
	for name, property := range schema.Get("properties").Object().All() {
		if t.visited > maxSignatureSchemas {
			members = append(members, "/* and more */")
			break
		}
		member := key(name) + "?: "
		if required[name] {
			member = key(name) + ": "
		}
		member += t.typeOf(property, inner).text
		if comment := t.comment(property.Object()); comment != "" {
			// It belongs at the end of the member's first line.
			first, rest, several := strings.Cut(member, "\n")
			if member, commented = first+" // "+comment, true; several {
				member += "\n" + rest
			}
		}
		members = append(members, member)
	}
	if others := schema.Get("additionalProperties"); len(others.Object()) > 0 || others.True() && members == nil {
		members = append(members, "[key: string]: "+t.typeOf(others, inner).text)
	} else if others == nil && schema.Get("properties") == nil && t.depth > 1 {
		return "object"
	}
	if line := strings.Join(members, "; "); members == nil {
		return "{}"
	} else if !commented && !strings.Contains(line, "\n") {
		return "{ " + line + " }"
	}
	return "{\n" + inner + strings.Join(members, "\n"+inner) + "\n" + indent + "}"
}

// comment returns a property's description, and the constraints that a type cannot hold.
func (t *typist) comment(property wire.Object) string {
	if !t.comments {
		return ""
	}
	var constraints []string
	for keyword := range strings.FieldsSeq("default format pattern minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems") {
		if value := property.Get(keyword); value.Kind() != 0 && value.Kind() != 'n' {
			constraints = append(constraints, keyword+" "+plain.Start(string(value.Canonical()), maxCommentBytes))
		}
	}
	text := plain.Start(property.Get("description").Text(), maxCommentBytes)
	if constraints != nil {
		text += " (" + strings.Join(constraints, ", ") + ")"
	}
	return plain.Line(text)
}

// key returns a property's name, in quotes unless it is an identifier.
func key(name string) string {
	if name == "" || unicode.IsDigit(rune(name[0])) ||
		strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '$' }) {
		return string(wire.String(name))
	}
	return name
}

// Properties calls visit for each property of a schema and of its subschemas.
func Properties(schema wire.Object, visit func(name string, property wire.Object)) {
	walk(schema, nil, func(subschema wire.Object, path []string) wire.Object {
		if n := len(path); n >= 2 && path[n-2] == "properties" {
			visit(path[n-1], subschema)
		}
		return subschema
	})
}
