package audit_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/audit"
)

func TestReadingFollowsAcrossRotation(t *testing.T) {
	dir := t.TempDir()
	log := audit.Open(filepath.Join(dir, "calls-1.jsonl"), slog.New(slog.DiscardHandler))
	defer log.Close()
	const batch, long = 5000, 300
	written := 0
	write := func() {
		for range batch {
			text := strings.Repeat("x", long)
			log.Add(&control.Call{Client: text, Server: text, Tool: text, Rule: text, RequestBytes: written})
			written++
		}
		log.Flush()
	}
	write()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	read := 0
	err := audit.Read(ctx, log.Path(), func(call control.Call) {
		if call.RequestBytes != read || len(call.Tool) >= long {
			t.Fatalf("record %d is %+v", read, call)
		}
		if read++; read == 4*batch {
			cancel()
		}
	}, func() bool {
		for range 3 {
			write()
		}
		return true
	})
	if files, _ := os.ReadDir(dir); err != nil || read != written || len(files) < 3 {
		t.Errorf("read %d of %d records from %d files: %v", read, written, len(files), err)
	}
}
