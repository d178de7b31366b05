// Package patch turns what an agent asks for into a new text, and two texts into
// the changes between them. A text is its lines, and like a buffer has at least one.
package patch

import (
	"errors"
	"fmt"
	"strings"
)

const (
	searchMarker  = "<<<<<<< SEARCH"
	divider       = "======="
	replaceMarker = ">>>>>>> REPLACE"
)

// MaxBlocks limits a diff, as each block takes a pass over the text.
const MaxBlocks = 1000

// ErrTooLarge is returned for a result over the caller's limit.
var ErrTooLarge = errors.New("too large")

// Block replaces one stretch of text. Either side may have no lines.
type Block struct {
	Search, Replace []string
}

// Parse returns a diff's blocks. Text between them, such as a code fence, is
// ignored; anything that may be part of a broken block is an error.
func Parse(diff string) ([]Block, error) {
	var blocks []Block
	var side *[]string // being read; nil between blocks
	var crlf bool
	fail := func(problem string) ([]Block, error) {
		return nil, fmt.Errorf("%s; a block is the line %q, the old text, the line %q, the new text, and the line %q",
			problem, searchMarker, divider, replaceMarker)
	}
	for line := range strings.SplitSeq(diff, "\n") {
		n := len(blocks)
		replacing := side != nil && side == &blocks[n-1].Replace
		switch marker := strings.TrimRight(line, " \t\r"); {
		case marker == searchMarker && side == nil && n == MaxBlocks:
			return nil, fmt.Errorf("the diff has more than the limit of %d blocks", MaxBlocks)
		case marker == searchMarker && side == nil:
			blocks = append(blocks, Block{})
			side, crlf = &blocks[n].Search, strings.HasSuffix(line, "\r")
		case marker == divider && replacing:
			return nil, fmt.Errorf("block %d has two %q lines, so its old text has no clear end; leave that line out, or edit by line numbers", n, divider)
		case marker == divider && side != nil:
			side = &blocks[n-1].Replace
		case marker == replaceMarker && replacing:
			side = nil
		case marker == searchMarker || marker == divider || marker == replaceMarker:
			return fail(fmt.Sprintf("%q is out of place in or after block %d", marker, max(n, 1)))
		case side != nil && crlf:
			*side = append(*side, strings.TrimSuffix(line, "\r"))
		case side != nil:
			*side = append(*side, line)
		}
	}
	if side != nil {
		return fail(fmt.Sprintf("block %d does not end", len(blocks)))
	} else if len(blocks) == 0 {
		return fail("the diff has no blocks")
	}
	return blocks, nil
}

// Apply replaces the first exact match of each block in turn. If any does not
// match, it returns only their numbers, counting from 1. Whole lines that are
// replaced by none are removed; an empty search matches only an empty text.
func Apply(lines []string, blocks []Block, limit int) (result []string, unmatched []int, _ error) {
	text := strings.Join(lines, "\n") + "\n"
	for i, block := range blocks {
		search := strings.Join(block.Search, "\n")
		start := strings.Index(text, search)
		if start < 0 || search == "" && len(text) > 1 {
			unmatched = append(unmatched, i+1)
			continue
		}
		head, tail := text[:start], text[start+len(search):]
		if len(block.Replace) == 0 && (head == "" || strings.HasSuffix(head, "\n")) {
			tail = strings.TrimPrefix(tail, "\n")
		}
		if text = head + strings.Join(block.Replace, "\n") + tail; len(text) > limit {
			return nil, nil, ErrTooLarge
		}
	}
	if unmatched != nil {
		return nil, unmatched, nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n"), nil, nil
}
