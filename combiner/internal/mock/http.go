package mock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

func (m *mock) serveHTTP(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(m.Host, strconv.Itoa(m.Port)))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	path, endpoint := m.endpoint()
	if m.OAuth {
		endpoint = addAuthorizationServer(mux, path, m.TokenLifetime)(endpoint)
	}
	mux.Handle(path, endpoint)
	m.addRoutes(mux)
	fmt.Fprintf(m.Log, "%s listening at http://%s%s\n", m.Name, listener.Addr(), path)
	return (&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener)
}

// endpoint returns the MCP handler. One of go-sdk's serves one era.
func (m *mock) endpoint() (path string, _ http.Handler) {
	server := func(*http.Request) *mcp.Server { return m.server }
	if m.Transport == "sse" {
		return "/sse", mcp.NewSSEHandler(server, nil)
	}
	legacy := mcp.NewStreamableHTTPHandler(server, nil)
	modern := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{Stateless: true})
	return "/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.Protocol == "modern" || m.Protocol == "both" && r.Header.Get(wire.HeaderVersion) == wire.ModernVersion {
			modern.ServeHTTP(w, r)
		} else {
			legacy.ServeHTTP(w, r)
		}
	})
}

type object = map[string]any

// route serves JSON. An error is a 400, or a 404 for an unknown tool.
func route(mux *http.ServeMux, pattern string, serve func(r *http.Request) (object, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := serve(r)
		status := http.StatusOK
		if err != nil {
			body, status = object{"error": err.Error()}, http.StatusBadRequest
			if errors.Is(err, errUnknownTool) {
				status = http.StatusNotFound
			}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // the client has gone
	})
}

// routeBody is route for a request with a JSON body.
func routeBody[In any](mux *http.ServeMux, pattern string, serve func(r *http.Request, in In) (object, error)) {
	route(mux, pattern, func(r *http.Request) (object, error) {
		var in In
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			return nil, err
		}
		return serve(r, in)
	})
}

func (m *mock) addRoutes(mux *http.ServeMux) {
	route(mux, "GET /health", func(*http.Request) (object, error) {
		return object{"status": "ok", "name": m.Name, "pid": os.Getpid()}, nil
	})
	route(mux, "GET /stats", func(*http.Request) (object, error) { return m.whoami(), nil })
	routeBody(mux, "POST /control/tools", func(_ *http.Request, s spec) (object, error) {
		return object{"added": s.Name}, m.addTool(&s)
	})
	route(mux, "DELETE /control/tools/{name}", func(r *http.Request) (object, error) {
		return object{"removed": m.removeTool(r.PathValue("name"))}, nil
	})
	routeBody(mux, "POST /control/responses/{name}", func(r *http.Request, responses []response) (object, error) {
		return object{"queued": len(responses)}, m.pushResponses(r.PathValue("name"), responses)
	})
	routeBody(mux, "POST /control/behavior/{name}", func(r *http.Request, b behavior) (object, error) {
		return object{"ok": true}, m.setBehavior(r.PathValue("name"), b)
	})
}
