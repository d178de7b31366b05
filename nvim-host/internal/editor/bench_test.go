package editor_test

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkReadBuffer(b *testing.B) {
	const line = "\tif err := résumé(ctx, name); err != nil { // a comment\n"
	for _, lines := range []int{10_000, 100_000} {
		b.Run(fmt.Sprintf("lines=%d", lines), func(b *testing.B) {
			r := newRig(b, defaults)
			r.edit("big.txt", strings.Repeat(line, lines))
			b.SetBytes(int64(lines * len(line)))
			for b.Loop() {
				r.call("read_buffer", nil).succeeds()
			}
		})
	}
}

func BenchmarkGetCursor(b *testing.B) {
	r := newRig(b, defaults)
	for b.Loop() {
		r.call("get_cursor", nil).succeeds()
	}
}

func BenchmarkEditLargeBuffer(b *testing.B) {
	r := newRig(b, approving)
	r.edit("big.txt", strings.Repeat("a line like any other\n", 100_000)+"edit 0\n")
	for i := 0; b.Loop(); i++ {
		r.call("edit_buffer", replacing(fmt.Sprint("edit ", i), fmt.Sprint("edit ", i+1))).succeeds()
	}
}
