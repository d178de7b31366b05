package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	maxVisited     = 1_000_000
	maxBraceGroups = 4 // matching tries every combination of their alternatives
)

// Search is a glob that cannot reach outside Dir.
type Search struct {
	Dir     string // resolved
	pattern string
}

// NewSearch moves any part of pattern that leaves dir ("/", "~/" or "../") into
// the search's Dir, where it can be approved. A recursive search matches at any depth.
func NewSearch(dir, pattern string, recursive bool) (Search, error) {
	switch {
	case pattern == "" || len(pattern) > maxPathBytes:
		return Search{}, fmt.Errorf("the pattern must have 1 to %d bytes", maxPathBytes)
	case strings.Count(pattern, "{") > maxBraceGroups:
		return Search{}, fmt.Errorf("the pattern has more than the limit of %d {…} groups", maxBraceGroups)
	case !doublestar.ValidatePattern(pattern):
		return Search{}, fmt.Errorf("%q is not a valid glob", pattern)
	}
	climbs := func() bool { return slices.Contains(strings.Split(pattern, "/"), "..") }
	if filepath.IsAbs(pattern) || strings.HasPrefix(pattern, "~/") || climbs() {
		var base string
		var err error
		if base, pattern = doublestar.SplitPattern(pattern); climbs() {
			return Search{}, errors.New(`the pattern may have ".." only before its first wildcard`)
		} else if dir, err = Absolute(dir, base); err != nil {
			return Search{}, err
		}
	}
	if pattern = filepath.Clean(pattern); recursive && !strings.HasPrefix(pattern, "**/") {
		pattern = "**/" + pattern
	}
	return Search{Dir: Resolve(dir), pattern: pattern}, nil
}

// Run returns the absolute paths that match. It follows no links and, like Vim,
// passes over hidden names unless a part of the pattern spells out their dot.
func (s Search) Run(ctx context.Context) ([]string, error) {
	parts := strings.Split(s.pattern, "/")
	hidden := func(name string) bool {
		return name[0] == '.' && !slices.ContainsFunc(parts, func(part string) bool {
			dotted := strings.HasPrefix(part, ".") || strings.HasPrefix(part, "{") && strings.Contains(part, ".")
			return dotted && doublestar.MatchUnvalidated(part, name)
		})
	}
	anyDepth := strings.Contains(s.pattern, "**")

	matches, visited := []string{}, 0
	err := fs.WalkDir(os.DirFS(s.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if path == "." {
			return err
		} else if err != nil {
			return fs.SkipDir // one unreadable directory does not spoil a search
		}
		skip := hidden(entry.Name())
		if !skip && doublestar.MatchUnvalidated(s.pattern, path) {
			matches = append(matches, filepath.Join(s.Dir, path))
		}
		switch visited++; {
		case len(matches) > MaxEntries:
			return fmt.Errorf("more than the limit of %d paths match; narrow the pattern", MaxEntries)
		case visited > maxVisited:
			return fmt.Errorf("it holds more than the limit of %d paths; search a smaller directory", maxVisited)
		case entry.IsDir() && (skip || !anyDepth && strings.Count(path, "/")+1 >= len(parts)):
			return fs.SkipDir
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("searching %s: %w", s.Dir, err)
	}
	return matches, nil
}
