package oauth

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/vault"
)

func loginAt(t testing.TB, dir, address string) *Login {
	all := New(Options{Log: slog.New(slog.DiscardHandler), Keys: &vault.Keys{Variable: "format one"}, Command: func(args ...string) string { return strings.Join(args, " ") }})
	t.Cleanup(all.Close)
	return all.For("my.server", &config.Connection{URL: address, OAuth: &config.OAuth{Tokens: config.TokenSettings{Cache: true, Dir: dir}}}, nil)
}

// TestFormat1Opens must pass in every later version, with the file as it is.
func TestFormat1Opens(t *testing.T) {
	day := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	me := client{ID: "id", Registered: true, Secret: "secret", SecretExpires: day, Basic: true, Port: 4000, Scopes: []string{"a"}}
	want := record{Clients: map[string]client{"https://as.example.test": me}, Grant: &grant{
		Issuer: "https://as.example.test", Client: me, TokenURL: "https://as.example.test/token", RevokeURL: "https://as.example.test/revoke",
		Resource: "https://example.test/mcp", Challenge: challenge{MetadataURL: "https://example.test/about", Scopes: []string{"a"}},
		Scopes: []string{"a", "b"}, AskedFor: []string{"b"}, Access: "access", Refresh: "refresh", Obtained: day, Expires: day.Add(time.Hour), Ended: "why",
	}}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	l := loginAt(t, dir, "https://example.test/mcp")
	if err := l.load(t.Context()); err != nil || !reflect.DeepEqual(l.record, want) {
		t.Errorf("%v: %+v", err, l.record.Grant)
	}

	// Under another server's name the same file is of no use.
	other := loginAt(t, dir, "https://other.example.test/mcp")
	if err := errors.Join(os.Rename(l.file.Path, other.file.Path), other.load(t.Context())); err != nil || other.grant.Load() != nil {
		t.Errorf("%v: %+v", err, other.record)
	}
}

// These addresses are only judged; nothing is sent to them.
func TestWhereAServerMaySendALogin(t *testing.T) {
	for _, c := range []struct {
		server, to string
		allowed    bool
	}{
		{"https://example.test/mcp", "https://as.example.test/token", true},
		{"https://example.test/mcp", "http://as.example.test/token", false},
		{"https://example.test/mcp", "http://example.test/token", false},
		{"https://example.test/mcp", "https://LOCALHOST/token", false},
		{"https://example.test/mcp", "http://[::1]:1/token", false},
		{"https://example.test/mcp", "app://example.test/authorize", false},
		{"http://example.test/mcp", "http://example.test:80/about", true},
		{"http://localhost:1/mcp", "http://127.0.0.1:2/token", true},
		{"http://localhost:1/mcp", "http://as.example.test/token", false},
	} {
		to, _ := url.Parse(c.to)
		if err := loginAt(t, t.TempDir(), c.server).checkAddress(to); (err == nil) != c.allowed {
			t.Errorf("%s to %s: %v", c.server, c.to, err)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add("http://localhost:1/callback?code=a&state=RIGHT#_")
	f.Add("'state=%52IGHT&error=x;y'")
	f.Fuzz(func(t *testing.T, pasted string) {
		flow := &Flow{state: "RIGHT", answers: make(chan url.Values, 1)}
		if err := flow.Answer(pasted); (err == nil) != (len(flow.answers) == 1) || err == nil && (<-flow.answers).Get("state") != "RIGHT" {
			t.Fatal(err)
		}
		if c := challengeOf(&http.Response{Header: http.Header{"Www-Authenticate": {pasted}}}); len(c.Scopes) > maxScopes {
			t.Fatal(c)
		}
	})
}
