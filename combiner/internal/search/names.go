package search

import (
	"cmp"
	"slices"
	"strings"
)

// names is what a tool is called.
type names struct {
	published, own string
	squashed       [2]spelling // published and own
	ownTerms       []term
	serverTerms    []term // but stop words
	phrase         []term // ownTerms but stop words
}

func (ix *Index) addNames(tools []Tool, documents []document) {
	ix.names = make([]names, len(tools))
	ix.byName = make(map[string][]int32, 2*len(tools))
	for i := range tools {
		n := &ix.names[i]
		*n = names{
			published: tools[i].Name, own: ownName(&tools[i]),
			ownTerms: documents[i][nameField], serverTerms: slices.DeleteFunc(documents[i][serverField], ix.vocabulary.isStop),
			phrase: slices.DeleteFunc(slices.Clone(documents[i][nameField]), ix.vocabulary.isStop),
		}
		for j, name := range []string{n.published, n.own} {
			key := squash(clip(name, maxName))
			n.squashed[j] = spelling{key, lettersOf(key)}
			if j == 0 || key != n.squashed[0].word {
				ix.byName[key] = append(ix.byName[key], int32(i))
			}
		}
	}
}

// named returns the visible tools that query is a name of: exactly, then but
// for case and separators, and a published name before an own one.
func (ix *Index) named(query string, visible func(i int) bool) (found []int) {
	key, trimmed := squash(clip(query, maxName)), strings.TrimSpace(query)
	const unlike = 4
	order := func(i int) int {
		switch n := &ix.names[i]; {
		case n.published == query || n.published == trimmed:
			return 0
		case n.own == query || n.own == trimmed:
			return 1
		case key == "":
			return unlike
		case n.squashed[0].word == key:
			return 2
		}
		return 3
	}
	for _, tool := range ix.byName[key] {
		if i := int(tool); order(i) != unlike && (visible == nil || visible(i)) {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(order(a), order(b)) })
	return found
}
