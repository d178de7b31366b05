// Package policy decides whether a chat may make a call. It is a pure function
// of the config, the catalog and the chat's state; listing, calling and
// explaining all ask it.
package policy

import (
	"cmp"
	"fmt"

	"al.essio.dev/pkg/shellescape"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
)

// Rules that stand in no permissions block. Any other rule is named by its field
// in servers.json.
const (
	RuleDefault    = "default"
	RuleGrant      = "grant"
	RuleVisibility = "visibility"
)

// Decision is the outcome for one call.
type Decision struct {
	Action  config.Action
	Rule    string // what decided, such as "servers.github.permissions.deny" or "filter.host"
	Pattern string // the glob that matched, if one did
	Hidden  bool   // the tool is not listed either

	// Unavailable is what becomes of Elicit if the client cannot ask.
	Unavailable config.Action

	why string // for a decision that Rule and Pattern do not explain
}

// Sees reports whether a chat may see a server. The meta-tools are always there.
func Sees(state *chat.State, section *catalog.Section) bool {
	return section.Builtin || state.Filter.Shows(section.Def.Name)
}

// Decide rules on a request to a section's server. tool is nil for anything but
// a tool call, which only the chat's filter can stop.
func Decide(cfg *config.Config, state *chat.State, section *catalog.Section, tool *catalog.Entry) Decision {
	def := section.Def
	hide := func(rule, why string) Decision {
		return Decision{Action: config.Deny, Rule: rule, Hidden: true, why: why}
	}
	switch {
	case !Sees(state, section):
		layer, _ := state.Filter.Hides(def.Name)
		why := layer.TurnedOff(def.Name)
		if layer == chat.Agent {
			why += "; combiner__session_enable_server turns it on"
		}
		return hide("filter."+layer.String(), why)
	case tool == nil:
		return Decision{Action: config.Allow, Rule: RuleDefault}
	case tool.Hidden == catalog.Filtered:
		return hide(def.Field+".toolFilter", "the server's toolFilter does not include it")
	case tool.Hidden == catalog.Unapproved:
		return hide(def.Field+".pin", "it is new or changed, and withheld until the user runs: mcp-combiner approve "+shellescape.Quote(def.Name))
	}

	own, global := def.Permissions, cfg.Permissions
	if section.Builtin {
		own, global = cfg.Builtins[def.Name], config.Permissions{}
	}
	d := byPermissions(def, &own, &global, tool.Own)
	if d.Action == config.Elicit {
		if state.Granted(def.Name, tool.Own, tool.Digest) {
			return Decision{Action: config.Allow, Rule: RuleGrant, why: `the user chose "Allow for session" in this chat`}
		}
		d.Unavailable = cmp.Or(own.ElicitUnavailable, global.ElicitUnavailable, config.Deny)
	}
	return d
}

// DecideFor is Decide for a client, which a tool's visibility may also stop. A
// client that hosts widgets makes their calls and its model's alike.
func DecideFor(client *chat.Client, cfg *config.Config, state *chat.State, section *catalog.Section, tool *catalog.Entry) Decision {
	switch d := Decide(cfg, state, section, tool); {
	case tool == nil || d.Hidden:
		return d
	case tool.NotForWidgets && client.Widget:
		return Decision{Action: config.Deny, Rule: RuleVisibility, Hidden: true, why: "its server does not offer it to widgets"}
	case tool.NotForModel && !client.HostsWidgets():
		return Decision{Action: config.Deny, Rule: RuleVisibility, Hidden: true, why: "its server does not offer it to the model"}
	default:
		return d
	}
}

// OffersReader reports whether a resource may be given to models as a tool of this
// name. That is so only if a tool of the server's own would run unasked, and
// never under a pin, which cannot cover it.
func OffersReader(cfg *config.Config, def *config.Server, name string) bool {
	return !def.Pin && (len(def.ToolFilter) == 0 || def.ToolFilter.Match(name)) &&
		byPermissions(def, &def.Permissions, &cfg.Permissions, name).Action == config.Allow
}

// byPermissions goes through deny, elicit, allow and default. The lists of both
// blocks count; of the defaults the server's wins.
func byPermissions(def *config.Server, own, global *config.Permissions, name string) Decision {
	for _, list := range [...]struct {
		action     config.Action
		globs      config.Globs
		field, key string
	}{
		{config.Deny, own.Deny, own.Field, ".deny"}, {config.Deny, global.Deny, global.Field, ".deny"},
		{config.Elicit, own.Elicit, own.Field, ".elicit"}, {config.Elicit, global.Elicit, global.Field, ".elicit"},
		{config.Allow, own.Allow, own.Field, ".allow"}, {config.Allow, def.AutoApprove, def.Field, ".autoApprove"},
		{config.Allow, global.Allow, global.Field, ".allow"},
	} {
		if pattern := list.globs.Find(name); pattern != "" {
			return Decision{Action: list.action, Rule: list.field + list.key, Pattern: pattern}
		}
	}
	for _, block := range [...]*config.Permissions{own, global} {
		if block.Default != "" {
			return Decision{Action: block.Default, Rule: block.Field + ".default"}
		}
	}
	return Decision{Action: config.Allow, Rule: RuleDefault, why: "no pattern matches, and no default is set"}
}

// Why returns the reason for d, as a clause.
func (d Decision) Why() string {
	switch {
	case d.why != "":
		return d.why
	case d.Pattern != "":
		return fmt.Sprintf("it matches %q in %s", d.Pattern, d.Rule)
	}
	return fmt.Sprintf("no pattern matches, and %s is %q", d.Rule, d.Action)
}
