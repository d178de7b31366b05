package search

import (
	"cmp"
	"slices"
)

// result is a tool and its final score.
type result struct {
	tool  int
	score float32
}

// leaders keeps the best results that it is offered, in order.
type leaders struct {
	limit   int
	visible func(i int) bool // asked only of tools that are good enough; nil allows all
	results []result
}

func compareResults(a, b result) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.tool, b.tool))
}

func (l *leaders) offer(r result) {
	full := len(l.results) == l.limit
	if full && r.score < l.results[l.limit-1].score {
		return
	}
	at, _ := slices.BinarySearchFunc(l.results, r, compareResults)
	if at == l.limit || l.visible != nil && !l.visible(r.tool) {
		return
	}
	if full {
		l.results = l.results[:l.limit-1]
	}
	l.results = slices.Insert(l.results, at, r)
}

// appendTo adds the leading tools to found until it has limit of them.
func (l *leaders) appendTo(found []int, limit int) []int {
	results := l.results[:min(len(l.results), limit-len(found))]
	found = slices.Grow(found, len(results))
	for _, r := range results {
		found = append(found, r.tool)
	}
	return found
}
