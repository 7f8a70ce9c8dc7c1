package workload

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/turndown-gitops/turndown/policies/target"
)

// tightServer has three seats, and refuses a request that finds none, as API Priority and Fairness does.
type tightServer struct {
	seats   chan struct{}
	latency time.Duration

	mu         sync.Mutex
	refusals   []int64 // in Unix seconds
	retryAfter int64
	doubledAt  int64
}

func newTightServer(latency time.Duration) *tightServer {
	return &tightServer{seats: make(chan struct{}, 3), latency: latency, retryAfter: 1}
}

// request returns zero once it is served, or else when to come back.
func (s *tightServer) request() time.Duration {
	select {
	case s.seats <- struct{}{}:
		time.Sleep(s.latency)
		<-s.seats
		return 0
	default:
		return s.refuse()
	}
}

// refuse adjusts Retry-After at the first refusal of each second, by those in as many seconds before.
// Three a second double it, up to 32, and fewer than one a second take a second off.
func (s *tightServer) refuse() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now().Unix(); !slices.Contains(s.refusals, now) {
		first, _ := slices.BinarySearch(s.refusals, now-s.retryAfter)
		if recent := int64(len(s.refusals) - first); recent >= 3*s.retryAfter && now-s.doubledAt >= s.retryAfter {
			s.retryAfter, s.doubledAt = min(2*s.retryAfter, 32), now
		} else if recent < s.retryAfter {
			s.retryAfter = max(s.retryAfter-1, 1)
		}
	}
	s.refusals = append(s.refusals, time.Now().Unix())
	return time.Duration(s.retryAfter) * time.Second
}

// throttledWake writes to a server as the controller does: it waits out each refusal and queues the workload again.
type throttledWake struct {
	*queue
	mu       sync.Mutex
	left     sets.Set[target.Ref]
	refusals int
	longest  time.Duration
}

func newThrottledWake(t *testing.T, server *tightServer) *throttledWake {
	w := &throttledWake{queue: newQueue(), left: sets.New[target.Ref]()}
	work(t, w.queue, func(ref target.Ref, priority int) {
		started, wait := time.Now(), server.request()
		if wait > 0 {
			w.backOff(t.Context(), ref, wait)
			w.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, ref)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.longest = max(w.longest, time.Since(started))
		if wait > 0 {
			w.refusals++
		} else {
			w.left.Delete(ref)
		}
	})
	return w
}

func (w *throttledWake) add(namespace string, count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.left.Insert(refs(namespace, count)...)
}

func (w *throttledWake) leftIn(namespace string) []target.Ref {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(w.left.UnsortedList(), func(ref target.Ref) bool { return ref.Namespace != namespace })
}

func TestRefusedWritesDoNotComeBackTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, w := gomega.NewWithT(t), newThrottledWake(t, newTightServer(40*time.Millisecond))
		w.add("crowd", 300)
		w.addInOrder(w.leftIn("crowd"))
		time.Sleep(15 * time.Second) // one at a time they would take 12
		left := len(w.leftIn("crowd"))
		time.Sleep(time.Minute)
		g.Expect(left).To(gomega.BeZero())
		g.Expect(w.leftIn("crowd")).To(gomega.BeEmpty())
		g.Expect(w.longest).To(gomega.BeNumerically("<", writeTimeout/3))
	})
}

func TestAThrottledWakeLeavesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, server := gomega.NewWithT(t), newTightServer(10*time.Millisecond)
		w := newThrottledWake(t, server)
		w.add("crowd", 20_000)
		w.addInOrder(w.leftIn("crowd"))
		time.Sleep(10*time.Second + time.Millisecond)

		served := 0
		for range 100 {
			wait := server.request()
			if wait == 0 {
				served++
			}
			time.Sleep(wait + 103*time.Millisecond)
		}
		g.Expect(served).To(gomega.BeNumerically(">", 25), "of another client's 100 requests")

		w.add("held", 20)
		w.addInOrder(append(w.leftIn("held"), w.leftIn("crowd")...))
		time.Sleep(1500 * time.Millisecond)
		g.Expect(w.leftIn("held")).To(gomega.BeEmpty())
		g.Expect(w.leftIn("crowd")).NotTo(gomega.BeEmpty())

		time.Sleep(3 * time.Minute)
		g.Expect(w.leftIn("crowd")).To(gomega.BeEmpty())
		g.Expect(w.refusals).To(gomega.BeNumerically("<", 200))
	})
}
