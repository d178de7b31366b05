package search

import (
	"slices"
	"strings"
)

const (
	maxNameWords = 16   // of a wrong name; its first ones are dropped
	minNearness  = 0.55 // of 1
	maxBehind    = 0.2  // how much less near than the nearest a tool may be
)

// wrongName is a name that no tool has.
type wrongName struct {
	tails  []spelling         // squashed: all of it, then without its first word, and so on
	fits   []map[term]float32 // by word: what it may stand for, and how well
	length int                // in words, without a client's prefix, which ends in two underscores
}

// Near returns the positions of at most limit tools that a wrong name most
// likely meant, nearest first, or nothing if none is near. It allows for typos,
// case, separators, a missing or extra prefix, and words that are swapped,
// missing or synonyms. visible is as for Search.
func (ix *Index) Near(name string, limit int, visible func(i int) bool) []int {
	name = name[max(0, len(name)-maxName):]
	parts := slices.Collect(words(name))
	parts = parts[max(0, len(parts)-maxNameWords):]
	if limit <= 0 || len(parts) == 0 {
		return nil
	}
	var wrong wrongName
	for range words(name[strings.LastIndex(name, "__")+1:]) {
		wrong.length++
	}
	for i := range parts {
		tail := strings.Join(parts[i:], "")
		wrong.tails = append(wrong.tails, spelling{tail, lettersOf(tail)})
	}
	for _, c := range ix.conceptsOf(strings.Join(parts, " ")) {
		fits := make(map[term]float32, len(c.options))
		for _, option := range c.options {
			fits[option.to] = option.weight
		}
		wrong.fits = append(wrong.fits, fits)
	}

	top := leaders{limit: limit, visible: visible}
	for i := range ix.names {
		n := &ix.names[i]
		if nearness := max(wrong.bySpelling(n), wrong.byWords(n)); nearness >= minNearness {
			top.offer(result{i, nearness})
		}
	}
	for len(top.results) > 1 && top.results[len(top.results)-1].score < top.results[0].score-maxBehind {
		top.results = top.results[:len(top.results)-1]
	}
	return top.appendTo(nil, limit)
}

// bySpelling returns how nearly the wrong name ends in one of a tool's names.
func (w *wrongName) bySpelling(n *names) (nearness float32) {
	for _, tail := range w.tails {
		budget := typoBudget(len(tail.word))
		share := float32(len(tail.word)) / float32(len(w.tails[0].word))
		for i, name := range n.squashed {
			if !tail.letters.within(name.letters, budget) {
				continue
			}
			edits := distance(tail.word, name.word, budget)
			if edits > budget {
				continue
			}
			// Any prefix may stand before a published name; before an own name it may be another server's.
			prefixed := 0.95 + 0.05*share
			if i > 0 {
				prefixed = 0.55 + 0.4*share
			}
			nearness = max(nearness, prefixed*(1-float32(edits)/float32(len(tail.word))))
		}
	}
	return nearness
}

// byWords returns how far the wrong name and a tool's have the same words, in
// any order. Those of the server's name count if they are there.
func (w *wrongName) byWords(n *names) float32 {
	var own float32
	for _, t := range n.ownTerms {
		own += w.fit(t)
	}
	if own == 0 {
		return 0
	}
	var server float32
	for _, t := range n.serverTerms {
		if !slices.Contains(n.ownTerms, t) && w.fit(t) >= repairWeight {
			server++
		}
	}
	count := max(float32(w.length), own+server)
	return 0.9 * min(1, 2*(own+server)/(count+float32(len(n.ownTerms))+server))
}

// fit returns how well the wrong name's best word stands for t.
func (w *wrongName) fit(t term) (best float32) {
	for _, fits := range w.fits {
		best = max(best, fits[t])
	}
	return best
}
