package relay

import (
	"cmp"
	"net/url"
	"os"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// Endpoint returns the URL that the plugin's .mcp.json has Claude Code connect to.
func Endpoint() string {
	return cmp.Or(os.Getenv(control.HostURLVariable), clienttoken.URL(new(control.Client).Base(), ""))
}

// Serves reports whether endpoint is that of the recorded daemon. Only the port
// tells, as a host goes by many names.
func (r Record) Serves(endpoint string) bool {
	ours, err := url.Parse(r.URL)
	if r.URL == "" || err != nil {
		return false
	}
	theirs, err := url.Parse(endpoint)
	return err == nil && ours.Port() == theirs.Port()
}
