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
	v, concepts := ix.vocabulary, ix.conceptsOf(text)
	terms := make([]term, len(concepts))
	for i := range concepts {
		terms[i] = concepts[i].own
	}
	for i, t := range terms {
		v.phrases(terms[i:], func(whole term, length int) {
			if v.allStop(terms[i : i+length]) { // "to do" says more than its words
				concepts = append(concepts, ix.conceptOf(whole))
			} else {
				ix.offerPhrase(concepts[i:i+length], whole)
			}
		})
		for _, part := range v.meanings[t].parts {
			if part != noTerm {
				c := ix.conceptOf(part)
				c.importance *= partImportance * concepts[i].importance
				concepts = append(concepts, c)
			}
		}
	}
	return query{distinct(concepts), slices.DeleteFunc(terms, v.isStop)}
}

// offerPhrase lets a phrase satisfy the concepts of all its words.
func (ix *Index) offerPhrase(concepts []concept, whole term) {
	for i := range concepts {
		c := &concepts[i]
		if ix.vocabulary.meanings[whole].listed {
			for j := range c.options {
				c.options[j].weight *= idiomWeight
			}
		}
		ix.offer(c, whole, 1)
	}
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
		for _, next := range meanings[l.to].links {
			// Two steps of mere likeness lead too far, and two of sameness cross an
			// abbreviation ("temp") from one of its senses to another.
			first, second := l.weight == sameWeight, next.weight == sameWeight
			if first != second || first && meanings[t].chinese {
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
