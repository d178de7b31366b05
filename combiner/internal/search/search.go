// Package search ranks tools by the words of a query, with no network and no model.
//
//	ix := search.NewIndex(tools)
//	for _, i := range ix.Search("remove a folder", 10, nil) {
//		fmt.Println(tools[i].Name)
//	}
//
// A word stands for a term: its stem. Each word of a query becomes a concept,
// the terms that would satisfy it: its own, its synonyms and translations from
// the files in lexicon/, and repairs if it is misspelt. A tool earns the BM25F
// score of its best term for each concept, a little for its other terms, and
// more if the query has its name.
//
// Every table is built by NewIndex, so a program that never searches pays nothing.
package search

import (
	"sync"
	"unicode/utf8"
)

// What lies beyond these limits is ignored, so that no tool or query is slow to read.
const (
	maxName        = 256  // bytes of a name or title
	maxDescription = 4096 // bytes of a description
	maxParameters  = 4096 // bytes of all of a tool's parameter texts, and of their names
	maxQuery       = 2048 // bytes of a query
	maxWord        = 40   // bytes of a word; a longer one is a key or a digest
)

// Tool is what is searched.
type Tool struct {
	Name               string // as published, e.g. github_search_code
	Server             string // e.g. github
	Own                string // the server's own name, e.g. search_code or searchCode
	Title, Description string
	Parameters         []Parameter // nested ones flattened
}

// Parameter is one input of a tool.
type Parameter struct {
	Name string
	Text string // its description and enum values
}

// Index is immutable, and safe for concurrent use.
type Index struct {
	vocabulary *vocabulary
	speller    *speller
	postings   [][]posting // by term
	names      []names     // by tool
	servers    servers
	byName     map[string][]int32
	tallies    sync.Pool // of *tally
}

// NewIndex indexes tools. It does not keep the slice.
func NewIndex(tools []Tool) *Index {
	v := newVocabulary()
	v.learn()
	documents := make([]document, len(tools))
	for i := range tools {
		documents[i] = v.read(&tools[i])
	}
	v.findCompounds()
	v.findDoers()

	ix := &Index{vocabulary: v, speller: newSpeller(v), postings: invert(v, documents), servers: groupByServer(tools)}
	ix.addNames(tools, documents)
	ix.tallies.New = ix.newTally
	return ix
}

// servers numbers the servers.
type servers struct {
	of    []int32   // by tool
	sizes []float32 // by server: how many tools it has
}

func groupByServer(tools []Tool) servers {
	s, numbers := servers{of: make([]int32, len(tools))}, map[string]int32{}
	for i := range tools {
		number, known := numbers[tools[i].Server]
		if !known {
			number = int32(len(s.sizes))
			numbers[tools[i].Server], s.sizes = number, append(s.sizes, 0)
		}
		s.of[i] = number
		s.sizes[number]++
	}
	return s
}

// clip returns the whole characters among the first limit bytes of text.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for back := 1; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}
