package wire

import "slices"

// MCP has two eras. A legacy client shakes hands and keeps a session; every
// modern request stands alone and describes its client in _meta.
const (
	ModernVersion = "2026-07-28"
	LegacyVersion = "2025-11-25" // the last of its era
)

// LegacyVersions returns the legacy revisions that we speak, newest first.
func LegacyVersions() []string {
	return []string{LegacyVersion, "2025-06-18", "2025-03-26", "2024-11-05"}
}

// IsLegacy reports whether version is one of [LegacyVersions].
func IsLegacy(version string) bool { return slices.Contains(LegacyVersions(), version) }

// Reserved keys of _meta, and names of extensions.
const (
	MetaVersion        = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities   = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo     = "io.modelcontextprotocol/clientInfo"
	MetaServerInfo     = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel       = "io.modelcontextprotocol/logLevel"
	MetaSubscriptionID = "io.modelcontextprotocol/subscriptionId"
	MetaRelatedTask    = "io.modelcontextprotocol/related-task"

	ExtensionTasks = "io.modelcontextprotocol/tasks"
	ExtensionUI    = "io.modelcontextprotocol/ui"
)

// WidgetType is the media type of an MCP Apps widget, and WidgetSupport what a
// client that shows them declares for [ExtensionUI].
const (
	WidgetType    = "text/html;profile=mcp-app"
	WidgetSupport = `{"mimeTypes":["` + WidgetType + `"]}`
)

// Requests from a client.
const (
	Initialize   = "initialize"
	Discover     = "server/discover"
	Ping         = "ping"
	SetLevel     = "logging/setLevel"
	CallTool     = "tools/call"
	GetPrompt    = "prompts/get"
	ReadResource = "resources/read"
	Complete     = "completion/complete"
	Subscribe    = "resources/subscribe"
	Unsubscribe  = "resources/unsubscribe"
	Listen       = "subscriptions/listen"
	GetTask      = "tasks/get"
	TaskResult   = "tasks/result"
	UpdateTask   = "tasks/update"
	CancelTask   = "tasks/cancel"
	ListTasks    = "tasks/list"
)

// Questions: requests from a server.
const (
	Elicit    = "elicitation/create"
	Sample    = "sampling/createMessage"
	ListRoots = "roots/list"
)

// Notifications.
const (
	Initialized      = "notifications/initialized"
	Cancelled        = "notifications/cancelled"
	RootsChanged     = "notifications/roots/list_changed"
	Progress         = "notifications/progress"
	Log              = "notifications/message"
	ResourceUpdated  = "notifications/resources/updated"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	ElicitationDone  = "notifications/elicitation/complete"
	LegacyTaskStatus = "notifications/tasks/status"
	ModernTaskStatus = "notifications/tasks"
)

// List is one of the four things that a server lists.
type List int

// The lists, usable as array indexes.
const (
	Tools List = iota
	Prompts
	Resources
	Templates
	ListCount
)

// ListedBy returns the list that a request with this method fetches.
func ListedBy(method string) (List, bool) {
	for list := range ListCount {
		if list.Method() == method {
			return list, true
		}
	}
	return 0, false
}

// Method returns the request that fetches l.
func (l List) Method() string {
	return [...]string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"}[l]
}

// Member returns the member of that request's result that holds the items.
func (l List) Member() string {
	return [...]string{"tools", "prompts", "resources", "resourceTemplates"}[l]
}

// Key returns the member that identifies an item of l.
func (l List) Key() string { return [...]string{"name", "name", "uri", "uriTemplate"}[l] }

// Capability returns the server capability under which l is offered.
func (l List) Capability() string { return min(l, Resources).Member() }

// Changed returns the notification that announces a change of l.
func (l List) Changed() string { return "notifications/" + l.Capability() + "/list_changed" }

// ListenFlag returns the member of a listen filter that asks for Changed.
func (l List) ListenFlag() string { return l.Capability() + "ListChanged" }

// Severity ranks a log level from 0 for "debug" upwards; -1 if it is unknown.
func Severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// TextResult returns a tool's result that consists of one text block.
func TextResult(text string) Object {
	block := Object{}.With("type", String("text")).With("text", String(text))
	return Object{}.With("content", Array(block.Raw()))
}

// StructuredResult returns a result that has content as JSON text too.
func StructuredResult(content Object) Object {
	return TextResult(string(content.Raw())).With("structuredContent", content.Raw())
}

// ErrorResult is TextResult for a call that failed. Unlike a JSON-RPC error,
// it reaches the model.
func ErrorResult(text string) Object { return TextResult(text).With("isError", Raw("true")) }

// AddText returns a tool's result with a text block, and then more, at its end.
func AddText(result Object, text string, more ...Raw) Object {
	return result.With("content", Array(slices.Concat(result.Get("content").Elements(), TextResult(text).Get("content").Elements(), more)...))
}

// Finished marks a result as final, as the modern era requires.
func Finished(result Object) Object { return result.WithDefault("resultType", Raw(`"complete"`)) }

// Uncached is Finished for the results that also require cache hints. What a
// chat sees is its own, and may change at any time.
func Uncached(result Object) Object {
	return Finished(result).WithDefault("ttlMs", Raw("0")).WithDefault("cacheScope", Raw(`"private"`))
}

// ObjectStructure wraps structured content that is not an object, since the
// legacy era allows nothing else and its clients reject the whole result.
func ObjectStructure(result Object) Object {
	if content := result.Get("structuredContent"); content != nil && content.Kind() != '{' {
		return result.With("structuredContent", Object{}.With("result", content).Raw())
	}
	return result
}

// MayAsk reports whether a request is one of the three that run something on a
// server, which are also those that the modern era lets ask questions.
func MayAsk(method string) bool {
	return method == CallTool || method == GetPrompt || method == ReadResource
}

// NeedsInput reports whether a modern result is a question rather than the end of a call.
func NeedsInput(result Object) bool { return string(result.Get("resultType")) == `"input_required"` }
