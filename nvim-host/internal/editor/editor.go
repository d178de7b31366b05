// Package editor serves one Neovim as an MCP server: tools that read, navigate and
// edit, under approvals that the user gives in that editor.
//
// The decisions are made here. The Lua under mcp_companion/editor reports the
// editor's state, carries out what was decided, and draws the questions.
package editor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/neovim/go-client/nvim"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/link"
)

// Options configures a [Server].
type Options struct {
	Version string
	Log     *slog.Logger // nil discards
	// Folder, if set, returns the working directory in which a chat was opened, or
	// "". The chat stays there, wherever the user goes; others follow the user's tab.
	Folder func(chat string) string
}

// Server lends an editor to agents.
type Server struct {
	version string
	log     *slog.Logger
	folder  func(chat string) string
	link    *link.Link
	linkErr error
	chats   chats

	screen  chan struct{} // held by the one call that may put a question to the user
	waiting atomic.Int32  // calls that hold the screen or queue for it
	writing chan struct{} // held from a change's last check until it is made
}

// New must be called before v is served. It makes no API call.
func New(v *nvim.Nvim, options Options) *Server {
	s := &Server{
		version: options.Version,
		log:     cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		folder:  options.Folder,
		screen:  make(chan struct{}, 1),
		writing: make(chan struct{}, 1),
	}
	s.link, s.linkErr = link.New(v)
	return s
}

// Serve takes each connection to l as one MCP session, one message a line. When ctx
// ends it closes l, cancels the calls, withdraws their questions, and returns nil.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	defer l.Close()
	if s.linkErr != nil {
		return s.linkErr
	}
	server := mcp.NewServer(&mcp.Implementation{Name: control.EditorServer, Version: s.version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}},
	})
	server.AddReceivingMiddleware(s.survive)
	s.addTools(server)
	s.addResources(server)

	var sessions sync.WaitGroup
	defer sessions.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { l.Close() })
	for {
		conn, err := l.Accept()
		if err == nil {
			sessions.Go(func() { s.serveSession(ctx, server, conn) })
			continue
		}
		select {
		case <-ctx.Done():
			return nil
		default:
			return fmt.Errorf("accepting a connection to the editor: %w", err)
		}
	}
}

func (s *Server) serveSession(ctx context.Context, server *mcp.Server, conn net.Conn) {
	defer conn.Close()
	// Closing the session would wait for its calls; losing the connection cancels them.
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	session, err := server.Connect(ctx, &mcp.IOTransport{Reader: conn, Writer: conn, MaxLineLength: maxMessageBytes}, nil)
	if err == nil {
		err = session.Wait()
	}
	s.log.Debug("a session with the editor ended", "reason", err)
}

// survive turns a panic into the failure of one request.
func (s *Server) survive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		defer func() {
			if r := recover(); r != nil {
				s.log.Error("a request panicked", "method", method, "panic", r, "stack", string(debug.Stack()))
				result, err = nil, fmt.Errorf("internal error in the editor's host: %v", r)
			}
		}()
		return next(ctx, method, request)
	}
}
