package chat_test

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/store"
)

// daemon is a registry that is swept as the real daemon's is, on a fake clock.
type daemon struct {
	*chat.Registry
	t     *testing.T
	store *store.Store
}

func (d *daemon) boot(path string) {
	var err error
	if d.store, err = store.Open(path); err != nil {
		d.t.Fatal(err)
	}
	d.Registry = chat.NewRegistry(d.store)
	d.pass(0)
}

func (d *daemon) crash() {
	d.store.Close()
	d.boot(d.store.Path())
}

func (d *daemon) pass(elapsed time.Duration) {
	time.Sleep(elapsed)
	if err := d.Sweep(); err != nil {
		d.t.Fatal(err)
	}
}

func (d *daemon) expect(id chat.ID, filter, grant bool) {
	d.t.Helper()
	state := d.State(id)
	if _, hidden := state.Filter.Hides("s"); hidden != filter || state.Granted("s", "t", func() string { return "digest" }) != grant {
		d.t.Errorf("at %s %s has %+v", time.Now().Format(time.DateTime), id, state)
	}
}

func withChats(t *testing.T, test func(d *daemon), ids ...chat.ID) {
	synctest.Test(t, func(t *testing.T) {
		d := &daemon{t: t}
		d.boot(filepath.Join(t.TempDir(), "store"))
		defer func() { d.store.Close() }()
		for _, id := range ids {
			if _, _, err := d.Edit(id, func(state *chat.State) {
				state.Filter[chat.Host] = chat.Rule{Allow: []string{}}
				state.Grant(chat.Grant{Server: "s", Tool: "t", Digest: "digest"})
			}); err != nil {
				t.Fatal(err)
			}
		}
		test(d)
	})
}

func TestGrantsLastUntilADayOfIdleness(t *testing.T) {
	id := chat.ID{Token: "the-chat"}
	withChats(t, func(d *daemon) {
		for range 3 {
			d.pass(23 * time.Hour)
			d.Use(id)
			d.pass(chat.SweepInterval)
			d.crash()
			d.expect(id, true, true)
		}
		time.Sleep(12 * time.Hour)
		if _, _, err := d.Edit(id, func(*chat.State) {}); err != nil { // by its host, which is no use of the chat
			t.Fatal(err)
		}
		time.Sleep(12 * time.Hour) // with no sweep, as when the machine sleeps
		d.expect(id, true, false)
		d.Use(id)
		d.expect(id, true, false)
		d.pass(0)
		d.crash()
		d.expect(id, true, false)
	}, id)
}

func TestIdleChatsExpireButNotWhileAttached(t *testing.T) {
	idle, attached := chat.ID{Token: "idle-chat"}, chat.ID{Token: "attached-chat"}
	withChats(t, func(d *daemon) {
		detach := d.AttachStream(attached)
		d.pass(89 * 24 * time.Hour)
		d.expect(idle, true, false)
		d.pass(2 * 24 * time.Hour)
		d.expect(idle, false, false)
		d.pass(365 * 24 * time.Hour)
		detach()
		d.pass(time.Hour)
		d.expect(attached, true, false)
		d.crash()
		d.expect(attached, true, false)
		if filters, grants, _ := d.Counts(); filters != 1 || grants != 0 {
			d.t.Errorf("the store has %d filters and %d grants", filters, grants)
		}
		d.pass(91 * 24 * time.Hour)
		d.expect(attached, false, false)
	}, idle, attached)
}

func TestEndOfASessionLiftsNoFilter(t *testing.T) {
	withChats(t, func(d *daemon) {
		id := chat.ID{Session: "session"}
		d.Begin(id)
		d.expect(id, false, false)
		d.Leave(id)
		d.expect(id, true, false)
	})
}
