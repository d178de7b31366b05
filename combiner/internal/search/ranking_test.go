package search

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// labelled is a query and the tools that answer it, each as server/name.
type labelled struct {
	Query    string
	Relevant []string
}

// schema is the part of a JSON Schema that has text to search.
type schema struct {
	Description string
	Enum        []any
	Properties  map[string]json.RawMessage
	Items       json.RawMessage
}

// BenchmarkRanking reports how often a right tool is first and in the first
// five, beside plain BM25. The folder $RETRIEVAL_DATA has tools.json, an array
// of {server, name, description, inputSchema}, and any number of queries*.json,
// arrays of {query, relevant: ["server/name"]}. An op is one pass over a file.
func BenchmarkRanking(b *testing.B) {
	folder := os.Getenv("RETRIEVAL_DATA")
	if folder == "" {
		b.Skip("set RETRIEVAL_DATA to a folder with tools.json and queries*.json")
	}
	tools := loadTools(b, filepath.Join(folder, "tools.json"))
	files, err := filepath.Glob(filepath.Join(folder, "queries*.json"))
	if err != nil || len(files) == 0 {
		b.Fatalf("no queries*.json in %s (%v)", folder, err)
	}
	ix, baseline := NewIndex(tools), plainBM25(tools)
	for _, file := range files {
		b.Run(filepath.Base(file), func(b *testing.B) {
			queries := load[labelled](b, file)
			var first, five float64
			for b.Loop() {
				first, five = hitRates(tools, queries, func(query string) []int { return ix.Search(query, 5, nil) })
			}
			b.ReportMetric(first, "first-%")
			b.ReportMetric(five, "top5-%")
			first, five = hitRates(tools, queries, baseline)
			b.ReportMetric(first, "bm25-first-%")
			b.ReportMetric(five, "bm25-top5-%")
		})
	}
}

func hitRates(tools []Tool, queries []labelled, search func(query string) []int) (first, five float64) {
	for _, q := range queries {
		rank := slices.IndexFunc(search(q.Query), func(i int) bool {
			return slices.Contains(q.Relevant, tools[i].Server+"/"+tools[i].Own)
		})
		if rank == 0 {
			first++
		}
		if 0 <= rank && rank < 5 {
			five++
		}
	}
	return 100 * first / float64(len(queries)), 100 * five / float64(len(queries))
}

func load[T any](tb testing.TB, file string) (items []T) {
	tb.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	if err := json.Unmarshal(data, &items); err != nil {
		tb.Fatalf("%s: %v", file, err)
	}
	return items
}

func loadTools(tb testing.TB, file string) (tools []Tool) {
	tb.Helper()
	illegal := regexp.MustCompile(`[^A-Za-z0-9-]`)
	for _, t := range load[struct {
		Server, Name, Description string
		InputSchema               json.RawMessage
	}](tb, file) {
		tools = append(tools, Tool{
			Name: illegal.ReplaceAllString(t.Server+"_"+t.Name, "_"), Server: t.Server, Own: t.Name,
			Description: t.Description, Parameters: flatten("", t.InputSchema),
		})
	}
	return tools
}

// flatten returns a parameter and those inside it.
func flatten(name string, raw json.RawMessage) (parameters []Parameter) {
	var s schema
	if json.Unmarshal(raw, &s) != nil {
		return nil
	}
	if name != "" {
		parameters = append(parameters, Parameter{name, fmt.Sprint(s.Description, s.Enum)})
	}
	for _, inner := range slices.Sorted(maps.Keys(s.Properties)) {
		parameters = append(parameters, flatten(inner, s.Properties[inner])...)
	}
	return append(parameters, flatten("", s.Items)...)
}

// plainBM25 returns a search over the lower-case words of server, name and description.
func plainBM25(tools []Tool) func(query string) []int {
	const k1, b = 1.2, 0.75
	word := regexp.MustCompile(`[a-z0-9]+|\p{Han}`)
	split := func(text string) []string { return word.FindAllString(strings.ToLower(text), -1) }

	count := float64(len(tools))
	frequencies, lengths, average := map[string]map[int]float64{}, make([]float64, len(tools)), 0.0
	for i, tool := range tools {
		for _, w := range split(tool.Server + " " + tool.Own + " " + tool.Description) {
			if frequencies[w] == nil {
				frequencies[w] = map[int]float64{}
			}
			frequencies[w][i]++
			lengths[i]++
		}
		average += lengths[i] / count
	}
	return func(query string) []int {
		scores := map[int]float64{}
		for _, w := range split(query) {
			having := float64(len(frequencies[w]))
			idf := math.Log(1 + (count-having+0.5)/(having+0.5))
			for i, f := range frequencies[w] {
				scores[i] += idf * f * (k1 + 1) / (f + k1*(1-b+b*lengths[i]/average))
			}
		}
		return slices.SortedFunc(maps.Keys(scores), func(i, j int) int {
			return cmp.Or(cmp.Compare(scores[j], scores[i]), cmp.Compare(i, j))
		})
	}
}
