package main

import (
	"net/http"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const (
	// quiet is how long the controller must make no request to count as done.
	quiet = 3 * time.Second
	// quietWithSummaries outlasts the pause between two passes over many namespaces' summaries.
	quietWithSummaries = 8 * time.Second
)

// edge is what followed a window's edge. Times count from the edge.
type edge struct {
	firstWrite, lastResize, lastRequest time.Duration
	requests                            []cluster.Request
	cpu                                 cpuTimes
	floor                               pass
}

// lastRequest returns when the controller's latest request since a time was answered.
func (b *bench) lastRequest(since time.Time) time.Time {
	last := since
	for _, request := range b.env.ControllerRequests(b.t, since) {
		if request.Answered.After(last) {
			last = request.Answered
		}
	}
	return last
}

// awaitProgress waits for as long as the controller keeps working. It looks seldom, to leave the cores to what is measured.
func (b *bench) awaitProgress(since time.Time, done func() bool) {
	for limit := harness.Patience +
		time.Duration(b.objects+10*(b.schedules+b.teams))*50*time.Millisecond; !done(); harness.Pause(b.t, time.Second) {
		if time.Since(since) > limit {
			b.t.Fatalf("not done after %s; the controller's requests: %s", limit, breakdown(b.env.ControllerRequests(b.t, since)))
		}
	}
}

func (b *bench) awaitQuiet(since time.Time) { b.awaitQuietFor(quiet, since) }

func (b *bench) awaitQuietFor(quiet time.Duration, since time.Time) {
	b.awaitProgress(since, func() bool { return time.Since(b.lastRequest(since)) > quiet })
}

// resizes returns each Deployment's first accepted write since a time.
func (b *bench) resizes(since time.Time) (first []cluster.Request) {
	seen := map[string]bool{}
	for _, write := range b.env.ControllerWrites(b.t, since) {
		if write.Resource == "deployments" && write.Code == http.StatusOK && !seen[write.Name] {
			seen[write.Name] = true
			first = append(first, write)
		}
	}
	return first
}

func (b *bench) measureEdge(what string, at time.Time, want state, floor time.Duration) edge {
	if time.Until(at) <= 0 {
		b.t.Fatalf("the %s began before its push was dealt with: is the machine busy?", what)
	}
	b.say("Waiting for the %s", what)
	harness.Pause(b.t, time.Until(at)-time.Second/10)
	before := b.readCPU(b.controller.PID())
	// Reading the audit log takes CPU that the floor did not have to share, and the times are in it for later.
	harness.Pause(b.t, time.Until(at)+floor*3/2)
	b.awaitProgress(at, func() bool { return len(b.resizes(at)) == b.objects })
	b.awaitQuiet(at)
	cpu := b.readCPU(b.controller.PID()).since(before)
	b.verify(want)

	resizes := b.resizes(at)
	first := slices.MinFunc(resizes, func(a, b cluster.Request) int { return a.Received.Compare(b.Received) })
	last := slices.MaxFunc(resizes, func(a, b cluster.Request) int { return a.Answered.Compare(b.Answered) })
	return edge{
		firstWrite: first.Received.Sub(at), lastResize: last.Answered.Sub(at), lastRequest: b.lastRequest(at).Sub(at),
		requests: b.env.ControllerRequests(b.t, at), cpu: cpu,
	}
}

func (b *bench) measureRest() []cluster.Request {
	b.say("Counting requests at rest for %s", b.rest)
	start := time.Now()
	harness.Pause(b.t, b.rest)
	return b.env.ControllerRequests(b.t, start)
}
