// Package disk resolves, finds, reads and writes the files that agents name.
package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

const (
	maxPathBytes = 4096
	maxLinks     = 40 // as in Linux
)

// Absolute returns an agent's path as a clean absolute one. Only a leading "~" is
// expanded; wildcards, variables and backticks are plain characters.
func Absolute(cwd, path string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("the path is empty")
	case len(path) > maxPathBytes:
		return "", fmt.Errorf("the path is longer than the limit of %d bytes", maxPathBytes)
	case strings.ContainsFunc(path, unicode.IsControl):
		return "", fmt.Errorf("the path %q holds a control character", path)
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	case cwd == "":
		return "", errors.New("the editor's working directory no longer exists; give an absolute path")
	}
	return filepath.Join(cwd, path), nil
}

// Resolve returns where an absolute path leads. Unlike [filepath.EvalSymlinks] it
// takes paths that do not exist yet, and follows links that point to such paths.
func Resolve(path string) string {
	links := maxLinks
	return resolve(path, &links)
}

func resolve(path string, links *int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	// Split, unlike Dir, leaves a link's "a/.." for the file system to interpret.
	parent, name := filepath.Split(strings.TrimRight(path, "/"))
	if parent == "" {
		return path
	}
	parent = resolve(parent, links)
	path = filepath.Join(parent, name)
	target, err := os.Readlink(path)
	if err != nil || *links == 0 {
		return path
	}
	*links--
	if !filepath.IsAbs(target) {
		target = parent + "/" + target
	}
	return resolve(target, links)
}

// ResolveParent is [Resolve] for acting on a link itself, not on what it points to.
func ResolveParent(path string) string {
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

// Within reports whether path is dir or lies under it. Both must be resolved.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(relative)
}

// Project returns the resolved directory that a working directory lends to agents.
// That is none, "", for the home directory and those above it: an editor that was
// started there says nothing about what its user means to share.
func Project(cwd string) string {
	if !filepath.IsAbs(cwd) {
		return ""
	}
	cwd = Resolve(cwd)
	if home, err := os.UserHomeDir(); cwd == "/" || err == nil && Within(cwd, Resolve(home)) {
		return ""
	}
	return cwd
}

// IsDir reports whether an absolute path is a directory, and not a link to one.
func IsDir(path string) bool {
	info, err := os.Lstat(path)
	return filepath.IsAbs(path) && err == nil && info.IsDir()
}
