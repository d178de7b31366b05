package search

import "slices"

const (
	saturation        = 2.4 // BM25's k1
	translationWeight = 0.8 // of the English for a tool's Chinese word
	verbWeight        = 0.8 // of "split" in a tool's "splitter"
	partWeight        = 0.5 // of "file" in a tool's "filename"
)

// posting says that a tool has a term.
type posting struct {
	tool   int32
	weight float32 // below 1
	name   float32 // the share of the tool's own name that the term is
}

// weights returns what a term counts for in a field, and how far the length
// of the field dilutes that (BM25's b).
func (f field) weights() (weight, dilution float32) {
	switch f {
	case nameField:
		return 3, 0.3
	case serverField:
		return 1.5, 0.2
	case titleField:
		return 1, 0.3
	case summaryField:
		return 2, 0.5
	case detailField:
		return 0.5, 0.6
	case parameterNameField:
		return 0.5, 0.4
	default:
		return 0.3, 0.6
	}
}

// invert returns the tools that have each term, in their order.
func invert(v *vocabulary, documents []document) [][]posting {
	postings := make([][]posting, len(v.meanings))
	average := averageLengths(documents)
	for i := range documents {
		add := func(t term, weight, name float32) {
			if n := len(postings[t]); n == 0 || postings[t][n-1].tool != int32(i) {
				postings[t] = append(postings[t], posting{tool: int32(i)})
			}
			p := &postings[t][len(postings[t])-1]
			p.weight += weight
			p.name = max(p.name, name)
		}
		for f, terms := range documents[i] {
			weight, dilution := field(f).weights()
			weight /= 1 - dilution + dilution*float32(len(terms))/average[f]
			var share float32
			if field(f) == nameField {
				share = v.nameShare(terms, documents[i][serverField])
			}
			v.implied(terms, func(t term, worth float32) { add(t, weight*worth, share*worth) })
		}
	}
	for t, list := range postings {
		for i := range list {
			list[i].weight /= list[i].weight + saturation
		}
		postings[t] = slices.Clone(list) // without the spare capacity
	}
	return postings
}

// averageLengths returns the length of each field among the documents that have it.
func averageLengths(documents []document) (average [fieldCount]float32) {
	for f := range average {
		terms, count := 1, 1
		for i := range documents {
			if length := len(documents[i][f]); length > 0 {
				terms += length
				count++
			}
		}
		average[f] = float32(terms) / float32(count)
	}
	return average
}

// nameShare returns the share of a name that each of its terms is. Those that
// only repeat the server's name do not make it longer.
func (v *vocabulary) nameShare(name, server []term) float32 {
	count := 0
	for _, t := range name {
		if !v.meanings[t].stop && !slices.Contains(server, t) {
			count++
		}
	}
	return 1 / float32(max(count, min(len(name), 2), 1))
}

// implied calls add with each of terms, and with the phrases, parts and translations in them.
func (v *vocabulary) implied(terms []term, add func(t term, worth float32)) {
	for i, t := range terms {
		if t == noTerm {
			continue
		}
		add(t, 1)
		v.phrases(terms[i:], func(whole term, _ int) { add(whole, 1) })
		m := &v.meanings[t]
		if m.parts[0] != noTerm {
			add(m.parts[0], partWeight)
			add(m.parts[1], partWeight)
		}
		if m.verb != noTerm {
			add(m.verb, verbWeight)
		}
		if m.chinese {
			for _, l := range m.links {
				add(l.to, translationWeight)
			}
		}
	}
}
