package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
)

// gcPercent trades a little CPU for memory: the heap is small, and grows only at an edge.
const gcPercent = 60

// shrink keeps a controller, which idles nearly all day, small.
func shrink(profiled bool) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if !profiled {
		runtime.MemProfileRate = 0
	}
}

// heedMemoryLimit has the garbage collector work harder near the container's limit, which the manifests pass in bytes.
// It leaves room for what the limit counts and Go does not, such as sockets and child processes.
func heedMemoryLimit() {
	limit, err := strconv.ParseInt(os.Getenv("MEMORY_LIMIT"), 10, 64)
	if err == nil && limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 100 * 85)
	}
}
