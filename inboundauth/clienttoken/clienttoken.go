// Package clienttoken is the contract for the two tokens that a client presents
// to the combiner.
//
// The bearer is a secret shared by all of a user's clients; it opens the gate.
// The chat token is a name that a client makes up for one conversation; the
// combiner keys that conversation's state by it.
//
//	client := &http.Client{Transport: &clienttoken.Transport{
//		Bearer: clienttoken.Bearer(os.Getenv),
//		Chat:   clienttoken.Mint("nvim-"),
//	}}
package clienttoken

import (
	"crypto/rand"
	"net/http"
	"strings"
)

const (
	// BearerVariable is the environment variable that holds the bearer.
	BearerVariable = "MCP_COMBINER_AUTH_TOKEN"
	// BearerHeader carries the bearer, in the form that [BearerValue] gives.
	BearerHeader = "Authorization"
	// ChatHeader carries the chat token, unless the URL does.
	ChatHeader = "X-MCP-Combiner-Session"
	// Endpoint is the path of the MCP endpoint. A chat token may follow it as
	// one more segment, for clients that cannot send custom headers.
	Endpoint = "/mcp"

	// MinLength is the length of the shortest chat token.
	MinLength = 8
	// MaxLength is that of the longest.
	MaxLength = 200
	// Grammar says in words what [Valid] accepts, for error messages.
	Grammar = "8 to 200 letters, digits, '.', '_' or '-', starting with a letter or digit"
)

// Bearer returns the bearer from the environment, or "" if there is none.
func Bearer(getenv func(string) string) string {
	return strings.TrimSpace(getenv(BearerVariable))
}

// BearerValue returns the value of [BearerHeader] that presents bearer.
func BearerValue(bearer string) string { return "Bearer " + bearer }

// Valid reports whether token follows the [Grammar] of chat tokens.
func Valid(token string) bool {
	return MinLength <= len(token) && len(token) <= MaxLength && !strings.ContainsAny(token[:1], punctuation) && Clean(token) == token
}

const punctuation = "._-"

// Clean returns text less the characters that no chat token has.
func Clean(text string) string {
	return strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune(punctuation, c) {
			return c
		}
		return -1
	}, text)
}

// Mint returns a new, unguessable chat token: prefix, such as "cc-", and 32
// random characters. The prefix must be fit to start a [Valid] token.
func Mint(prefix string) string {
	return prefix + strings.ToLower((rand.Text() + rand.Text())[:32])
}

const standInPrefix = "mcp-combiner.unattached"

// StandIn returns the token for a client that has to connect before its chat's
// filter is in force. It sees no server and keeps no state, until a chat claims it.
// The suffix tells it from other clients', and must be fit to end a [Valid] token.
func StandIn(suffix string) string { return standInPrefix + suffix }

// IsStandIn reports whether token comes from [StandIn].
func IsStandIn(token string) bool { return strings.HasPrefix(token, standInPrefix) }

// URL returns the MCP endpoint of the combiner at base, which has no path. If
// token is not "", the URL carries it.
func URL(base, token string) string {
	endpoint := strings.TrimRight(base, "/") + Endpoint
	if token == "" {
		return endpoint
	}
	return endpoint + "/" + token
}

// Base undoes [URL]: it returns an endpoint less its path, token and query.
func Base(endpoint string) string {
	endpoint, _, _ = strings.Cut(endpoint, "?")
	for i := len(endpoint); i > 0; i = strings.LastIndexByte(endpoint[:i], '/') {
		if _, ok := FromPath(endpoint[i:]); ok && endpoint[i-1] != '/' {
			return endpoint[:i]
		}
	}
	return strings.TrimRight(endpoint, "/")
}

// FromURL returns the chat token that an endpoint carries, or "".
func FromURL(endpoint string) string {
	path, _, _ := strings.Cut(endpoint[len(Base(endpoint)):], "?")
	token, _ := FromPath(path)
	return token
}

// FromPath returns the chat token in a URL path, or "" for the bare endpoint.
// ok is false if the path is not the endpoint or its token is malformed.
func FromPath(path string) (token string, ok bool) {
	path = strings.TrimSuffix(path, "/")
	if path == Endpoint {
		return "", true
	}
	if token, ok = strings.CutPrefix(path, Endpoint+"/"); !ok || !Valid(token) {
		return "", false
	}
	return token, true
}

// FromRequest returns the chat token that r presents, or "" if none; ok is as
// for [FromPath]. The path wins over the header. A token in the header is
// opaque, and need not be [Valid].
func FromRequest(r *http.Request) (token string, ok bool) {
	if token, ok = FromPath(r.URL.Path); !ok || token != "" {
		return token, ok
	}
	return r.Header.Get(ChatHeader), true
}

// Transport is an [http.RoundTripper] that presents both tokens. They do not
// follow a redirect to another origin.
type Transport struct {
	Bearer string            // "" presents none
	Chat   string            // "" presents none; left out when the URL carries a token
	Base   http.RoundTripper // nil means [http.DefaultTransport]
}

// RoundTrip sends a copy of r with the tokens added.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	base := t.Base
	if base == nil {
		base = http.DefaultTransport
	}
	first := r
	for first.Response != nil {
		first = first.Response.Request
	}
	if first.URL.Scheme != r.URL.Scheme || first.URL.Host != r.URL.Host {
		return base.RoundTrip(r)
	}
	r = r.Clone(r.Context())
	if t.Bearer != "" {
		r.Header.Set(BearerHeader, BearerValue(t.Bearer))
	}
	if inURL, _ := FromPath(r.URL.Path); t.Chat != "" && inURL == "" {
		r.Header.Set(ChatHeader, t.Chat)
	}
	return base.RoundTrip(r)
}
