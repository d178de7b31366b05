package mock

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

// authorizationServer approves every login at once.
type authorizationServer struct {
	lifetime time.Duration // of an access token

	mu      sync.Mutex
	codes   map[string]string // → PKCE challenge
	refresh map[string]bool
	access  map[string]time.Time // → expiry
}

// addAuthorizationServer adds the OAuth routes, and returns the guard for the
// MCP endpoint at path.
func addAuthorizationServer(mux *http.ServeMux, path string, lifetime time.Duration) func(http.Handler) http.Handler {
	s := &authorizationServer{lifetime: lifetime, codes: map[string]string{}, refresh: map[string]bool{}, access: map[string]time.Time{}}
	const resourceMetadata = "/.well-known/oauth-protected-resource"
	for _, pattern := range []string{resourceMetadata, resourceMetadata + path} {
		route(mux, "GET "+pattern, func(r *http.Request) (object, error) {
			return object{"resource": origin(r) + path, "authorization_servers": []string{origin(r)}}, nil
		})
	}
	route(mux, "GET /.well-known/oauth-authorization-server", func(r *http.Request) (object, error) {
		return object{
			"issuer": origin(r), "authorization_endpoint": origin(r) + "/oauth/authorize",
			"token_endpoint": origin(r) + "/oauth/token", "registration_endpoint": origin(r) + "/oauth/register",
			"response_types_supported": []string{"code"}, "grant_types_supported": []string{"authorization_code", "refresh_token"},
			"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": []string{"none"},
		}, nil
	})
	routeBody(mux, "POST /oauth/register", func(_ *http.Request, client object) (object, error) {
		if client == nil {
			return nil, errors.New("invalid_client_metadata")
		}
		client["client_id"], client["token_endpoint_auth_method"] = rand.Text(), "none"
		return client, nil
	})
	mux.HandleFunc("GET /oauth/authorize", s.authorize)
	route(mux, "POST /oauth/token", s.token)

	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			expiry := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
			s.mu.Unlock()
			if time.Now().Before(expiry) {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer resource_metadata=%q", origin(r)+resourceMetadata+path))
			w.WriteHeader(http.StatusUnauthorized)
		})
	}
}

func origin(r *http.Request) string { return "http://" + r.Host }

func (s *authorizationServer) authorize(w http.ResponseWriter, r *http.Request) {
	back, err := url.Parse(r.FormValue("redirect_uri"))
	if err != nil || back.Host == "" || r.FormValue("code_challenge_method") != "S256" {
		http.Error(w, "a redirect_uri and an S256 code challenge are required", http.StatusBadRequest)
		return
	}
	code, query := rand.Text(), back.Query()
	s.mu.Lock()
	s.codes[code] = r.FormValue("code_challenge")
	s.mu.Unlock()
	query.Set("code", code)
	query.Set("state", r.FormValue("state"))
	back.RawQuery = query.Encode()
	http.Redirect(w, r, back.String(), http.StatusFound)
}

// token exchanges a code or a refresh token. Each works once.
func (s *authorizationServer) token(r *http.Request) (object, error) {
	grant, code, refresh := r.FormValue("grant_type"), r.FormValue("code"), r.FormValue("refresh_token")
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case grant == "authorization_code" && s.codes[code] == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")):
		delete(s.codes, code)
	case grant == "refresh_token" && s.refresh[refresh]:
		delete(s.refresh, refresh)
	default:
		return nil, errors.New("invalid_grant")
	}
	access, refresh := rand.Text(), rand.Text()
	s.access[access], s.refresh[refresh] = time.Now().Add(s.lifetime), true
	return object{"access_token": access, "token_type": "Bearer", "expires_in": math.Ceil(s.lifetime.Seconds()), "refresh_token": refresh}, nil
}
