package clienttoken_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

func FuzzValid(f *testing.F) {
	grammar := regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{7,199}$`)
	for _, seed := range []string{"", "1234567", "12345678", "-2345678", "cc-a.b_c-d", "a/345678", "é2345678",
		"12345678\n", strings.Repeat("a", 200), strings.Repeat("a", 201)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		valid := clienttoken.Valid(token)
		if valid != grammar.MatchString(token) {
			t.Fatalf("Valid(%q) = %v", token, valid)
		}
		if got, ok := clienttoken.FromPath(clienttoken.URL("", token)); valid && (!ok || got != token) {
			t.Fatalf("%q came back from its URL as %q", token, got)
		}
		if got := clienttoken.FromURL(clienttoken.URL("https://h/mcp/proxy", token) + "?view=x"); valid && got != token {
			t.Fatalf("%q came back from its whole URL as %q", token, got)
		} else if got := clienttoken.FromURL(token); got != "" && !clienttoken.Valid(got) {
			t.Fatalf("the URL %q carries %q", token, got)
		}
	})
}

func TestBase(t *testing.T) {
	for endpoint, want := range map[string]string{
		"http://h:1/mcp": "http://h:1", "http://h:1/mcp/": "http://h:1", "http://h:1/mcp/a-chats-token?view=x": "http://h:1",
		"https://h/proxy/mcp": "https://h/proxy", "http://h:1/": "http://h:1", "http://mcp": "http://mcp", "http://mcp/mcp": "http://mcp",
	} {
		if got := clienttoken.Base(endpoint); got != want {
			t.Errorf("%s gives %s", endpoint, got)
		}
	}
}

func TestMint(t *testing.T) {
	a, b := clienttoken.Mint("pi-"), clienttoken.Mint("pi-")
	if a == b || !clienttoken.Valid(a) || !strings.HasPrefix(a, "pi-") || len(a) != 35 {
		t.Errorf("minted %q and %q", a, b)
	}
}

func TestFromRequest(t *testing.T) {
	for _, c := range []struct {
		path, header, want string
		ok                 bool
	}{
		{"/mcp", "", "", true},
		{"/mcp/", "", "", true},
		{"/mcp", "odd!", "odd!", true},
		{"/mcp/from-path", "from-header", "from-path", true},
		{"/mcp/short", "from-header", "", false},
		{"/mcp/from-path/more", "", "", false},
		{"/mcpx", "", "", false},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, c.path, nil)
		r.Header.Set("X-MCP-Combiner-Session", c.header)
		if got, ok := clienttoken.FromRequest(r); got != c.want || ok != c.ok {
			t.Errorf("%s with header %q: got %q, %v", c.path, c.header, got, ok)
		}
	}
}

func TestTransport(t *testing.T) {
	report := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("Authorization")+"|"+r.Header.Get("X-MCP-Combiner-Session"))
	})
	elsewhere := httptest.NewServer(report)
	defer elsewhere.Close()
	mux := http.NewServeMux()
	mux.Handle("/", report)
	mux.Handle("/near", http.RedirectHandler("/mcp", http.StatusTemporaryRedirect))
	mux.Handle("/far", http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	server := httptest.NewServer(mux)
	defer server.Close()

	bearer := clienttoken.Bearer(func(name string) string {
		return map[string]string{"MCP_COMBINER_AUTH_TOKEN": "s3cret\n"}[name]
	})
	client := &http.Client{Transport: &clienttoken.Transport{Bearer: bearer, Chat: "chat-one"}}
	for path, want := range map[string]string{
		"/mcp":          "Bearer s3cret|chat-one",
		"/mcp/chat-two": "Bearer s3cret|",
		"/near":         "Bearer s3cret|chat-one",
		"/far":          "|",
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if got := resp.Header.Get("Seen"); got != want || len(req.Header) != 0 {
			t.Errorf("%s: the server saw %q, want %q; the caller's request has %v", path, got, want, req.Header)
		}
	}
}
