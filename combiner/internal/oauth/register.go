package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const (
	methodNone  = "none"
	methodPost  = "client_secret_post"
	methodBasic = "client_secret_basic"

	ownClientAdvice = `register a client there, and put its "client_id" and "callback_port" in the entry's "auth": {"oauth": {…}}`
)

// secretOf returns a client's secret. That of one from the config is never stored.
func (l *Login) secretOf(c client) string {
	if !c.Registered && c.ID == l.def.ClientID {
		return l.def.ClientSecret
	}
	return c.Secret
}

// styleOf never leaves the choice to oauth2, which would try both, and report
// the second try's invalid_client for what may have been an outage.
func (l *Login) styleOf(c client) oauth2.AuthStyle {
	if c.Basic && l.secretOf(c) != "" {
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleInParams
}

// clientFor returns who we are to p, for a redirect to port. In the order of the
// specification, that is the user's own client, the metadata document, or a registration.
func (l *Login) clientFor(ctx context.Context, p *provider, known map[string]client, port int, scopes []string) (client, error) {
	basic := !slices.Contains(p.TokenEndpointAuthMethodsSupported, methodPost)
	old := known[p.Issuer]
	switch id := l.def.ClientID; {
	case id != "":
		for issuer, c := range known {
			if c.ID == id && !c.Registered && issuer != p.Issuer {
				return client{}, fmt.Errorf("the client_id is one of %s, but the server now names %s; if that is right, run `%s` first",
					foreign(issuer), foreign(p.Issuer), l.all.Command("logout", l.server))
			}
		}
		return client{ID: id, Basic: basic}, nil
	case l.def.ClientMetadataURL != "" && p.ClientIDMetadataDocumentSupported:
		return client{ID: l.def.ClientMetadataURL}, nil
	case old.Registered && old.Port == port && hasAll(old.Scopes, scopes) && (old.SecretExpires.IsZero() || time.Now().Before(old.SecretExpires)):
		return old, nil
	case p.RegistrationEndpoint == "":
		return client{}, errors.New("the authorization server does not register clients by itself; " + ownClientAdvice)
	}

	method := methodNone
	if offered := p.TokenEndpointAuthMethodsSupported; len(offered) > 0 && !slices.Contains(offered, methodNone) {
		method = map[bool]string{true: methodBasic, false: methodPost}[basic]
	}
	made, err := oauthex.RegisterClient(ctx, p.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "mcp-combiner", SoftwareVersion: l.all.Version, ApplicationType: "native", RedirectURIs: []string{redirectURL(port)},
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: method,
		Scope: strings.Join(scopes, " "),
	}, l.httpClient())
	if err != nil && p.guessed {
		return client{}, errors.New("the server publishes no OAuth metadata, and registers no client at /register; it may not use OAuth, or `mcp-combiner status` shows it down")
	} else if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "{") // it may quote an answer that has a secret
		return client{}, fmt.Errorf("%s; if that stays so, %s", foreign(strings.TrimRight(cause, ":( ")), ownClientAdvice)
	}
	if method = cmp.Or(made.TokenEndpointAuthMethod, method); method != methodNone {
		basic = method == methodBasic
	} else if made.TokenEndpointAuthMethod == methodNone {
		made.ClientSecret = ""
	}
	c := client{ID: made.ClientID, Registered: true, Secret: made.ClientSecret, SecretExpires: made.ClientSecretExpiresAt.UTC(), Basic: basic, Port: port, Scopes: scopes}
	return c, l.change(ctx, func(stored *record) error {
		stored.remember(p.Issuer, c)
		return nil
	})
}

func (r *record) remember(issuer string, c client) {
	if r.Clients == nil {
		r.Clients = map[string]client{}
	}
	r.Clients[issuer] = c
}
