package catalog

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// legal replaces each character that model APIs refuse in a tool's name.
func legal(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

// suffix returns an underscore and eight digits that stand for parts.
func suffix(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("_%x", sum[:4])
}

// labels returns the sources' names made legal. Where two would be alike but
// for case, which a URI's host does not keep, all but one that was legal and
// lower-case to begin with get a suffix.
func labels(sources []Source) []string {
	uses := map[string]int{}
	for _, source := range sources {
		uses[strings.ToLower(legal(source.Def.Name))]++
	}
	found := make([]string, len(sources))
	for i, source := range sources {
		name := source.Def.Name
		found[i] = legal(name)
		if folded := strings.ToLower(found[i]); uses[folded] > 1 && name != folded {
			found[i] += suffix(name)
		}
	}
	return found
}

// plainName returns the name of a tool or prompt if no other wants it.
func plainName(section *Section, own string, maxName int) string {
	if own != "" && legal(own) == own && len(section.prefix)+len(own) <= maxName {
		return section.prefix + own
	}
	return hashedName(section, own, maxName, "")
}

// hashedName returns a legal name that depends on nothing but the server's
// name, the item's and the limit. If it must be cut, the prefix gives way
// first, down to a third of the room.
func hashedName(section *Section, own string, maxName int, salt string) string {
	end, name, prefix := suffix(section.Def.Name, own+salt), legal(own), section.prefix
	room := maxName - len(end)
	if keep := max(room-len(name), room/3); len(prefix) > keep {
		prefix = prefix[:keep-1] + "_"
	}
	return prefix + name[:min(len(name), room-len(prefix))] + end
}

// freeName is hashedName, salted if even that is taken.
func freeName(taken map[string]*Entry, section *Section, own string, maxName int) string {
	for salt := ""; ; salt += "\x00" {
		name := hashedName(section, own, maxName, salt)
		if _, used := taken[name]; !used {
			return name
		}
	}
}
