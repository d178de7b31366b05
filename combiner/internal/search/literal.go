package search

import (
	"net/netip"
	"path"
	"slices"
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
	case isDomain(text):
		return "domain url"
	case isFileName(text):
		return "file " + path.Ext(text)
	case text == "" || !isNumber(text):
		return ""
	case isAddress(text):
		return "ip"
	case isTimeOfDay(text):
		return "time"
	case isArithmetic(text):
		return "calculate"
	case strings.HasSuffix(text, "%"):
		return "percent"
	}
	return ""
}

func isPath(text string) bool {
	rest := strings.TrimLeft(text, "~.")
	return len(rest) > 1 && (rest[0] == '/' || strings.HasPrefix(rest[1:], `:\`))
}

func isDomain(text string) bool {
	host, _, _ := strings.Cut(text, "/")
	return hasSuffixAmong(host, ".com", ".org", ".net", ".io", ".dev", ".edu", ".co", ".cn", ".uk", ".de")
}

// isFileName leaves out endings such as ".js", which as often belong to a product's name.
func isFileName(text string) bool {
	return hasSuffixAmong(text, ".txt", ".md", ".log", ".csv", ".json", ".xml", ".yaml", ".yml", ".toml", ".html", ".py", ".go",
		".pdf", ".docx", ".xlsx", ".pptx", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".mp3", ".wav", ".mp4", ".zip")
}

func hasSuffixAmong(text string, suffixes ...string) bool {
	dot := strings.LastIndexByte(text, '.')
	return dot > 0 && slices.Contains(suffixes, strings.ToLower(text[dot:]))
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// isTimeOfDay reports whether a text that starts with a digit is like 3pm or 15:30.
func isTimeOfDay(text string) bool {
	rest := strings.ToLower(strings.TrimLeft(text, "0123456789:"))
	return rest == "am" || rest == "pm" || rest == "" && strings.Contains(text, ":")
}

// isArithmetic reports whether text is like 12*7. A "-" or "/" alone more likely makes a date.
func isArithmetic(text string) bool {
	return strings.Trim(text, "0123456789.+-*/^()=") == "" && strings.ContainsAny(strings.TrimRight(text, "+"), "+*^")
}
