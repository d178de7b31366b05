package catalog

import (
	"cmp"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// ReaderPrefix starts the name of each [Reader].
const ReaderPrefix = "read_"

// Reader is a tool of ours that reads a resource, for the models whose clients cannot.
type Reader struct {
	*Entry                         // its definition as a tool; Own is the server's URI
	URI      string                // as published
	Template *uritemplate.Template // nil unless URI is one, whose variables are the tool's parameters
	Required []string              // those of them that the URI cannot do without
}

// readers is all of a catalog's readers.
type readers struct {
	list   []*Reader
	byName map[string]*Reader
}

// Readers returns a reader for each resource and template.
func (c *Catalog) Readers() []*Reader { return c.readers().list }

// Reader returns the reader with this name, or nil.
func (c *Catalog) Reader(name string) *Reader {
	if !strings.HasPrefix(name, ReaderPrefix) {
		return nil
	}
	return c.readers().byName[name]
}

// makeReaders names each read_<server>_<resource>. Where that is too long, a
// tool's, or wanted twice, it ends in a hash of the URI.
func (c *Catalog) makeReaders(maxName int) *readers {
	all, wanted := &readers{byName: map[string]*Reader{}}, map[string]int{}
	for _, section := range c.Sections {
		for _, list := range []wire.List{wire.Resources, wire.Templates} {
			for _, resource := range section.Entries[list] {
				if reader := newReader(resource, list); reader != nil {
					words := strings.FieldsFunc(strings.ToLower(legal(resource.Item.Get("name").Text())), func(r rune) bool { return r == '_' || r == '-' })
					reader.Published = ReaderPrefix + strings.Join(append([]string{section.label}, words...), "_")
					reader.ReadsAs = ReaderPrefix + strings.Join(words, "_")
					all.list = append(all.list, reader)
					wanted[reader.Published]++
				}
			}
		}
	}
	for _, reader := range all.list {
		name := reader.Published
		if _, taken := c.routes[wire.Tools][name]; taken || wanted[name] > 1 || len(name) > maxName {
			end := suffix(reader.Server, reader.Own, reader.Template != nil)
			name = name[:min(len(name), maxName-len(end))] + end
		}
		reader.Published, reader.Item, all.byName[name] = name, reader.Item.With("name", wire.String(name)), reader
	}
	return all
}

// newReader returns a reader that has no name yet, or nil for a malformed template.
func newReader(resource *Entry, list wire.List) *Reader {
	reader := &Reader{Entry: &Entry{Server: resource.Server, Own: resource.Own}, URI: resource.Published}
	variables, parameters := wire.Object{}, wire.Object{}.With("type", wire.String("object"))
	if list == wire.Templates {
		var err error
		if reader.Template, err = uritemplate.New(reader.URI); err != nil {
			return nil
		}
		for _, name := range reader.Template.Varnames() {
			variables = variables.With(name, wire.Raw(`{"type":"string"}`))
			if isRequired(reader.URI, name) {
				reader.Required = append(reader.Required, name)
			}
		}
	}
	if parameters = parameters.With("properties", variables.Raw()); reader.Required != nil {
		parameters = parameters.With("required", wire.Marshal(reader.Required))
	}
	verb := "Read the resource "
	if strings.HasPrefix(resource.Own, WidgetScheme) {
		verb = "Open, in the user's browser, the interactive widget "
	}
	about := cmp.Or(resource.Item.Get("description").Text(), resource.Item.Get("title").Text())
	reader.Item = wire.Object{}.With("name", wire.String("")).
		With("description", wire.String(strings.TrimSpace(verb+reader.URI+". "+about))).
		With("inputSchema", parameters.Raw()).
		With("annotations", wire.Raw(`{"readOnlyHint":true}`))
	return reader
}

// isRequired reports whether a variable is in an expression with no operator, or
// with "+". The others bring their own separator, and so can be left out.
func isRequired(template, name string) bool {
	for _, rest := range strings.Split(template, "{")[1:] {
		expression, _, _ := strings.Cut(rest, "}")
		for variable := range strings.SplitSeq(strings.TrimPrefix(expression, "+"), ",") {
			if variable, _, _ = strings.Cut(strings.TrimSuffix(variable, "*"), ":"); variable == name && strings.IndexAny(expression, "#./;?&") != 0 {
				return true
			}
		}
	}
	return false
}
