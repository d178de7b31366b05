package e2e

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// rules is a random "permissions" block.
type rules struct {
	Deny    []string `json:"deny,omitempty"`
	Elicit  []string `json:"elicit,omitempty"`
	Allow   []string `json:"allow,omitempty"`
	Default string   `json:"default,omitempty"`
}

func some(r *rand.Rand, oneIn int, from ...string) []string {
	return slices.DeleteFunc(append([]string{}, from...), func(string) bool { return r.IntN(oneIn) > 0 })
}

func somePatterns(r *rand.Rand) []string {
	return some(r, 9, "*", "c", "b_*", "?_c", "a_*", "*.*", "d")
}

func randomRules(r *rand.Rand) rules {
	return rules{somePatterns(r), somePatterns(r), somePatterns(r), []string{"", "", "allow", "elicit", "deny"}[r.IntN(5)]}
}

func matches(name string, lists ...[]string) bool {
	return slices.ContainsFunc(slices.Concat(lists...), func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// expected restates the rules of the manual.
func expected(tool string, own, global rules, autoApprove []string) string {
	switch {
	case matches(tool, own.Deny, global.Deny):
		return "deny"
	case matches(tool, own.Elicit, global.Elicit):
		return "elicit"
	case matches(tool, own.Allow, global.Allow, autoApprove):
		return "allow"
	case own.Default != "":
		return own.Default
	case global.Default != "":
		return global.Default
	}
	return "allow"
}

func TestListingCallingAndExplainingAgree(t *testing.T) {
	t.Parallel()
	servers, tools := []string{"a", "a_b", "bare"}, []string{"c", "b_c", "a_b_c", "a_c", "b.c", "d"}
	fakes := map[string]*fake{}
	for _, server := range servers {
		fakes[server] = newFake(t, legacyStdio, tools...)
		fakes[server].on("tools/call", func(r *request) { r.replyText(server + " " + wire.Raw(r.at("params", "name")).Text()) })
	}
	d := start(t, object{})
	api := &control.Client{BaseURL: d.base}
	outcomes, everListed := map[string]int{}, map[string]bool{}

	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 3))
		global, entries, want := randomRules(r), object{}, map[string]string{}
		allowed, denied, unwanted := slices.Concat(some(r, 2, servers...), some(r, 2, servers...)), some(r, 6, servers...), some(r, 6, servers...)
		for _, server := range servers {
			own, autoApprove, toolFilter := randomRules(r), somePatterns(r), somePatterns(r)
			entries[server] = fakes[server].entry("permissions", own, "autoApprove", autoApprove, "toolFilter", toolFilter, "prefix", server != "bare")
			seen := slices.Contains(allowed, server) && !slices.Contains(denied, server) && !slices.Contains(unwanted, server)
			for _, tool := range tools {
				if seen && (len(toolFilter) == 0 || matches(tool, toolFilter)) {
					want[server+" "+tool] = expected(tool, own, global, autoApprove)
				}
			}
		}
		d.configure(object{"servers": entries, "permissions": global})
		token := fmt.Sprint("chat-for-seed-", seed)
		c := d.connect([]era{legacy, modern}[seed%2], token)
		lacks(t, c.call("combiner__reload_config", "{}").text(), "Error", "failed")
		d.filter(token, string(wire.Marshal(object{"allowed_servers": append([]string{}, allowed...)})))
		d.filter(token, string(wire.Marshal(object{"disabled_servers": denied, "layer": "project"})))
		for _, server := range unwanted {
			c.call("combiner__session_disable_server", `{"server_name":"`+server+`"}`)
		}

		listed := strings.Fields(c.names("tools"))
		if len(listed) != len(want) {
			t.Fatalf("seed %d: listed %v, want %v", seed, listed, want)
		}
		for _, name := range listed {
			everListed[name] = true
		}
		c.answer = always(choose("Allow once"))
		for name := range everListed { // also names that are hidden now, or were only ever aliases
			asked := len(c.got(wire.Elicit))
			result := c.call(name, "{}")
			got := map[bool]string{false: "allow", true: "elicit"}[len(c.got(wire.Elicit)) > asked]
			if result.isError() {
				got = "deny"
			}
			said, err := api.Explain(t.Context(), name, token)
			if err != nil {
				said = &control.Explanation{Decision: "deny"}
			}
			owner := said.Server + " " + said.Tool
			rule, visible := want[owner]
			if !visible {
				rule = "deny"
			}
			if got != said.Decision || got != rule || said.Listed != visible || slices.Contains(listed, name) && !visible || got != "deny" && result.text() != owner {
				t.Fatalf("seed %d, %s: the call was %s (%s), explained as %+v; want %s", seed, name, got, result.text(), said, rule)
			}
			outcomes[fmt.Sprint(got, visible)]++
		}
	}
	for _, kind := range []string{"allowtrue", "elicittrue", "denytrue", "denyfalse"} {
		if outcomes[kind] < 50 {
			t.Errorf("the seeds hardly cover %s: %v", kind, outcomes)
		}
	}
}
