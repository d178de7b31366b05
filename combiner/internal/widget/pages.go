package widget

import (
	"cmp"
	"crypto/subtle"
	"embed"
	"fmt"
	"html"
	"io"
	"net/http"
	"path"
	"strconv"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// minSecretToken is the length from which a chat's token is taken to be unguessable.
	minSecretToken = 32
	maxIDBytes     = 64 // of a page's id, or its request's
	heartbeat      = 10 * time.Second
	stallTimeout   = time.Minute
)

//go:embed page/*.html page/*.css page/*.js
var assets embed.FS

// asset returns "" for a file that there is none of.
func asset(name string) string {
	text, _ := assets.ReadFile("page/" + name)
	return string(text)
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Pages serves all below [Prefix]. It needs no bearer, but its caller must have
// refused foreign hosts and origins.
func (h *Host) Pages() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, *session){
		"GET " + Prefix + "{token}/{asset}": serveAsset,
		"GET " + Prefix + "{token}/events":  h.serveEvents,
		"POST " + Prefix + "{token}/rpc":    h.serveRPC,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if s := h.sessionOf(r); s != nil {
				serve(w, r, s)
			} else {
				notFound(w, r)
			}
		})
	}
	mux.HandleFunc("GET "+Prefix+"{token}", h.servePage)
	mux.HandleFunc("GET "+Prefix+"{token}/{$}", h.servePage)
	mux.HandleFunc("/", notFound)
	return mux
}

// sessionOf returns the session whose capability a request has, or nil.
func (h *Host) sessionOf(r *http.Request) *session {
	for _, s := range h.find(func(s *session) bool { return sameSecret(r.PathValue("token"), s.capability) }) {
		s.mu.Lock()
		s.used = time.Now()
		s.mu.Unlock()
		return s
	}
	return nil
}

// sessionOfChat returns the session that a chat's own token leads to, or nil. A
// token is no secret by itself, so it leads only where the chat has just been.
func (h *Host) sessionOfChat(token, resource string) *session {
	h.mu.Lock()
	used, known := h.recent[use{token, resource}]
	h.mu.Unlock()
	id := chat.ID{Token: token}
	if !known || time.Since(used.at) > recentTime || !h.shows(id, used.Server) {
		return nil
	}
	for _, s := range h.find(func(s *session) bool { return s.chat == id && s.Published == resource && s.isOpen() }) {
		return s
	}
	s, _ := h.begin(&chat.Client{Chat: id}, used.Widget, 0) // without room, or a relay, there is no page
	return s
}

func setHeaders(w http.ResponseWriter, media, policy string) {
	header := w.Header()
	header.Set("Content-Type", media+"; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
}

const inert = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"

func notFound(w http.ResponseWriter, _ *http.Request) {
	setHeaders(w, "text/html", inert)
	w.WriteHeader(http.StatusNotFound)
	fmt.Fprint(w, asset("gone.html"))
}

func (h *Host) servePage(w http.ResponseWriter, r *http.Request) {
	resource := r.URL.Query().Get("resource")
	s, direct := h.sessionOf(r), true
	if s == nil {
		s, direct = h.sessionOfChat(r.PathValue("token"), resource), false
	}
	switch {
	case s == nil || resource != "" && resource != s.Published:
		notFound(w, r)
	case !direct || path.Clean(r.URL.Path) == r.URL.Path: // the page's own links need the last slash
		setHeaders(w, "text/html", inert)
		http.Redirect(w, r, s.path(), http.StatusFound)
	default:
		what := s.Published
		if s.Tool != nil {
			what = s.Tool.Own
		}
		setHeaders(w, "text/html", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "+
			"form-action 'none'; frame-ancestors 'none'; frame-src http://"+h.relayAddress().String())
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		fmt.Fprintf(w, asset("host.html"), html.EscapeString(s.Server), html.EscapeString(what))
	}
}

func serveAsset(w http.ResponseWriter, r *http.Request, _ *session) {
	name := r.PathValue("asset")
	media, text := map[string]string{".js": "text/javascript", ".css": "text/css"}[path.Ext(name)], asset(name)
	if media == "" || text == "" {
		notFound(w, r)
		return
	}
	setHeaders(w, media, inert)
	fmt.Fprint(w, text)
}

// serveEvents streams the session's events, from the one after the page's last.
func (h *Host) serveEvents(w http.ResponseWriter, r *http.Request, s *session) {
	sent, _ := strconv.Atoi(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")))
	defer s.attach(plain.Start(r.URL.Query().Get("page"), maxIDBytes))()
	h.mu.Lock()
	delete(h.unattended, s.audience)
	h.mu.Unlock()

	setHeaders(w, "text/event-stream", inert)
	for controller := http.NewResponseController(w); h.shows(s.chat, s.Server); {
		s.mu.Lock()
		events, changed, open := s.events, s.changed, s.state.Status == Open
		s.mu.Unlock()
		var text wire.Text
		text.AddString(fmt.Sprintf("retry: 1000\nevent: clock\ndata: %d\n\n", time.Now().UnixMilli()))
		for _, e := range events {
			if e.id > sent {
				var data wire.Text
				data.Add(e.data)
				text.AddString(fmt.Sprintf("id: %d\nevent: %s\ndata: ", e.id, e.name))
				text.AddLine(data)
				text.AddString("\n")
				sent = e.id
			}
		}
		_ = controller.SetWriteDeadline(time.Now().Add(stallTimeout))
		if text.Write(w) != nil || controller.Flush() != nil || !open {
			return
		}
		select {
		case <-changed:
		case <-time.After(heartbeat):
		case <-r.Context().Done():
			return
		case <-s.ctx.Done():
			return
		}
	}
}

// serveRPC takes one JSON-RPC request of the host page: its own, or its widget's.
func (h *Host) serveRPC(w http.ResponseWriter, r *http.Request, s *session) {
	// A browser always says where a POST is from. The origin goes into a policy, so it must be plain.
	page := r.Header.Get("Origin")
	if !h.plainOrigin.MatchString(page) {
		http.Error(w, "only the widget's page may post here", http.StatusForbidden)
		return
	}
	body, err := wire.ReadBody(r.Body, r.ContentLength, MaxMessageBytes)
	_, _ = io.CopyN(io.Discard, r.Body, 8*MaxMessageBytes) // a browser hears no refusal until it has sent all
	var messages []*wire.Message
	var result wire.Object
	if err == nil {
		messages, _, err = wire.Parse(body)
	}
	if err == nil {
		result, err = h.answer(r.Context(), s, messages[0], page)
	}
	setHeaders(w, "application/json", inert)
	_ = wire.Response(wire.Raw("0"), result, err).Text().Write(w) // the page has gone
}
