package control

// HostURLVariable holds the MCP endpoint of a combiner that a host, such as an
// editor, owns. Clients then use that, and neither start nor hold one.
const HostURLVariable = "MCP_COMPANION_COMBINER_URL"

// LastConfigVariable names a config file of a client's own, which is used if there is no other.
const LastConfigVariable = "MCP_COMBINER_LAST_CONFIG"

// TokenKeyVariable holds the passphrase with which the daemon encrypts logins.
const TokenKeyVariable = "MCP_COMBINER_TOKEN_KEY"

// ProjectFile says which servers a project's chats see. It is looked for in the
// project's folder, and then in those above it.
const ProjectFile = ".mcp-companion.json"

// Mode says how a client came by its daemon.
type Mode string

// The modes.
const (
	Launched  Mode = "launched" // it was not running; the client holds a reference
	Attached  Mode = "attached" // it was running; the client holds a reference
	Joined    Mode = "joined"   // it was started by hand, and counts no references
	HostOwned Mode = "host"     // see [HostURLVariable]
)

// Counted reports whether the client holds a reference.
func (m Mode) Counted() bool { return m == Launched || m == Attached }

// Attachment is what `mcp-combiner start --json` prints, unless that is an [Error].
type Attachment struct {
	URL          string   `json:"url"`             // the MCP endpoint; it carries the token
	Token        string   `json:"token,omitempty"` // of the chat, if one was asked for
	Mode         Mode     `json:"mode"`
	Instructions string   `json:"instructions"` // for the model
	Warnings     []string `json:"warnings"`     // for the user, each one line with its fix

	// Foreign says that a daemon launched by this client could lack this one's rules or bearer.
	Foreign bool `json:"foreign,omitempty"`

	Pi *Pi `json:"pi,omitempty"`

	// These are the daemon's, as far as it has told.
	PID        int    `json:"pid,omitempty"`
	BootID     string `json:"boot_id,omitempty"`
	Version    string `json:"version,omitempty"`
	ConfigPath string `json:"config_path,omitempty"`
}
