package control

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// Process is a client's process, as the supervisor knows it.
type Process struct {
	PID   int
	Stamp uint64 // tells it from others that have had its id; 0 matches any
}

// FindProcess returns the process that has this id now.
func FindProcess(pid int) (_ Process, found bool) {
	p, found := proc.Find(pid, 0)
	return Process{p.PID, p.Stamp}, found
}

// Owner returns the client that runs this program as a hook or a helper: the
// nearest ancestor that is not a shell. Clients go by too many names to look for one.
func Owner() (_ Process, found bool) {
	shells := []string{"sh", "ash", "bash", "dash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish", "nu", "busybox"}
	for pid := os.Getppid(); ; {
		p, found := proc.Find(pid, 0)
		args := proc.Args(pid)
		if !found || len(args) == 0 {
			return Process{}, false
		} else if !slices.Contains(shells, strings.TrimPrefix(filepath.Base(args[0]), "-")) { // a login shell has a dash
			return Process{p.PID, p.Stamp}, true
		}
		pid = p.Parent
	}
}

// Alive reports whether the process has not ended.
func (p Process) Alive() bool { return proc.Alive(p.PID, p.Stamp) }

// Args returns its command line, if we may see it.
func (p Process) Args() []string { return proc.Args(p.PID) }
