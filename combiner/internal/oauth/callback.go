package oauth

import (
	"cmp"
	"context"
	_ "embed" // for the page
	"errors"
	"fmt"
	"html"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"time"
)

//go:embed callback.html
var page string

// callback is the local server that the browser is sent back to.
type callback struct {
	server string
	flow   *Flow
	retry  string // the command for another try

	port      int
	listeners []net.Listener
	http      http.Server
	serving   sync.WaitGroup
}

func redirectURL(port int) string { return fmt.Sprintf("http://localhost:%d/callback", port) }

// listen takes the fixed port; or if that is 0, the usual one or else any.
func (c *callback) listen(fixed, usual int) error {
	err := c.listenOn(cmp.Or(fixed, usual))
	for tries := 0; err != nil && fixed == 0 && tries < 3; tries++ {
		err = c.listenOn(0)
	}
	if errors.Is(err, syscall.EADDRINUSE) && fixed != 0 {
		return fmt.Errorf("the callback_port %d is in use, by another program or another server's pending login", fixed)
	} else if err != nil {
		return fmt.Errorf("listening for the browser: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /callback", c)
	c.http = http.Server{Handler: mux, ReadHeaderTimeout: requestTime, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)}
	for _, listener := range c.listeners {
		c.serving.Go(func() { _ = c.http.Serve(listener) })
	}
	return nil
}

// listenOn takes a port at both addresses that "localhost" can mean, since the
// browser would hand the code to whoever had the other.
func (c *callback) listenOn(port int) error {
	v4, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return err
	}
	c.port = v4.Addr().(*net.TCPAddr).Port
	v6, err := net.Listen("tcp6", "[::1]:"+strconv.Itoa(c.port))
	if errors.Is(err, syscall.EADDRINUSE) {
		_ = v4.Close()
		return err
	}
	if c.listeners = []net.Listener{v4}; err == nil { // not every machine has IPv6
		c.listeners = append(c.listeners, v6)
	}
	return nil
}

// ServeHTTP answers only once the login has worked or failed, so that it can say which.
func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := c.flow.Answer("?" + r.URL.RawQuery)
	if err == nil {
		err = c.flow.Wait(r.Context())
	}
	status, class, title, text, command := http.StatusOK, "worked", "Logged in to "+c.server, "All of your agents can use it now. You can close this tab.", ""
	if err != nil {
		status, class, title, command = http.StatusBadRequest, "failed", "Not logged in to "+c.server, c.retry
		text = "The login failed: " + err.Error() + ". To try again, run:"
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fmt.Fprintf(w, page, class, html.EscapeString(title), html.EscapeString(text), html.EscapeString(command))
}

func (c *callback) stopListening() {
	for _, listener := range c.listeners {
		_ = listener.Close()
	}
}

// close lets the browser have its page. A connection that it has opened just in
// case is not waited for long.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	_ = c.http.Shutdown(ctx)
	_ = c.http.Close()
	c.serving.Wait()
}
