package control

import "encoding/json"

// Pi is what the Pi extension is to do, after all its layers of settings. It is
// part of the [Attachment] of the client "pi".
type Pi struct {
	Adapter  string `json:"adapter"` // whether to bring the tools: "on", "off", or "auto" for unless pi-mcp-adapter does
	ToolName string `json:"tool_name"`
	Eager    bool   `json:"eager"` // connect at the session's start, not at the first use

	Resources    bool `json:"resources"`
	Prompts      bool `json:"prompts"`
	Instructions bool `json:"instructions"`
	AutoOpen     bool `json:"auto_open"`
	Notify       bool `json:"notify"`
	WarnLarge    bool `json:"warn_large"`

	Footer    string `json:"footer"` // "full", "compact" or "off"
	FooterKey string `json:"footer_key"`

	Base           string          `json:"base"`            // of the REST routes
	BearerVariable string          `json:"bearer_variable"` // the one that holds the bearer
	Router         json.RawMessage `json:"router"`          // its tool, for the time before a connection
}
