// Command waker measures how soon a request wakes a namespace and goes on, what holding costs, and what is lost across sleeps.
package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const (
	perNamespace = 10
	crowd        = 1000
)

type bench struct {
	t     harness.T
	env   *harness.Env
	waker *sites.Waker
	// host is this machine, and direct the one server that stands behind every Service.
	host, direct string
	// arrived is when that server last got a request.
	arrived atomic.Pointer[time.Time]
	// unused has a Service of each namespace that has not been woken yet.
	unused []*corev1.Service
}

func main() {
	services := flag.Int("n", 2000, "sleeping Services, ten in each namespace")
	held := flag.Int("held", 10_000, "connections to hold")
	rounds := flag.Int("rounds", 5, "wakes to take the median of")
	rest := flag.Duration("rest", 65*time.Second, "how long to count requests at rest")
	sleeps := flag.Int("sleeps", 200, "sleeps and wakes under a stream of requests; 0 leaves that out")
	flag.Parse()
	if *rounds < 1 || *services < (*rounds+2)*perNamespace || *held < 1 || *held > 10_000 || *rest <= 0 || *sleeps < 0 {
		fmt.Fprintln(os.Stderr, "want rounds >= 1, n >= 10 * (rounds + 2), 1 <= held <= 10000, rest > 0 and sleeps >= 0")
		os.Exit(2)
	}
	harness.Network{Programs: []tools.Program{tools.IP}}.Enter()
	if *sleeps > 0 {
		harness.Main(func(t harness.T) { measureStream(t, *sleeps) })
	}
	harness.Main(func(t harness.T) {
		b := &bench{t: t, host: harness.HostAddress(t)}
		b.populate(*services)
		t.Logf("Counting requests at rest")
		atRest, memoryAtRest := b.measureRest(*rest), b.memory()
		var wakes []wake
		for i := range *rounds {
			t.Logf("Round %d of %d", i+1, *rounds)
			wakes = append(wakes, b.measureWake())
		}
		t.Logf("Holding connections")
		few, many := b.measureCrowd(crowd), b.measureCrowd(*held)

		fmt.Printf("\n%d sleeping Services on one waker, on %d cores (%s). Median and range of %d wakes.\n\n| | ms |\n|---|---|\n",
			*services, runtime.NumCPU(), runtime.GOARCH, *rounds)
		row := func(name string, figure func(wake) time.Duration) {
			var ms []float64
			for _, one := range wakes {
				ms = append(ms, figure(one).Seconds()*1000)
			}
			slices.Sort(ms)
			last := len(ms) - 1
			fmt.Printf("| %s | %.1f (%.1f to %.1f) |\n", name, (ms[last/2]+ms[(last+1)/2])/2, ms[0], ms[last])
		}
		row("From the first byte to the first scale-up write", func(w wake) time.Duration { return w.toWrite })
		row("From asking for a ready endpoint to the held request's arrival", func(w wake) time.Duration { return w.toRelease })
		row("A request on a new connection, through the waker", func(w wake) time.Duration { return w.through })
		row("The same on a direct connection", func(w wake) time.Duration { return w.direct })
		fmt.Printf("\nWrites of the Lease for %d requests at once: %d\n", crowd, few.writes)
		fmt.Printf("The waker's anonymous memory, MiB: %.1f at rest, %.1f with %d connections held, %.1f at most as they go on\n",
			memoryAtRest, many.holding, *held, many.peak)
		fmt.Printf("All %d were answered %.2f s after the endpoint was ready\n", *held, many.release.Seconds())
		fmt.Printf("Requests of the waker and the controller in %s at rest, leases aside: %d %v\n",
			*rest, len(atRest), atRest[:min(len(atRest), 10)])
	})
}

// populate returns once every Service sleeps.
func (b *bench) populate(services int) {
	t := b.t
	t.Logf("Starting etcd and the API server, and creating %d Services", services)
	b.env = harness.Start(t, cluster.Options{Audit: true})
	b.env.Install(t, "on-demand")
	server := sites.Serve(t, b.host, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { b.arrived.Store(new(time.Now())) }))
	b.direct = server.Addr().String()
	for i := range services {
		namespace, name := fmt.Sprint("dev-", i/perNamespace), fmt.Sprint("web-", i%perNamespace)
		service := sites.Service(namespace, name, sites.Port("http", server))
		if i%perNamespace == 0 {
			b.env.Create(t, harness.Namespace(namespace))
			b.unused = append(b.unused, service)
		}
		b.env.Create(t, harness.Deployment(namespace, name, 1), service)
	}
	schedule := harness.Schedule("previews", harness.Between(harness.In(-time.Hour), harness.In(24*time.Hour)), "dev-*")
	schedule.Spec.OnDemand = &v1alpha1.OnDemand{IdleAfter: "24h"}
	b.env.Create(t, schedule)
	b.waker = sites.StartWaker(t, b.env, b.host, sites.Ports(t, b.host, services))
	b.waker.Publish(t)
	started := time.Now()
	b.env.StartController(t, flag.Args()...)
	harness.Eventually(t, func() error {
		harness.Pause(t, time.Second)
		var list appsv1.DeploymentList
		harness.Check(t, b.env.Client.List(t.Context(), &list))
		// turndown's own are among them.
		if asleep := len(slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool { return *d.Spec.Replicas > 0 })); asleep < services {
			return fmt.Errorf("%d of %d are asleep", asleep, services)
		}
		return nil
	})
	t.Logf("All were asleep %s after the controller's start", time.Since(started).Round(time.Second))
}
