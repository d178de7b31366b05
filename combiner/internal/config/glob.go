package config

import (
	"path"
	"slices"
	"strings"
)

// Globs are patterns with *, ?, [abc] and [!abc], matched against a whole name.
type Globs []string

// Match reports whether any pattern matches name.
func (g Globs) Match(name string) bool { return g.Find(name) != "" }

// Find returns the first pattern that matches name, or "".
func (g Globs) Find(name string) string {
	i := slices.IndexFunc(g, func(pattern string) bool {
		matched, _ := match(pattern, name)
		return matched
	})
	if i < 0 {
		return ""
	}
	return g[i]
}

// match is path.Match for names: slash and backslash are ordinary characters,
// and a class is negated by "!".
func match(pattern, name string) (bool, error) {
	const slash = "\uF8FF" // private use, so no name has it
	if strings.ContainsAny(pattern, `\/[`) {
		for _, swap := range [...][2]string{{`\`, `\\`}, {"/", slash}, {"[^", `[\^`}, {"[!", "[^"}, {"-]", `\-]`}, {"[-", `[\-`}} {
			pattern = strings.ReplaceAll(pattern, swap[0], swap[1])
		}
	}
	return path.Match(pattern, strings.ReplaceAll(name, "/", slash))
}
