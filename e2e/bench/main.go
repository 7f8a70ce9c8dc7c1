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
	objects, schedules, unrelated, teams int
	rounds                               int
	rest                                 time.Duration
	controllerFlags                      []string
}

type bench struct {
	settings
	t          harness.T
	env        *harness.Env
	repo       *harness.Repo
	controller *harness.Controller
	started    time.Time
}

func main() {
	var s settings
	flag.IntVar(&s.objects, "n", 2000, "Deployments")
	flag.IntVar(&s.schedules, "schedules", 1, "schedules that share them")
	flag.IntVar(&s.unrelated, "unrelated", 0, "Pods, and as many Secrets, that no schedule concerns")
	flag.IntVar(&s.teams, "teams", 0,
		"measure a company instead: this many local schedules, and the others beside them, each with its own namespace")
	flag.IntVar(&s.rounds, "rounds", 5, "sleeps and wakes to take the median of")
	flag.DurationVar(&s.rest, "rest", 65*time.Second, "how long to count requests at rest")
	flag.Parse()
	s.controllerFlags = flag.Args()
	if s.schedules < 1 || s.objects < s.schedules || s.unrelated < 0 || s.rounds < 1 || s.rest <= 0 {
		fmt.Fprintln(os.Stderr, "want 1 <= schedules <= n, unrelated >= 0, rounds >= 1 and rest > 0")
		os.Exit(2)
	}
	harness.Main(func(t harness.T) {
		b := &bench{settings: s, t: t, started: time.Now()}
		if s.teams > 0 {
			b.runCompany()
			return
		}
		b.run().print(s)
	})
}

func (b *bench) startCluster() {
	b.say("Starting etcd and the API server")
	b.env = harness.Start(b.t, cluster.Options{Audit: true})
	b.env.Install(b.t)
}

func (b *bench) run() results {
	b.startCluster()
	b.repo = harness.NewRepo(b.t)
	b.populate()

	// A shared machine's speed drifts, so each round is compared with the floors on either side of it.
	var r results
	floor := b.newFloor()
	before := floor.measure()
	for i := range b.rounds {
		b.say("Round %d of %d", i+1, b.rounds)
		next := b.measureRound(before, func() {
			if i == 0 {
				r.atRest = b.measureRest()
			}
		})
		after := floor.measure()
		next.sleep.floor, next.wake.floor = before.down.meanWith(after.down), before.up.meanWith(after.up)
		r.rounds, before = append(r.rounds, next), after
	}
	return r
}

// measureRound runs a new controller through one night.
func (b *bench) measureRound(floor floorTimes, inMidSleep func()) (r round) {
	b.controller = b.env.StartController(b.t,
		append([]string{"--leader-elect", "--git-url", b.repo.URL, "--git-interval", "2s"}, b.controllerFlags...)...)
	defer b.controller.Stop()
	readMemory := b.watchMemory(b.controller.PID())
	applying := b.schedule(harness.Closed())
	// An edge must leave time for its own push to be applied and reported.
	notice := 2*applying + 5*time.Second

	sleep := harness.In(notice)
	b.schedule(harness.Between(sleep, sleep.Add(24*time.Hour)))
	r.sleep = b.measureEdge("sleep", sleep, asleep, floor.down.took)
	inMidSleep()

	wake := harness.In(notice)
	b.schedule(harness.Between(sleep, wake))
	r.wake = b.measureEdge("wake", wake, awake, floor.up.took)
	r.memory = readMemory()
	return r
}

func (b *bench) say(format string, args ...any) {
	b.t.Logf("[%4.0fs] %s", time.Since(b.started).Seconds(), fmt.Sprintf(format, args...))
}
