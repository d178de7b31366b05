package front

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/origin"
)

// refuseForeign keeps web pages out. A page can send requests to a local port,
// under its own Origin; or point its own name at the port, and then the Host
// gives it away.
func (f *Front) refuseForeign(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := &url.URL{Host: r.Host}
		if f.Address.IP.IsLoopback() && !origin.IsLoopback(host.Hostname()) {
			refuse(w, http.StatusForbidden, "foreign Host refused: the combiner listens on loopback, so call it as localhost or 127.0.0.1")
		} else if origins := r.Header["Origin"]; origins != nil && !f.isOwnOrigin(origins[0], host) {
			refuse(w, http.StatusForbidden, "foreign Origin refused: web pages may not call the combiner")
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnOrigin reports whether a page's origin is the combiner itself. Another local port
// is foreign. Beyond loopback a page's own name could be the Host as well, so
// there a match counts only behind the gate.
func (f *Front) isOwnOrigin(page string, host *url.URL) bool {
	from, err := url.Parse(page)
	if err != nil || from.Port() != host.Port() {
		return false
	} else if origin.IsLoopback(from.Hostname()) {
		return origin.IsLoopback(host.Hostname())
	}
	return f.Bearer != "" && from.Host != "" && strings.EqualFold(from.Host, host.Host)
}
