package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// The choices of the consent prompt.
const (
	allowOnce    = "Allow once"
	allowSession = "Allow for session"
	deny         = "Deny"
)

// Each argument in the prompt is shortened by itself, so that a long one cannot
// push another out of sight; the more there are, the shorter.
const (
	shownArguments  = 100
	shownBytes      = 4000 // of all values together
	shownValueBytes = 240
	shownNameBytes  = 60
)

// obtainConsent asks the user whether a call may run, and returns its target if
// so. The answer covers the very call that waits for it, and so its arguments.
func (g *Gateway) obtainConsent(ctx context.Context, call *upstream.Call, asked target, record *control.Call) (target, error) {
	// A grant that did not spare the user this prompt has lapsed, and must not
	// come back if the tool changes back.
	lapsed := func(grant chat.Grant) bool {
		return grant.Server == asked.server && grant.Tool == asked.entry.Own && grant.Digest != asked.entry.Digest()
	}
	if slices.ContainsFunc(g.Chats().State(call.Client.Chat).Grants, lapsed) {
		if _, _, err := g.Chats().Edit(call.Client.Chat, func(state *chat.State) { state.Revoke(lapsed) }); err != nil {
			g.log.Warn("a lapsed grant stays in the store", "reason", err)
		}
	}

	choice, err := askConsent(ctx, call, asked)
	if err != nil {
		return asked, errors.New("the call was not run: " + err.Error())
	}
	record.Consent = map[string]string{allowOnce: "once", allowSession: "session", deny: "deny", "": "unavailable"}[choice]
	refuse := func(format string, args ...any) (target, error) {
		record.Outcome = control.Denied
		return asked, fmt.Errorf("tool '%s' was not run: %s", asked.entry.Published, fmt.Sprintf(format, args...))
	}
	switch {
	case choice == deny:
		return refuse("the user denied it")
	case choice == "" && asked.decision.Unavailable != config.Allow:
		remedy := fmt.Sprintf("add %q to \"allow\" in that block", asked.entry.Own)
		if asked.decision.Pattern != "" {
			remedy = `take that pattern out of "elicit"`
		}
		return refuse("it needs the user's consent (%s), and this client cannot ask for it. To allow the tool, in servers.json %s, "+
			`or set "elicitUnavailable": "allow" there`, asked.decision.Why(), remedy)
	}

	// The user may have taken a while, and the answer is for what they were shown.
	var again control.Call
	to, err := g.admit(ctx, call, &again)
	if err != nil {
		record.Decision, record.Rule, record.Pattern, record.Outcome = again.Decision, again.Rule, again.Pattern, again.Outcome
		return to, err
	} else if to.server != asked.server || to.entry.Digest() != asked.entry.Digest() {
		return refuse("its definition changed while the user was being asked; call it again")
	}
	if choice == allowSession {
		grant := chat.Grant{Server: to.server, Tool: to.entry.Own, Digest: to.entry.Digest(), Since: time.Now().UTC().Truncate(time.Second)}
		if _, _, err := g.Chats().Edit(call.Client.Chat, func(state *chat.State) { state.Grant(grant) }); err != nil {
			return refuse(`"%s" could not be stored; "%s" needs no storing: %v`, allowSession, allowOnce, err)
		}
	}
	return to, nil
}

// askConsent returns the user's choice, or "" if the client cannot give one.
func askConsent(ctx context.Context, call *upstream.Call, to target) (choice string, _ error) {
	params := wire.Object{}.With("mode", wire.String("form"))
	if !call.Client.CanAnswer(wire.Elicit, params) {
		return "", nil
	}
	choices := []string{allowOnce, allowSession, deny}
	if call.Client.Chat.Call != 0 { // nothing would be left to remember it by
		choices = []string{allowOnce, deny}
	}
	message := fmt.Sprintf("Allow '%s' to run tool '%s'?", plain.Line(to.server), plain.Line(plain.Ends(to.entry.Own, shownValueBytes)))
	params = params.With("message", wire.String(message+showArguments(call.Params.Get("arguments")))).
		With("requestedSchema", wire.Raw(`{"type":"object","title":"ScalarElicitationType","required":["value"],`+
			`"properties":{"value":{"type":"string","title":"Value","enum":`+string(wire.Marshal(choices))+`}}}`))

	call.Held = true
	answer, err := call.Caller.Ask(ctx, wire.Elicit, params)
	_, refused := errors.AsType[*wire.Error](err)
	action, value := answer.Get("action").Text(), answer.At("content", "value").Text()
	switch {
	case refused || errors.Is(err, chat.ErrNotAsked):
		return "", nil
	case err != nil: // a prompt that is abandoned is not one that could not be shown
		return "", err
	case action == "decline" || action == "cancel":
		return deny, nil
	case action == "accept" && slices.Contains(choices, value):
		return value, nil
	}
	return "", nil
}

// showArguments returns one line for each argument. Values stay JSON, so none
// can start a line of its own and pass for another argument, or for our words.
func showArguments(arguments wire.Raw) string {
	show := func(value wire.Raw, limit int) string {
		return plain.Text(plain.Ends(strings.NewReplacer("\n", "", "\r", "").Replace(string(value.Canonical())), limit))
	}
	members := arguments.Object()
	if kind := arguments.Kind(); kind != '{' && kind != 'n' && kind != 0 {
		return "\n\nArguments: " + show(arguments, shownValueBytes)
	} else if len(members) == 0 {
		return ""
	}
	text, shown := "\n\nArguments:", members[:min(len(members), shownArguments)]
	for name, value := range shown.All() {
		text += "\n  " + show(wire.String(name), shownNameBytes) + ": " + show(value, min(shownValueBytes, shownBytes/len(shown)))
	}
	if more := len(members) - shownArguments; more > 0 {
		text += fmt.Sprintf("\n  …and %d more that are not shown", more)
	}
	return text
}
