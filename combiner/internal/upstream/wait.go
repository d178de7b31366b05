package upstream

import (
	"context"
	"sync"
	"time"
)

// monitor is a mutex whose holder can be waited on: sync.Cond with a context.
type monitor struct {
	sync.Mutex
	changed chan struct{} // nil while nobody waits
}

// broadcastLocked makes every waiter check its condition again.
func (m *monitor) broadcastLocked() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// await returns once done, which runs under the lock, is true or ctx has ended.
func (m *monitor) await(ctx context.Context, done func() bool) error {
	for {
		m.Lock()
		if done() {
			m.Unlock()
			return nil
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// signal asks a goroutine to do something again. Requests that it has not yet
// seen merge into one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// pause waits for d, or until wake is ready if it is not nil. It returns false
// if ctx ends first.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
