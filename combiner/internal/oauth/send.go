package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const (
	// maxScopes bounds what a challenge can make us remember and ask for.
	maxScopes = 200
	// futilePause is how long no token is renewed after the server has refused a new one.
	futilePause = time.Minute
)

// Needed is the error for a request that only the user can make succeed.
type Needed struct {
	// Passing means that we hold a token that may yet be taken, so that the
	// request is worth trying again unasked.
	Passing bool
	Status  int // of the server's refusal

	why, advice string
	challenge   challenge
	refused     *grant // nil if no token was sent
	stepUp      bool   // the token is good, but not for this
	browse      bool   // nothing but a visit to the browser will help
}

func (e *Needed) Error() string { return e.why + ". " + e.advice }

// challenge is what a server says when it refuses a request.
type challenge struct {
	MetadataURL string   `json:"metadata_url,omitempty"`
	Scopes      []string `json:"scopes,omitempty"`

	bearer  bool
	failure string // its error code
}

func challengeOf(resp *http.Response) (found challenge) {
	all, _ := oauthex.ParseWWWAuthenticate(resp.Header["Www-Authenticate"]) // a malformed one says nothing
	if i := slices.IndexFunc(all, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		params := all[i].Params
		scopes := strings.Fields(params["scope"])
		return challenge{params["resource_metadata"], scopes[:min(len(scopes), maxScopes)], true, params["error"]}
	}
	return challenge{}
}

// futility is a token that was refused although it was new.
type futility struct {
	grant *grant
	until time.Time
}

// Send makes a request to the server through send, which is given the token or
// "". After a 401 it renews the token and tries once more; a server does not run
// what it refuses so. If the user has to act, the error is a [*Needed].
func (l *Login) Send(ctx context.Context, send func(token string) (*http.Response, error)) (*http.Response, error) {
	if err := l.load(ctx); err != nil && ctx.Err() != nil {
		return nil, err
	}
	// A token that cannot be renewed is sent all the same: it may be our clock that is wrong.
	began, g, renewed, failure := time.Now(), l.grant.Load(), false, error(nil)
	if g != nil && g.Refresh != "" && g.expired() && !l.isFailing() {
		renewed, failure = true, l.renew(ctx, g)
		g = l.grant.Load()
	}
	resp, err := send(g.token())
	for range 2 { // the first renewal may only find an older one's token, such as another daemon's
		if err != nil || resp.StatusCode != http.StatusUnauthorized || l.isFutile(g) || renewed && (failure != nil || g == nil || g.Obtained.After(began)) {
			break
		}
		renewed, failure = true, l.renew(ctx, g)
		next := l.grant.Load()
		if next == nil || g != nil && next.Obtained.Equal(g.Obtained) {
			break
		}
		discard(resp)
		g, failure = next, nil
		resp, err = send(g.token())
	}
	if err != nil || resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return resp, err
	} else if err := l.explain(resp, g, failure); err != nil {
		discard(resp)
		return nil, err
	}
	return resp, nil
}

func (g *grant) token() string {
	if g == nil {
		return ""
	}
	return g.Access
}

// discard ends a response. Its connection is used again if the body is short.
func discard(resp *http.Response) {
	if resp.ContentLength > 0 && resp.ContentLength < 4<<10 {
		_, _ = io.Copy(io.Discard, resp.Body)
	}
	_ = resp.Body.Close()
}

func (l *Login) isFutile(g *grant) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return g != nil && sameToken(g, l.futile.grant) && sameToken(g, l.grant.Load()) && time.Now().Before(l.futile.until)
}

// explain returns the error for a refusal of sent, or nil if it has nothing to do
// with OAuth. failure is why the token was not renewed, if that was tried.
func (l *Login) explain(resp *http.Response, sent *grant, failure error) error {
	c, g := challengeOf(resp), l.grant.Load()
	need := &Needed{Status: resp.StatusCode, challenge: c, refused: sent, browse: true}
	need.advice = fmt.Sprintf("Ask the user to run `%s` in a terminal, and then try again", l.all.Command("login", l.server))
	locked, isLocked := errors.AsType[*lockedError](failure)
	refusal, _ := errors.AsType[*refusalError](failure)

	switch {
	case resp.StatusCode == http.StatusForbidden && c.failure != "insufficient_scope":
		return nil
	case resp.StatusCode == http.StatusForbidden && sent != nil:
		if len(c.Scopes) > 0 && hasAll(sent.Scopes, c.Scopes) {
			return nil // it has all that is asked for, so another login would change nothing
		}
		need.stepUp, need.why = true, "the server wants wider permissions than the login has"
		if len(c.Scopes) > 0 {
			need.why += ": " + quoted(c.Scopes)
		}
	case isLocked:
		need.browse, need.why = false, locked.Error()
		need.advice = fmt.Sprintf("Ask the user to make that key available, or to discard the login with `%s`", l.all.Command("logout", l.server))
	case g == nil && !l.def.Asked && !c.bearer:
		return nil
	case g == nil && !l.def.Asked && c.MetadataURL == "":
		need.why = `the server wants a login (HTTP 401), or a fixed token as "auth": {"bearer": …} in its entry`
	case g == nil:
		need.why = "the user has not logged in"
	case g.Ended != "":
		need.why = "the login has ended: " + g.Ended
	case refusal != nil:
		need.Passing, need.browse, need.why = true, !refusal.ofClient(), "the token cannot be renewed: "+refusal.Error()
	case failure != nil:
		return fmt.Errorf("its token cannot be renewed just now, and the login is kept: %w", failure)
	case g.Refresh == "":
		need.Passing, need.why = !g.expired(), "the token is no longer accepted, and cannot be renewed"
	default: // the server may be unable to reach whoever checks its tokens
		need.Passing, need.browse, need.why = true, false, "the server refuses even a new token, which may be a passing fault of its own"
		need.advice = fmt.Sprintf("If that goes on, ask the user to run `%s` in a terminal", l.all.Command("login", l.server))
		if !l.isFutile(sent) {
			l.mu.Lock()
			l.futile = futility{sent, time.Now().Add(futilePause)}
			l.mu.Unlock()
		}
	}
	return need
}
