package search

import "strings"

const (
	maxConcepts     = 64 // of a query; the rest is ignored
	maxRepairs      = 12 // unknown words of a query that are split or respelt
	maxJoined       = 4  // words in one that is written without separators
	minPrefix       = 4  // bytes of a known word that may be the start of another
	minAbbreviation = 3  // bytes of an unknown one
)

// What a guess at a word is worth.
const (
	repairWeight      = 0.8 // divided by the number of edits
	firstLetterWeight = 0.6 // times that, if it changes the first letter
	idiomWeight       = 0.6 // "sheet" by itself, for "balance sheet"
	completionWeight  = 0.6 // "calcu" for "calculate"
	relativeWeight    = 0.4 // "calculator" for "calc", which is a known word too
)

// How much a word of the query matters, where most matter 1.
const (
	stopImportance     = 0.15 // also that of a number
	partImportance     = 0.2  // "file" in "filename"
	literalImportance  = 0.3  // inside a path or URL
	fragmentImportance = 0.5  // two unspaced characters, which may be no word
)

// conceptsOf returns a concept for each word of a query, in their order.
func (ix *Index) conceptsOf(query string) []concept {
	p := parser{Index: ix, concepts: make([]concept, 0, 8)}
	for text := range strings.FieldsSeq(query) {
		start := len(p.concepts)
		p.read(text)
		if kind := literalKind(text); kind != "" {
			for i := range p.concepts[start:] {
				p.concepts[start+i].importance *= literalImportance
			}
			p.read(kind)
		}
	}
	return p.concepts
}

// parser turns words into concepts.
type parser struct {
	*Index
	concepts []concept
	unknown  int    // how many words were
	previous string // the word of the last concept, if it is all of one
}

func (p *parser) read(text string) {
	for word := range words(text) {
		if len(p.concepts) >= maxConcepts {
			return
		}
		before := len(p.concepts)
		if isUnspaced(word) {
			p.addUnspaced(word)
		} else if t := p.vocabulary.find(word); t != noTerm {
			p.addKnown(word, t)
		} else {
			p.addUnknown(word)
		}
		if len(p.concepts) != before+1 {
			word = ""
		} else if p.previous != "" {
			p.join(word)
		}
		p.previous = word
	}
}

// join lets the last two words stand for one, if either is no word by itself.
// The vocabulary's pairs cover the other case.
func (p *parser) join(word string) {
	last := p.concepts[len(p.concepts)-2:]
	if last[0].own == noTerm || last[1].own == noTerm {
		if whole := p.vocabulary.find(p.previous + word); whole != noTerm {
			p.offer(&last[0], whole, 1)
			p.offer(&last[1], whole, 1)
		}
	}
}

func isNumber(word string) bool { return classOf(rune(word[0])) == digit }

// addKnown adds a word whose term is t.
func (p *parser) addKnown(word string, t term) {
	c := p.conceptOf(t)
	if isNumber(word) {
		c.importance = stopImportance
	}
	if c.importance == 1 && len(word) >= minPrefix {
		for _, longer := range p.speller.completions(word) {
			p.allow(&c, p.vocabulary.byWord[longer], relativeWeight)
		}
	}
	p.concepts = append(p.concepts, c)
}

func (p *parser) addUnspaced(run string) {
	for _, piece := range p.vocabulary.segment(run) {
		if t := p.vocabulary.byWord[piece.text]; t != noTerm && len(p.concepts) < maxConcepts {
			c := p.conceptOf(t)
			if !piece.entry {
				c.importance *= fragmentImportance
			}
			p.concepts = append(p.concepts, c)
		}
	}
}

// addUnknown adds what a word may mean that neither a tool nor the lexicon has.
func (p *parser) addUnknown(word string) {
	v, c := p.vocabulary, concept{importance: 1}
	if p.unknown++; p.unknown > maxRepairs || isNumber(word) {
		p.concepts = append(p.concepts, c)
		return
	}
	p.offer(&c, v.verbOf(word), verbWeight)
	repairs, edits := p.speller.repairs(word)
	if len(word) > 2*minPart && (len(repairs) == 0 || edits > 1) {
		parts := v.split(word, maxJoined)
		if parts == nil {
			parts = v.split(strings.TrimSuffix(word, "s"), maxJoined)
		}
		if parts != nil {
			for _, part := range parts {
				p.concepts = append(p.concepts, p.conceptOf(part))
			}
			return
		}
	}
	for _, repaired := range repairs {
		weight := repairWeight / float32(edits)
		if repaired[0] != word[0] { // few typos are there; more likely it is another word
			weight *= firstLetterWeight
		}
		p.offer(&c, v.byWord[repaired], weight)
	}
	if len(word) >= minAbbreviation {
		for _, longer := range p.speller.completions(word) {
			p.allow(&c, v.byWord[longer], completionWeight)
		}
	}
	p.concepts = append(p.concepts, c)
}
