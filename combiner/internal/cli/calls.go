package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/audit"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/daemon"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func (a *app) callsCommand() *cobra.Command {
	command := &cobra.Command{Use: "calls", Short: "Show the audit log of calls, oldest first"}
	flags := command.Flags()
	follow := flags.BoolP("follow", "f", false, "go on with calls as they are made")
	server := flags.String("server", "", "only calls to the server with this `name`")
	var chat string
	flags.StringVar(&chat, "chat", "", "only calls by the chat with this `token`")
	flags.StringVar(&chat, "token", "", "the same as --chat")
	return a.verb(command, func(ctx context.Context, r *remote, _ []string) error {
		path, err := auditPath(ctx, r)
		if err != nil {
			return err
		}
		shown := 0
		return audit.Read(ctx, path, func(call control.Call) {
			if *server != "" && call.Server != *server || chat != "" && call.Chat != chat {
				return
			}
			if shown++; r.json {
				a.printf("%s", wire.Marshal(call))
			} else {
				a.printCall(call)
			}
		}, func() bool {
			if shown == 0 && !*follow && !r.json {
				a.notef("no such calls are in %s", path)
			}
			return *follow
		})
	})
}

// auditPath has the daemon flush its log and say where it is. The log of one
// that is not running is looked for in our own state folder.
func auditPath(ctx context.Context, r *remote) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	flushed, err := r.Flush(ctx)
	if err == nil {
		if _, err := os.Stat(filepath.Dir(flushed.AuditPath)); errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("the daemon's audit log, %s, is not on this machine", flushed.AuditPath)
		}
		return flushed.AuditPath, nil
	}
	address, _ := url.Parse(r.Base())
	port, _ := strconv.Atoi(address.Port())
	path := daemon.AuditPath(stateDir(), port)
	if _, missing := os.Stat(path); missing != nil {
		return "", fmt.Errorf("%w, and there is no audit log at %s", err, path)
	}
	return path, nil
}

func (a *app) printCall(call control.Call) {
	decision := ""
	if call.Decision != "" && (call.Decision != "allow" || call.Rule != "default") {
		decision = "  " + call.Decision + " by " + call.Rule
		if call.Pattern != "" {
			decision += " " + strconv.Quote(call.Pattern)
		}
		if call.Consent != "" {
			decision += ": " + call.Consent
		}
	}
	a.printf("%s  %-10s %9.1f ms  %s  (%s, %s)%s", call.Time.Local().Format(time.DateTime), call.Outcome, call.DurationMS,
		plain.Line(cmp.Or(call.Tool, call.Server+" "+call.Method)), plain.Line(cmp.Or(call.Client, "unnamed client")), plain.Line(cmp.Or(call.Chat, "no chat")), decision)
}
