package e2e

import (
	"context"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

func TestMockOAuthLetsAStandardClientIn(t *testing.T) {
	t.Parallel()
	mock := newHome(t).launch("mcp-combiner", "mock", "--port", "0", "--oauth")
	contains(t, mock.send("POST", "/mcp", ping).header.Get("WWW-Authenticate"), "resource_metadata=")

	const redirect = "http://localhost:1/callback" // never visited
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		RedirectURL:                     redirect,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{redirect}}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
			resp, err := http.DefaultTransport.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			defer resp.Body.Close()
			back, err := resp.Location()
			if err != nil {
				return nil, err
			}
			return &auth.AuthorizationResult{Code: back.Query().Get("code"), State: back.Query().Get("state")}, nil
		},
	})
	must(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "tester"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: mock.base + "/mcp", OAuthHandler: handler}, nil)
	must(t, err)
	defer session.Close()
	equal(t, sdkCall(t, session, "echo", object{"message": "in"}), "Echo: in")
}
