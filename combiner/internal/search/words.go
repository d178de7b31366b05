package search

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// class is the kind of a character, as far as it decides where words end.
type class int

const (
	separator class = iota
	lower
	upper
	digit
	unspaced // of a script whose words cannot be told by spaces
)

// firstUnspaced is the lowest character of the class unspaced.
const firstUnspaced = 0x0e00

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z':
		return lower
	case 'A' <= r && r <= 'Z':
		return upper
	case '0' <= r && r <= '9':
		return digit
	case r < utf8.RuneSelf:
		return separator
	case r >= firstUnspaced && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)):
		return unspaced
	case unicode.IsUpper(r):
		return upper
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return lower
	case unicode.IsDigit(r):
		return digit
	}
	return separator
}

// words yields the words of text in lower case and without accents. It splits
// identifiers: getHTTPStatus2 is get, http, status, 2. A run of unspaced
// characters is one word.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := 0; at < len(text); {
			r, size := utf8.DecodeRuneInString(text[at:])
			first := classOf(r)
			if first == separator {
				at += size
				continue
			}
			word := text[at : at+wordLength(text[at:], first)]
			at += len(word)
			if first != unspaced {
				word = fold(word)
			}
			if word != "" && (first == unspaced || len(word) <= maxWord) && !yield(word) {
				return
			}
		}
	}
}

// wordLength returns the length of the word that text starts with.
func wordLength(text string, first class) int {
	last, lastAt := first, 0
	for at, r := range text {
		switch next := classOf(r); {
		case next == last:
		case last != upper || next != lower:
			return at
		case lastAt > 0 && !isPluralEnding(text[at:]):
			return lastAt // the last capital starts the next word
		default:
			last = lower
		}
		lastAt = at
	}
	return len(text)
}

// isPluralEnding reports whether text starts like the end of "URLs".
func isPluralEnding(text string) bool {
	next, _ := utf8.DecodeRuneInString(text[1:])
	return text[0] == 's' && classOf(next) != lower
}

// fold removes case, accents and full width.
func fold(word string) string {
	if isASCII(word) {
		return strings.ToLower(word)
	}
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(word))
}

func isASCII(word string) bool {
	for i := range len(word) {
		if word[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func isUnspaced(word string) bool {
	r, _ := utf8.DecodeRuneInString(word)
	return classOf(r) == unspaced
}

// squash returns a name without its case and separators.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if classOf(r) == separator {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
