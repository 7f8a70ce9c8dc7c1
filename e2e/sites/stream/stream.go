// Package stream sends requests across many sleeps and wakes, while wakers and the controller are killed and frozen, and
// counts what is lost.
//
// The API server, the controller and the wakers are real. It plays the pods and the proxy itself, so it knows where each request was led.
package stream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

// Result counts what happened. Each request that failed is in one of Lost, AtKilledWaker and AtStoppedPod.
type Result struct {
	Sleeps, Kills, Freezes int
	// Requests are all that were sent, and ThroughWaker those of visitors that a waker passed on.
	Requests, ThroughWaker int
	// Lost and Doubled describe their requests.
	Lost, Doubled []string
	// AtKilledWaker were in a waker when it was killed, or were led to it before it was back.
	AtKilledWaker int
	// AtStoppedPod were led by the proxy straight to a pod that had stopped without waiting for it, as they would be in a rollout.
	AtStoppedPod int
}

type run struct {
	env   *harness.Env
	cache cache.Cache
	// outages rises when the waker of an address is killed, and again when it is back.
	outages map[string]*atomic.Int32
	// addresses counts those that pods have had.
	addresses atomic.Int32
	running   sync.WaitGroup

	mu sync.Mutex
	Result
	// arrivals counts by the number of the request.
	arrivals map[string]int
}

func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// Run ends after so many sleeps, in so many namespaces side by side, and one fault of each kind at least.
// It needs the component on-demand, and tools.IP in the network of its own.
func Run(t harness.T, env *harness.Env, sleeps, namespaces int) Result {
	sites.RouteCluster(t)
	r := &run{env: env, outages: map[string]*atomic.Int32{}, arrivals: map[string]int{}}
	var wakers []*sites.Waker
	for _, address := range []string{"10.1.255.1", "10.1.255.2"} {
		waker := sites.StartWaker(t, env, address)
		waker.Publish(t)
		wakers, r.outages[address] = append(wakers, waker), new(atomic.Int32)
	}
	controller := env.StartController(t)
	var err error
	r.cache, err = cache.New(env.Config, cache.Options{Scheme: env.Client.Scheme()})
	harness.Check(t, err)
	world, end := context.WithCancel(t.Context())
	defer end()
	go func() { _ = r.cache.Start(world) }()
	r.cache.WaitForCacheSync(world)
	traffic, stop := context.WithCancel(world)
	defer stop()
	for i := range namespaces {
		r.startSite(t, world, traffic, fmt.Sprint("stream-", i), i%2 == 0)
	}

	for faults, slept, progressed := 0, 0, time.Now(); faults < 4 || slept < sleeps; faults++ {
		harness.Pause(t, between(2*time.Second, 6*time.Second))
		switch waker := wakers[rand.IntN(len(wakers))]; faults % 4 {
		case 0:
			r.killWaker(t, waker)
		case 1:
			r.freeze(t, waker.Server)
		case 2:
			r.update(func() { r.Kills++ })
			controller.Kill()
			controller.Start(t)
		case 3:
			r.freeze(t, controller.Server)
		}
		r.update(func() {
			if r.Sleeps > slept {
				slept, progressed = r.Sleeps, time.Now()
			}
		})
		if time.Since(progressed) > harness.Patience {
			t.Fatalf("nothing has slept since sleep %d", slept)
		}
	}
	stop()
	r.running.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for number, count := range r.arrivals {
		if count > 1 {
			r.Doubled = append(r.Doubled, fmt.Sprintf("request %s arrived %d times", number, count))
		}
	}
	return r.Result
}

func between(least, most time.Duration) time.Duration { return least + rand.N(most-least) }

// killWaker plays the kubelet, which notices a moment later and starts the container again at the same address.
func (r *run) killWaker(t harness.T, waker *sites.Waker) {
	r.update(func() { r.Kills++ })
	r.outages[waker.Address].Add(1)
	waker.Kill()
	harness.Pause(t, between(200*time.Millisecond, time.Second))
	waker.Withdraw(t)
	waker.Start(t)
	waker.AwaitReady(t)
	r.outages[waker.Address].Add(1)
	waker.Publish(t)
}

// freeze is too short for a readiness probe to notice.
func (r *run) freeze(t harness.T, victim *harness.Server) {
	r.update(func() { r.Freezes++ })
	victim.Signal(syscall.SIGSTOP)
	defer victim.Signal(syscall.SIGCONT)
	harness.Pause(t, between(time.Second, 5*time.Second))
}
