package external

import (
	"context"
	"sync"

	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// Trigger holds all that could change the result of a worker's next pass. Comparing it takes the place of polling a provider.
type Trigger[T any] interface{ Equal(T) bool }

// Workers gives each resource, known by its key K, one worker for its goal G, so
// that a slow one holds up no other. Only the controller's goroutine may use it.
type Workers[K, G comparable, T Trigger[T], R any] struct {
	changed kube.Signal
	byKey   map[K]*assignment[G, T, R]
	running sync.WaitGroup
}

type assignment[G, T, R any] struct {
	*worker[R]
	goal    G
	trigger T
}

// NewWorkers raises changed whenever a worker has news.
func NewWorkers[K, G comparable, T Trigger[T], R any](changed kube.Signal) *Workers[K, G, T, R] {
	return &Workers[K, G, T, R]{changed: changed, byKey: map[K]*assignment[G, T, R]{}}
}

// State returns what a resource's worker last said. If it has none, it is idle in the state that is given.
func (ws *Workers[K, G, T, R]) State(key K, otherwise State[R]) (state State[R], idle bool) {
	if a := ws.byKey[key]; a != nil {
		return a.read()
	}
	return otherwise, true
}

// Has reports whether a resource has a worker.
func (ws *Workers[K, G, T, R]) Has(key K) bool { return ws.byKey[key] != nil }

// Assign starts a worker for a new goal, which cancels whatever the old one waits for. For a new trigger, it pokes the worker.
func (ws *Workers[K, G, T, R]) Assign(ctx context.Context, key K, goal G, trigger T, blocked string, newJob func() Job[R]) {
	previous := ws.byKey[key]
	if previous != nil && previous.goal == goal {
		if !previous.trigger.Equal(trigger) {
			previous.trigger = trigger
			previous.poke(blocked)
		}
		return
	}
	ctx, stop := context.WithCancel(ctx)
	job := newJob()
	w := &worker[R]{
		job: job, stop: stop, done: make(chan struct{}), pokes: kube.NewSignal(), changed: ws.changed,
		state: job.Progress.State, blocked: blocked,
	}
	job.Progress.publish = w.publish
	ws.byKey[key] = &assignment[G, T, R]{w, goal, trigger}
	ws.running.Go(func() {
		defer close(w.done)
		if previous != nil { // or a sleep's last write could land after the wake's first
			previous.stop()
			<-previous.done
		}
		w.run(ctx)
	})
}

// Prune stops the workers of resources that are gone.
func (ws *Workers[K, G, T, R]) Prune(exists func(K) bool) {
	for key, a := range ws.byKey {
		if !exists(key) {
			a.stop()
			delete(ws.byKey, key)
		}
	}
}

// Wait returns when all workers have ended, as they do with their context.
func (ws *Workers[K, G, T, R]) Wait() { ws.running.Wait() }
