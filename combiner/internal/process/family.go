package process

import (
	"bytes"
	"os"
	"slices"
	"syscall"
	"time"
)

// info describes a live process. The start time tells it from a later one with
// the same id.
type info struct {
	pid, parent, group int
	started            int64
}

// family is the processes that came from one child, or from all of a guard's.
type family struct {
	mark    []byte
	groups  []int
	members map[int]info
}

func newFamily(mark string, groups ...int) *family {
	return &family{mark: []byte(MarkVariable + "=" + mark), groups: groups, members: map[int]info{}}
}

// find adds the members that exist now, and forgets those that have ended.
func (f *family) find() {
	f.prune()
	children := map[int][]info{}
	var found []info
	self, _ := lookUp(os.Getpid()) // the daemon or its watchdog: both are older than any member
	for _, p := range all() {
		if p.pid == self.pid || p.started < self.started {
			continue
		}
		children[p.parent] = append(children[p.parent], p)
		if _, known := f.members[p.pid]; known || slices.Contains(f.groups, p.group) || bytes.Contains(environment(p.pid), f.mark) {
			found = append(found, p)
		}
	}
	for i := 0; i < len(found); i++ {
		p := found[i]
		f.members[p.pid] = p
		found = append(found, children[p.pid]...)
		delete(children, p.pid)
	}
}

func (f *family) prune() {
	for pid, member := range f.members {
		if now, alive := lookUp(pid); !alive || now.started != member.started {
			delete(f.members, pid)
		}
	}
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
