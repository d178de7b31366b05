package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// All returns the processes that have not ended.
func All() (processes []Process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, found := read(pid); found && !p.Zombie {
				processes = append(processes, p)
			}
		}
	}
	return processes
}

func read(pid int) (p Process, found bool) {
	stat := file(pid, "stat")
	// The fields of proc_pid_stat(5), counted from the one after the name.
	const state, parent, group, threads, started = 0, 1, 2, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started {
		return Process{}, false
	}
	// The state is the first thread's. While others remain, so do its sockets and locks.
	p.PID, p.Zombie = pid, fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1"
	p.Parent, _ = strconv.Atoi(fields[parent])
	p.Group, _ = strconv.Atoi(fields[group])
	p.Stamp, _ = strconv.ParseUint(fields[started], 10, 64)
	return p, true
}

// Args returns a process's command line, if we may see it.
func Args(pid int) []string { return split(file(pid, "cmdline")) }

// Environ returns the variables that a process started with, if we may see them.
func Environ(pid int) []string { return split(file(pid, "environ")) }

func file(pid int, name string) []byte {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return content
}
