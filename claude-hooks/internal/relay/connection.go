package relay

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// Endpoint returns the URL that the plugin's .mcp.json has Claude Code connect to.
func Endpoint() string {
	return cmp.Or(os.Getenv(control.HostURLVariable), clienttoken.URL(new(control.Client).Base(), ""))
}

// ConnectsFirst reports whether a Claude Code with this command line runs no hook
// until it has connected. It does so if it resumes, and is told to wait for its servers.
func ConnectsFirst(args []string) bool {
	return slices.Contains([]string{"false", "0"}, os.Getenv("MCP_CONNECTION_NONBLOCKING")) && slices.ContainsFunc(args, func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"--resume", "-r", "--continue", "-c"}, flag)
	})
}

// Await polls until a condition holds or ctx ends.
func Await(ctx context.Context, holds func() bool) {
	for gap := 500 * time.Microsecond; !holds(); gap = min(gap*5/4, 25*time.Millisecond) {
		select {
		case <-time.After(gap):
		case <-ctx.Done():
			return
		}
	}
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
