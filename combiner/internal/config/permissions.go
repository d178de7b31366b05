package config

import (
	"slices"
	"time"
)

// Action is what a rule says of a call.
type Action string

// The actions.
const (
	Allow  Action = "allow"
	Elicit Action = "elicit"
	Deny   Action = "deny"
)

// Permissions is one "permissions" block. The zero value says nothing.
type Permissions struct {
	Field               string // where it stands, such as servers.github.permissions
	Deny, Elicit, Allow Globs
	Default             Action // "" if not given
	ElicitUnavailable   Action // Allow, Deny, or "" if not given
}

// Isolation holds the timers of per-chat upstream sessions.
type Isolation struct {
	Grace   time.Duration // how long one stays live after its chat has gone
	ParkTTL time.Duration // how long it can then be resumed
}

func readPermissions(n node) Permissions {
	block := n.object()
	defer block.refuseUnknown()
	return Permissions{
		Field: n.field,
		Deny:  block.take("deny").globs(), Elicit: block.take("elicit").globs(), Allow: block.take("allow").globs(),
		Default:           Action(block.take("default").choice("allow", "elicit", "deny")),
		ElicitUnavailable: Action(block.take("elicitUnavailable", "elicit_unavailable").choice("allow", "deny")),
	}
}

func readAutoApprove(n node) Globs {
	switch n.kind() {
	case 't':
		return Globs{"*"}
	case 'f':
		return nil
	}
	return n.globs()
}

func readBuiltins(n node) map[string]Permissions {
	builtins, sets := map[string]Permissions{}, n.object()
	for _, name := range []string{"combiner", "neovim"} {
		set := sets.take(name).object()
		builtins[name] = readPermissions(set.take("permissions"))
		set.refuseUnknown()
	}
	sets.refuseUnknown()
	return builtins
}

func readIsolation(n node) Isolation {
	block := n.object()
	defer block.refuseUnknown()
	return Isolation{block.take("grace_seconds").duration(5 * time.Minute), block.take("park_ttl_seconds").duration(time.Hour)}
}

// refuseUnknown fails on the members that were not taken.
func (o *object) refuseUnknown() {
	o.unknown(func(member node, _, meant string) { member.fail("unknown key%s", suggestion(meant)) })
}

// refuseSlips fails on the members that look like misspellings, and warns of other unknown ones.
func (o *object) refuseSlips() {
	o.unknown(func(member node, _, meant string) {
		if meant != "" {
			member.fail("unknown key%s", suggestion(meant))
		} else {
			member.warn("unknown key, ignored")
		}
	})
}

// reportUnknown warns of the members that were not taken; other clients' keys
// are common. But one that looks like a restriction, misspelt or misplaced, is a
// fault: ignoring it would allow what the user meant to forbid.
func (o *object) reportUnknown() {
	restrictions := []string{
		"permissions", "toolFilter", "tool_filter", "autoApprove", "pin", "isolate", "isolation", "builtins", "disabled",
		"deny", "elicit", "allow", "default", "elicitUnavailable", "elicit_unavailable", "policy", "policies", "perms", "pinned",
	}
	o.unknown(func(member node, name, meant string) {
		switch {
		case !holdsRules(member) && !slices.ContainsFunc(restrictions, func(known string) bool { return resembles(name, known) }):
			member.warn("unknown key, ignored%s", suggestion(meant))
		case meant != "":
			member.fail("unknown key%s", suggestion(meant))
		default:
			member.fail(`this restricts nothing here; rules belong in a "permissions" block, and a server's settings in its entry`)
		}
	})
}

func holdsRules(n node) bool {
	return n.kind() == '{' && slices.ContainsFunc(n.object().names, func(name string) bool { return name == "deny" || name == "elicit" })
}
