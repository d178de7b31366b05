package search

import (
	"slices"
	"strings"

	"github.com/kljensen/snowball/english"
)

const (
	minPart = 2 // bytes of a word that is looked for inside another
	minDoer = 6 // bytes of a word whose "-er" may be an ending
)

// term stands for all the forms of a word, or for a phrase.
type term int32

// noTerm is the term of an unknown word. It also parts texts, so that no phrase spans two.
const noTerm term = 0

// link leads from a term of a query to one that a tool may use in its place.
type link struct {
	to     term
	weight float32
}

// meaning is what is known of a term.
type meaning struct {
	links   []link
	parts   [2]term // of a compound, such as file and name
	verb    term    // of a doer: split, for splitter
	stop    bool    // it says little by itself
	listed  bool    // the lexicon has it
	chinese bool    // its links are its translations
	starts  bool    // it is the first of some pair
}

// vocabulary has the words of the lexicon and of the tools. Only NewIndex adds to it.
type vocabulary struct {
	meanings   []meaning // by term
	spellings  []string  // the words but unspaced ones, as first met
	byWord     map[string]term
	byStem     map[string]term
	pairs      map[[2]term]term // what two terms in a row amount to
	simplified map[rune]rune    // by traditional Chinese character
}

func newVocabulary() *vocabulary {
	return &vocabulary{
		meanings:   make([]meaning, noTerm+1),
		byWord:     map[string]term{},
		byStem:     map[string]term{},
		pairs:      map[[2]term]term{},
		simplified: map[rune]rune{},
	}
}

func stem(word string) string {
	if !isASCII(word) {
		return word
	}
	return english.Stem(word, true)
}

// find returns the term of any form of a known word, or noTerm.
func (v *vocabulary) find(word string) term {
	if t, known := v.byWord[word]; known {
		return t
	}
	return v.byStem[stem(word)]
}

// add returns the term of word, a new one if need be.
func (v *vocabulary) add(word string) term {
	if t, known := v.byWord[word]; known {
		return t
	}
	word = strings.Clone(word) // or it would keep a whole description alive
	if isUnspaced(word) {
		t := v.newTerm()
		v.byWord[word], v.meanings[t].chinese = t, true
		return t
	}
	root := stem(word)
	t, known := v.byStem[root]
	if !known {
		t = v.newTerm()
		v.byStem[root] = t
	}
	v.spell(word, t)
	return t
}

func (v *vocabulary) spell(word string, t term) {
	v.byWord[word] = t
	v.spellings = append(v.spellings, word)
}

func (v *vocabulary) newTerm() term {
	v.meanings = append(v.meanings, meaning{})
	return term(len(v.meanings) - 1)
}

func (v *vocabulary) addPair(first, second, whole term) {
	v.pairs[[2]term{first, second}] = whole
	v.meanings[first].starts = true
}

// phrases calls found with each phrase or compound that terms start with, and its length.
func (v *vocabulary) phrases(terms []term, found func(whole term, length int)) {
	whole := terms[0]
	for i := 1; i < len(terms) && v.meanings[whole].starts; i++ {
		if whole = v.pairs[[2]term{whole, terms[i]}]; whole != noTerm {
			found(whole, i+1)
		}
	}
}

func (v *vocabulary) isStop(t term) bool { return v.meanings[t].stop }

func (v *vocabulary) allStop(terms []term) bool {
	return !slices.ContainsFunc(terms, func(t term) bool { return !v.meanings[t].stop })
}

// findCompounds relates each word that is two others joined to those two.
func (v *vocabulary) findCompounds() {
	for _, word := range v.spellings {
		whole, evenest := v.byWord[word], minPart
		for cut := minPart; cut <= len(word)-minPart; cut++ {
			first := v.byWord[word[:cut]]
			if first == noTerm || first == whole {
				continue
			}
			second := v.byWord[word[cut:]]
			if second == noTerm {
				continue
			}
			if v.pairs[[2]term{first, second}] == noTerm {
				v.addPair(first, second, whole)
			}
			if shorter := min(cut, len(word)-cut); shorter > evenest {
				v.meanings[whole].parts, evenest = [2]term{first, second}, shorter
			}
		}
	}
}

// findDoers relates words such as "reader" and "splitter" to their verbs, which the stemmer does not.
func (v *vocabulary) findDoers() {
	for _, word := range v.spellings {
		if doer, verb := v.byWord[word], v.verbOf(word); verb != noTerm && verb != doer {
			v.meanings[doer].verb = verb
		}
	}
}

// verbOf returns the word of the lexicon that a doer is named after, or noTerm.
func (v *vocabulary) verbOf(word string) term {
	if len(word) < minDoer || !strings.HasSuffix(word, "er") && !strings.HasSuffix(word, "or") {
		return noTerm
	}
	// The stemmer knows how "-ing" changes the end of a verb, and "-er" does the same.
	if verb := v.byStem[stem(word[:len(word)-2]+"ing")]; v.meanings[verb].listed && !v.isStop(verb) {
		return verb
	}
	return noTerm
}

// split returns the fewest known words, at most limit, that word is made of, or nil.
func (v *vocabulary) split(word string, limit int) []term {
	if t := v.byWord[word]; t != noTerm && (len(word) > minPart || v.meanings[t].listed) {
		return []term{t}
	}
	var best []term
	for cut := len(word) - minPart; cut >= minPart && limit > 1; cut-- {
		if first := v.split(word[:cut], 1); first != nil {
			if rest := v.split(word[cut:], limit-1); rest != nil {
				best, limit = slices.Concat(first, rest), len(rest)
			}
		}
	}
	return best
}
