package search

import "strings"

// field is a part of a tool's text.
type field int

const (
	nameField field = iota
	serverField
	titleField
	summaryField // the first sentence of the description
	detailField  // the rest of it
	parameterNameField
	parameterTextField
	fieldCount
)

// The first sentence is taken to end between these lengths in bytes.
const (
	minSummary = 16
	maxSummary = 240
)

// document is a tool's text as terms, in their order.
type document [fieldCount][]term

// read adds a tool's words to the vocabulary.
func (v *vocabulary) read(tool *Tool) (d document) {
	description := strings.TrimSpace(clip(tool.Description, maxDescription))
	summary := firstSentence(description)
	d[nameField] = v.appendTerms(nil, clip(ownName(tool), maxName))
	d[serverField] = v.appendTerms(nil, clip(tool.Server, maxName))
	d[titleField] = v.appendTerms(nil, clip(tool.Title, maxName))
	d[summaryField] = v.appendTerms(nil, summary)
	d[detailField] = v.appendTerms(nil, description[len(summary):])

	nameRoom, textRoom := maxParameters, maxParameters
	for _, parameter := range tool.Parameters {
		if nameRoom <= 0 {
			break
		}
		name, text := clip(parameter.Name, maxName), clip(parameter.Text, min(textRoom, maxParameters/4))
		d[parameterNameField] = append(v.appendTerms(d[parameterNameField], name), noTerm)
		d[parameterTextField] = append(v.appendTerms(d[parameterTextField], text), noTerm)
		nameRoom -= len(name) + 1
		textRoom -= len(text)
	}
	return d
}

func ownName(tool *Tool) string {
	if tool.Own == "" {
		return tool.Name
	}
	return tool.Own
}

func firstSentence(text string) string {
	if len(text) > maxSummary {
		text = clip(text, maxSummary)
		if space := strings.LastIndexByte(text, ' '); space > minSummary {
			text = text[:space]
		}
	}
	for at, r := range text {
		if at >= minSummary && (r == '\n' || r == '。' || strings.HasPrefix(text[at:], ". ")) {
			return text[:at]
		}
	}
	return text
}

func (v *vocabulary) appendTerms(terms []term, text string) []term {
	for word := range words(text) {
		if !isUnspaced(word) {
			terms = append(terms, v.add(word))
			continue
		}
		for _, piece := range v.segment(word) {
			terms = append(terms, v.add(piece.text))
		}
	}
	return terms
}
