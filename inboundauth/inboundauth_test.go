package inboundauth_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/inboundauth"
)

func tokenFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestResolveToken(t *testing.T) {
	t.Setenv("ONE_TOKEN", " from-variable\n")
	t.Setenv("OTHER_TOKEN", "other")
	for _, c := range []struct{ variable, file, want string }{
		{"ONE_TOKEN", "", "from-variable"},
		{"OTHER_TOKEN", "", "other"},
		{"UNSET_TOKEN", "", ""},
		{"ONE_TOKEN", tokenFile(t, "from-file\n"), "from-file"},
		{"ONE_TOKEN", tokenFile(t, "\uFEFFfrom-notepad\r\n"), "from-notepad"},
	} {
		if got, err := inboundauth.ResolveToken(c.variable, c.file); got != c.want || err != nil {
			t.Errorf("ResolveToken(%q, %q) = %q, %v; want %q", c.variable, c.file, got, err, c.want)
		}
	}
}

func TestBadFileNeverFallsBack(t *testing.T) {
	t.Setenv("ONE_TOKEN", "from-variable")
	for file, cause := range map[string]error{
		tokenFile(t, " \n"):                   inboundauth.ErrBlankFile,
		filepath.Join(t.TempDir(), "missing"): fs.ErrNotExist,
		tokenFile(t, "hunter2\nhunter3\n"):    nil,
	} {
		token, err := inboundauth.ResolveToken("ONE_TOKEN", file)
		if token != "" || err == nil || cause != nil && !errors.Is(err, cause) {
			t.Fatalf("%s: got %q, %v", file, token, err)
		}
		if !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("the error should name the file and not its content: %v", err)
		}
	}
}

func TestGate(t *testing.T) {
	allButHealth := func(path string) bool { return path != "/health" }
	for _, c := range []struct {
		token        string
		isProtected  func(string) bool
		path, header string
		want         int
	}{
		{"s3cret", allButHealth, "/mcp", "Bearer s3cret", 204},
		{"s3cret", allButHealth, "/mcp", "bEARER  s3cret", 204},
		{"s3cret", allButHealth, "/mcp", "", 401},
		{"s3cret", allButHealth, "/mcp", "Bearer", 401},
		{"s3cret", allButHealth, "/mcp", "s3cret", 401},
		{"s3cret", allButHealth, "/mcp", "Basic s3cret", 401},
		{"s3cret", allButHealth, "/mcp", "Bearer s3cre", 401},
		{"s3cret", allButHealth, "/mcp", "Bearer S3CRET", 401},
		{"s3cret", allButHealth, "/health", "", 204},
		{"s3cret", nil, "/health", "", 401},
		{"", nil, "/mcp", "", 204},
	} {
		server := httptest.NewServer(inboundauth.Gate(c.token, c.isProtected)(
			http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })))
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+c.path, nil)
		req.Header.Set("Authorization", c.header)
		resp, err := server.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		server.Close()
		if resp.StatusCode != c.want {
			t.Errorf("%s with %q: status %d, want %d", c.path, c.header, resp.StatusCode, c.want)
		}
		if c.want == 401 && (string(body) != `{"error":"unauthorized"}` || resp.Header["Www-Authenticate"] != nil) {
			t.Errorf("not a plain 401: %s %v", body, resp.Header)
		}
	}
}
