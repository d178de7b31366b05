package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/origin"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// sseTransport speaks the HTTP+SSE transport of 2024-11-05: everything from the
// server comes on one stream, whose first event says where to post.
type sseTransport struct {
	*remote
	endpoint *url.URL
}

func startSSE(ctx context.Context, c *conn) error {
	r, err := newRemote(c)
	if err != nil {
		return err
	}
	t := &sseTransport{remote: r}
	c.transport = t
	opened := make(chan struct{})
	c.spawn(func() { c.fail(t.read(opened)) })
	select {
	case <-opened:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *sseTransport) read(opened chan<- struct{}) error {
	body, err := t.openStream(t.conn.ctx, http.Header{})
	if err != nil {
		return err
	}
	defer body.Close()
	events := wire.NewEventReader(body, MaxMessageBytes)
	var event wire.Event
	for event.Name != "endpoint" {
		if event, err = events.Next(); err != nil {
			return fmt.Errorf("waiting for the endpoint event: %w", err)
		}
	}
	t.endpoint, err = t.url.Parse(strings.TrimSpace(string(event.Data)))
	if err != nil || !origin.Same(t.endpoint, t.url) {
		return errors.New("its endpoint event names another origin than the url does")
	}
	close(opened)
	return t.readEvents(events, nil)
}

func (t *sseTransport) send(caller context.Context, out *outgoing) error {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(t.conn.ctx, cancel)()
	resp, err := t.do(ctx, http.MethodPost, t.endpoint, out.peer.header(), out.Text().Bytes())
	if err != nil {
		t.conn.doubt.raise()
		return err
	}
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	return resp.Body.Close()
}

func (t *sseTransport) close() { t.client.CloseIdleConnections() }
