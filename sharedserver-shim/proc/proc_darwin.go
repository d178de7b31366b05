package proc

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// All returns the processes that have not ended.
func All() (processes []Process) {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range table {
		if p := describe(&table[i]); p.PID > 0 && !p.Zombie {
			processes = append(processes, p)
		}
	}
	return processes
}

func read(pid int) (p Process, found bool) {
	entry, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, false
	}
	p = describe(entry)
	return p, p.PID == pid
}

func describe(entry *unix.KinfoProc) Process {
	const zombie = 5 // SZOMB in sys/proc.h
	return Process{
		PID: int(entry.Proc.P_pid), Parent: int(entry.Eproc.Ppid), Group: int(entry.Eproc.Pgid),
		Stamp: uint64(entry.Proc.P_starttime.Nano() / 1000), Zombie: entry.Proc.P_stat == zombie,
	}
}

// Args returns a process's command line, if we may see it.
func Args(pid int) []string {
	args, _ := startedWith(pid)
	return args
}

// Environ returns the variables that a process started with, if we may see them.
func Environ(pid int) []string {
	_, environ := startedWith(pid)
	return environ
}

// startedWith reads kern.procargs2: the number of arguments, the program's path,
// padding, the arguments, and the variables up to an empty string.
func startedWith(pid int) (args, environ []string) {
	block, _ := unix.SysctlRaw("kern.procargs2", pid)
	if len(block) < 4 {
		return nil, nil
	}
	_, rest, _ := bytes.Cut(block[4:], []byte{0})
	words := split(bytes.TrimLeft(rest, "\x00"))
	n := min(int(binary.NativeEndian.Uint32(block)), len(words))
	args, environ = words[:n], words[n:]
	if end := slices.Index(environ, ""); end >= 0 {
		environ = environ[:end]
	}
	return args, environ
}
