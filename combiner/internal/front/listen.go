package front

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/gateway"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// maxEarly bounds the notifications kept until a listen stream is acknowledged.
const maxEarly = 1000

// listenStream is a modern client's subscriptions/listen request.
type listenStream struct {
	client atomic.Pointer[chat.Client] // replaced, never modified
	chats  *chat.Registry
	id     wire.Raw
	out    *stream
	end    context.CancelFunc
	wants  map[string]bool // by notification

	mu           sync.Mutex
	detach       func() // from its chat; nil once the stream has ended
	acknowledged bool
	early        []*wire.Message // nothing may precede the acknowledgement
}

func (f *Front) listen(x exchange, req request, client *chat.Client) {
	defer f.listens.Add(-1)
	if f.listens.Add(1) > MaxSessions {
		x.fail(http.StatusServiceUnavailable, req.ID, wire.Errorf(wire.CodeFailed, "the limit of %d listen streams has been reached", MaxSessions))
		return
	}
	ctx, cancel := f.standing(x.r)
	defer cancel()
	l := &listenStream{
		chats: f.Gateway.Chats(), id: req.ID, out: newStream(x), end: cancel,
		wants: map[string]bool{wire.ResourceUpdated: true, wire.ModernTaskStatus: true}, // if subscribed to
	}
	filter, honoured := req.Params.Get("notifications").Object(), wire.Object{}
	for list := range wire.ListCount {
		if flag := filter.Get(list.ListenFlag()); flag.True() {
			l.wants[list.Changed()], honoured = true, honoured.With(list.ListenFlag(), flag)
		}
	}
	l.client.Store(client)
	l.detach = l.chats.AttachStream(client.Chat)
	defer l.leave()
	listener := f.Gateway.Listen(l)
	defer listener.Close()
	presented, _ := clienttoken.FromRequest(x.r)
	if own := f.standIns.resolve(presented); own != presented { // claimed, perhaps since the client listed
		listener.Join(chat.ID{Token: own})
	}
	follow := func(member string, subscribe func(name wire.Raw) error) {
		// All at once, so that a server hears of them together.
		accepted := filter.Get(member).Elements()
		accepted = accepted[:min(len(accepted), gateway.MaxSubscriptions)]
		var subscribing sync.WaitGroup
		for i, name := range accepted {
			subscribing.Go(func() {
				if subscribe(name) != nil {
					accepted[i] = nil
				}
			})
		}
		subscribing.Wait()
		accepted = slices.DeleteFunc(accepted, func(name wire.Raw) bool { return name == nil })
		if len(accepted) > 0 {
			honoured = honoured.With(member, wire.Array(accepted...))
		}
	}
	follow("resourceSubscriptions", func(uri wire.Raw) error { return listener.Subscribe(ctx, wire.Object{}.With("uri", uri)) })
	follow("taskIds", func(id wire.Raw) error { return listener.FollowTask(ctx, id.Text()) })
	l.acknowledge(honoured)

	<-ctx.Done()
	var last wire.Text
	if f.streams.Err() != nil { // any other end should look abrupt, so that the client listens again
		last = wire.Response(req.ID, wire.Finished(l.tag(nil)), nil).Text()
	}
	l.out.finish(http.StatusOK, last)
}

// tag marks params, or the last result, as belonging to this stream.
func (l *listenStream) tag(o wire.Object) wire.Object {
	return o.With("_meta", o.Get("_meta").Object().With(wire.MetaSubscriptionID, l.id).Raw())
}

func (l *listenStream) acknowledge(honoured wire.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.send(&wire.Message{Method: wire.Acknowledged, Params: l.tag(nil).With("notifications", honoured.Raw())})
	for _, m := range l.early {
		l.send(m)
	}
	l.acknowledged, l.early = true, nil
}

// send ends the stream of a client that has fallen too far behind.
func (l *listenStream) send(m *wire.Message) {
	if !l.out.send(m) {
		l.end()
	}
}

func (l *listenStream) Client() *chat.Client { return l.client.Load() }

func (l *listenStream) Join(id chat.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.detach != nil {
		client := *l.Client()
		client.Chat = id
		l.client.Store(&client)
		l.detach()
		l.detach = l.chats.AttachStream(id)
	}
}

func (l *listenStream) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.detach()
	l.detach = nil
}

func (l *listenStream) Notify(method string, params wire.Object) {
	if !l.wants[method] {
		return
	}
	m := &wire.Message{Method: method, Params: l.tag(params)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.acknowledged {
		l.send(m)
	} else if len(l.early) < maxEarly {
		l.early = append(l.early, m)
	}
}
