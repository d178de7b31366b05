package vault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zalando/go-keyring"
)

const (
	keyringService, keyringUser = "mcp-combiner", "token-key"
	// keyringWait is how long the keyring may take. A locked one asks the user.
	keyringWait = 15 * time.Second
	// keyringPause is how long a failure stands, lest each request ask the user again.
	keyringPause = 10 * time.Second
)

// keyringCall is a request to the keyring. One cannot be interrupted, so it may
// outlast all who wait for it; there is never more than one.
type keyringCall struct {
	done         chan struct{}
	began, ended time.Time
	create       bool
	secret       string
	err          error
}

// fromKeyring returns the key in the OS keyring, which with create it may first
// put there. Once it has the key, it does not ask again.
func (k *Keys) fromKeyring(ctx context.Context, create bool) (*key, error) {
	k.mu.Lock()
	if k.lookUp == nil || k.lookUp.isOutdated(create) {
		k.lookUp = &keyringCall{done: make(chan struct{}), began: time.Now(), create: create}
		go k.lookUp.run()
	}
	call := k.lookUp
	k.mu.Unlock()
	select {
	case <-call.done:
		return &key{source: Keyring, secret: call.secret}, call.err
	case <-time.After(max(keyringWait-time.Since(call.began), time.Millisecond)):
		return nil, errors.New("that does not answer; it may be waiting to be unlocked")
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *keyringCall) isOutdated(create bool) bool {
	select {
	case <-c.done:
		return c.err != nil && (create && !c.create || time.Since(c.ended) > keyringPause)
	default:
		return false
	}
}

func (c *keyringCall) run() {
	defer func() { c.ended = time.Now(); close(c.done) }()
	err := reachKeyring()
	if err == nil {
		c.secret, err = keyring.Get(keyringService, keyringUser)
	}
	if errors.Is(err, keyring.ErrNotFound) && c.create {
		c.secret = newSecret()
		err = keyring.Set(keyringService, keyringUser, c.secret)
	}
	if errors.Is(err, keyring.ErrNotFound) {
		c.err = errors.New("that no longer has it")
	} else if err != nil {
		c.err = fmt.Errorf("that cannot be used: %w", err)
	}
}
