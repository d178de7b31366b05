package process

import "golang.org/x/sys/unix"

// all returns the live processes.
func all() (processes []info) {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range table {
		if p, alive := describe(&table[i]); alive {
			processes = append(processes, p)
		}
	}
	return processes
}

// lookUp describes a process. A zombie is not alive.
func lookUp(pid int) (p info, alive bool) {
	entry, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return info{}, false
	}
	return describe(entry)
}

func describe(entry *unix.KinfoProc) (p info, alive bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	p = info{
		pid: int(entry.Proc.P_pid), parent: int(entry.Eproc.Ppid), group: int(entry.Eproc.Pgid),
		started: entry.Proc.P_starttime.Nano(),
	}
	return p, p.pid > 0 && entry.Proc.P_stat != zombie
}

// environment returns the arguments and variables that a process started with,
// if we may see them.
func environment(pid int) []byte {
	variables, _ := unix.SysctlRaw("kern.procargs2", pid)
	return variables
}
