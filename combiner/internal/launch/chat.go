package launch

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// Chat is a conversation that a client is about to begin or resume.
type Chat struct {
	Token   string          // "" for none
	Dir     string          // the project's folder; "" for none
	View    control.View    // "" leaves it as it is
	Project *config.Project // nil leaves the chat's filter as it is
}

// AttachChat is [Launcher.Attach] for one chat. It succeeds only if what the
// project hides is hidden from that chat, whose token the URL then carries.
func (l *Launcher) AttachChat(ctx context.Context, chat Chat) (*Attachment, error) {
	l.NoWait = l.NoWait && chat.Project == nil && chat.View == ""
	a, err := l.Attach(ctx)
	if err != nil || chat.Token == "" {
		return a, err
	}
	hosts := clienttoken.FromURL(a.URL)
	if a.Token = cmp.Or(hosts, chat.Token); hosts == "" {
		_, query, _ := strings.Cut(a.URL, "?")
		a.URL = strings.TrimSuffix(clienttoken.URL(clienttoken.Base(a.URL), a.Token)+"?"+query, "?")
	}
	if chat.View != "" {
		if _, err := a.Control.SetView(ctx, a.Token, chat.View); err != nil {
			a.warn("the chat's view could not be set: %v", err)
		}
	}
	project := chat.Project
	if project == nil {
		return a, nil
	}
	for _, warning := range append(project.Slips(a.servers), project.Warnings...) {
		a.warn("%s", warning)
	}
	if hosts != "" && !project.Narrows() { // what the host has set for its chat is not ours to lift
		return a, nil
	}
	// With nothing to hide, this lifts what a resumed chat had. Failing at that is safe.
	change := control.FilterChange{Layer: control.ProjectLayer, AllowedServers: project.Allow, DisabledServers: append([]string{}, project.Deny...)}
	if _, err := a.Control.ChangeFilter(ctx, a.Token, change); err != nil && project.Narrows() {
		return nil, fmt.Errorf("the project's choice of servers could not be put in force: %w", err)
	}
	return a, nil
}
