package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/origin"
)

const maxMetadataBytes = 1 << 20

// provider is where and for what a server's tokens are to be had.
type provider struct {
	*oauthex.AuthServerMeta
	resource string
	scopes   []string // that the server says it knows
	guessed  bool     // nothing describes it
}

// discover finds a server's authorization server.
func (l *Login) discover(ctx context.Context, c challenge) (*provider, error) {
	protected, err := l.resourceMetadata(ctx, c)
	if err != nil {
		return nil, err
	}
	// Before 2025-06-18 a server was its own authorization server, and might describe neither.
	described := protected != nil
	if !described {
		protected = &oauthex.ProtectedResourceMetadata{Resource: l.at(l.url.EscapedPath()), AuthorizationServers: []string{l.at("")}}
	}
	issuer := protected.AuthorizationServers[0]
	meta, err := auth.GetAuthServerMetadata(ctx, issuer, l.httpClient())
	guessed := meta == nil
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the authorization server's metadata: %s", foreign(err.Error()))
	case meta == nil && described:
		return nil, fmt.Errorf("the authorization server %s has no metadata", foreign(issuer))
	case meta == nil:
		meta = &oauthex.AuthServerMeta{
			Issuer: issuer, AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token", RegistrationEndpoint: issuer + "/register",
		}
	case !slices.Contains(meta.CodeChallengeMethodsSupported, "S256") && !isMicrosoft(meta):
		return nil, fmt.Errorf("the authorization server %s does not offer PKCE with S256, without which a login is not safe", foreign(issuer))
	}
	for _, endpoint := range []string{meta.AuthorizationEndpoint, meta.TokenEndpoint} {
		u, err := url.Parse(endpoint)
		if err == nil {
			err = l.checkAddress(u)
		}
		if err != nil {
			return nil, fmt.Errorf("the authorization server's endpoint %.200q is refused: %w", endpoint, err)
		}
	}
	return &provider{meta, protected.Resource, protected.ScopesSupported, guessed}, nil
}

// isMicrosoft recognises Entra ID, which has PKCE without saying so.
func isMicrosoft(meta *oauthex.AuthServerMeta) bool {
	return strings.HasPrefix(meta.AuthorizationEndpoint, "https://login.microsoftonline.com/")
}

// at returns a path on the server's origin. The URL's user and query may be secret.
func (l *Login) at(path string) string { return l.url.Scheme + "://" + l.url.Host + path }

// resourceMetadata returns what the server says of itself (RFC 9728), or nil if
// it says nothing. go-sdk's reader is not used: it takes an outage for silence,
// and refuses the many servers whose resource is the start of their URL.
func (l *Login) resourceMetadata(ctx context.Context, c challenge) (*oauthex.ProtectedResourceMetadata, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	for _, address := range union([]string{c.MetadataURL, l.at(wellKnown + strings.TrimSuffix(l.url.EscapedPath(), "/")), l.at(wellKnown)}) {
		if address == "" {
			continue
		}
		switch found, err := l.fetchMetadata(ctx, address); {
		case err != nil:
			return nil, fmt.Errorf("reading the server's OAuth metadata: %s", foreign(err.Error()))
		case found == nil:
		case !covers(found.Resource, l.url):
			return nil, fmt.Errorf("the server's OAuth metadata is for %.200q, which is not its url", found.Resource)
		case len(found.AuthorizationServers) == 0:
			return nil, errors.New("the server's OAuth metadata names no authorization server")
		default:
			return found, nil
		}
	}
	return nil, nil
}

// fetchMetadata returns nil if there is none at address.
func (l *Login) fetchMetadata(ctx context.Context, address string) (found *oauthex.ProtectedResourceMetadata, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := l.httpClient().Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // the wrapper quotes the path, which may hold a key
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	if resp.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(resp.Body, maxMetadataBytes)).Decode(&found) == nil && found != nil && found.Resource != "" {
		return found, nil
	}
	return nil, nil
}

// covers reports whether a token for resource is meant for the server. One for
// any other would let the server act as the user there.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && origin.Same(u, server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// scopesFor returns what to ask p for. need is why, and may be nil.
func (l *Login) scopesFor(p *provider, c challenge, need *Needed) []string {
	scopes := l.def.Scopes
	switch {
	case need != nil && need.stepUp:
		scopes = union(scopes, c.Scopes)
	case scopes == nil && len(c.Scopes) > 0:
		scopes = c.Scopes
	case scopes == nil:
		scopes = p.scopes
	}
	// What earlier logins have gained is kept, unless the user has since chosen otherwise.
	if g := l.grant.Load(); g != nil && g.Issuer == p.Issuer && slices.Equal(g.AskedFor, l.def.Scopes) {
		scopes = union(g.Scopes, scopes)
	}
	// Asked for by itself, it would take the place of the server's default scopes.
	if len(scopes) > 0 && slices.Contains(p.ScopesSupported, "offline_access") {
		scopes = union(scopes, []string{"offline_access"})
	}
	return scopes
}
