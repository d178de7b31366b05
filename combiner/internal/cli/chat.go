package cli

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/launch"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// chatFlags say which chat a client attaches for.
type chatFlags struct{ token, project, view string }

func newChatFlags(command *cobra.Command, project string) *chatFlags {
	f := new(chatFlags)
	command.Flags().StringVar(&f.project, "project", project, "the `folder` whose files say which servers the chat sees")
	command.Flags().StringVar(&f.token, "token", "", "the chat's `token`, under which it keeps its state (default: a new one, for a project or a view)")
	command.Flags().StringVar(&f.view, "view", "", "list the chat every tool (full) or the router (router); by default as the config says")
	return f
}

// readChat reads the project's files. A token of "-" comes from input, if there is any to spare.
func (a *app) readChat(f *chatFlags, client string, input io.Reader) (chat launch.Chat, err error) {
	if chat.View, err = control.ParseView(f.view); err != nil {
		return chat, usagef("--view: %w", err)
	}
	if chat.Token = f.token; f.token == "-" && input != nil {
		text, err := io.ReadAll(io.LimitReader(input, 2*clienttoken.MaxLength))
		if err != nil {
			return chat, err
		}
		chat.Token = strings.TrimSpace(string(text))
	}
	if f.token != "" && !clienttoken.Valid(chat.Token) {
		return chat, usagef("--token: a chat token is %s", clienttoken.Grammar)
	} else if chat.Token == "" && (f.project != "" || f.view != "") {
		chat.Token = clienttoken.Mint(cmp.Or(client, "chat") + "-")
	}
	if f.project == "" {
		return chat, nil
	}
	// The folders above a project are those on disk, whichever link has led to it.
	dir, err := filepath.Abs(a.env.ExpandHome(f.project))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, gone := os.Stat(dir); err != nil || gone != nil || !info.IsDir() {
		return chat, usagef("--project: %s is not a folder", f.project)
	}
	chat.Dir, chat.Project = dir, config.LoadProject(dir, client, a.env)
	return chat, nil
}
