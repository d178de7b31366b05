package oauth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/vault"
)

// Login is our standing with one server. It is safe for concurrent use.
type Login struct {
	all      *Logins
	server   string
	url      *url.URL
	def      *config.OAuth
	log      *slog.Logger
	redact   func(string) string // the entry's secrets, some of which may be in url
	loggedIn func()

	turn    chan struct{} // held by whoever reads or changes the stored record
	file    *vault.File
	stored  bool          // if not, file is only for a logout to remove
	changed chan struct{} // tells Keep of a new record

	// Each request reads these.
	loaded   atomic.Bool
	grant    atomic.Pointer[grant] // nil if there is no token to send
	troubled atomic.Bool           // there may be something for Worked to clear

	mu      sync.Mutex
	record  record
	former  *grant // the one before, whose tokens a late error may still quote
	key     vault.Source
	locked  error // why the stored record cannot be read
	unsaved error // why the record is only in memory
	renewal *renewal
	setback setback
	futile  futility
	need    *Needed // the latest that has cost the user something
	flow    *Flow   // the latest
}

// Want notes that a call or a connection has failed for want of a login. The
// first time since the boot, that opens the browser if the entry asks for OAuth.
func (l *Login) Want(need *Needed) {
	l.mu.Lock()
	if !sameToken(need.refused, l.grant.Load()) { // a login has overtaken it
		l.mu.Unlock()
		return
	}
	if l.need != nil && l.need.stepUp && need.stepUp { // one login is to serve both calls
		merged := *need
		merged.challenge.Scopes = union(l.need.challenge.Scopes, need.challenge.Scopes)
		need = &merged
	}
	l.need = need
	l.troubled.Store(true)
	l.mu.Unlock()
	if !need.browse || !l.def.Asked || !l.all.Browser.Exists() || !l.all.prompt(l.server) {
		return
	}
	flow := l.Begin()
	l.all.spawn(func() {
		if address, err := flow.URL(l.all.ctx); err == nil {
			l.log.Info("opening the browser for a login")
			if err := l.all.Browser.Open(address); err != nil {
				flow.cancel(err)
			}
		}
	})
}

// Worked notes that the server has answered a call. Without a token that says
// nothing, as some tools may be open to all.
func (l *Login) Worked() {
	if l.troubled.Load() && l.grant.Load() != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.clearNeedLocked()
	}
}

// Connected notes that the server has taken a new connection, and listed its tools.
func (l *Login) Connected() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.futile = futility{}
	l.clearNeedLocked()
}

func (l *Login) clearNeedLocked() {
	if l.troubled.Store(false); l.need != nil && !l.need.stepUp {
		l.need = nil
	}
}

// Logout forgets the tokens and registrations, even if they are locked, and asks
// the authorization server to revoke the tokens.
func (l *Login) Logout(ctx context.Context) (*control.LoggedOut, error) {
	l.Claim()
	l.cancelFlow(errors.New("the user has logged out"))
	release, err := l.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	var onDisk record
	unread := l.file.Read(ctx, &onDisk)
	l.mu.Lock()
	grants := slices.DeleteFunc(slices.CompactFunc([]*grant{l.record.Grant, onDisk.Grant}, sameToken), func(g *grant) bool { return g == nil })
	l.need, l.flow = nil, nil
	l.mu.Unlock()
	if err = l.file.Remove(); err == nil {
		l.publish(record{}, nil, nil)
	}
	if release(); err != nil {
		return nil, err
	}
	out := &control.LoggedOut{Server: l.server, WasLoggedIn: len(grants) > 0 || vault.IsLocked(unread), Revoked: len(grants) > 0}
	for _, g := range grants {
		out.Revoked = l.revoke(ctx, g) && out.Revoked
	}
	return out, nil
}

// load reads the stored record, the first time.
func (l *Login) load(ctx context.Context) error {
	if l.loaded.Load() {
		return nil
	}
	return l.sync(ctx)
}

// Redact returns text with the tokens masked.
func (l *Login) Redact(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range []*grant{l.record.Grant, l.former} {
		if g != nil {
			text = mask(text, g.Access, g.Refresh, g.Client.Secret)
		}
	}
	return text
}

func mask(text string, secrets ...string) string {
	return (&config.Connection{Secrets: slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })}).Redact(text)
}

// Status describes the login; it is nil if the server has never had or asked for one.
func (l *Login) Status() *control.Login {
	l.mu.Lock()
	defer l.mu.Unlock()
	status, g := &control.Login{State: control.LoggedIn}, l.grant.Load()
	if g != nil {
		status.Issuer, status.Scopes, status.Expires, status.Renews = g.Issuer, g.Scopes, g.Expires, g.Refresh != ""
		if status.Key = string(l.key); !l.stored || l.unsaved != nil {
			status.Key = control.InMemory
		}
	}
	over, failure := l.flow.outcome()
	switch {
	case l.locked != nil:
		status.State, status.Reason, status.Command = control.LoginLocked, l.locked.Error(), l.all.Command("logout", l.server)
		return status
	case !over:
		status.State, status.Reason = control.LoginPending, "it is waiting for the user in the browser"
	case l.need != nil && failure != nil:
		status.State, status.Reason = control.LoginNeeded, "the last one failed: "+failure.Error()
	case l.need != nil:
		status.State, status.Reason = control.LoginNeeded, l.need.why
	case g == nil:
		return nil
	case l.unsaved != nil:
		status.Reason = "it could not be stored, and lasts only as long as the combiner: " + l.unsaved.Error()
		return status
	case !slices.Equal(g.AskedFor, l.def.Scopes):
		status.Reason = "the config's scopes have changed, and take effect at the next login"
	case g.Ended != "":
		status.Reason = "it lasts only until its token expires: " + g.Ended
	default:
		return status
	}
	status.Command = l.all.Command("login", l.server)
	return status
}

func sameToken(a, b *grant) bool { return a == b || a != nil && b != nil && a.Access == b.Access }

// union returns the scopes of all lists, in the order of their first mention.
func union(lists ...[]string) (all []string) {
	for _, scope := range slices.Concat(lists...) {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

func hasAll(scopes, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(scope string) bool { return !slices.Contains(scopes, scope) })
}

func quoted(scopes []string) string { return fmt.Sprintf("%.200q", strings.Join(scopes, " ")) }
