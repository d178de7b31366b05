package search

import (
	"math"
	"slices"
)

const (
	nameBonus = 0.5 // for a tool whose whole name is in the query

	// A query of more concepts than longQuery likely has several steps. Each
	// result then multiplies the scores of its server's other tools by crowding.
	longQuery = 8
	crowding  = 0.8
	spare     = 30 // results beyond the limit that may move up for that
)

// score is what a tool has earned from a query.
type score struct {
	sum     float32
	covered float32 // the worth of the concepts that it satisfies
	name    float32 // the share of its name that the query has

	best, bestFit, bestName float32 // for the concept being counted
}

// tally is the memory of one search. It is all zero between searches.
type tally struct {
	tools            []score
	matched, current []int32 // the tools with a score, and those with one for this concept
}

// result is a tool and its final score.
type result struct {
	tool  int
	score float32
}

// Search returns the positions of at most limit tools, best first: an exact
// published name, exact own names, then the tools that match the query's words.
// Ties keep the order of the tools. It returns only those for which visible is
// true; a nil visible allows all.
func (ix *Index) Search(query string, limit int, visible func(i int) bool) []int {
	if limit = min(limit, len(ix.names)); limit <= 0 {
		return nil
	}
	query = clip(query, maxQuery)
	found := ix.named(query, visible)
	if len(found) >= limit {
		return found[:limit]
	}

	concepts := ix.parse(query)
	top := leaders{limit: limit - len(found), visible: func(i int) bool {
		return !slices.Contains(found, i) && (visible == nil || visible(i))
	}}
	if len(concepts) > longQuery {
		top.limit += spare
	}
	ix.rank(concepts, &top)
	if len(concepts) > longQuery {
		ix.spread(top.results, limit)
	}
	return top.appendTo(found, limit)
}

// rank offers top every tool that satisfies a concept.
func (ix *Index) rank(concepts []concept, top *leaders) {
	t := ix.tallies.Get().(*tally)
	var total float32
	for i := range concepts {
		total += ix.count(t, &concepts[i])
	}
	for _, tool := range t.matched {
		s := &t.tools[tool]
		top.offer(result{int(tool), s.sum * (1 + s.covered/total) * (1 + nameBonus*min(s.name, 1))})
		*s = score{}
	}
	t.matched = t.matched[:0]
	ix.tallies.Put(t)
}

// count gives each tool the score of its best option for c, and returns c's worth.
func (ix *Index) count(t *tally, c *concept) (worth float32) {
	// A rare synonym of a common word says no more than that word.
	ceiling := ix.rarity(c.own)
	for _, option := range c.options {
		rarity := c.importance * min(ix.rarity(option.to), ceiling)
		worth = max(worth, rarity*option.weight)
		for _, p := range ix.postings[option.to] {
			s := &t.tools[p.tool]
			if s.best == 0 {
				t.current = append(t.current, p.tool)
			}
			s.best = max(s.best, rarity*option.weight*p.weight)
			s.bestFit = max(s.bestFit, rarity*option.weight)
			s.bestName = max(s.bestName, c.importance*option.weight*p.name)
		}
	}
	for _, tool := range t.current {
		s := &t.tools[tool]
		if s.sum == 0 {
			t.matched = append(t.matched, tool)
		}
		*s = score{sum: s.sum + s.best, covered: s.covered + s.bestFit, name: s.name + s.bestName}
	}
	t.current = t.current[:0]
	return worth
}

// rarity is BM25's inverse document frequency.
func (ix *Index) rarity(t term) float32 {
	having := float64(len(ix.postings[t]))
	return float32(math.Log(1 + (float64(len(ix.names))-having+0.5)/(having+0.5)))
}

// spread reorders the first results so that no server fills them by a small lead.
func (ix *Index) spread(results []result, count int) {
	for i := range min(count, len(results)) {
		rest := results[i:]
		best := slices.Index(rest, slices.MinFunc(rest, compareResults))
		rest[0], rest[best] = rest[best], rest[0]
		for j := 1; j < len(rest); j++ {
			if ix.names[rest[j].tool].server == ix.names[rest[0].tool].server {
				rest[j].score *= crowding
			}
		}
	}
}
