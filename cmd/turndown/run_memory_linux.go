package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseStartUpPages unmaps the read-only pages of the binary. Starting touches
// most of them, to set up SDKs and commands that a controller may never use again.
// The ones that it does use come back from the page cache.
func releaseStartUpPages() {
	self, selfErr := os.Executable()
	mappings, err := os.ReadFile("/proc/self/smaps")
	if selfErr != nil || err != nil {
		return
	}
	var start, end uintptr
	readOnly := false
	for line := range strings.Lines(string(mappings)) {
		fields := strings.Fields(line)
		switch {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnly = err == nil && fields[len(fields)-1] == self && !strings.Contains(fields[1], "w")
		case len(fields) > 1 && (fields[0] == "Anonymous:" || fields[0] == "Swap:") && fields[1] != "0":
			readOnly = false // a loader or a debugger has written to it, so the file cannot bring it back
		case readOnly && len(fields) > 0 && fields[0] == "VmFlags:": // a mapping's last line
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED) // advice that fails costs nothing
		}
	}
}
