// Package origin holds the two questions that are asked of an address before it
// is trusted with anything.
package origin

import (
	"net/netip"
	"net/url"
	"strings"
)

// IsLoopback reports whether a host name, without its port, can only mean this machine.
func IsLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(name, "localhost")
}

// Same reports whether two URLs have one scheme, host and port.
func Same(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && Port(a) == Port(b)
}

// Port returns the port of a web URL, also where the scheme implies it.
func Port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https" || u.Scheme == "wss":
		return "443"
	}
	return "80"
}

// IsWeb reports whether u is an absolute http or https URL.
func IsWeb(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }
