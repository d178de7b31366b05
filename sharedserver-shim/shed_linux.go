package sharedserver

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// shed unmaps the pages of the program's file. A watcher inside a large program
// has touched all of that while starting, and from then on needs very little;
// what it needs comes back by itself.
func shed() {
	maps, _ := os.ReadFile("/proc/self/smaps")
	var start, end, inode uintptr
	var mode, skip string
	for line := range strings.Lines(string(maps)) {
		if name, rest, _ := strings.Cut(line, " "); !strings.HasSuffix(name, ":") {
			inode = 0
			_, _ = fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &mode, &skip, &skip, &inode)
		} else if name == "Anonymous:" && strings.TrimSpace(rest) == "0 kB" && inode != 0 && !strings.Contains(mode, "w") {
			// No page of it differs from the file, as one that a loader has patched would.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
