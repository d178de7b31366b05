package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/door"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/launch"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

const (
	// comebackTime is how long a daemon that is not ours to start has to come back.
	comebackTime = 10 * time.Second
	// detachTime bounds the dropping of our reference, which ends with us anyway.
	detachTime = time.Second
)

func (a *app) stdioCommand() *cobra.Command {
	command := &cobra.Command{Use: "stdio [-- daemon's flags]", Short: "Be a stdio MCP server that relays to the shared daemon"}
	chatFlags := newChatFlags(command, ".")
	return a.launchVerb(command, true, func(ctx context.Context, l *launcher) error {
		chat, err := a.readChat(chatFlags, cmp.Or(l.client, "stdio"), nil)
		if err != nil {
			return err
		}
		chat.Token = cmp.Or(chat.Token, clienttoken.Mint("stdio-")) // with --project ""
		if l.NoWait = false; l.dryRun {
			return a.printStartCommand(ctx, l, false)
		}

		var last *launch.Attachment
		attach := func(ctx context.Context) (door.Target, error) {
			if last != nil && !last.Mode.Counted() {
				_ = last.Await(ctx, comebackTime)
			}
			attachment, err := l.AttachChat(ctx, chat)
			if err != nil {
				return door.Target{}, err
			}
			for _, warning := range attachment.Warnings {
				if last == nil || !slices.Contains(last.Warnings, warning) {
					a.notef("%s", warning)
				}
			}
			last = attachment
			return door.Target{URL: attachment.URL, Bearer: attachment.Control.Bearer}, nil
		}
		first, err := attach(ctx)
		if err != nil {
			return err
		}
		if client, _ := control.Owner(); client.PID != 0 && client.PID == last.PID {
			err = errors.New("the combiner would be its own server; remove this entry from its config")
		} else {
			err = door.Run(ctx, door.Options{In: command.InOrStdin(), Out: a.stdout, First: first, Reattach: attach, Bearer: l.Bearer})
		}
		if last.Mode.Counted() {
			ctx, cancel := context.WithTimeout(context.Background(), detachTime)
			defer cancel()
			_, _ = l.Detach(ctx)
		}
		return err
	})
}
