// Package sharedserver keeps one copy of a process running for as long as any
// other process holds a reference to it, and for a grace period after.
//
//	supervisor := sharedserver.New(os.Getenv, self, "watch") // which must call Watch
//	server, started, err := supervisor.Use(ctx, "db", sharedserver.Client{PID: os.Getpid()},
//		func() (*sharedserver.Spec, error) {
//			return &sharedserver.Spec{Command: []string{"redis-server"}, Env: os.Environ()}, nil
//		})
//
// There is no daemon. The state is two files for each name, in the directory and
// format of the Rust program sharedserver, so the two can use each other's
// servers. Each server has a watcher process, which drops dead clients and ends
// the server when the grace period is over.
package sharedserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// DirVariable names the lock directory.
	DirVariable = "SHAREDSERVER_LOCKDIR"
	// ProgramVariable names a program for [Supervisor.Program].
	ProgramVariable = "SHAREDSERVER_BIN"
	// DefaultGrace is the grace period of a [Spec] without one.
	DefaultGrace = "5m"
	// MaxName is the length in bytes of the longest name.
	MaxName = 200

	fallbackDir = "/tmp/sharedserver"
)

// Errors that callers may expect.
var (
	ErrStopped     = errors.New("is not running")
	ErrRunning     = errors.New("is already running")
	ErrNotAttached = errors.New("holds no reference")
)

// Supervisor acts on one lock directory. Any number, in any processes, may do so
// at once.
type Supervisor struct {
	Dir string
	// Watcher is a command that calls [Watch]. A server's name is added to it.
	Watcher []string
	// Program, if not "", is a program with sharedserver's command line that makes
	// every change in this library's place.
	Program string
}

// New returns a supervisor of the lock directory that the environment selects.
func New(getenv func(string) string, watcher ...string) *Supervisor {
	s := &Supervisor{Dir: fallbackDir, Watcher: watcher}
	if dir := getenv(DirVariable); dir != "" {
		s.Dir, _ = filepath.Abs(dir)
	} else if dir := getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(dir) {
		s.Dir = filepath.Join(dir, "sharedserver")
	}
	return s
}

// Spec says how to start a server.
type Spec struct {
	Command []string // no shell reads it; the program is looked up in Env's PATH
	Env     []string // all of its environment
	Dir     string   // "" means the caller's
	Grace   string   // as [ParseDuration] takes it; "" means [DefaultGrace]
	LogFile string   // its output is appended there; "" discards it
}

// State is where a server stands.
type State string

// The states.
const (
	Active  State = "active"  // it has clients
	Grace   State = "grace"   // it has none, and will be ended
	Stopped State = "stopped" // or never started
	Defunct State = "defunct" // it has ended, and nobody has reaped it yet
)

// Server is a server's state at one moment. One that is stopped has only a name.
type Server struct {
	Name  string
	State State
	Record
	Clients []Client // by PID; none unless it is active
}

// Running reports whether the server's process is alive.
func (s *Server) Running() bool { return s.State == Active || s.State == Grace }

// Has reports whether a process holds a reference.
func (s *Server) Has(pid int) bool {
	return slices.ContainsFunc(s.Clients, func(c Client) bool { return c.PID == pid })
}

// Client is a process that holds a reference. It holds one, however often it attaches.
type Client struct {
	PID      int    `json:"-"`
	Metadata string `json:"metadata"` // for people to read

	// These are set when it attaches. The stamp is our addition to the format; a
	// Rust watcher drops it, and then the PID alone counts.
	AttachedAt time.Time `json:"attached_at"`
	Stamp      uint64    `json:"start_time,omitempty"`
}

// CheckName returns why name cannot be a server's, or nil.
func CheckName(name string) error {
	if name == "" || len(name) > MaxName || name[0] == '.' || name[0] == '-' || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q cannot be a server's name: it takes 1 to %d printable characters other than '/', and does not start with '.' or '-'", name, MaxName)
	}
	return nil
}

// Info returns a server's state.
func (s *Supervisor) Info(ctx context.Context, name string) (*Server, error) {
	e, err := s.entry(name)
	if err != nil {
		return nil, err
	}
	return e.info(ctx)
}

// List returns every server that has a file, by name.
func (s *Supervisor) List(ctx context.Context) (servers []*Server, _ error) {
	files, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), serverFile); ok && CheckName(name) == nil {
			server, err := s.Info(ctx, name)
			if err != nil {
				return nil, err
			}
			servers = append(servers, server)
		}
	}
	slices.SortFunc(servers, func(a, b *Server) int { return strings.Compare(a.Name, b.Name) })
	return servers, nil
}

// entry is one name's files.
type entry struct{ Dir, Name string }

// The endings of an entry's files.
const (
	serverFile  = ".server.json"
	clientsFile = ".clients.json"
	historyFile = ".invocations.log"
	turnFile    = ".lock"
)

func (e entry) path(ending string) string { return filepath.Join(e.Dir, e.Name+ending) }

func (e entry) is(err error) error { return fmt.Errorf("server '%s' %w", e.Name, err) }

// entry checks a name, and sees that the directory is there.
func (s *Supervisor) entry(name string) (entry, error) {
	if err := CheckName(name); err != nil {
		return entry{}, err
	} else if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return entry{}, fmt.Errorf("the lock directory: %w", err)
	} else if s.Dir == fallbackDir {
		return entry{s.Dir, name}, claim(s.Dir)
	}
	return entry{s.Dir, name}, nil
}

// claim makes sure that a directory in a public place is the user's alone.
// Whoever can write in it decides which processes we signal.
func claim(dir string) error {
	info, err := os.Lstat(dir)
	switch {
	case err != nil:
		return err
	case !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return fmt.Errorf("the lock directory %s is a link or belongs to another user; set $%s to one of your own", dir, DirVariable)
	case info.Mode().Perm()&0o022 != 0:
		return os.Chmod(dir, 0o700)
	}
	return nil
}
