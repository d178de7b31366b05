package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"sync"
)

// MaxDepth is how deeply JSON may nest. jsontext enforces it.
const MaxDepth = 10_000

// maxFound is the most members that a scanner keeps room for.
const maxFound = 256

// scanner validates a JSON text and cuts it into slices, copying nothing.
type scanner struct {
	text    []byte
	source  bytes.Buffer // jsontext reads a bytes.Buffer in place
	decoder jsontext.Decoder
	found   Object // gathers an object's members, which are then copied once
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(text []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(text)
	return s
}

func (s *scanner) reset(text []byte) {
	s.text, s.source = text, *bytes.NewBuffer(text)
	// Real peers send lone surrogates and repeated keys inside their payloads;
	// judging those is the receiver's business.
	s.decoder.Reset(&s.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

func (s *scanner) offset() int { return int(s.decoder.InputOffset()) }

// value reads the next value whole.
func (s *scanner) value() (Raw, error) {
	v, err := s.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := s.offset()
	return s.text[end-len(v) : end : end], nil
}

// members reads an object, calling read with each name to consume its value.
func (s *scanner) members(read func(name []byte) error) error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for s.decoder.PeekKind() != '}' {
		name, err := s.value()
		if err != nil {
			return err
		}
		if err := read(unquote(name)); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}

// object reads the next value, and returns its members if it is an object.
func (s *scanner) object() (Object, error) {
	if s.decoder.PeekKind() != '{' {
		_, err := s.value()
		return nil, err
	}
	start := s.offset() + bytes.IndexByte(s.text[s.offset():], '{') + 1
	o := s.found[:0]
	err := s.members(func(name []byte) error {
		value, err := s.value()
		if err != nil {
			return err
		}
		end := s.offset()
		next := len(s.text) - len(bytes.TrimLeft(s.text[end:], " \t\r\n")) // the comma or closing brace
		o = append(o, member{name, s.text[start : end-len(value)], value, s.text[end:next]})
		start = next + 1
		return nil
	})
	exact := append(make(Object, 0, len(o)), o...)
	if clear(o); cap(o) <= maxFound {
		s.found = o
	}
	return exact, err
}

// each reads an array, using read for the elements.
func (s *scanner) each[T any](read func() (T, error)) (elements []T, err error) {
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, err
	}
	for s.decoder.PeekKind() != ']' {
		element, err := read()
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	_, err = s.decoder.ReadToken()
	return elements, err
}

// end checks that only white space is left.
func (s *scanner) end() error {
	if len(bytes.TrimLeft(s.text[s.offset():], " \t\r\n")) > 0 {
		return errors.New("text after the end of the message")
	}
	return nil
}

// Check returns text as a Raw if it is exactly one valid JSON value.
func Check(text []byte) (Raw, error) {
	s := newScanner(text)
	defer s.release()
	value, err := s.value()
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	return value, s.end()
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // a lone surrogate becomes U+FFFD
	return text
}
