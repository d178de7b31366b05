package search

import (
	"math/bits"
	"slices"
	"strings"
)

const (
	maxGuesses = 12 // repairs or completions of one word
	shortWord  = 3  // bytes of the shortest word that is repaired
)

// speller finds known words that look like a given one.
type speller struct {
	sorted   []string
	byLength [maxWord + 1][]spelling
}

type spelling struct {
	word    string
	letters letters
}

func newSpeller(v *vocabulary) *speller {
	s := &speller{sorted: slices.Sorted(slices.Values(v.spellings))}
	for _, word := range s.sorted {
		s.byLength[len(word)] = append(s.byLength[len(word)], spelling{word, lettersOf(word)})
	}
	return s
}

// typoBudget returns how many edits leave a word of some length recognizable.
func typoBudget(length int) int {
	switch {
	case length < shortWord:
		return 0
	case length < 8:
		return 1
	}
	return 2
}

// repairs returns the known words that are the fewest edits from word, within its
// budget, and how many edits that is.
func (s *speller) repairs(word string) (found []string, edits int) {
	budget, own := typoBudget(len(word)), lettersOf(word)
	for length := len(word) - budget; length <= min(len(word)+budget, maxWord); length++ {
		for _, known := range s.byLength[length] {
			if !own.within(known.letters, budget) || known.word == word {
				continue
			}
			if len(word) == shortWord && own&^known.letters != 0 {
				continue // with a wrong letter too, it is near to everything
			}
			if edits = distance(word, known.word, budget); edits < budget {
				found, budget = append(found[:0], known.word), edits
			} else if edits == budget && len(found) < maxGuesses {
				found = append(found, known.word)
			}
		}
	}
	return found, budget
}

// completions returns the first known words that start with prefix.
func (s *speller) completions(prefix string) []string {
	start, _ := slices.BinarySearch(s.sorted, prefix)
	end := start
	for end < min(len(s.sorted), start+maxGuesses) && strings.HasPrefix(s.sorted[end], prefix) {
		end++
	}
	return s.sorted[start:end]
}

// letters is the set of the bytes in a word. It rules out most words far more cheaply than distance.
type letters uint32

func lettersOf(word string) (set letters) {
	for i := range len(word) {
		set |= 1 << (word[i] % 32)
	}
	return set
}

// within reports whether so many edits could turn one set into the other.
func (l letters) within(other letters, edits int) bool {
	return bits.OnesCount32(uint32(l&^other)) <= edits && bits.OnesCount32(uint32(other&^l)) <= edits
}

// distance returns how many bytes must be added, dropped, changed or swapped
// with the next to turn a into b, or budget+1 if that is more. Its cost is
// exponential in the budget only, and it allocates nothing.
func distance(a, b string, budget int) int {
	if max(len(a)-len(b), len(b)-len(a)) > budget {
		return budget + 1
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a) + len(b)
	}
	if budget == 0 {
		return 1
	}
	rest := min(distance(a[1:], b[1:], budget-1), distance(a[1:], b, budget-1), distance(a, b[1:], budget-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rest = min(rest, distance(a[2:], b[2:], budget-1))
	}
	return rest + 1
}
