package claudehooks

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/claude-hooks/internal/relay"
	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// The programs' tests, with the real Claude Code, are in combiner/e2e.

func TestTheServerEntrySpellsTheContract(t *testing.T) {
	var file struct {
		MCPServers map[string]struct {
			URL     string
			Headers map[string]string
		}
	}
	if err := json.Unmarshal(plugin("").Files["mcp-combiner/.mcp.json"], &file); err != nil {
		t.Fatal(err)
	}
	t.Setenv(control.HostURLVariable, "")
	entry := file.MCPServers["mcp-combiner"]
	if want := "${" + control.HostURLVariable + ":-" + relay.Endpoint() + "}"; entry.URL != want {
		t.Errorf("the url is %s, want %s", entry.URL, want)
	}
	if want := map[string]string{
		clienttoken.BearerHeader: clienttoken.BearerValue("${" + clienttoken.BearerVariable + ":-}"), clienttoken.ChatHeader: clienttoken.StandIn(""),
	}; !maps.Equal(entry.Headers, want) {
		t.Errorf("the headers are %v, want %v", entry.Headers, want)
	}
}
