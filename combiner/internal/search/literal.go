package search

import (
	"path"
	"strings"
)

// literalKind returns words for what kind of value a part of a query is, such
// as "file pdf" for ~/taxes/may.pdf, or "" for ordinary text. Tools describe
// the kinds of value they take; the words in a value say little about them.
func literalKind(text string) string {
	text = strings.Trim(text, "\"'`()<>,;?!")
	text = strings.TrimRight(text, ".:")
	switch {
	case strings.Contains(text, "://") || strings.HasPrefix(text, "www."):
		return "url"
	case isPath(text):
		return "file " + path.Ext(text)
	case strings.Index(text, "@") > 0 && strings.LastIndex(text, ".") > strings.Index(text, "@"):
		return "email"
	}
	return ""
}

func isPath(text string) bool {
	rest := strings.TrimLeft(text, "~.")
	return len(rest) > 1 && (rest[0] == '/' || strings.HasPrefix(rest[1:], `:\`))
}
