package e2e

import (
	"context"
	"log/slog"
	"testing"

	"go.uber.org/goleak"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	inprocess "github.com/mcpcombiner/mcp-combiner/combiner/internal/daemon"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/upstream"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/widget"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// TestNoGoroutineOutlivesTheDaemon runs the daemon in this process, and stops it
// with streams open, questions unanswered, a call held, a login pending and servers still starting.
func TestNoGoroutineOutlivesTheDaemon(t *testing.T) {
	// lumberjack gives no way to stop the goroutine that deletes its old files.
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
	t.Run("busy", func(t *testing.T) {
		servers := object{}
		for _, k := range []kind{legacyStdio, legacyHTTP, legacySSE, modernStdio, modernHTTP} {
			f := newFake(t, k, "ask", "quick")
			f.on("ask", asking(wire.Elicit, form))
			servers[string(k.era)+k.transport] = f.entry()
		}
		servers["widgets"] = mockServer()
		h, guarded := oauthHome(t), newProvider(t, modernHTTP)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		listening := make(chan string, 1)
		options := inprocess.Options{
			ConfigPath: h.configure(object{"servers": servers}), Env: config.NewEnvironment(h.env), Host: "127.0.0.1", StateDir: h.dir,
			Timing: upstream.DefaultTiming(), WidgetTiming: widget.DefaultTiming(), Log: slog.New(slog.DiscardHandler), Reaper: []string{program("mcp-combiner"), "reap"},
			Listening: func(base string) { listening <- base },
		}
		ended := background(func() error { return inprocess.Run(ctx, options) })
		d := &daemon{home: h, base: receive(t, listening)}
		d.awaitAll()

		d.connect(modern, "one-chat").hold("widgets_mock__widget", "{}")
		for name := range servers {
			if name == "widgets" {
				continue
			}
			old, current := d.connect(legacy, "one-chat"), d.connect(modern, "one-chat")
			equal(t, old.call("combiner__restart_server", `{"server_name":"`+name+`"}`).text(), "Server '"+name+"' restarted.")
			old.listen("file://" + name + "//a")
			current.listen("file://" + name + "//b")
			equal(t, current.call(name+"_quick", "{}").text(), "ran quick")
			contains(t, current.call(name+"_ask", "{}").raw, "input_required")
			go old.call(name+"_ask", "{}")
			old.awaitHeard(wire.Elicit, 1)
		}
		h.configure(object{"servers": with(servers, "login", guarded.entry(), "hung", object{"command": "sleep", "args": []string{"600"}}, "missing", object{"command": "absent"})})
		eventually(t, "the new servers are there", func() bool { return len(d.health().Servers) == len(servers) })
		h.awaitOpened(2)
		stop()
		must(t, receive(t, ended))
	})
}
