package sharedserver

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// Record is a server's file.
type Record struct {
	PID          int       `json:"pid"` // also of its process group
	Command      []string  `json:"command"`
	Grace        string    `json:"grace_period"`
	WatcherPID   int       `json:"watcher_pid"` // 0 while the Rust program is starting it
	StartedAt    time.Time `json:"started_at"`
	Stamp        uint64    `json:"start_time,omitempty"`
	WatcherStamp uint64    `json:"watcher_start_time,omitempty"`
	LogFile      string    `json:"log_file,omitempty"` // our addition to the format
}

// parseRecord returns the zero Record for a file that is empty or damaged.
func parseRecord(content []byte) (r Record) {
	// As a group to signal, 1 would mean every process and 0 our own.
	if json.Unmarshal(content, &r) != nil || r.PID <= 1 || r.PID != int(int32(r.PID)) {
		return Record{}
	}
	return r
}

// Alive reports whether the server's process is, now.
func (r *Record) Alive() bool { return proc.Alive(r.PID, r.Stamp) }

// Watched reports whether its watcher is.
func (r *Record) Watched() bool {
	return r.WatcherPID == int(int32(r.WatcherPID)) && r.WatcherPID > 1 && proc.Alive(r.WatcherPID, r.WatcherStamp)
}

// signal sends to the server's group, or to the server alone if it leads none.
// The server must have been seen alive just before.
func (r *Record) signal(signal syscall.Signal) {
	if syscall.Kill(-r.PID, signal) != nil && r.Alive() {
		_ = syscall.Kill(r.PID, signal)
	}
}

// gone reports whether the server and all of its group have ended.
func (r *Record) gone() bool {
	// A signal also reaches zombies, which in a container may never be reaped.
	return !r.Alive() && (syscall.Kill(-r.PID, 0) != nil || !slices.ContainsFunc(proc.All(), func(p proc.Process) bool { return p.Group == r.PID }))
}

func (e entry) record(ctx context.Context) (Record, error) {
	content, err := read(ctx, e.path(serverFile))
	return parseRecord(content), err
}

func (e entry) info(ctx context.Context) (*Server, error) {
	r, err := e.record(ctx)
	if err != nil {
		return nil, err
	}
	server := &Server{Name: e.Name, State: Stopped}
	if p, found := proc.Find(r.PID, r.Stamp); !found {
		return server, nil
	} else if server.Record, server.State = r, Defunct; p.Zombie {
		return server, nil
	}
	content, err := read(ctx, e.path(clientsFile))
	if server.Clients, server.State = parseClients(content).sorted(), Grace; len(server.Clients) > 0 {
		server.State = Active
	}
	return server, err
}

// forget removes the files, unless they are by now those of a server that runs.
func (e entry) forget(ctx context.Context) error {
	return edit(ctx, e.path(serverFile), func(content []byte) ([]byte, error) {
		if r := parseRecord(content); r.Alive() {
			return nil, nil
		}
		_ = os.Remove(e.path(clientsFile))
		return nil, errRemove
	})
}

// clients is a clients file, by PID.
type clients map[int]Client

// parseClients keeps what it can: one odd field costs nobody their reference.
func parseClients(content []byte) clients {
	var file struct{ Clients map[string]json.RawMessage }
	_ = json.Unmarshal(content, &file)
	found := clients{}
	for key, value := range file.Clients {
		if pid, err := strconv.ParseInt(key, 10, 32); err == nil && pid > 0 {
			client := Client{PID: int(pid)}
			_ = json.Unmarshal(value, &client)
			client.AttachedAt = time.Unix(min(max(client.AttachedAt.Unix(), 0), 1<<37), int64(client.AttachedAt.Nanosecond())).UTC()
			found[client.PID] = client
		}
	}
	return found
}

func (c clients) sorted() []Client {
	return slices.SortedFunc(maps.Values(c), func(a, b Client) int { return a.PID - b.PID })
}

// prune drops the clients that have ended, and reports whether any had.
func (c clients) prune() bool {
	before := len(c)
	maps.DeleteFunc(c, func(_ int, client Client) bool { return !proc.Alive(client.PID, client.Stamp) })
	return len(c) < before
}

func (c clients) encode() []byte {
	type stored struct {
		Client
		Metadata *string `json:"metadata"` // null for none
	}
	byPID := map[int]stored{}
	for pid, client := range c {
		entry := stored{Client: client}
		if client.Metadata != "" {
			entry.Metadata = &client.Metadata
		}
		byPID[pid] = entry
	}
	return encode(map[string]any{"refcount": len(c), "clients": byPID})
}

// editClients changes the clients file, if change says that it has, and returns
// how many clients are left.
func (e entry) editClients(ctx context.Context, change func(clients) bool) (count int, _ error) {
	err := edit(ctx, e.path(clientsFile), func(content []byte) ([]byte, error) {
		all := parseClients(content)
		changed := change(all)
		if count = len(all); !changed {
			return nil, nil
		}
		return all.encode(), nil
	})
	return count, err
}

func encode(v any) []byte {
	content, _ := json.MarshalIndent(v, "", "  ") // our types all have a JSON form
	return content
}
