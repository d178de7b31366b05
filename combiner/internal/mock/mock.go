// Package mock is a scriptable MCP server for testing gateways and clients: its
// tools are described by specs, can be changed and made to fail while it runs,
// and it reports what it has seen.
package mock

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// Options configures the mock.
type Options struct {
	Name, Version string
	Transport     string // "stdio", "http" or "sse"
	Protocol      string // "legacy", "modern" or "both"
	Host          string
	Port          int
	Tools         []byte // JSON specs; nil means echo and add
	StateDir      string // where boots are counted; "" means nowhere
	WidgetMeta    []byte // JSON for the widgets' _meta.ui; empty means none
	OAuth         bool
	TokenLifetime time.Duration
	Log           io.Writer
}

type mock struct {
	Options
	server  *mcp.Server
	boots   int
	started time.Time
	exit    context.CancelCauseFunc

	mu           sync.Mutex
	tools        map[string]*spec
	toolCalls    map[string]int
	sessionCalls map[string]int
	remembered   map[string]string // by session
	votes        map[[2]string]int // by session and option
}

// Run serves until ctx ends, the input ends, or the mock is told to crash.
func Run(ctx context.Context, o Options) error {
	m := &mock{
		Options: o, started: time.Now(), tools: map[string]*spec{},
		toolCalls: map[string]int{}, sessionCalls: map[string]int{}, remembered: map[string]string{}, votes: map[[2]string]int{},
	}
	versions := map[string][]string{"legacy": wire.LegacyVersions(), "modern": {wire.ModernVersion}}[o.Protocol]
	m.server = mcp.NewServer(&mcp.Implementation{Name: o.Name, Version: o.Version}, &mcp.ServerOptions{SupportedProtocolVersions: versions})
	m.server.AddReceivingMiddleware(m.intercept)
	m.addControlTools()
	m.addWidgets()
	specs, err := parseSpecs(o.Tools)
	if err != nil {
		return fmt.Errorf("--tools: %w", err)
	}
	for _, s := range specs {
		if err := m.addTool(s); err != nil {
			return fmt.Errorf("--tools: %w", err)
		}
	}
	if m.boots, err = countBoot(o.StateDir, o.Name); err != nil {
		return err
	}

	running, exit := context.WithCancelCause(ctx)
	m.exit = exit
	served := make(chan error, 1)
	go func() { // not waited for: a crash must not let calls finish
		if o.Transport == "stdio" {
			served <- m.server.Run(ctx, &mcp.StdioTransport{})
		} else {
			served <- m.serveHTTP(ctx)
		}
	}()
	select {
	case err = <-served:
	case <-running.Done():
		err = context.Cause(running)
	}
	if ctx.Err() != nil { // it was told to stop
		err = nil
	}
	return err
}

func countBoot(dir, name string) (int, error) {
	if dir == "" {
		return 1, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, err
	}
	path := filepath.Join(dir, name+".boots")
	text, _ := os.ReadFile(path) // missing at the first boot
	boots, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return boots + 1, os.WriteFile(path, []byte(strconv.Itoa(boots+1)), 0o600)
}

// intercept counts calls, serves the unlisted widget, and lists schemas as their specs give them, which
// go-sdk would refuse to register if they are malformed.
func (m *mock) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
			m.mu.Lock()
			m.toolCalls[call.Params.Name]++
			m.sessionCalls[m.sessionOf(call)]++
			m.mu.Unlock()
		}
		if read, ok := req.(*mcp.ReadResourceRequest); ok && read.Params != nil && read.Params.URI == unlistedURI {
			return m.readWidget(ctx, read)
		}
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			for i, tool := range list.Tools {
				if s := m.tools[tool.Name]; s != nil {
					list.Tools[i] = s.published()
				}
			}
		}
		return result, err
	}
}

// sessionOf names the session of a call. Over stdio and old SSE the connection
// is the session; a modern HTTP request has none.
func (m *mock) sessionOf(call *mcp.CallToolRequest) string {
	if id := call.Session.ID(); id != "" || m.Transport == "http" {
		return id
	}
	return fmt.Sprintf("%s-%d-%p", m.Transport, os.Getpid(), call.Session)
}

func (m *mock) stats() map[string]any {
	m.mu.Lock()
	defer m.mu.Unlock()
	total := 0
	for _, n := range m.toolCalls {
		total += n
	}
	return map[string]any{"calls_total": total, "tool_calls": maps.Clone(m.toolCalls), "session_calls": maps.Clone(m.sessionCalls)}
}

func (m *mock) whoami() map[string]any {
	report := m.stats()
	maps.Copy(report, map[string]any{
		"server_name": m.Name, "transport": m.Transport, "pid": os.Getpid(), "boot_count": m.boots,
		"start_time":       float64(m.started.UnixMilli()) / 1000,
		"session_ids_seen": append([]string{}, slices.Sorted(maps.Keys(report["session_calls"].(map[string]int)))...),
	})
	return report
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func sleep(ctx context.Context, ms float64) error {
	select {
	case <-time.After(time.Duration(ms * float64(time.Millisecond))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
