package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// generate returns tools, 24 to a server, whose words are as unevenly common as real ones.
func generate(random *rand.Rand, count int) []Tool {
	verbs := strings.Fields("get list create update delete search read write send run")
	nouns := slices.Compact(slices.Sorted(words(nounsFile + softwareFile + lifeFile)))
	random.Shuffle(len(nouns), func(i, j int) { nouns[i], nouns[j] = nouns[j], nouns[i] })
	common := slices.Concat(strings.Fields("the a of to for in file name id"), verbs, nouns)
	for range 4 * count {
		jargon := make([]byte, 4+random.IntN(8))
		for i := range jargon {
			jargon[i] = byte('a' + random.IntN(26))
		}
		common = append(common, string(jargon))
	}
	zipf := rand.NewZipf(random, 1.1, 3, uint64(len(common)-1))
	text := func(length int) string {
		picked := make([]string, length)
		for i := range picked {
			picked[i] = common[zipf.Uint64()]
		}
		return strings.Join(picked, " ")
	}

	tools := make([]Tool, count)
	for i := range tools {
		tool := &tools[i]
		tool.Server = fmt.Sprint(nouns[i/24%len(nouns)], i/24)
		tool.Own = fmt.Sprintf("%s_%s_%s", verbs[random.IntN(len(verbs))], nouns[random.IntN(len(nouns))], nouns[i%24])
		tool.Name = tool.Server + "_" + tool.Own
		tool.Description = text(10) + ". " + text(random.IntN(80))
		for range random.IntN(8) {
			tool.Parameters = append(tool.Parameters, Parameter{text(2), text(10)})
		}
	}
	return tools
}

// checkResults fails unless find returns distinct visible tools within the limit, and the same again.
func checkResults(t *testing.T, find func(string, int, func(int) bool) []int, text string, limit int, visible func(int) bool) {
	t.Helper()
	found := find(text, limit, visible)
	if len(found) > limit || len(slices.Compact(slices.Sorted(slices.Values(found)))) != len(found) {
		t.Errorf("%q with limit %d found %v", text, limit, found)
	}
	if slices.ContainsFunc(found, func(i int) bool { return !visible(i) }) {
		t.Errorf("%q found an invisible tool: %v", text, found)
	}
	if again := find(text, limit, visible); !slices.Equal(found, again) {
		t.Errorf("%q found %v, then %v", text, found, again)
	}
}

func TestProperties(t *testing.T) {
	tools := generate(rand.New(rand.NewPCG(1, 1)), 200)
	ix, twin := NewIndex(tools), NewIndex(tools)
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 2))
			for range 50 {
				tool, limit, hidden := &tools[random.IntN(len(tools))], 1+random.IntN(20), random.IntN(3)
				visible := func(i int) bool { return i%3 != hidden }
				text := tool.Description[:random.IntN(len(tool.Description))]
				for _, query := range []string{text, tool.Name, tool.Own} {
					checkResults(t, ix.Search, query, limit, visible)
					checkResults(t, ix.Near, query, limit, visible)
				}
				if got, want := twin.Search(text, limit, nil), ix.Search(text, limit, nil); !slices.Equal(got, want) {
					t.Errorf("%q found %v in one index and %v in its twin", text, want, got)
				}
				if got := ix.Search(tool.Name, limit, nil); tools[got[0]].Name != tool.Name {
					t.Errorf("%q found %q", tool.Name, namesAt(tools, got))
				}
				if got := ix.Search(tool.Own, limit, nil); tools[got[0]].Own != tool.Own {
					t.Errorf("%q found %q", tool.Own, namesAt(tools, got))
				}
				if got := ix.Near("mcp__x__"+tool.Name, 1, nil); namesAt(tools, got) != tool.Name {
					t.Errorf("%q behind a prefix is near %q", tool.Name, namesAt(tools, got))
				}
			}
		})
	}
	group.Wait()
}

func FuzzSearch(f *testing.F) {
	f.Add("serach flies", "searchFiles", "Finds files. Fast.")
	f.Add("查詢天氣 ~/a.pdf", "天气", "查询\xff天气ー")
	f.Add("", "", "")
	f.Add("\u0301 ﷺ ǅ", "__", strings.Repeat("aB", 5000))
	f.Fuzz(func(t *testing.T, query, name, text string) {
		tools := append(toolsOf("a/read_file: Reads a file.", "b/hidden: "+text),
			Tool{Name: name, Server: text, Own: name, Title: text, Description: text, Parameters: []Parameter{{name, text}}})
		ix, visible := NewIndex(tools), func(i int) bool { return i != 1 }
		for _, query := range []string{query, text} {
			checkResults(t, ix.Search, query, 2, visible)
			checkResults(t, ix.Near, query, 2, visible)
		}
		if name != "" && len(name) <= maxName {
			if got := ix.Search(name, 1, nil); namesAt(tools, got) != name {
				t.Errorf("the name %q found %q", name, namesAt(tools, got))
			}
		}
	})
}
