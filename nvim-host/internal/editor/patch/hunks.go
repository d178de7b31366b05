package patch

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

// Hunk replaces the lines from Start up to End, counting from 0.
type Hunk struct {
	Start int      `msgpack:"first"`
	End   int      `msgpack:"last"`
	Lines []string `msgpack:"lines"`
}

// Hunks returns what makes after out of before, last first, so that applying one
// does not move the next. Untouched lines keep their marks, folds and signs. No
// slice in the result is nil.
func Hunks(before, after []string) []Hunk {
	diffs := lcs.DiffLines(before, after)
	hunks := make([]Hunk, len(diffs))
	for i, d := range diffs {
		hunks[len(diffs)-1-i] = Hunk{d.Start, d.End, after[d.ReplStart:d.ReplEnd]}
	}
	return hunks
}

// Unified returns a unified diff, or "" if the texts are the same.
func Unified(beforeName, afterName string, before, after []string) string {
	return udiff.Unified(beforeName, afterName, strings.Join(before, "\n")+"\n", strings.Join(after, "\n")+"\n")
}

// Places estimates in how many separate places two texts differ, in linear time.
// [Hunks] cannot tell, as it merges changes when there are many.
func Places(before, after []string) int {
	runsMissing := func(lines, from []string) (runs int) {
		present := make(map[string]bool, len(from))
		for _, line := range from {
			present[line] = true
		}
		for i, line := range lines {
			if !present[line] && (i == 0 || present[lines[i-1]]) {
				runs++
			}
		}
		return runs
	}
	return max(runsMissing(before, after), runsMissing(after, before))
}
