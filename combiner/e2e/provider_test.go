package e2e

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// secretMark starts every token, code and client secret that a provider issues.
const secretMark = "hush-"

// provider is a strict authorization server, and on another port a fake that it guards.
type provider struct {
	*fake
	issuer, url string

	// The fake's lock guards the rest. A test sets these.
	lifetime    int               // of access tokens, in seconds; 0 leaves it unsaid
	noRefresh   bool              // it issues no refresh token
	noRotation  bool              // a refresh is answered without one
	tokenPath   string            // where the metadata says that tokens are issued
	needs       map[string]string // the scope of each tool that has one
	onToken     func(w http.ResponseWriter, r *http.Request) (handled bool)
	onResource  func(w http.ResponseWriter, r *http.Request) (handled bool)
	editAnswer  func(url.Values)
	editAbout   func(object) // the resource's metadata
	registering bool

	clients   map[string]providerClient
	codes     map[string]url.Values // → the authorization request
	access    map[string]string     // → its scopes
	refresh   map[string]string
	counts    map[string]int // of registrations, authorizations, refreshes and revocations
	lastAsked url.Values
	bearers   []string // of each request to the resource
}

type providerClient struct{ secret, redirect, scope string }

func newProvider(t *testing.T, k kind, tools ...string) *provider {
	p := &provider{
		fake: newFake(t, k, tools...), lifetime: 3600, tokenPath: "/token", registering: true, counts: map[string]int{},
		clients: map[string]providerClient{}, codes: map[string]url.Values{}, access: map[string]string{}, refresh: map[string]string{},
	}
	authority, resource := httptest.NewServer(http.HandlerFunc(p.serveAuthority)), httptest.NewServer(http.HandlerFunc(p.serveResource))
	t.Cleanup(authority.Close)
	t.Cleanup(resource.Close)
	p.locked(func() { p.issuer, p.url = authority.URL+"/tenant", resource.URL+"/mcp" })
	return p
}

func (p *provider) entry(pairs ...any) object {
	return with(object{"url": p.url, "type": p.transport, "auth": "oauth"}, pairs...)
}

func (p *provider) count(what string) (n int) {
	p.locked(func() { n = p.counts[what] })
	return n
}

// expire makes the access tokens worthless, whatever their holders think.
func (p *provider) expire() { p.locked(func() { clear(p.access) }) }

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// failWith returns a hook that answers every request so.
func failWith(status int, body object) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		writeJSON(w, status, body)
		return true
	}
}

func (p *provider) serveResource(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	m, _ := parse(string(body))
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	p.mu.Lock()
	p.bearers = append(p.bearers, token)
	scopes, known := p.access[token]
	need, hook, about := p.needs[strings.Trim(m.at("params", "name"), `"`)], p.onResource, object{"resource": p.url, "authorization_servers": []string{p.issuer}}
	if p.editAbout != nil {
		p.editAbout(about)
	}
	p.mu.Unlock()

	challenge := fmt.Sprintf(`Bearer resource_metadata="http://%s/about"`, r.Host)
	switch {
	case hook != nil && hook(w, r):
	case r.URL.Path == "/about":
		writeJSON(w, 200, about)
	case !known:
		w.Header().Set("WWW-Authenticate", challenge+`, scope="read"`)
		http.Error(w, "no such token: "+token, http.StatusUnauthorized)
	case need != "" && !slices.Contains(strings.Fields(scopes), need):
		w.Header().Set("WWW-Authenticate", challenge+`, error="insufficient_scope", scope="`+need+`"`)
		w.WriteHeader(http.StatusForbidden)
	default:
		p.ServeHTTP(w, r)
	}
}

func (p *provider) serveAuthority(w http.ResponseWriter, r *http.Request) {
	var hook func(http.ResponseWriter, *http.Request) bool
	p.locked(func() {
		if r.URL.Path == p.tokenPath {
			hook = p.onToken
			p.counts[r.FormValue("grant_type")]++
		}
	})
	if hook != nil && hook(w, r) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch base := "http://" + r.Host; r.URL.Path {
	case "/.well-known/oauth-authorization-server/tenant":
		writeJSON(w, 200, object{
			"issuer": p.issuer, "authorization_endpoint": base + "/authorize", "token_endpoint": base + p.tokenPath, "revocation_endpoint": base + "/revoke",
			"registration_endpoint":            map[bool]string{true: base + "/register"}[p.registering],
			"code_challenge_methods_supported": []string{"S256"}, "authorization_response_iss_parameter_supported": true,
			"token_endpoint_auth_methods_supported": []string{"client_secret_basic"},
		})
	case "/register":
		var asked struct {
			Redirects []string `json:"redirect_uris"`
			Scope     string
		}
		_ = json.NewDecoder(r.Body).Decode(&asked)
		id := rand.Text()
		p.clients[id] = providerClient{secretMark + rand.Text(), asked.Redirects[0], asked.Scope}
		p.counts["register"]++
		writeJSON(w, 201, object{"client_id": id, "client_secret": p.clients[id].secret})
	case "/authorize":
		asked := r.URL.Query()
		if p.clients[asked.Get("client_id")].redirect != asked.Get("redirect_uri") || asked.Get("code_challenge_method") != "S256" ||
			!strings.Contains(p.clients[asked.Get("client_id")].scope, asked.Get("scope")) { // as the Python SDK has it
			http.Error(w, "unknown client, redirect or scope", http.StatusBadRequest)
			return
		}
		answer := url.Values{"code": {secretMark + rand.Text()}, "state": asked["state"], "iss": {p.issuer}}
		p.codes[answer.Get("code")], p.lastAsked = asked, asked
		if p.counts["authorize"]++; p.editAnswer != nil {
			p.editAnswer(answer)
		}
		http.Redirect(w, r, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	case "/revoke":
		delete(p.refresh, r.FormValue("token"))
		delete(p.access, r.FormValue("token"))
	case p.tokenPath:
		p.issueLocked(w, r)
	case "/.well-known/openid-configuration/tenant/other":
		fmt.Fprint(w, "<html>The home page</html>")
	default:
		http.NotFound(w, r)
	}
}

func (p *provider) issueLocked(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	asked, old := p.codes[r.FormValue("code")], r.FormValue("refresh_token")
	scopes, renewable := p.refresh[old]
	// As Google does, it issues a refresh token only if asked in these words.
	rotate := asked.Get("access_type") == "offline" && asked.Get("prompt") == "consent" && !p.noRefresh || renewable && !p.noRotation
	switch {
	case secret == "" || p.clients[id].secret != secret:
		writeJSON(w, 401, object{"error": "invalid_client"})
		return
	case r.FormValue("resource") == "" || !strings.HasPrefix(p.url, r.FormValue("resource")):
		writeJSON(w, 400, object{"error": "invalid_target"})
		return
	case !renewable && asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")):
		writeJSON(w, 400, object{"error": "invalid_grant", "error_description": "not known: " + old})
		return
	}
	delete(p.codes, r.FormValue("code"))
	scopes = cmp.Or(scopes, asked.Get("scope"))
	access, refresh := secretMark+rand.Text(), secretMark+rand.Text()
	answer := object{"access_token": access, "token_type": "Bearer"}
	if p.access[access] = scopes; p.lifetime != 0 {
		answer["expires_in"] = p.lifetime
	}
	if rotate {
		delete(p.refresh, old)
		p.refresh[refresh], answer["refresh_token"] = scopes, refresh
	}
	writeJSON(w, 200, answer)
}

// oauthHome is a machine whose browser only notes what it is to open. When the
// test ends, no file on it may hold anything that a provider has issued.
func oauthHome(t *testing.T, env ...string) *home {
	h := newHome(t, env...)
	t.Cleanup(func() { lacks(t, h.files(), secretMark) })
	return h.withNotingBrowser()
}

func (h *home) withNotingBrowser() *home {
	script := h.write("my browser", "#!/bin/sh\necho \"$1\" >> \"$HOME/opened\"\n")
	must(h.t, os.Chmod(script, 0o700))
	return h.withEnv("BROWSER=" + script)
}

// serveOAuth starts a combiner that logs all it can, and may be restarted.
func (h *home) serveOAuth(servers object) *daemon {
	h.t.Helper()
	h.configure(object{"servers": servers})
	return h.serve(append(fixedPort(h.t), "--log-level", "debug")...)
}

// loggedIn returns a combiner whose server "s" has been logged in to.
func loggedIn(t *testing.T, p *provider, env ...string) *daemon {
	t.Helper()
	d := oauthHome(t, env...).serveOAuth(object{"s": p.entry()})
	visit(t, d.awaitOpened(1))
	d.await("s", control.Ready)
	return d
}

func (h *home) opened() []string {
	text, _ := os.ReadFile(h.path("opened"))
	return strings.Fields(string(text))
}

func (h *home) awaitOpened(n int) string {
	h.t.Helper()
	eventually(h.t, fmt.Sprintf("the browser has been opened %d times", n), func() bool { return len(h.opened()) >= n })
	return h.opened()[n-1]
}

// visit follows a URL to its last page.
func visit(t *testing.T, address string) response {
	t.Helper()
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(address)
	must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(t, err)
	return response{resp.StatusCode, resp.Header, string(text)}
}

// login runs the verb, for a user who agrees.
func (d *daemon) login(server string) outcome {
	d.t.Helper()
	return d.withEnv(followingBrowser()).run("login", server, "--url", d.base)
}

func (d *daemon) awaitLogin(server string, state control.LoginState) (login *control.Login) {
	d.t.Helper()
	eventually(d.t, "the login is "+string(state), func() bool {
		login = d.health().Servers[server].Login
		return login != nil && login.State == state
	})
	return login
}

// storedLogin returns the one login that is stored in the default place.
func (h *home) storedLogin() (path, text string) {
	h.t.Helper()
	paths, _ := filepath.Glob(h.path(".cache/mcp-combiner/oauth-tokens/*/*"))
	if len(paths) != 1 {
		h.t.Fatalf("the stored logins are %q", paths)
	}
	content, err := os.ReadFile(paths[0])
	must(h.t, err)
	return paths[0], string(content)
}
