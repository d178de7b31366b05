// Package inboundauth puts an HTTP server behind a shared bearer token.
//
//	token, err := inboundauth.ResolveToken("NOTES_AUTH_TOKEN", tokenFile)
//	if err != nil {
//		log.Fatal(err)
//	}
//	gate := inboundauth.Gate(token, func(path string) bool { return path != "/health" })
//	log.Fatal(http.ListenAndServe("127.0.0.1:9770", gate(handler)))
//
// The package is this one file and needs only the standard library, so it can
// be vendored as well as imported.
package inboundauth

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode"
)

// ErrBlankFile reports a token file that holds nothing but white space.
var ErrBlankFile = errors.New("the file is blank")

// ResolveToken returns the token in file or, if file is "", the one in the
// named environment variable. The result is "" only when no file is named and
// the variable is unset or blank.
//
// A named file that is blank or unreadable is an error, and the variable does
// not stand in for it: whoever named the file meant the server to be gated.
func ResolveToken(variable, file string) (string, error) {
	if file == "" {
		token, err := clean(os.Getenv(variable))
		if err != nil {
			return "", fmt.Errorf("$%s: %w", variable, err)
		}
		return token, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("token file: %w", err)
	}
	token, err := clean(string(data))
	if err == nil && token == "" {
		err = ErrBlankFile
	}
	if err != nil {
		return "", fmt.Errorf("token file %s: %w", file, err)
	}
	return token, nil
}

// clean drops what editors and shells put around a token, and refuses one that
// no client could send in a header.
func clean(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if strings.ContainsFunc(token, unicode.IsControl) {
		return "", errors.New("the token must be one line of UTF-8 text")
	}
	return token, nil
}

// Gate returns middleware that answers 401 unless a request presents token.
// It guards the paths for which isProtected is true, or all if that is nil.
// With an empty token it guards nothing.
//
// The 401 has no WWW-Authenticate header. MCP clients read that header as an
// invitation to OAuth, and then report a failed registration instead of a
// wrong token.
func Gate(token string, isProtected func(path string) bool) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		if token == "" {
			return next
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if (isProtected != nil && !isProtected(r.URL.Path)) || Authorized(r, token) {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, `{"error":"unauthorized"}`)
		})
	}
}

// Authorized reports whether r would pass a gate with this token. An open
// route can use it to say more to callers that present the token.
func Authorized(r *http.Request, token string) bool {
	if token == "" {
		return true
	}
	scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing digests keeps the token's length out of the timing too.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(strings.TrimSpace(presented)))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}
