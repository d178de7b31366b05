package search

import "strings"

// maxEntry is the length in characters of the longest Chinese word in the lexicon.
const maxEntry = 5

// piece is a part of a run of unspaced characters.
type piece struct {
	text  string
	entry bool // the lexicon has it; otherwise it may not even be a word
}

// segment cuts a run of unspaced characters into the longest words that the
// lexicon has. For the words it lacks, every other two characters in a row are a piece too.
func (v *vocabulary) segment(run string) (pieces []piece) {
	run = strings.Map(func(r rune) rune {
		if simple, traditional := v.simplified[r]; traditional {
			return simple
		}
		return r
	}, run)
	starts := make([]int, 0, len(run)/3+1)
	for at := range run {
		starts = append(starts, at)
	}
	count := len(starts)
	starts = append(starts, len(run))

	covered := 0 // how many characters the entries so far reach over
	for i := range count {
		length := min(maxEntry, count-i)
		for length > 0 && !v.meanings[v.byWord[run[starts[i]:starts[i+length]]]].listed {
			length--
		}
		if length > 0 && i+length > covered {
			pieces = append(pieces, piece{run[starts[i]:starts[i+length]], true})
			covered = i + length
			if length == 2 || count == 1 {
				continue
			}
		}
		if i+2 <= count {
			pieces = append(pieces, piece{text: run[starts[i]:starts[i+2]]})
		} else if count == 1 {
			pieces = append(pieces, piece{text: run})
		}
	}
	return pieces
}
