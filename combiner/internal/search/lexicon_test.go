package search

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLexiconIsWellFormed(t *testing.T) {
	for line := range lines(sameFile, abbreviationsFile, verbsFile, nounsFile, softwareFile, lifeFile, topicsFile) {
		if !isASCII(line) || !strings.ContainsAny(line, ",>") || strings.Count(line, ">") > 1 {
			t.Errorf("%q is not a group", line)
		}
	}
	for line := range lines(chineseFile) {
		for entry := range strings.SplitSeq(line, ";") {
			chinese, english, _ := strings.Cut(entry, "=")
			if english == "" || !isASCII(english) || strings.Contains(english, "=") {
				t.Errorf("%q has no English", entry)
			}
			for word := range strings.SplitSeq(strings.TrimSpace(chinese), ",") {
				if !isUnspaced(word) || wordLength(word, unspaced) != len(word) || utf8.RuneCountInString(word) > maxEntry {
					t.Errorf("%q is not a Chinese word of at most %d characters", word, maxEntry)
				}
			}
		}
	}
	for line := range lines(traditionalFile) {
		for pair := range strings.FieldsSeq(line) {
			if utf8.RuneCountInString(pair) != 2 {
				t.Errorf("%q is not a pair", pair)
			}
		}
	}
}

// A word that stems to a stop word, as "willing" does, would barely count.
func TestStopWordsSwallowNoOtherWord(t *testing.T) {
	v := newVocabulary()
	v.learn()
	stop := map[string]bool{}
	for word := range words(stopFile) {
		stop[word] = true
	}
	for _, word := range v.spellings {
		if v.isStop(v.byWord[word]) && !stop[word] {
			t.Errorf("%q counts as a stop word; give it a line in forms.txt", word)
		}
	}
}
