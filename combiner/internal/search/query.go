package search

import "slices"

// concept is one word of a query.
type concept struct {
	own        term // noTerm if it is unknown
	importance float32
	options    []link // the terms that satisfy it and that some tool has
}

// query is what a client asks for.
type query struct {
	concepts []concept // distinct, and each with an option
	phrase   []term    // its words in their order, but stop words
}

// quotes reports whether the query has the words of a phrase in a row.
func (q *query) quotes(phrase []term) bool {
	for rest := q.phrase; len(phrase) > 1 && len(rest) >= len(phrase); rest = rest[1:] {
		if slices.Equal(rest[:len(phrase)], phrase) {
			return true
		}
	}
	return false
}

func (ix *Index) parse(text string) query {
	concepts := ix.conceptsOf(text)
	terms := make([]term, len(concepts))
	for i := range concepts {
		terms[i] = concepts[i].own
	}
	for i := range terms {
		ix.vocabulary.phrases(terms[i:], func(whole term, length int) {
			if ix.vocabulary.allStop(terms[i : i+length]) { // "to do" says more than its words
				concepts = append(concepts, ix.conceptOf(whole))
				concepts[len(concepts)-1].importance *= fragmentImportance
				return
			}
			for j := i; j < i+length; j++ {
				ix.offer(&concepts[j], whole, 1)
			}
		})
	}
	return query{distinct(concepts), slices.DeleteFunc(terms, ix.vocabulary.isStop)}
}

// distinct merges the concepts of one term, and drops those that no tool satisfies.
func distinct(concepts []concept) []concept {
	kept := concepts[:0]
	for _, c := range concepts {
		first := slices.IndexFunc(kept, func(d concept) bool { return d.own == c.own })
		if c.own != noTerm && first >= 0 {
			kept[first].importance = max(kept[first].importance, c.importance)
			for _, option := range c.options {
				kept[first].options = strengthen(kept[first].options, option)
			}
		} else if len(c.options) > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

// conceptOf returns the concept of a term.
func (ix *Index) conceptOf(t term) concept {
	c := concept{own: t, importance: 1}
	if ix.vocabulary.meanings[t].stop {
		c.importance = stopImportance
	}
	ix.offer(&c, t, 1)
	return c
}

// offer lets a term satisfy c, and whatever the lexicon has for that term.
func (ix *Index) offer(c *concept, t term, weight float32) {
	meanings := ix.vocabulary.meanings
	ix.allow(c, t, weight)
	ix.allow(c, meanings[t].verb, weight*relatedWeight)
	for _, l := range meanings[t].links {
		ix.allow(c, l.to, weight*l.weight)
		if l.weight == sameWeight {
			for _, next := range meanings[l.to].links {
				ix.allow(c, next.to, weight*l.weight*next.weight)
			}
		}
	}
}

// allow lets one term satisfy c.
func (ix *Index) allow(c *concept, t term, weight float32) {
	if len(ix.postings[t]) > 0 {
		c.options = strengthen(c.options, link{t, weight})
	}
}
