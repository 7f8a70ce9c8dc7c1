package workload

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	// workers is how many writes are under way at once while the API server keeps up.
	workers = 16
	// slowAfter is how long a write may count among those.
	slowAfter = time.Second
	// slowWorkers are shared by the slow namespaces, none of which takes more than workers.
	slowWorkers = 3 * workers
	// maxWorkers bounds the load on an API server that is slow for everyone.
	maxWorkers = 8 * workers
)

// queue is controller-runtime's priority queue, with limits on what it hands out. Fewer writes go at once while
// the server answers 429. A namespace whose writes take long, as under a slow admission webhook, holds up no other.
type queue struct {
	priorityqueue.PriorityQueue[target.Ref]
	// getting lets one worker at a time take an item, so that none is taken before it may start.
	getting sync.Mutex
	freed   kube.Signal

	mu       sync.Mutex
	throttle throttle
	running  map[target.Ref]*write
	// slow has the namespaces whose latest write took longer than slowAfter.
	slow sets.Set[string]
	// parked has, by namespace, what could not start. The end of one of that namespace's writes queues it again.
	parked map[string][]item
}

type item struct {
	ref      target.Ref
	priority int
}

// write is one that is under way. It is slow from the start in a slow namespace, and else once overdue has fired.
type write struct {
	slow    bool
	overdue *time.Timer
}

func newQueue() *queue {
	return &queue{
		PriorityQueue: priorityqueue.New[target.Ref]("workload"), freed: kube.NewSignal(),
		running: map[target.Ref]*write{}, slow: sets.New[string](), parked: map[string][]item{},
	}
}

// addInOrder queues all that is due. The queue only ever raises a priority, and has a metric for each one. So the
// priority falls only as the position doubles: what an earlier list has left then at most doubles an item's wait.
func (q *queue) addInOrder(due []target.Ref) {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.parked)
	for priority := 0; len(due) > 0; priority-- {
		size := min(len(due), workers<<-priority)
		q.AddWithOpts(priorityqueue.AddOpts{Priority: new(priority)}, due[:size]...)
		due = due[size:]
	}
}

// GetWithPriority returns the next workload once its write may start.
func (q *queue) GetWithPriority() (target.Ref, int, bool) {
	q.getting.Lock()
	defer q.getting.Unlock()
	for {
		for !q.hasRoom() {
			<-q.freed
		}
		ref, priority, shutdown := q.PriorityQueue.GetWithPriority()
		if shutdown || q.start(ref, priority) {
			return ref, priority, shutdown
		}
		q.PriorityQueue.Done(ref)
	}
}

func (q *queue) hasRoom() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	quick := q.count(func(_ target.Ref, w *write) bool { return !w.slow })
	return quick < q.throttle.limit(time.Now()) && len(q.running) < maxWorkers
}

// start parks the workload instead if its namespace is slow, and has its share of the slow workers already.
func (q *queue) start(ref target.Ref, priority int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	w := &write{slow: q.slow.Has(ref.Namespace)}
	if w.slow {
		limit := q.throttle.limit(time.Now())
		own := q.count(func(other target.Ref, _ *write) bool { return other.Namespace == ref.Namespace })
		all := q.count(func(_ target.Ref, other *write) bool { return other.slow })
		if own >= limit || own > 0 && all >= slowWorkers*limit/workers {
			q.parked[ref.Namespace] = append(q.parked[ref.Namespace], item{ref, priority})
			return false
		}
	}
	w.overdue = time.AfterFunc(slowAfter, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		w.slow = true
		q.slow.Insert(ref.Namespace)
		q.freed.Raise()
	})
	q.running[ref] = w
	return true
}

// Done ends a write.
func (q *queue) Done(ref target.Ref) {
	q.mu.Lock()
	defer q.mu.Unlock()
	parked := q.parked[ref.Namespace]
	unpark := min(len(parked), workers)
	if inTime := q.running[ref].overdue.Stop(); inTime {
		q.slow.Delete(ref.Namespace)
		unpark = len(parked)
	}
	for _, next := range parked[:unpark] {
		q.AddWithOpts(priorityqueue.AddOpts{Priority: &next.priority}, next.ref)
	}
	q.parked[ref.Namespace] = parked[unpark:]
	delete(q.running, ref)
	q.PriorityQueue.Done(ref)
	q.freed.Raise()
}

// backOff waits out a 429. The write keeps its worker meanwhile, or the next would be refused in its stead.
// It then goes back into the queue: writes that came back all at once would be refused again, and for longer.
func (q *queue) backOff(ctx context.Context, ref target.Ref, retryAfter time.Duration) {
	q.mu.Lock()
	q.running[ref].overdue.Stop()
	q.throttle.refused(time.Now())
	q.mu.Unlock()
	backoff.Sleep(ctx, clock.RealClock{}, retryAfter)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.throttle.waitEnded(time.Now())
}

func (q *queue) isSlow(namespace string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.slow.Has(namespace)
}

func (q *queue) count(matches func(target.Ref, *write) bool) (n int) {
	for ref, w := range q.running {
		if matches(ref, w) {
			n++
		}
	}
	return n
}
