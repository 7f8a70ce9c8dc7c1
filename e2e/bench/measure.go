package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// quiet is how long the controller must make no request to count as done.
const quiet = 3 * time.Second

// edge is what followed a window's edge. Times count from the edge.
type edge struct {
	firstWrite, lastResize, lastRequest time.Duration
	requests                            []cluster.Request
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
	for limit := harness.Patience + time.Duration(b.objects+10*b.schedules)*50*time.Millisecond; !done(); harness.Pause(b.t, time.Second) {
		if time.Since(since) > limit {
			b.t.Fatalf("not done after %s; the controller's requests: %s", limit, breakdown(b.env.ControllerRequests(b.t, since)))
		}
	}
}

func (b *bench) awaitQuiet(since time.Time) {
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

func (b *bench) measureEdge(what string, at time.Time, want state) edge {
	if time.Until(at) <= 0 {
		b.t.Fatalf("the %s began before its push was dealt with: is the machine busy?", what)
	}
	b.say("Waiting for the %s", what)
	harness.Pause(b.t, time.Until(at)+time.Second)
	b.awaitProgress(at, func() bool { return len(b.resizes(at)) == b.objects })
	b.awaitQuiet(at)
	b.verify(want)

	resizes := b.resizes(at)
	first := slices.MinFunc(resizes, func(a, b cluster.Request) int { return a.Received.Compare(b.Received) })
	last := slices.MaxFunc(resizes, func(a, b cluster.Request) int { return a.Answered.Compare(b.Answered) })
	return edge{
		firstWrite: first.Received.Sub(at), lastResize: last.Answered.Sub(at), lastRequest: b.lastRequest(at).Sub(at),
		requests: b.env.ControllerRequests(b.t, at),
	}
}

func (b *bench) measureRest() []cluster.Request {
	b.say("Counting requests at rest for %s", b.rest)
	start := time.Now()
	harness.Pause(b.t, b.rest)
	return b.env.ControllerRequests(b.t, start)
}

// memory is a process's resident size in MiB: its peak, and how the present one divides.
type memory struct{ peak, own, mapped float64 }

// readMemory needs Linux.
func (b *bench) readMemory(pid int) memory {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	harness.Check(b.t, err)
	field := func(name string) float64 {
		_, value, _ := strings.Cut(string(status), name+":")
		var kiB float64
		_, err := fmt.Sscan(value, &kiB)
		harness.Check(b.t, err)
		return kiB / 1024
	}
	return memory{peak: field("VmHWM"), own: field("RssAnon"), mapped: field("RssFile")}
}
