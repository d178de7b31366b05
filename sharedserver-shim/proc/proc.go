// Package proc reads the process table of Linux and macOS.
package proc

import (
	"errors"
	"strings"
	"syscall"
)

// Process is an entry of the table.
type Process struct {
	PID, Parent, Group int
	// Stamp tells it from a later process with the same id, whose stamp is
	// greater. It is the one in sharedserver's lock files: clock ticks since boot
	// on Linux, microseconds since 1970 on macOS. It is 0 if we may not see it.
	Stamp  uint64
	Zombie bool
}

// Find returns the process with this id, unless its stamp is another. A stamp of
// 0 matches any.
func Find(pid int, stamp uint64) (p Process, found bool) {
	if pid <= 0 {
		return Process{}, false
	} else if p, found = read(pid); !found { // or hidden from us, as /proc can be mounted
		return Process{PID: pid}, errors.Is(syscall.Kill(pid, 0), syscall.EPERM)
	}
	return p, stamp == 0 || p.Stamp == stamp
}

// Alive reports whether [Find] finds a process that has not ended.
func Alive(pid int, stamp uint64) bool {
	p, found := Find(pid, stamp)
	return found && !p.Zombie
}

// split cuts up strings that each end in a zero byte.
func split(block []byte) []string {
	if len(block) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(block), "\x00"), "\x00")
}
