package search

import (
	_ "embed"
	"iter"
	"slices"
	"strings"
)

// Each file of the lexicon starts by explaining its format.
var (
	//go:embed lexicon/forms.txt
	formsFile string
	//go:embed lexicon/stop.txt
	stopFile string
	//go:embed lexicon/same.txt
	sameFile string
	//go:embed lexicon/abbreviations.txt
	abbreviationsFile string
	//go:embed lexicon/verbs.txt
	verbsFile string
	//go:embed lexicon/nouns.txt
	nounsFile string
	//go:embed lexicon/software.txt
	softwareFile string
	//go:embed lexicon/life.txt
	lifeFile string
	//go:embed lexicon/topics.txt
	topicsFile string
	//go:embed lexicon/chinese.txt
	chineseFile string
	//go:embed lexicon/traditional.txt
	traditionalFile string
)

// What a word is worth in place of the one asked for, which is worth 1.
const (
	sameWeight    = 0.95
	synonymWeight = 0.65
	relatedWeight = 0.5
)

// learn reads the lexicon.
func (v *vocabulary) learn() {
	for line := range lines(formsFile) {
		t := v.newTerm()
		for word := range strings.FieldsSeq(line) {
			v.spell(word, t)
		}
	}
	for line := range lines(stopFile) {
		for word := range strings.FieldsSeq(line) {
			t := v.add(word)
			v.meanings[t].stop = true
		}
	}
	for line := range lines(traditionalFile) {
		for pair := range strings.FieldsSeq(line) {
			characters := []rune(pair)
			v.simplified[characters[0]] = characters[1]
		}
	}
	for line := range lines(sameFile, abbreviationsFile) {
		group := v.addList(line)
		v.link(group, group, sameWeight)
	}
	for line := range lines(verbsFile, nounsFile, softwareFile, lifeFile) {
		synonyms, related, _ := strings.Cut(line, ">")
		group := v.addList(synonyms)
		v.link(group, group, synonymWeight)
		v.link(group, v.addList(related), relatedWeight)
	}
	for line := range lines(topicsFile) {
		things, topics, _ := strings.Cut(line, ">")
		v.link(v.addList(things), v.addList(topics), relatedWeight)
	}
	for line := range lines(chineseFile) {
		for entry := range strings.SplitSeq(line, ";") {
			chinese, english, _ := strings.Cut(entry, "=")
			v.link(v.addList(chinese), v.addList(english), sameWeight)
		}
	}
	for t := range v.meanings[1:] {
		v.meanings[t+1].listed = true
	}
}

// lines yields the lines of some files but comments and empty ones.
func lines(files ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, file := range files {
			for line := range strings.Lines(file) {
				if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !yield(line) {
					return
				}
			}
		}
	}
}

// addList returns the terms of words and phrases that are parted by commas.
func (v *vocabulary) addList(list string) (terms []term) {
	for phrase := range strings.SplitSeq(list, ",") {
		if t := v.addPhrase(phrase); t != noTerm {
			terms = append(terms, t)
		}
	}
	return terms
}

// addPhrase gives a phrase the term of its words written as one.
func (v *vocabulary) addPhrase(phrase string) term {
	whole, joined := noTerm, ""
	for word := range words(phrase) {
		joined += word
		first, second := whole, v.add(word)
		if first == noTerm {
			whole = second
		} else if whole = v.pairs[[2]term{first, second}]; whole == noTerm {
			whole = v.add(joined)
			v.addPair(first, second, whole)
		}
	}
	return whole
}

// link leads from each of some terms to each of others. Of two links, the stronger stays.
func (v *vocabulary) link(from, to []term, weight float32) {
	for _, source := range from {
		links := slices.Grow(v.meanings[source].links, len(to))
		for _, target := range to {
			if target != source {
				links = strengthen(links, link{target, weight})
			}
		}
		v.meanings[source].links = links
	}
}

// strengthen adds l to links, or raises the weight of the link that has its target.
func strengthen(links []link, l link) []link {
	for i := range links {
		if links[i].to == l.to {
			links[i].weight = max(links[i].weight, l.weight)
			return links
		}
	}
	return append(links, l)
}
