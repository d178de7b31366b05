package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// boot runs a daemon with no servers until stop is called, and returns once it answers.
func boot(b *testing.B, o Options) (client *control.Client, stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	listening, ended := make(chan string), make(chan error)
	o.Listening = func(base string) { listening <- base }
	go func() { ended <- Run(ctx, o) }()
	select {
	case base := <-listening:
		client = &control.Client{BaseURL: base}
	case err := <-ended:
		b.Fatal(err)
	}
	if _, err := client.Health(ctx); err != nil {
		b.Fatal(err)
	}
	return client, func() {
		cancel()
		if err := <-ended; err != nil {
			b.Error(err)
		}
	}
}

// BenchmarkStoredChats shows what the number of stored chats does to a start
// and to one change of a filter.
func BenchmarkStoredChats(b *testing.B) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	free.Close()
	dir := b.TempDir()
	o := Options{
		ConfigPath: filepath.Join(dir, "servers.json"), StateDir: dir, Log: slog.New(slog.DiscardHandler),
		Host: "127.0.0.1", Port: free.Addr().(*net.TCPAddr).Port,
	}
	if err := os.WriteFile(o.ConfigPath, []byte(`{"servers":{}}`), 0o600); err != nil {
		b.Fatal(err)
	}
	changes := 0
	change := func(b *testing.B, client *control.Client, chat int) {
		changes++
		filter := control.FilterChange{AllowedServers: []string{"files", "github", fmt.Sprint("server-", changes)}}
		if _, err := client.ChangeFilter(b.Context(), fmt.Sprintf("chat-%032d", chat), filter); err != nil {
			b.Fatal(err)
		}
	}

	stored := 0
	for _, chats := range []int{1, 5000, 50_000} {
		client, stop := boot(b, o)
		for ; stored < chats; stored++ {
			change(b, client, stored)
		}
		stop()
		b.Run(fmt.Sprintf("start/chats=%d", chats), func(b *testing.B) {
			for b.Loop() {
				_, stop := boot(b, o)
				b.StopTimer()
				stop()
				b.StartTimer()
			}
		})
		b.Run(fmt.Sprintf("change/chats=%d", chats), func(b *testing.B) {
			client, stop := boot(b, o)
			defer stop()
			for b.Loop() {
				change(b, client, changes%chats)
			}
		})
	}
}
