package ondemand

import (
	"sync"

	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// tasks runs slow work beside the passes, so that one namespace's waiting delays no other's.
type tasks[K comparable, R any] struct {
	limit int
	ended kube.Signal

	mu sync.Mutex
	// busy has a key from its start until its result is taken.
	busy    map[K]bool
	waiting []func()
	running int
	results map[K]R
}

func newTasks[K comparable, R any](limit int, ended kube.Signal) *tasks[K, R] {
	return &tasks[K, R]{limit: limit, ended: ended, busy: map[K]bool{}, results: map[K]R{}}
}

// start does nothing if the key is busy.
func (t *tasks[K, R]) start(key K, work func() R) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.busy[key] {
		return
	}
	t.busy[key] = true
	t.waiting = append(t.waiting, func() {
		result := work()
		t.mu.Lock()
		t.results[key] = result
		t.mu.Unlock()
		t.ended.Raise()
	})
	if t.running < t.limit {
		t.running++
		go func() {
			for next := t.take(); next != nil; next = t.take() {
				next()
			}
		}()
	}
}

func (t *tasks[K, R]) take() (next func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) == 0 {
		t.running--
		return nil
	}
	next, t.waiting = t.waiting[0], t.waiting[1:]
	return next
}

func (t *tasks[K, R]) isBusy(key K) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.busy[key]
}

// collect returns the results that have come since the last call.
func (t *tasks[K, R]) collect() map[K]R {
	t.mu.Lock()
	defer t.mu.Unlock()
	results := t.results
	t.results = map[K]R{}
	for key := range results {
		delete(t.busy, key)
	}
	return results
}
