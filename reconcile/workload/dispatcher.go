package workload

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	// workers is how many writes are under way at once while the API server keeps up.
	workers = 16
	// slowAfter is how long a write may keep one of those places.
	slowAfter = time.Second
	// slowWorkers is shared by the slow namespaces, none of which takes more than workers.
	slowWorkers = 3 * workers
	// maxWorkers bounds the load on an API server that is slow for everyone.
	maxWorkers = 8 * workers
	// awaitedWorkers are places beyond all those, for the namespaces that somebody is waiting for.
	awaitedWorkers = 4
)

// dispatcher decides whose turn it is. A write that takes long, as under a slow admission
// webhook, moves its whole namespace to a lane of its own, and so holds up no other.
// A write that somebody is waiting for goes first, and fewer go at once while the server answers 429.
type dispatcher struct {
	clock kube.Clock
	// start must not block. Each call is answered by one of done.
	start func(target.Ref)

	mu      sync.Mutex
	waiting []target.Ref
	running map[target.Ref]*turn
	retries map[target.Ref]clock.Timer
	// lanes has the slow namespaces, and slowTurns counts the turns in them.
	lanes     map[string]*lane
	slowTurns int
	// awaited are the namespaces that somebody is waiting for, and awaitedTurns counts their turns that are not slow.
	awaited      sets.Set[string]
	awaitedTurns int
	throttle     throttle
	// returning are the turns that have waited out a 429, and now wait for a place.
	returning []*turn
}

type turn struct {
	// lane is nil until the turn is slow, which overdue is to say.
	lane    *lane
	overdue clock.Timer
	// again is true if the workload fell due anew after its turn began, perhaps on a newer evaluation.
	again bool
	// awaited is true if the turn counts in awaitedTurns, and refused once the server has answered it with 429.
	awaited, refused bool
	// backingOff is true while it waits out a 429. After that, admitted is set until it has a place again.
	backingOff bool
	admitted   chan struct{}
}

type lane struct {
	waiting []target.Ref
	running int
}

func newDispatcher(c kube.Clock, start func(target.Ref)) *dispatcher {
	return &dispatcher{clock: c, start: start, running: map[target.Ref]*turn{}, retries: map[target.Ref]clock.Timer{}, lanes: map[string]*lane{}}
}

// replace takes all that is due, in order, in place of what was waiting.
func (d *dispatcher) replace(due []target.Ref) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.lanes {
		l.waiting = nil
	}
	d.waiting = make([]target.Ref, 0, len(due))
	for _, ref := range due {
		d.enqueue(ref)
	}
	maps.DeleteFunc(d.lanes, func(_ string, l *lane) bool { return l.running == 0 && len(l.waiting) == 0 })
	d.dispatch()
}

// prefer names the namespaces that somebody is waiting for. Their workloads must come first in what is due.
func (d *dispatcher) prefer(namespaces sets.Set[string]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaited = namespaces
}

// done ends a turn. With retryAfter, the workload gets another then.
func (d *dispatcher) done(ref target.Ref, retryAfter time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.running[ref]
	if t == nil {
		return
	}
	delete(d.running, ref)
	d.endPreference(t)
	d.returning = slices.DeleteFunc(d.returning, func(other *turn) bool { return other == t })
	if t.lane == nil {
		t.overdue.Stop()
	} else {
		t.lane.running--
		d.slowTurns--
	}
	if earlier := d.retries[ref]; earlier != nil {
		earlier.Stop()
		delete(d.retries, ref)
	}
	if t.again {
		d.requeue(ref)
	} else if retryAfter > 0 {
		d.retries[ref] = d.after(retryAfter, func() {
			delete(d.retries, ref)
			d.requeue(ref)
		})
	}
	d.dispatch()
}

// isSlow reports whether a namespace has a lane of its own.
func (d *dispatcher) isSlow(namespace string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lanes[namespace] != nil
}

func (d *dispatcher) enqueue(ref target.Ref) {
	if l := d.lanes[ref.Namespace]; l != nil {
		l.waiting = append(l.waiting, ref)
	} else {
		d.waiting = append(d.waiting, ref)
	}
}

// requeue gives a workload another turn: the next, if somebody is waiting for it.
func (d *dispatcher) requeue(ref target.Ref) {
	if d.awaited.Has(ref.Namespace) && d.lanes[ref.Namespace] == nil {
		d.waiting = slices.Insert(d.waiting, 0, ref)
	} else {
		d.enqueue(ref)
	}
}

// after makes a change later, and then fills the places that are free.
func (d *dispatcher) after(delay time.Duration, change func()) clock.Timer {
	return d.clock.AfterFunc(delay, func() {
		go func() { // a stepped clock calls back under its own lock
			d.mu.Lock()
			defer d.mu.Unlock()
			change()
			d.dispatch()
		}()
	})
}

func (d *dispatcher) dispatch() {
	places := d.throttle.places(d.clock.Now())
	d.readmit(places)
	if places < workers && d.awaitedTurns > 0 {
		places = 1 // the few seats that the server has are for those who wait
	}
	for len(d.waiting) > 0 {
		ref := d.waiting[0]
		free := len(d.running)-d.slowTurns < places && len(d.running) < maxWorkers
		if !free && (!d.awaited.Has(ref.Namespace) || d.awaitedTurns >= min(places, awaitedWorkers)) {
			break
		}
		if d.waiting = d.waiting[1:]; d.lanes[ref.Namespace] != nil {
			d.enqueue(ref)
		} else {
			d.begin(ref, nil)
		}
	}
	for d.slowTurns < slowWorkers*places/workers && len(d.running) < maxWorkers {
		var emptiest *lane
		for _, l := range d.lanes {
			if len(l.waiting) > 0 && l.running < places && (emptiest == nil || l.running < emptiest.running) {
				emptiest = l
			}
		}
		if emptiest == nil {
			return
		}
		ref := emptiest.waiting[0]
		emptiest.waiting = emptiest.waiting[1:]
		d.begin(ref, emptiest)
	}
}

func (d *dispatcher) begin(ref target.Ref, l *lane) {
	if t := d.running[ref]; t != nil {
		t.again = true
		return
	}
	t := &turn{}
	d.running[ref] = t
	if l != nil {
		d.moveToLane(ref.Namespace, t)
	} else {
		if t.awaited = d.awaited.Has(ref.Namespace); t.awaited {
			d.awaitedTurns++
		}
		t.overdue = d.after(slowAfter, func() {
			// It may have ended as the timer fired. One that waits out a 429 keeps its place, or more would come in its stead.
			if d.running[ref] == t && !t.refused {
				d.endPreference(t)
				d.moveToLane(ref.Namespace, t)
			}
		})
	}
	d.start(ref)
}

func (d *dispatcher) endPreference(t *turn) {
	if t.awaited {
		t.awaited = false
		d.awaitedTurns--
	}
}

func (d *dispatcher) moveToLane(namespace string, t *turn) {
	if d.lanes[namespace] == nil {
		d.lanes[namespace] = &lane{}
	}
	t.lane = d.lanes[namespace]
	t.lane.running++
	d.slowTurns++
}
