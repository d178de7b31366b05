package patch

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// markers lets tests write "<", "=" and ">" for the markers, and "|" for a newline.
func markers(short string) string {
	return strings.NewReplacer("<", searchMarker, "=", divider, ">", replaceMarker, "|", "\n").Replace(short)
}

func TestParseAndApply(t *testing.T) {
	for _, c := range []struct{ text, diff, want string }{
		{"a a|b", "<|a|=|x|>", "x a|b"},
		{"a|b", "```|<|a|b|=|c|>|prose|<|c|=|d|e|>|```", "d|e"},
		{"a|b|c", "<|b|=|>", "a|c"},
		{"a|b|c", "<|b|=||>", "a||c"},
		{"ab|c", "<|b|=|>", "a|c"},
		{"a||c", "<|a||=|>", "c"},
		{"a", "<|a|=|>", ""},
		{"", "<|=|new|>", "new"},
		{"a|b", "<\r|a\r|b\r|=\r|é\r|>\r|", "é"},
		{"a", "<|=|new|>", "unmatched [1]"},
		{"a", "<|x|=|>|<|a|=|>|<|y|=|>", "unmatched [1 3]"},
		{"a", "<|a|=|" + strings.Repeat("x", 100) + "|>", "too large"},
		{"a", "prose", "no blocks"},
		{"a", "<|a|=|b", "block 1 does not end"},
		{"a", "<|a|>", "out of place"},
		{"a", "<|a|=|b|<|a|=|b|>", "out of place"},
		{"a", "<|a|=|b|>|a|=|b|>", "out of place"},
		{"a", "<|a|=|=|b|>", "two"},
		{"a", strings.Repeat("<|a|=|a|>|", MaxBlocks+1), "limit of 1000"},
	} {
		var lines []string
		var unmatched []int
		blocks, err := Parse(markers(c.diff))
		if err == nil {
			lines, unmatched, err = Apply(strings.Split(c.text, "|"), blocks, 100)
		}
		got := strings.Join(lines, "|")
		if unmatched != nil {
			got = "unmatched " + fmt.Sprint(unmatched)
		}
		if err == nil && got != c.want || err != nil && (len(c.want) < 3 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%.40q on %q gives %q, %v; want %q", c.diff, c.text, got, err, c.want)
		}
	}
}

// What parses must mean the same when written out again, and must apply to its own old text.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"<|a|=|b|>", "x|<|=|>|<|é||=|>|", "<\r|a\r|=|>", "<|=|=|>", ">"} {
		f.Add(markers(seed))
	}
	f.Fuzz(func(t *testing.T, diff string) {
		blocks, err := Parse(diff)
		if err != nil {
			return
		}
		var written []string
		for _, b := range blocks {
			written = slices.Concat(written, []string{searchMarker}, b.Search, []string{divider}, b.Replace, []string{replaceMarker})
		}
		if again, err := Parse(strings.Join(written, "\n")); err != nil || !reflect.DeepEqual(again, blocks) {
			t.Fatalf("%q became %q, %v", blocks, again, err)
		}
		got, unmatched, err := Apply(blocks[0].Search, blocks[:1], len(diff))
		if err != nil || unmatched != nil || strings.Join(got, "\n") != strings.Join(blocks[0].Replace, "\n") {
			t.Fatalf("%q gives %q, %v, %v", blocks[0], got, unmatched, err)
		}
	})
}

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", "\n", "a\r\nb", "\ufeffa\r\n", "a\r\nb\n", "\r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if lines, format := Split(content); format.Join(lines) != content {
			t.Fatalf("%q became %q in %+v", content, lines, format)
		}
	})
}

func TestHunksLeadFromBeforeToAfter(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func() []string {
		lines := make([]string, 1+random.IntN(1<<random.IntN(11))) // also beyond where the diff stops being minimal
		for i := range lines {
			lines[i] = strconv.Itoa(random.IntN(5))
		}
		return lines
	}
	for range 1000 {
		before, after := text(), text()
		got := slices.Clone(before)
		for _, h := range Hunks(before, after) {
			got = slices.Replace(got, h.Start, h.End, h.Lines...)
		}
		if !slices.Equal(got, after) {
			t.Fatalf("%q became %q, want %q", before, got, after)
		}
	}
}
