package store_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/store"
)

func open(t testing.TB, path string) *store.Store {
	t.Helper()
	s, err := store.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t testing.TB, s *store.Store, name, value string) {
	t.Helper()
	if err := s.Commit(store.Change{Bucket: "b", Name: name, Value: value}); err != nil {
		t.Fatal(err)
	}
}

// reopen returns what a store with this text holds.
func reopen(t *testing.T, path string, text []byte) (map[string]string, error) {
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(path)
	if err != nil {
		if _, ok := errors.AsType[*store.UnreadableError](err); !ok {
			t.Fatal(err)
		}
		return nil, err
	}
	defer s.Close()
	return s.Select("b", nil), nil
}

func TestItActsAsAMapAndStaysSmall(t *testing.T) {
	path, r, want := filepath.Join(t.TempDir(), "s"), rand.New(rand.NewPCG(1, 1)), map[string]string{}
	s := open(t, path)
	for step := range 300 {
		name, value := []string{"", "a b", "tab\t", "line\n", `"é"`, "\xff"}[r.IntN(6)], strings.Repeat(fmt.Sprint(step, "\t"), r.IntN(3)*4000)
		if put(t, s, name, value); value == "" {
			delete(want, name)
		} else {
			want[name] = value
		}
		if r.IntN(10) == 0 {
			s.Close()
			s = open(t, path)
		}
		if info, _ := os.Stat(path); !maps.Equal(s.Select("b", nil), want) || info != nil && info.Size() > 1<<20 {
			t.Fatalf("step %d: it holds %d values in %d bytes; want %d", step, s.Len("b"), info.Size(), len(want))
		}
	}
	s.Close()
}

func TestEveryDamageIsNoticedAndNoCrashIsDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	s := open(t, path)
	put(t, s, "one", "1")
	before, _ := os.ReadFile(path)
	put(t, s, "two", "2")
	s.Close()
	after, _ := os.ReadFile(path)

	for i := range after {
		flipped := []byte(string(after))
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{after[:i], flipped} {
			if values, err := reopen(t, path, damaged); err == nil {
				t.Errorf("%q was read as %v", damaged, values)
			}
		}
		// A crash leaves the old header, and any part of the new line.
		if values, err := reopen(t, path, []byte(string(before)+string(after[len(before):max(i+1, len(before))]))); err != nil || len(values) != 1 {
			t.Errorf("after a crash at byte %d: %v, %v", i, values, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte("mcp-combiner store 1 0000000000000000 00000000\nleft over"))
	f.Add([]byte("mcp-combiner store 1 -000000000000001 00000000\n"))
	path := filepath.Join(f.TempDir(), "s")
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := reopen(t, path, text); err == nil && !strings.HasPrefix(string(text), "mcp-combiner store 1 ") {
			t.Fatal("it was taken for a store")
		}
	})
}
