package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	mask = "***"
	// minSecret keeps values such as "true" and "8080" from blotting out words.
	minSecret = 6
	// minPathSecret is the length from which a segment of a URL's path is taken
	// for a key: hosted servers often put theirs there.
	minPathSecret = 16
)

// Redact returns text with the connection's secrets masked.
func (c *Connection) Redact(text string) string {
	for _, secret := range c.Secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return text
}

// addSecret records value, line by line, since output is redacted that way.
// Paths are let through, as errors make no sense without them.
func (c *Connection) addSecret(value string) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if isPath := filepath.IsAbs(line) && strings.Count(line, "/") > 1; len(line) >= minSecret && !isPath {
			c.Secrets = append(c.Secrets, line)
		}
	}
}

// sortSecrets puts longer secrets first, so that one inside another cannot
// leave the rest of the outer one showing.
func (c *Connection) sortSecrets() {
	slices.SortFunc(c.Secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	c.Secrets = slices.Compact(c.Secrets)
}

// addSecretArgs records the arguments that look like credentials: the value of
// --api-key X, of --token=X, of "Authorization: Bearer X", and those in URLs.
func (c *Connection) addSecretArgs(args []string) {
	sensitive := func(label string) bool {
		return slices.ContainsFunc([]string{"key", "token", "secret", "pass", "auth", "credential"}, func(word string) bool {
			return strings.Contains(strings.ToLower(label), word)
		})
	}
	for i, arg := range args {
		c.addSecretsOfURL(arg)
		if at := strings.IndexAny(arg, "=:"); at >= 0 && sensitive(arg[:at]) {
			c.addSecret(arg[max(at, strings.LastIndexByte(arg, ' '))+1:])
		} else if strings.HasPrefix(arg, "-") && sensitive(arg) && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			c.addSecret(args[i+1])
		}
	}
}

func (c *Connection) addSecretsOfURL(text string) {
	if strings.Contains(text, "://") {
		editSecretsOfURL(text, func(part string) string {
			decoded, _ := url.QueryUnescape(part)
			c.addSecret(part)
			c.addSecret(decoded)
			return part
		})
	}
}

// maskURL hides the parts of a URL, as written, that may be credentials. A part
// that only names a variable gives nothing away, and stays.
func maskURL(written string) string {
	reference := regexp.MustCompile(`^\$\{(env:)?\w+\}$`)
	return editSecretsOfURL(written, func(part string) string {
		if reference.MatchString(part) {
			return part
		}
		return mask
	})
}

// editSecretsOfURL replaces a URL's user and password, long path segments, query
// values and fragment. It cuts by hand because the URL may hold ${references}.
func editSecretsOfURL(text string, edit func(string) string) string {
	text, fragment, hasFragment := strings.Cut(text, "#")
	text, query, hasQuery := strings.Cut(text, "?")
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if hasScheme {
		scheme += "://"
	} else {
		scheme, rest = "", text
	}
	segments := strings.Split(rest, "/")
	if at := strings.LastIndexByte(segments[0], '@'); at >= 0 {
		credentials := strings.SplitN(segments[0][:at], ":", 2)
		for i, part := range credentials {
			credentials[i] = edit(part)
		}
		segments[0] = strings.Join(credentials, ":") + segments[0][at:]
	}
	for i, segment := range segments {
		if i > 0 && len(segment) >= minPathSecret {
			segments[i] = edit(segment)
		}
	}
	text = scheme + strings.Join(segments, "/")
	if hasQuery {
		pairs := strings.Split(query, "&")
		for i, pair := range pairs {
			start := strings.IndexByte(pair, '=') + 1
			pairs[i] = pair[:start] + edit(pair[start:])
		}
		text += "?" + strings.Join(pairs, "&")
	}
	if hasFragment {
		text += "#" + edit(fragment)
	}
	return text
}
