// Package relay is the files by which the hook tells the headers helper what that
// cannot find out: Claude Code gives the helper neither the session's id nor any
// variable that looks like a secret. All they share is their Claude Code process,
// so each file is named after its id.
//
//	cc-bearer-<pid>  the bearer, if there is one
//	cc-hook-<pid>    a [Record], without which the others count for nothing
//	cc-token-<pid>   the id of the process's first session, once its filter is in force
package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/adrg/xdg"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// Kind is one of a process's files.
type Kind string

// The kinds.
const (
	Bearer Kind = "cc-bearer-"
	Token  Kind = "cc-token-"
	record Kind = "cc-hook-"
)

func kinds() []Kind { return []Kind{Token, Bearer, record} }

// draft ends the name of a file that is being written.
const draft = ".new"

// Record is the outcome of the hook's attempt to attach.
type Record struct {
	Stamp uint64 `json:"stamp"`          // of the process, so that no later one with its id inherits the files
	URL   string `json:"url,omitempty"`  // of the daemon that has the chat's filter; "" after a failure
	Chat  string `json:"chat,omitempty"` // the token that the user has chosen, if any

	Foreign bool `json:"foreign,omitempty"` // as in [control.Attachment]
}

// ChatToken returns the token of the chat whose [Token] file holds session.
func (r Record) ChatToken(session string) string {
	if r.Chat != "" {
		return r.Chat
	}
	return "cc-" + session
}

// Files is those of one Claude Code process.
type Files struct {
	dir   string
	owner control.Process
}

// Of returns a process's files, which need not exist.
func Of(owner control.Process) Files {
	return Files{filepath.Join(xdg.StateHome, "mcp-companion"), owner}
}

// StandIn returns the token that the helper falls back on, and that the hook claims.
func (f Files) StandIn() string {
	return clienttoken.StandIn(fmt.Sprintf(".%d.%d", f.owner.PID, f.owner.Stamp))
}

func (f Files) path(kind Kind) string {
	return filepath.Join(f.dir, string(kind)+strconv.Itoa(f.owner.PID))
}

// Read returns a file's content, or "" if there is none.
func (f Files) Read(kind Kind) string {
	file, err := os.OpenFile(f.path(kind), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(file)
	return string(content)
}

// Record returns the record, if it is this very process's.
func (f Files) Record() (r Record, found bool) {
	err := json.Unmarshal([]byte(f.Read(record)), &r)
	return r, err == nil && r.Stamp == f.owner.Stamp
}

// Write puts a whole, private file in the place of whatever has its name. Unlike
// renameio, it waits for no disk, and its draft has a name that a sweep knows.
func (f Files) Write(kind Kind, content string) error {
	path := f.path(kind)
	_ = os.Remove(path + draft)
	file, err := os.OpenFile(path+draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(path+draft, path)
}

// WriteRecord stamps and writes the record.
func (f Files) WriteRecord(r Record) error {
	r.Stamp = f.owner.Stamp
	text, _ := json.Marshal(r)
	return f.Write(record, string(text))
}

// Prepare makes the folder ready for writing. It sweeps out the files of processes
// that have ended, also of one whose id is now the owner's.
func (f Files) Prepare() error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	dir, err := f.lock()
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Chmod(0o700); err != nil { // which only its owner can
		return err
	}
	names, err := dir.Readdirnames(0)
	for _, pid := range ownersOf(names) {
		other := Files{f.dir, control.Process{PID: pid}}
		r, _ := other.Record()
		if other.owner.Stamp = r.Stamp; !other.owner.Alive() || pid == f.owner.PID && r.Stamp != f.owner.Stamp {
			other.remove()
		}
	}
	return err
}

// Remove deletes the files.
func (f Files) Remove() {
	if dir, err := f.lock(); err == nil {
		defer dir.Close()
		f.remove()
	}
}

func (f Files) remove() {
	for _, kind := range kinds() {
		_, _ = syscall.Unlink(f.path(kind)), syscall.Unlink(f.path(kind)+draft)
	}
}

// lock opens the folder, and keeps other sweepers out until it is closed: one that
// has judged an id's old files must not go on to delete its new ones.
func (f Files) lock() (*os.File, error) {
	if info, err := os.Lstat(f.dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a link or a file, and secrets go only into a real folder; remove it", f.dir)
	}
	dir, err := os.OpenFile(f.dir, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_DIRECTORY, 0)
	if err == nil {
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // not every file system can
	}
	return dir, err
}

// ownersOf returns the process ids in the names of our files.
func ownersOf(names []string) []int {
	var pids []int
	for _, name := range names {
		for _, kind := range kinds() {
			digits, ours := strings.CutPrefix(strings.TrimSuffix(name, draft), string(kind))
			if pid, err := strconv.Atoi(digits); ours && err == nil {
				pids = append(pids, pid)
			}
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}
