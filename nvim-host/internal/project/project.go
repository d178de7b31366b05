// Package project edits the lists of servers in a project's .mcp-companion.json, and
// leaves its other keys, its comments and its layout as they are.
package project

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/tailscale/hujson"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// The keys of the two lists.
const (
	allowed  = "allowed_servers"
	disabled = "disabled_servers"
)

const byteOrderMark = "\uFEFF"

// File is the one that is in force for a folder.
type File struct {
	Name         string // from the folder that it was sought in
	Exists       bool
	OtherClients bool // it has entries for other kinds of client

	path  string
	mark  string // what stood before the JSON
	root  hujson.Value
	owner *hujson.Object // of the lists that bind this editor's chats
	lists map[string][]string
}

// Open reads the nearest file at or above dir. If there is none, it begins one in dir.
func Open(dir, client string) (*File, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	f := &File{path: filepath.Join(dir, control.ProjectFile)}
	from := dir
	for child := ""; dir != child && !f.Exists; dir, child = filepath.Dir(dir), dir {
		if _, err := os.Lstat(filepath.Join(dir, control.ProjectFile)); !errors.Is(err, fs.ErrNotExist) {
			f.path, f.Exists = filepath.Join(dir, control.ProjectFile), true
		}
	}
	f.Name, _ = filepath.Rel(from, f.path) // the one is at or above the other
	if err := f.read(client); err != nil {
		return nil, fmt.Errorf("%s is left as it is: %w", f.Name, err)
	}
	return f, nil
}

func (f *File) read(client string) (err error) {
	var data []byte
	if info, _ := os.Lstat(f.path); info != nil && !info.Mode().IsRegular() { // a repository's link could lead to any file of the user's
		return errors.New("it is not a regular file")
	} else if f.Exists {
		if data, err = os.ReadFile(f.path); err != nil {
			return err
		}
	}
	if rest, marked := bytes.CutPrefix(data, []byte(byteOrderMark)); marked {
		data, f.mark = rest, byteOrderMark
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{\n}\n")
	}
	if f.root, err = hujson.Parse(data); err != nil {
		return err
	}
	if adapters := f.root.Find("/adapters"); adapters != nil {
		entries, _ := adapters.Value.(*hujson.Object)
		f.OtherClients = entries != nil && slices.ContainsFunc(entries.Members, func(m hujson.ObjectMember) bool { return text(m.Name) != client })
	}
	for _, at := range []string{"/adapters/" + client, ""} {
		if value := f.root.Find(at); value != nil && len(f.lists) == 0 {
			if f.owner, _ = value.Value.(*hujson.Object); f.owner == nil {
				return errors.New("expected an object")
			} else if f.lists, err = readLists(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func readLists(owner *hujson.Value) (map[string][]string, error) {
	lists := map[string][]string{}
	for _, key := range []string{allowed, disabled} {
		if value := owner.Find("/" + key); value != nil {
			var names []string
			standard := value.Clone()
			if standard.Standardize(); json.Unmarshal(standard.Pack(), &names) != nil {
				return nil, fmt.Errorf("%s is not a list of names", key)
			} else if names != nil {
				lists[key] = names
			}
		}
	}
	return lists, nil
}

// Set has the file show or hide a server, and reports whether that is a change.
func (f *File) Set(server string, show bool) (changed bool) {
	allow, limited := f.lists[allowed]
	without := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == server })
	}
	denied, left := slices.Contains(f.lists[disabled], server), limited && !slices.Contains(allow, server)
	if denied && show {
		f.set(disabled, without(f.lists[disabled]))
	}
	switch {
	case left && show:
		f.set(allowed, append(allow, server))
	case show || denied || left:
	case limited:
		f.set(allowed, without(allow))
	default:
		f.set(disabled, append(f.lists[disabled], server))
	}
	return show == (denied || left)
}

// Replace has the file show and hide these servers, by one list: "allowed", "disabled",
// or the "shortest". Names that are neither, being other people's servers, stay in that list.
func (f *File) Replace(shown, hidden []string, format string) (key string, _ error) {
	key, other, names := allowed, disabled, shown
	if format == "disabled" || format == "shortest" && len(hidden) < len(shown) {
		key, other, names = disabled, allowed, hidden
	} else if format != "allowed" && format != "shortest" {
		return "", fmt.Errorf("%q is not shortest, allowed or disabled", format)
	}
	strangers := slices.DeleteFunc(slices.Clone(f.lists[key]), func(name string) bool {
		return slices.Contains(shown, name) || slices.Contains(hidden, name)
	})
	if i := f.index(other); i >= 0 && f.index(key) < 0 {
		f.owner.Members[i].Name.Value = hujson.String(key)
	} else if i >= 0 {
		f.owner.Members = slices.Delete(f.owner.Members, i, i+1)
	}
	delete(f.lists, other)
	f.set(key, slices.Concat(names, strangers))
	return key, nil
}

// text returns a member's name, or an element of a list that has been read.
func text(value hujson.Value) string { return value.Value.(hujson.Literal).String() }

func (f *File) index(key string) int {
	return slices.IndexFunc(f.owner.Members, func(m hujson.ObjectMember) bool { return text(m.Name) == key })
}

// set gives a list these names. Those that it has already keep their places and comments.
func (f *File) set(key string, names []string) {
	f.lists[key] = names
	if f.index(key) < 0 {
		indent := hujson.Extra("\n  ")
		if len(f.owner.Members) > 0 {
			indent = spacing(f.owner.Members[0].Name.BeforeExtra)
		}
		member := hujson.ObjectMember{Name: hujson.Value{BeforeExtra: indent, Value: hujson.String(key)}, Value: hujson.Value{BeforeExtra: hujson.Extra(" ")}}
		f.owner.Members = slices.Insert(f.owner.Members, 0, member)
	}
	value := &f.owner.Members[f.index(key)].Value
	list, _ := value.Value.(*hujson.Array)
	if list == nil {
		list = new(hujson.Array)
	}
	gap := hujson.Extra(" ")
	if n := len(list.Elements); n > 0 && bytes.Contains(list.Elements[n-1].BeforeExtra, []byte("\n")) {
		gap = spacing(list.Elements[n-1].BeforeExtra)
	}
	has := func(name string) func(hujson.Value) bool {
		return func(element hujson.Value) bool { return text(element) == name }
	}
	list.Elements = slices.DeleteFunc(list.Elements, func(element hujson.Value) bool {
		return !slices.Contains(names, text(element))
	})
	for _, name := range names {
		if !slices.ContainsFunc(list.Elements, has(name)) {
			list.Elements = append(list.Elements, hujson.Value{BeforeExtra: gap, Value: hujson.String(name)})
		}
	}
	if len(list.Elements) > 0 && string(list.Elements[0].BeforeExtra) == " " {
		list.Elements[0].BeforeExtra = nil
	}
	value.Value = list
}

// spacing returns the line break and indentation that extra ends with.
func spacing(extra hujson.Extra) hujson.Extra {
	if breaks := regexp.MustCompile(`\r?\n[ \t]*`).FindAll(extra, -1); breaks != nil {
		return slices.Clone(breaks[len(breaks)-1])
	}
	return hujson.Extra(" ")
}

// Write replaces the file, whole or not at all.
func (f *File) Write() error {
	return renameio.WriteFile(f.path, append([]byte(f.mark), f.root.Pack()...), 0o644, renameio.WithTempDir(filepath.Dir(f.path)))
}
