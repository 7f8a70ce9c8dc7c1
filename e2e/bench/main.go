// Command bench measures a sleep and a wake of many Deployments against the
// API server's own limit. docs/performance.md explains the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

type settings struct {
	objects, schedules, unrelated int
	rest                          time.Duration
	controllerFlags               []string
}

type bench struct {
	settings
	t       harness.T
	env     *harness.Env
	repo    *harness.Repo
	started time.Time
}

func main() {
	var s settings
	flag.IntVar(&s.objects, "n", 2000, "Deployments")
	flag.IntVar(&s.schedules, "schedules", 1, "schedules that share them")
	flag.IntVar(&s.unrelated, "unrelated", 0, "Pods, and as many Secrets, that no schedule concerns")
	flag.DurationVar(&s.rest, "rest", 65*time.Second, "how long to count requests at rest")
	flag.Parse()
	s.controllerFlags = flag.Args()
	if s.schedules < 1 || s.objects < s.schedules || s.unrelated < 0 || s.rest <= 0 {
		fmt.Fprintln(os.Stderr, "want 1 <= schedules <= n, unrelated >= 0 and rest > 0")
		os.Exit(2)
	}
	harness.Main(func(t harness.T) {
		b := &bench{settings: s, t: t, started: time.Now()}
		b.run().print(s)
	})
}

func (b *bench) run() results {
	t := b.t
	b.say("Starting etcd and the API server")
	b.env = harness.Start(t, cluster.Options{Audit: true})
	b.env.Install(t)
	b.repo = harness.NewRepo(t)
	b.populate()

	var r results
	floor := b.newFloor()
	r.floorBefore = floor.measure()

	b.say("Starting the controller")
	controller := b.env.StartController(t, append([]string{"--leader-elect", "--git-url", b.repo.URL, "--git-interval", "2s"}, b.controllerFlags...)...)
	applying := b.schedule(harness.Closed())
	// An edge must leave time for its own push to be applied and reported.
	notice := 2*applying + 5*time.Second

	sleep := harness.In(notice)
	b.schedule(harness.Between(sleep, sleep.Add(24*time.Hour)))
	r.sleep = b.measureEdge("sleep", sleep, asleep)
	r.atRest = b.measureRest()

	wake := harness.In(notice)
	b.schedule(harness.Between(sleep, wake))
	r.wake = b.measureEdge("wake", wake, awake)

	r.memory = b.readMemory(controller.PID())
	exit := controller.Stop()
	r.cpu = exit.UserTime() + exit.SystemTime()
	r.floorAfter = floor.measure()
	return r
}

func (b *bench) say(format string, args ...any) {
	b.t.Logf("[%4.0fs] %s", time.Since(b.started).Seconds(), fmt.Sprintf(format, args...))
}
