package search

import "slices"

const (
	maxConcepts = 64 // of a query; the rest is ignored
	maxRepairs  = 12 // unknown words of a query that are split or respelt
	maxJoined   = 4  // words in one that is written without separators
	minPrefix   = 4  // bytes of a word that is taken for the start of another
)

// What a guess at a word is worth.
const (
	repairWeight     = 0.8
	completionWeight = 0.6 // "calcu" for "calculate"
	relativeWeight   = 0.4 // "calculator" for "calc", which is a known word too
)

// How much a word of the query matters, where most matter 1.
const (
	stopImportance     = 0.15 // also that of a number
	fragmentImportance = 0.5  // two unspaced characters, which may be no word
)

// concept is one word of a query.
type concept struct {
	own        term // noTerm if it is unknown
	importance float32
	options    []link // the terms that satisfy it and that some tool has
}

// parse returns the distinct concepts of a query.
func (ix *Index) parse(query string) []concept {
	concepts := ix.conceptsOf(query)
	terms := make([]term, len(concepts))
	for i := range concepts {
		terms[i] = concepts[i].own
	}
	for i := range concepts {
		ix.vocabulary.phrases(terms[i:], func(whole term, length int) {
			for j := i; j < i+length; j++ {
				ix.offer(&concepts[j], whole, 1)
			}
		})
	}

	distinct := concepts[:0]
	for _, c := range concepts {
		first := slices.IndexFunc(distinct, func(d concept) bool { return d.own == c.own })
		if c.own != noTerm && first >= 0 {
			for _, option := range c.options {
				distinct[first].options = strengthen(distinct[first].options, option)
			}
		} else if len(c.options) > 0 {
			distinct = append(distinct, c)
		}
	}
	return distinct
}

// conceptsOf returns a concept for each word of a query, in their order.
func (ix *Index) conceptsOf(query string) []concept {
	v, repairs := ix.vocabulary, 0
	concepts := make([]concept, 0, 8)
	for word := range words(query) {
		if isUnspaced(word) {
			concepts = ix.appendUnspaced(concepts, word)
		} else if t := v.find(word); t != noTerm {
			concepts = append(concepts, ix.known(word, t))
		} else if repairs++; repairs <= maxRepairs && !isNumber(word) {
			concepts = ix.appendUnknown(concepts, word)
		}
		if len(concepts) >= maxConcepts {
			return concepts[:maxConcepts]
		}
	}
	return concepts
}

func isNumber(word string) bool { return classOf(rune(word[0])) == digit }

// conceptOf returns the concept of a term.
func (ix *Index) conceptOf(t term) concept {
	c := concept{own: t, importance: 1}
	if ix.vocabulary.meanings[t].stop {
		c.importance = stopImportance
	}
	ix.offer(&c, t, 1)
	return c
}

// known returns the concept of a word whose term is t.
func (ix *Index) known(word string, t term) concept {
	c := ix.conceptOf(t)
	if isNumber(word) {
		c.importance = stopImportance
	}
	if c.importance == 1 && len(word) >= minPrefix {
		for _, longer := range ix.speller.completions(word) {
			ix.allow(&c, ix.vocabulary.byWord[longer], relativeWeight)
		}
	}
	return c
}

func (ix *Index) appendUnspaced(concepts []concept, run string) []concept {
	for _, piece := range ix.vocabulary.segment(run) {
		if t := ix.vocabulary.byWord[piece.text]; t != noTerm {
			c := ix.conceptOf(t)
			if !piece.entry {
				c.importance *= fragmentImportance
			}
			concepts = append(concepts, c)
		}
	}
	return concepts
}

// appendUnknown adds what a word may mean that neither a tool nor the lexicon has.
func (ix *Index) appendUnknown(concepts []concept, word string) []concept {
	v := ix.vocabulary
	c := concept{importance: 1}
	for _, repaired := range ix.speller.repairs(word) {
		ix.offer(&c, v.byWord[repaired], repairWeight)
	}
	if len(c.options) == 0 {
		if parts := v.split(word, maxJoined); parts != nil {
			for _, part := range parts {
				concepts = append(concepts, ix.conceptOf(part))
			}
			return concepts
		}
	}
	if len(word) >= minPrefix-1 {
		for _, longer := range ix.speller.completions(word) {
			ix.allow(&c, v.byWord[longer], completionWeight)
		}
	}
	return append(concepts, c)
}

// offer lets a term satisfy c, and whatever the lexicon has for that term.
func (ix *Index) offer(c *concept, t term, weight float32) {
	meanings := ix.vocabulary.meanings
	ix.allow(c, t, weight)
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
