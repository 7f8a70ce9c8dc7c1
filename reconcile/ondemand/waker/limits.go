package waker

import (
	"sync"
	"time"
)

// The bounds on what strangers can make the waker keep. docs/on-demand.md states them.
const (
	maxHeld, maxHeldPerNamespace = 15_000, 10_000
	// Open connections are those that are held, being read or being passed on.
	maxOpen, maxOpenPerNamespace = 20_000, 12_000
	maxReleases                  = 256

	maxHeaderBytes = 32 << 10
	// maxBuffered is for the first bytes of all connections together.
	maxBuffered   = 64 << 20
	headerTimeout = 10 * time.Second
)

// quota counts in all and by namespace, so that no one namespace can take everything.
type quota struct {
	most, maxEach int

	mu    sync.Mutex
	total int
	each  map[string]int
}

func newQuota(most, maxEach int) *quota {
	return &quota{most: most, maxEach: maxEach, each: map[string]int{}}
}

func (q *quota) take(namespace string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= q.most || q.each[namespace] >= q.maxEach {
		return false
	}
	q.total++
	q.each[namespace]++
	return true
}

func (q *quota) give(namespace string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	if q.each[namespace]--; q.each[namespace] == 0 {
		delete(q.each, namespace)
	}
}

func (q *quota) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total == 0
}
