// Package headers is Claude Code's headersHelper, which runs before each
// connection. At startup it races with the hook.
package headers

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/mcpcombiner/mcp-combiner/claude-hooks/internal/relay"
	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// patience is within the 10 s after which Claude Code connects without us.
const patience = 8500 * time.Millisecond

// Run prints the headers, once the chat's filter is in force and the daemon
// listens. If the filter is not, they are a stand-in's, which sees no server.
//
// It never launches a daemon, which would lack the user's secrets as we do.
func Run(ctx context.Context, output io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	endpoint := os.Getenv("CLAUDE_CODE_MCP_SERVER_URL")
	headers := map[string]string{clienttoken.ChatHeader: clienttoken.StandIn("")}
	if claude, found := control.Owner(); found && runsHooks(claude.Args()) {
		files := relay.Of(claude)
		headers[clienttoken.ChatHeader] = files.StandIn()
		record, session, found := awaitHook(ctx, files, relay.ConnectsFirst(claude.Args()))
		if bearer := files.Read(relay.Bearer); found && bearer != "" {
			headers[clienttoken.BearerHeader] = clienttoken.BearerValue(bearer)
		}
		if target := cmp.Or(endpoint, record.URL); session != "" && record.Serves(target) {
			headers[clienttoken.ChatHeader] = record.ChatToken(session)
			relay.Await(ctx, func() bool { return listens(ctx, target) })
		}
	}
	if clienttoken.FromURL(cmp.Or(endpoint, relay.Endpoint())) != "" {
		delete(headers, clienttoken.ChatHeader)
	}
	return json.NewEncoder(output).Encode(headers)
}

// runsHooks is false for `claude mcp list` and `claude mcp get`, which connect without a session.
func runsHooks(args []string) bool {
	i := slices.Index(args, "mcp")
	return i < 0 || i == len(args)-1 || args[i+1] != "list" && args[i+1] != "get"
}

// awaitHook returns what the hook has relayed. session is "" if it has failed, or not finished.
func awaitHook(ctx context.Context, files relay.Files, waitsForUs bool) (record relay.Record, session string, found bool) {
	relay.Await(ctx, func() bool {
		if record, found = files.Record(); found && record.URL != "" {
			session = files.Read(relay.Token)
			return session != ""
		}
		return found || waitsForUs
	})
	return record, session, found
}

func listens(ctx context.Context, endpoint string) bool {
	address, _ := url.Parse(endpoint) // the record serves it
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme)))
	return err == nil && conn.Close() == nil
}
