package waker

import (
	"sync"
	"time"
)

// The bounds on what strangers can make the waker keep. docs/waker.md states them.
const (
	maxHeld, maxHeldPerNamespace = 15_000, 10_000
	// Open connections are those that are held, being read or being passed on. Each stream of HTTP/2 counts as one more.
	maxOpen, maxOpenPerNamespace = 20_000, 12_000
	maxReleases                  = 256

	maxHeaderBytes = 32 << 10
	// maxBuffered is for the bytes that wait, in all connections together.
	maxBuffered   = 64 << 20
	headerTimeout = 10 * time.Second
	// idleTimeout is how long an HTTP connection stays open with no request that waits for an answer.
	idleTimeout = time.Minute
)

// quota counts in all and by a key such as the namespace, so that no one namespace can take everything.
type quota struct {
	most, maxEach int

	mu    sync.Mutex
	total int
	each  map[string]int
}

func newQuota(most, maxEach int) *quota {
	return &quota{most: most, maxEach: maxEach, each: map[string]int{}}
}

func (q *quota) take(key string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= q.most || q.each[key] >= q.maxEach {
		return false
	}
	q.total++
	q.each[key]++
	return true
}

func (q *quota) give(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	q.each[key]--
	if q.each[key] == 0 {
		delete(q.each, key)
	}
}

func (q *quota) taken(key string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.each[key]
}

func (q *quota) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total == 0
}
