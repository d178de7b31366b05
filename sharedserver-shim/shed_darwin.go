package sharedserver

// shed has nothing to do: macOS does not count a program's clean pages as its memory.
func shed() {}
