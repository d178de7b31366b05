package process

import (
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// family is the processes that came from one child, or from all of a guard's.
type family struct {
	mark    string
	groups  []int
	members map[int]proc.Process
}

func newFamily(mark string, groups ...int) *family {
	return &family{mark: MarkVariable + "=" + mark, groups: groups, members: map[int]proc.Process{}}
}

// find adds the members that exist now, and forgets those that have ended.
func (f *family) find() {
	f.prune()
	children := map[int][]proc.Process{}
	var found []proc.Process
	self, _ := proc.Find(os.Getpid(), 0) // the daemon or its watchdog: both are older than any member
	isMark := func(pair string) bool { return strings.HasPrefix(pair, f.mark) }
	for _, p := range proc.All() {
		if p.PID == self.PID || p.Stamp < self.Stamp {
			continue
		}
		children[p.Parent] = append(children[p.Parent], p)
		if _, known := f.members[p.PID]; known || slices.Contains(f.groups, p.Group) || slices.ContainsFunc(proc.Environ(p.PID), isMark) {
			found = append(found, p)
		}
	}
	for i := 0; i < len(found); i++ {
		p := found[i]
		f.members[p.PID] = p
		found = append(found, children[p.PID]...)
		delete(children, p.PID)
	}
}

func (f *family) prune() {
	maps.DeleteFunc(f.members, func(pid int, member proc.Process) bool { return !proc.Alive(pid, member.Stamp) })
}

// end terminates the family, and kills what will not go. It looks again after
// each signal, since a member may have forked in between.
func (f *family) end() {
	const killWait = 100 * time.Millisecond
	signal, wait := syscall.SIGTERM, termWait
	for range 4 {
		if f.find(); len(f.members) == 0 {
			return
		}
		for pid := range f.members {
			_ = syscall.Kill(pid, signal)
		}
		for deadline := time.Now().Add(wait); len(f.members) > 0 && time.Now().Before(deadline); f.prune() {
			time.Sleep(5 * time.Millisecond)
		}
		signal, wait = syscall.SIGKILL, killWait
	}
}
