package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/browser"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
)

func (a *app) loginCommand() *cobra.Command {
	command := &cobra.Command{Use: "login SERVER", Short: "Log in to a server with OAuth, for all of your agents", Args: cobra.ExactArgs(1)}
	noBrowser := command.Flags().Bool("no-browser", false, "only print the URL")
	return a.verb(command, func(ctx context.Context, r *remote, args []string) error {
		flow, err := r.BeginLogin(ctx, args[0])
		if err != nil {
			return needsDaemon(err)
		}
		lead := "Open this in a browser, on any machine"
		if !*noBrowser && (browser.Browser{Env: a.env}).Open(flow.URL) == nil {
			lead = "Your browser is opening. If it does not, open this, on any machine"
		}
		fmt.Fprintf(a.stderr, "%s:\n\n  %s\n\nIf the browser ends at a localhost page that does not load, paste that page's address here.\n", lead, plain.Line(flow.URL))
		go a.readRedirects(ctx, r, flow, command.InOrStdin()) // a read of the terminal cannot be interrupted; it ends with the process

		status, err := r.AwaitLogin(ctx, flow)
		switch {
		case ctx.Err() != nil:
			return errors.New("not logged in; the URL works for a few more minutes")
		case err != nil:
			return err
		case r.json:
			a.printJSON(status)
		default:
			a.printf("Logged in to '%s'.", plain.Line(flow.Server))
			a.printServer(plain.Line(flow.Server), 0, *status)
		}
		if status.State == control.AuthFailed {
			return errors.New("the server does not accept the login")
		}
		return nil
	})
}

// readRedirects hands the login each line of input, until one is its redirect.
func (a *app) readRedirects(ctx context.Context, r *remote, flow *control.LoginFlow, input io.Reader) {
	signal.Ignore(syscall.SIGTTIN) // in the background the read then fails, instead of stopping us
	for lines := bufio.NewScanner(input); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		} else if err := r.AnswerLogin(ctx, flow, lines.Text()); err != nil {
			a.notef("%v; paste all of the address that starts with http://localhost", err)
		} else {
			return
		}
	}
}

func (a *app) logoutCommand() *cobra.Command {
	command := &cobra.Command{Use: "logout SERVER", Short: "Revoke and forget a server's login", Args: cobra.ExactArgs(1)}
	return a.verb(command, func(ctx context.Context, r *remote, args []string) error {
		switch out, err := r.Logout(ctx, args[0]); {
		case err != nil:
			return needsDaemon(err)
		case r.json:
			a.printJSON(out)
		case out.WasLoggedIn && !out.Revoked:
			a.printf("Logged out of '%s'. The service has not revoked the login; its account settings may let you.", plain.Line(out.Server))
		case out.WasLoggedIn:
			a.printf("Logged out of '%s'.", plain.Line(out.Server))
		default:
			a.printf("There was no login to '%s'.", plain.Line(out.Server))
		}
		return nil
	})
}

func needsDaemon(err error) error {
	if errors.Is(err, control.ErrUnreachable) {
		return fmt.Errorf("%w; run `mcp-combiner start` first", err)
	}
	return err
}
