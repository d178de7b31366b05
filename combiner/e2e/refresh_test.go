package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// callAtOnce makes n calls from as many chats, and expects all to work.
func callAtOnce(d *daemon, n int) {
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { equal(d.t, d.connect(modern, fmt.Sprint("chat-no-", i)).call("s_t", "{}").text(), "ran t") })
	}
	calls.Wait()
}

func TestManyCallsThatMeetAnExpiredTokenCauseOneRefresh(t *testing.T) {
	eachEra(t, func(t *testing.T, e era) {
		p := newProvider(t, kind{e, "http"}, "t")
		d := oauthHome(t).serveOAuth(object{"s": p.entry("isolate", e == legacy)})
		visit(t, d.awaitOpened(1))
		d.await("s", control.Ready)
		for round := 1; round <= 3; round++ {
			p.expire()
			callAtOnce(d, 32)
			equal(t, p.count("refresh_token"), round)
			equal(t, len(p.got("tools/call")), 32*round)
		}
	})
}

func TestTokensAreRenewedAheadAfterSleepAndAtStart(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			p := newProvider(t, modernHTTP, "t")
			p.lifetime = 4
			d := loggedIn(t, p)
			var expires time.Time
			eventually(t, "it has just been renewed, with no call", func() bool { // so no other renewal is under way
				renewed := p.count("refresh_token") > 0
				expires = d.health().Servers["s"].Login.Expires
				return renewed && time.Until(expires) > 3500*time.Millisecond
			})
			must(t, d.cmd.Process.Signal(signal))
			time.Sleep(time.Until(expires))
			p.expire()
			p.locked(func() { p.lifetime, p.bearers, p.counts["refresh_token"] = 3600, nil, 0 })
			if _ = d.cmd.Process.Signal(syscall.SIGCONT); signal == syscall.SIGKILL {
				d = d.restart(signal)
			}
			callAtOnce(d, 32)
			p.locked(func() {
				equal(t, fmt.Sprint(p.counts["refresh_token"], p.counts["authorize"]), "1 1")
				for _, bearer := range p.bearers { // the expired one was not even tried
					equal(t, p.access[bearer], "read")
				}
			})
		})
	}
}

func TestARefreshTokenIsKeptUnlessReplaced(t *testing.T) {
	t.Parallel()
	p := newProvider(t, legacyHTTP, "t")
	p.lifetime = -1
	d := loggedIn(t, p)
	for i, omit := range []bool{true, true, false, false} {
		// The daemon dies at the first use of its new token.
		var once sync.Once
		process := d.cmd.Process
		p.expire()
		p.locked(func() {
			p.noRotation = omit
			p.onResource = func(_ http.ResponseWriter, r *http.Request) bool {
				p.locked(func() {
					if p.access[r.Header.Get("Authorization")[len("Bearer "):]] != "" {
						once.Do(func() { _ = process.Kill() })
					}
				})
				return false
			}
		})
		d.ctl("call", "s_t")
		d = d.restart(syscall.SIGKILL)
		equal(t, d.await("s", control.Ready).Login.Expires.IsZero(), true) // none is made up
		equal(t, p.count("refresh_token"), i+1)
	}
	equal(t, p.count("authorize"), 1)
}

func TestAMovedTokenEndpointIsFound(t *testing.T) {
	t.Parallel()
	p := newProvider(t, modernHTTP, "t")
	d := loggedIn(t, p)
	p.locked(func() { p.tokenPath = "/v2/token" })
	p.expire()
	callAtOnce(d.restart(syscall.SIGTERM), 1)
}

func TestAnOutageDiscardsNothingAndOpensNoBrowser(t *testing.T) {
	t.Parallel()
	p := newProvider(t, legacyHTTP, "t")
	d := loggedIn(t, p).restart(syscall.SIGTERM) // a new boot may open the browser again
	d.await("s", control.Ready)
	for _, outage := range []func(http.ResponseWriter, *http.Request) bool{
		failWith(503, object{"error": "invalid_grant"}), failWith(500, object{"error": "invalid_client"}), failWith(429, object{"error": "slow_down"}),
		failWith(400, object{"message": "invalid_client invalid_grant"}), failWith(200, object{}),
		func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) },
	} {
		_, before := d.storedLogin()
		p.locked(func() { p.onToken = outage })
		p.expire()
		contains(t, d.ctl("call", "s_t").stdout, "the login is kept")
		d = d.restart(syscall.SIGKILL)
		equal(t, d.await("s", control.Disconnected).Login.State, control.LoggedIn)
		_, after := d.storedLogin()
		equal(t, after, before)

		p.locked(func() { p.onToken = nil })
		d.await("s", control.Ready)
	}
	equal(t, len(d.opened()), 1)
}

func TestAServerThatRefusesEvenANewTokenIsWaitedFor(t *testing.T) {
	t.Parallel()
	p := newProvider(t, modernHTTP, "t")
	d := loggedIn(t, p).restart(syscall.SIGTERM)
	d.await("s", control.Ready)
	p.locked(func() { p.onResource = failWith(401, object{"error": "invalid_token"}) })
	contains(t, d.ctl("call", "s_t").stdout, "refuses even a new token")
	eventually(t, "it has been tried again", func() bool { return d.health().Servers["s"].Restarts >= 3 })
	equal(t, p.count("refresh_token"), 1)

	p.locked(func() { p.onResource = nil })
	equal(t, d.await("s", control.Ready).Login.State, control.LoggedIn)
	equal(t, len(d.opened()), 1)
}

func TestATokenThatCannotBeRenewedIsUsedUntilRefused(t *testing.T) {
	t.Parallel()
	p := newProvider(t, modernHTTP, "t")
	p.lifetime, p.noRefresh = 1, true
	d := loggedIn(t, p)
	time.Sleep(time.Until(d.health().Servers["s"].Login.Expires))
	d = d.restart(syscall.SIGTERM)
	callAtOnce(d, 1)
	equal(t, len(d.opened()), 1)

	p.expire()
	contains(t, d.ctl("call", "s_t").stdout, "no longer accepted", "mcp-combiner login s")
	visit(t, d.awaitOpened(2))
	d.awaitLogin("s", control.LoggedIn)
	callAtOnce(d, 1)
}

func TestOnlyTheRightCodeDropsALoginOrARegistration(t *testing.T) {
	t.Parallel()
	p := newProvider(t, legacyHTTP, "t")
	d := loggedIn(t, p)
	for _, step := range []struct {
		spoil         func()
		cause         string
		registrations int
	}{
		{func() { clear(p.refresh) }, "invalid_grant (not known: ***)", 1},
		{func() {
			p.onToken = failWith(400, object{"error": "invalid_request", "error_description": "invalid_client"})
		}, "invalid_request", 1},
		{func() { clear(p.clients) }, "invalid_client", 2},
		{func() { p.onToken = failWith(401, object{"error": "unauthorized_client"}) }, "unauthorized_client", 3},
	} {
		p.locked(step.spoil)
		p.expire()
		contains(t, d.ctl("call", "s_t").stdout, step.cause, "mcp-combiner login s")
		d.await("s", control.AuthFailed)
		p.locked(func() { p.onToken = nil })
		equal(t, d.login("s").code, 0)
		equal(t, p.count("register"), step.registrations)
	}
}

func TestTwoDaemonsShareALogin(t *testing.T) {
	t.Parallel()
	p := newProvider(t, modernHTTP, "t")
	first := loggedIn(t, p)
	second := first.serve()
	second.await("s", control.Ready)
	for round := 1; round <= 5; round++ {
		p.expire()
		done := background(func() bool { callAtOnce(second, 4); return true })
		callAtOnce(first, 4)
		receive(t, done)
		equal(t, p.count("refresh_token"), round)
	}
}

func TestAShutdownWaitsForTheRefreshThatIsUnderWay(t *testing.T) {
	t.Parallel()
	p := newProvider(t, modernHTTP, "t")
	d := loggedIn(t, p)
	asked := make(chan bool, 1)
	p.locked(func() {
		p.onToken = func(http.ResponseWriter, *http.Request) bool {
			p.locked(func() { p.onToken = nil })
			asked <- true
			for d.running() && !strings.Contains(d.output.String(), "shutting down") {
				time.Sleep(time.Millisecond)
			}
			return false
		}
	})
	p.expire()
	go d.connect(modern, "").call("s_t", "{}")
	receive(t, asked)
	callAtOnce(d.restart(syscall.SIGTERM), 1)
	equal(t, p.count("refresh_token"), 1)
}

func TestFailuresCauseNoStormOfRefreshes(t *testing.T) {
	t.Parallel()
	p := newProvider(t, modernHTTP, "t", "refused")
	d := loggedIn(t, p)
	c := d.connect(modern, "")
	p.locked(func() {
		p.onResource = func(w http.ResponseWriter, r *http.Request) bool {
			return r.Header.Get("Mcp-Name") == "refused" && failWith(401, nil)(w, r)
		}
	})
	for range 10 {
		equal(t, c.call("s_refused", "{}").isError(), true)
		equal(t, c.call("s_t", "{}").text(), "ran t")
	}
	equal(t, p.count("refresh_token"), 1)

	c = d.restart(syscall.SIGTERM).connect(modern, "")
	equal(t, c.call("s_t", "{}").text(), "ran t")
	p.locked(func() {
		p.onToken = func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("Retry-After", "300")
			return failWith(429, nil)(w, r)
		}
	})
	p.expire()
	for range 10 {
		contains(t, c.call("s_t", "{}").text(), "429")
	}
	equal(t, p.count("refresh_token"), 2)
}
