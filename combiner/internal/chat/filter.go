package chat

import (
	"fmt"
	"slices"
)

// Layer is who has set a part of a filter.
type Layer int

// The layers, from the most authority to the least.
const (
	Project Layer = iota // from the project's files, by the client's shim
	Host                 // over REST
	Agent                // through the meta-tools
)

func (l Layer) String() string { return [...]string{"project", "host", "agent"}[l] }

// TurnedOff tells the user or the model that l hides server.
func (l Layer) TurnedOff(server string) string {
	return fmt.Sprintf("server '%s' is turned off for this chat by its %s", server, l)
}

// Rule is one layer's say on which servers a chat sees. The zero value hides none.
type Rule struct {
	// Allow, if not nil, hides every other server, also those added later.
	Allow []string `json:"allow,omitzero"`
	Deny  []string `json:"deny,omitempty"`
}

func (r Rule) hides(server string) bool {
	return slices.Contains(r.Deny, server) || r.Allow != nil && !slices.Contains(r.Allow, server)
}

// Enable returns r with server no longer hidden.
func (r Rule) Enable(server string) Rule {
	r.Deny = slices.DeleteFunc(slices.Clone(r.Deny), func(denied string) bool { return denied == server })
	if r.hides(server) {
		r.Allow = append(slices.Clip(r.Allow), server)
	}
	return r
}

// Disable returns r with server hidden.
func (r Rule) Disable(server string) Rule {
	if !slices.Contains(r.Deny, server) {
		r.Deny = append(slices.Clip(r.Deny), server)
	}
	return r
}

// Filter is a chat's rules by [Layer], all of which must allow a server. The
// rules' lists are never modified.
type Filter [Agent + 1]Rule

// lostFilter stands in for a filter that is gone or cannot be read. It hides
// everything, since losing a filter must not lift it.
func lostFilter() Filter { return Filter{Host: {Allow: []string{}}} }

// Hides reports whether server is hidden, and by which layer; the highest, if several.
func (f *Filter) Hides(server string) (by Layer, hidden bool) {
	for layer := range f {
		if f[layer].hides(server) {
			return Layer(layer), true
		}
	}
	return 0, false
}

// Shows reports whether no layer hides server.
func (f *Filter) Shows(server string) bool {
	_, hidden := f.Hides(server)
	return !hidden
}

// Disabled returns the hidden ones of the configured servers, and any others
// that a rule names, sorted.
func (f *Filter) Disabled(configured []string) []string {
	disabled := append([]string{}, configured...)
	for _, rule := range f {
		disabled = append(disabled, rule.Deny...)
	}
	slices.Sort(disabled)
	return slices.DeleteFunc(slices.Compact(disabled), f.Shows)
}

// IsEmpty reports whether no layer has anything to say.
func (f *Filter) IsEmpty() bool {
	return !slices.ContainsFunc(f[:], func(r Rule) bool { return r.Allow != nil || len(r.Deny) > 0 })
}
