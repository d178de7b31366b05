package wire

import (
	"bytes"
	"io"
	"slices"
)

// sharedPiece is the size from which referring to a piece beats copying it.
const sharedPiece = 16 << 10

// Text is encoded output: small pieces gathered, large ones referred to. The
// zero value is empty. Once built it may be written many times, concurrently.
type Text struct {
	pieces [][]byte
	tail   []byte
}

// Add appends piece, which must not change afterwards.
func (t *Text) Add(piece []byte) {
	if len(piece) < sharedPiece {
		t.tail = append(t.tail, piece...)
		return
	}
	t.pieces = append(t.pieces, slices.Clip(t.tail), piece)
	t.tail = t.tail[len(t.tail):]
}

// AddString appends s.
func (t *Text) AddString(s string) { t.tail = append(t.tail, s...) }

// AddObject appends the text of o.
func (t *Text) AddObject(o Object) { o.emit(t.Add) }

// AddText appends other.
func (t *Text) AddText(other Text) {
	for _, piece := range other.pieces {
		t.Add(piece)
	}
	t.Add(other.tail)
}

// AddLine appends a JSON text as one line. Valid JSON has line breaks only as
// white space, so they can be dropped.
func (t *Text) AddLine(json Text) {
	add := func(piece []byte) {
		for _, lineBreak := range []byte{'\n', '\r'} {
			if bytes.IndexByte(piece, lineBreak) >= 0 {
				piece = bytes.ReplaceAll(piece, []byte{lineBreak}, nil)
			}
		}
		t.Add(piece)
	}
	for _, piece := range json.pieces {
		add(piece)
	}
	add(json.tail)
	t.AddString("\n")
}

// AddEvent appends a JSON text as a server-sent event.
func (t *Text) AddEvent(json Text) {
	t.AddString("event: message\ndata: ")
	t.AddLine(json)
	t.AddString("\n")
}

// Emptied returns an empty Text that uses t's memory, unless that is large.
// t must not be used again.
func (t Text) Emptied() Text {
	if t.pieces != nil || cap(t.tail) > sharedPiece {
		return Text{}
	}
	return Text{tail: t.tail[:0]}
}

// Len returns the length of t in bytes.
func (t Text) Len() int {
	n := len(t.tail)
	for _, piece := range t.pieces {
		n += len(piece)
	}
	return n
}

// Bytes returns t in one piece.
func (t Text) Bytes() []byte {
	if t.pieces == nil {
		return t.tail
	}
	return slices.Concat(append(slices.Clip(t.pieces), t.tail)...)
}

// Write writes t to w.
func (t Text) Write(w io.Writer) error {
	for _, piece := range t.pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	_, err := w.Write(t.tail)
	return err
}
