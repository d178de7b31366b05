package search

import (
	"math"
	"slices"
)

// A tool's BM25F score is multiplied by one plus each of these, as far as it earns them.
const (
	coverageBonus = 0.8 // it satisfies every concept
	nameBonus     = 0.6 // the query has every word of its own name
	quoteBonus    = 0.5 // and has them in a row
)

// contextWeight is how much a tool gains from what the others of its server
// score: the description of "get_seats" may never say that it is about trains.
const contextWeight = 0.5

// echoWeight is how much the other options of a concept add to a tool's best.
// A tool that has several words for an idea is more likely about that idea.
const echoWeight = 0.2

// A query of more words than longQuery likely has several steps, for several
// servers. Each result then multiplies the scores of its server's other tools by crowding.
const (
	longQuery = 8
	crowding  = 0.9
	spare     = 30 // results beyond the limit that may move up for that
)

// score is what a tool has earned from a query, or from one of its concepts.
type score struct {
	bm25    float32
	covered float32 // the worth of the concepts that it satisfies
	name    float32 // the share of its own name that they are
}

// tally is the memory of one search. Between searches it is zero and empty.
type tally struct {
	tools   []struct{ total, current score }   // current is for the concept being counted
	servers []struct{ total, current float32 } // of their tools' bm25
	matched []int32                            // the tools with a total
	current []int32                            // those with a current score
}

func (ix *Index) newTally() any {
	t := &tally{}
	t.tools = slices.Grow(t.tools, len(ix.names))[:len(ix.names)]
	t.servers = slices.Grow(t.servers, len(ix.servers.sizes))[:len(ix.servers.sizes)]
	return t
}

// Search returns the positions of at most limit tools, best first: an exact
// published name, exact own names, then the tools that match the query's words.
// Ties keep the order of the tools. It returns only those for which visible is
// true; a nil visible allows all.
func (ix *Index) Search(text string, limit int, visible func(i int) bool) []int {
	if limit = min(limit, len(ix.names)); limit <= 0 {
		return nil
	}
	text = clip(text, maxQuery)
	named := ix.named(text, visible)
	if len(named) >= limit {
		return named[:limit]
	}

	q := ix.parse(text)
	top := leaders{limit: limit - len(named), visible: func(i int) bool {
		return !slices.Contains(named, i) && (visible == nil || visible(i))
	}}
	long := len(q.phrase) > longQuery
	if long {
		top.limit += spare
	}
	ix.rank(q, &top)
	if long {
		ix.spread(top.results, min(limit, spare))
	}
	return top.appendTo(named, limit)
}

// rank offers top every tool that satisfies a concept.
func (ix *Index) rank(q query, top *leaders) {
	t := ix.tallies.Get().(*tally)
	var worth float32
	for i := range q.concepts {
		worth += ix.count(t, &q.concepts[i])
		ix.settle(t)
	}
	for _, tool := range t.matched {
		s := t.tools[tool].total
		t.tools[tool].total = score{}
		final := s.bm25 + contextWeight*t.servers[ix.servers.of[tool]].total
		final *= (1 + coverageBonus*s.covered/worth) * (1 + nameBonus*min(s.name, 1))
		if s.name > 0 && q.quotes(ix.names[tool].phrase) {
			final *= 1 + quoteBonus
		}
		top.offer(result{int(tool), final})
	}
	t.matched = t.matched[:0]
	clear(t.servers)
	ix.tallies.Put(t)
}

// count gives each tool a current score for the options of c that it has, and returns c's worth.
func (ix *Index) count(t *tally, c *concept) (worth float32) {
	ceiling := ix.ceiling(c)
	for _, option := range c.options {
		weight := c.importance * option.weight
		value := weight * min(ix.rarity(float32(len(ix.postings[option.to]))), ceiling)
		worth = max(worth, value)
		for _, p := range ix.postings[option.to] {
			s := &t.tools[p.tool].current
			if s.bm25 == 0 {
				t.current = append(t.current, p.tool)
			}
			earned := value * p.weight
			*s = score{max(s.bm25, earned) + echoWeight*min(s.bm25, earned), max(s.covered, value), max(s.name, weight*p.name)}
		}
	}
	return worth
}

// settle adds the current scores to the totals. A server earns the root mean square of its tools'.
func (ix *Index) settle(t *tally) {
	for _, tool := range t.current {
		total, current := &t.tools[tool].total, t.tools[tool].current
		if total.bm25 == 0 {
			t.matched = append(t.matched, tool)
		}
		*total = score{total.bm25 + current.bm25, total.covered + current.covered, total.name + current.name}
		t.tools[tool].current = score{}
		t.servers[ix.servers.of[tool]].current += current.bm25 * current.bm25
	}
	t.current = t.current[:0]
	for i := range t.servers {
		if s := &t.servers[i]; s.current > 0 {
			s.total += float32(math.Sqrt(float64(s.current / ix.servers.sizes[i])))
			s.current = 0
		}
	}
}

// ceiling returns the most rarity that an option of c is credited with. A rare
// synonym says no more than the word asked for, and a rare word for a common
// idea says less than it seems to.
func (ix *Index) ceiling(c *concept) float32 {
	var alike float32
	for _, option := range c.options {
		alike += option.weight * option.weight * float32(len(ix.postings[option.to]))
	}
	word, idea := ix.rarity(float32(len(ix.postings[c.own]))), ix.rarity(min(alike, float32(len(ix.names))))
	return min(word, (word+idea)/2)
}

// rarity is BM25's inverse document frequency of what so many tools have.
func (ix *Index) rarity(tools float32) float32 {
	return float32(math.Log(1 + float64((float32(len(ix.names))-tools+0.5)/(tools+0.5))))
}

// spread reorders the first results so that no server fills them by a small lead.
func (ix *Index) spread(results []result, count int) {
	for i := range min(count, len(results)) {
		server, rest := ix.servers.of[results[i].tool], results[i+1:]
		for j := range rest {
			if ix.servers.of[rest[j].tool] == server {
				rest[j].score *= crowding
			}
		}
		slices.SortFunc(rest, compareResults)
	}
}
