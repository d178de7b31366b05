package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// all returns the live processes.
func all() (processes []info) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := lookUp(pid); alive {
				processes = append(processes, p)
			}
		}
	}
	return processes
}

// lookUp describes a process. A zombie is not alive.
func lookUp(pid int) (p info, alive bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields of proc_pid_stat(5), counted from the one after the name.
	const state, parent, group, started = 0, 1, 2, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started || fields[state] == "Z" {
		return info{}, false
	}
	p.pid = pid
	p.parent, _ = strconv.Atoi(fields[parent])
	p.group, _ = strconv.Atoi(fields[group])
	p.started, _ = strconv.ParseInt(fields[started], 10, 64)
	return p, true
}

// environment returns the variables that a process started with, if we may see them.
func environment(pid int) []byte {
	variables, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return variables
}
