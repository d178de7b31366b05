package oauth

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/vault"
)

// refreshAhead is how long before its expiry a token is renewed, unless that is
// more than half of its life.
const refreshAhead = 2 * time.Minute

// record is what is stored of a login, in format [vault.Version]. What it points
// to is never modified.
type record struct {
	Clients map[string]client `json:"clients"` // by issuer
	Grant   *grant            `json:"grant"`   // nil if nobody is logged in
}

// client is who we are to one authorization server.
type client struct {
	ID string `json:"id"`
	// Registered is false if the id is from the config. The entry then only ties
	// that id, and the secret beside it, to this issuer.
	Registered    bool      `json:"registered"`
	Secret        string    `json:"secret,omitempty"`
	SecretExpires time.Time `json:"secret_expires,omitzero"`
	Basic         bool      `json:"basic,omitempty"`  // the secret goes in a header, not in the form
	Port          int       `json:"port,omitempty"`   // of the redirect that it was registered with
	Scopes        []string  `json:"scopes,omitempty"` // likewise; some servers grant no others
}

// grant is the outcome of one visit to the browser, with its latest tokens.
type grant struct {
	Issuer    string    `json:"issuer"`
	Client    client    `json:"client"`
	TokenURL  string    `json:"token_url"`
	RevokeURL string    `json:"revoke_url,omitempty"`
	Resource  string    `json:"resource"`
	Challenge challenge `json:"challenge"`            // that led to it
	Scopes    []string  `json:"scopes,omitempty"`     // as granted
	AskedFor  []string  `json:"configured,omitempty"` // the config's scopes at the time

	Access   string    `json:"access_token"`
	Refresh  string    `json:"refresh_token,omitempty"`
	Obtained time.Time `json:"obtained"`
	Expires  time.Time `json:"expires,omitzero"` // zero if the server has not said
	Ended    string    `json:"ended,omitempty"`  // why it can no longer be renewed
}

// with returns g with new tokens. Its times are the wall clock's, which unlike
// the monotonic one runs on while the machine sleeps.
func (g grant) with(token *oauth2.Token) *grant {
	g.Access, g.Refresh = token.AccessToken, token.RefreshToken
	g.Obtained, g.Expires = time.Now().UTC().Round(0), token.Expiry.UTC().Round(0)
	if !g.Expires.After(g.Obtained) { // some say -1 for never
		g.Expires = time.Time{}
	}
	if scope, _ := token.Extra("scope").(string); scope != "" {
		g.Scopes = strings.Fields(scope)
	}
	return &g
}

func (g *grant) expired() bool { return !g.Expires.IsZero() && !time.Now().Before(g.Expires) }

// due returns when g is to be renewed; ok is false if never.
func (g *grant) due() (_ time.Time, ok bool) {
	if g == nil || g.Refresh == "" || g.Expires.IsZero() {
		return time.Time{}, false
	}
	return g.Expires.Add(-min(refreshAhead, g.Expires.Sub(g.Obtained)/2)), true
}

// lockedError is a stored login that cannot be opened just now.
type lockedError struct{ cause error }

func (e *lockedError) Error() string { return "the stored login is locked: " + e.cause.Error() }

// change runs edit on the latest record, then stores the record and only then
// puts it in force. No other change runs meanwhile, in this daemon or another.
// Whatever edit has changed is kept even if it fails.
func (l *Login) change(ctx context.Context, edit func(*record) error) error {
	release, err := l.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	l.mu.Lock()
	was, unsaved := l.record, l.unsaved
	l.mu.Unlock()

	if l.stored && unsaved == nil {
		var onDisk record
		switch err := l.file.Read(ctx, &onDisk); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil, errors.Is(err, vault.ErrRemoved): // as by a logout in another daemon
			was = onDisk
		case vault.IsLocked(err):
			l.publish(was, &lockedError{err}, nil)
			return &lockedError{err}
		case was.Grant != nil: // a cache has been cleared, say
			unsaved = err
		case errors.Is(err, vault.ErrDamaged):
			l.log.Warn("the stored login is damaged, and the next one will replace it", "file", l.file.Path)
		}
	}
	next := record{Clients: maps.Clone(was.Clients), Grant: was.Grant}
	err = edit(&next)
	if l.stored && (unsaved != nil || !reflect.DeepEqual(next, was)) {
		if unsaved = l.write(ctx, next, unsaved != nil); unsaved != nil && !l.isUnsaved() {
			l.log.Warn("the login is not stored, and is kept in memory until it can be", "reason", unsaved)
		}
	}
	l.publish(next, nil, unsaved)
	return err
}

// write stores a record. If the file has not just been read, it may be a locked
// one, which stays as it is.
func (l *Login) write(ctx context.Context, next record, unread bool) error {
	if unread {
		if err := l.file.Read(ctx, new(record)); vault.IsLocked(err) {
			return &lockedError{err}
		}
	}
	return l.file.Write(ctx, next)
}

func (l *Login) takeTurn(ctx context.Context) (release func(), _ error) {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if !l.stored {
		return func() { <-l.turn }, nil
	}
	unlock, err := l.file.Exclude(ctx)
	if err != nil {
		<-l.turn
		return nil, err
	}
	return func() { unlock(); <-l.turn }, nil
}

// sync takes up what is stored, or stores what is not.
func (l *Login) sync(ctx context.Context) error {
	return l.change(ctx, func(*record) error { return nil })
}

func (l *Login) isUnsaved() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unsaved != nil
}

// inherit takes over what the same server's earlier login has only in memory.
// Nobody has used l yet.
func (l *Login) inherit(old *Login) {
	old.mu.Lock()
	defer old.mu.Unlock()
	if l.record = old.record; l.stored && old.record.Grant != nil && (!old.stored || old.unsaved != nil || old.file.Path != l.file.Path) {
		l.unsaved = vault.ErrMissing
	}
}

// publish puts a record in force. The caller has the turn.
func (l *Login) publish(next record, locked, unsaved error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.record.Grant; old != nil && (next.Grant == nil || next.Grant.Access != old.Access) {
		l.former = old
	}
	if old := l.record.Grant; old == nil || next.Grant == nil || !next.Grant.Obtained.Equal(old.Obtained) {
		l.setback = setback{}
	}
	if l.record, l.locked, l.unsaved = next, locked, unsaved; l.stored {
		l.key = l.file.Source()
	}
	l.grant.Store(l.usable(next.Grant))
	l.loaded.Store(true)
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// usable returns g, unless the config has since named another client.
func (l *Login) usable(g *grant) *grant {
	if g != nil && l.def.ClientID != "" && g.Client.ID != l.def.ClientID {
		return nil
	}
	return g
}
