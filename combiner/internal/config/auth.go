package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// OAuth says how to log in to a server.
type OAuth struct {
	// Asked is false if the entry says nothing of OAuth. The server may then still
	// demand a login, but no browser is opened unless the user asks.
	Asked bool

	Scopes                 []string // nil leaves them to the server
	ClientID, ClientSecret string   // of a client that the user has registered
	ClientMetadataURL      string
	CallbackPort           int   // 0 means any
	Cache                  *bool // the entry's own cache_tokens; nil if it has none

	Tokens TokenSettings // the file's
}

// TokenSettings is the top-level "oauth" block.
type TokenSettings struct {
	Cache bool   // logins are stored, not only kept in memory
	Dir   string // absolute
}

func readTokenSettings(n node) TokenSettings {
	block := n.object()
	defer block.refuseSlips() // a misspelt "cache_tokens" would store what the user did not want stored
	return TokenSettings{
		Cache: block.take("cache_tokens", "cacheTokens").boolean(true),
		Dir:   cmp.Or(readPath(block.take("token_dir", "tokenDir")), n.env.ExpandHome("~/.cache/mcp-combiner/oauth-tokens")),
	}
}

// readAuth reads how a remote server knows us. Its headers have been read.
func readAuth(entry *object, s *Server) {
	c, n := &s.Connection, entry.take("auth")
	settings := entry.take("oauth") // where Claude Code and OpenCode have them
	switch n.kind() {
	case 'n':
	case '"':
		if n.text() != "oauth" {
			n.fail(`expected "oauth", or an object such as {"bearer": "${TOKEN}"}`)
		}
	default:
		auth := n.object()
		bearer, oauth := auth.take("bearer"), auth.take("oauth")
		switch {
		case bearer.present():
			s.Shown.AuthType = "bearer"
			if token := strings.TrimSpace(bearer.text()); token != "" {
				c.setHeader(bearer, clienttoken.BearerHeader, clienttoken.BearerValue(token))
			}
			return
		case oauth.present():
			settings = oauth
			auth.reportUnknown()
		case auth.take("CLIENT_ID").present(): // Cursor's
			settings = n
		default:
			auth.unknown(func(member node, _, meant string) { member.fail(`expected "bearer" or "oauth"%s`, suggestion(meant)) })
		}
	}
	asked := n.kind() == '"' || settings.present()
	if _, ownHeader := c.Headers[clienttoken.BearerHeader]; settings.kind() == 'f' || ownHeader && !asked {
		return
	}
	if c.OAuth = (&OAuth{Asked: asked, Tokens: entry.tokens}); asked {
		s.Shown.AuthType = "oauth"
	}
	if settings.kind() != 't' {
		readOAuth(settings.object(), c)
	}
}

func readOAuth(block *object, c *Connection) {
	o := c.OAuth
	scopes := []node{block.take("scopes", "scope")}
	if scopes[0].kind() == '[' {
		scopes = scopes[0].list()
	}
	for _, n := range scopes {
		o.Scopes = append(o.Scopes, strings.Fields(strings.ReplaceAll(n.text(), ", ", " "))...)
	}
	o.CallbackPort = block.take("callback_port", "callbackPort").integer(0, 0, 65535)
	if cache := block.take("cache_tokens", "cacheTokens"); cache.present() {
		o.Cache = new(cache.boolean(true))
	}

	id, secret := block.take("client_id", "clientId", "CLIENT_ID"), block.take("client_secret", "clientSecret", "CLIENT_SECRET")
	o.ClientID, o.ClientSecret = strings.TrimSpace(id.scalar()), strings.TrimSpace(secret.text())
	c.addSecret(o.ClientSecret)
	if secret.present() && !id.present() {
		secret.fail(`this needs a "client_id" beside it`)
	} else if o.ClientID == "" && id.kind() == '"' && id.written() != "" { // going on would replace that client's login
		id.problem("the client id is empty")
	}

	document := block.take("client_metadata_url", "clientMetadataUrl")
	if o.ClientMetadataURL = strings.TrimSpace(document.text()); o.ClientMetadataURL != "" {
		if u, err := url.Parse(o.ClientMetadataURL); err != nil || u.Scheme != "https" || slices.Contains([]string{"", "/"}, u.Path) {
			document.fail("expected an https:// URL with a path")
		}
	}
	block.refuseSlips()
}
