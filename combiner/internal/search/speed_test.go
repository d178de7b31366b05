package search

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func atEachSize(b *testing.B, run func(b *testing.B, tools []Tool)) {
	for _, count := range []int{672, 6720} {
		b.Run(fmt.Sprint("tools=", count), func(b *testing.B) { run(b, generate(rand.New(rand.NewPCG(1, 1)), count)) })
	}
}

func BenchmarkNewIndex(b *testing.B) {
	atEachSize(b, func(b *testing.B, tools []Tool) {
		before := liveBytes()
		var ix *Index
		for b.Loop() {
			ix = NewIndex(tools)
		}
		b.ReportMetric((liveBytes()-before)/1e6, "kept-MB")
		runtime.KeepAlive(ix)
		runtime.KeepAlive(tools)
	})
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkSearch(b *testing.B) {
	atEachSize(b, func(b *testing.B, tools []Tool) {
		ix := NewIndex(tools)
		for _, c := range []struct{ name, query string }{
			{"short", "create a calendar event"},
			{"common", "get file list"},
			{"typo", "serach repositroy"},
			{"chinese", "查询明天的天气"},
			{"long", "Read the latest invoices in my inbox, convert each amount to euros, and save a chart of them to ~/spending.png"},
			{"huge", strings.Repeat(nounsFile, 1+1<<20/len(nounsFile))},
			{"gibberish", strings.Repeat("readfilereadfilereadfilereadfilereadfilq ", 1<<15)},
		} {
			b.Run(c.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					ix.Search(c.query, 10, func(int) bool { return true })
				}
			})
		}
	})
}

func BenchmarkNear(b *testing.B) {
	atEachSize(b, func(b *testing.B, tools []Tool) {
		ix := NewIndex(tools)
		for b.Loop() {
			ix.Near("mcp__plugin_x__"+tools[100].Name+"x", 3, nil)
		}
	})
}

func BenchmarkHugeTool(b *testing.B) {
	text := strings.Repeat(strings.Repeat("x", 10000)+" \xff"+chineseFile, 40)
	tools := []Tool{{Name: text, Server: text, Title: text, Description: text, Parameters: slices.Repeat([]Parameter{{text, text}}, 1000)}}
	for b.Loop() {
		NewIndex(tools).Near(text, 3, nil)
	}
}
