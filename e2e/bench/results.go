package main

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/e2e/cluster"
)

type results struct {
	floorBefore, floorAfter floorTimes
	sleep, wake             edge
	atRest                  []cluster.Request
	memory                  memory
	cpu                     time.Duration
}

// print writes a Markdown table.
func (r results) print(s settings) {
	floorDown := (r.floorBefore.down + r.floorAfter.down).Seconds() / 2
	floorUp := (r.floorBefore.up + r.floorAfter.up).Seconds() / 2
	row := func(name, format string, sleep, wake float64) {
		fmt.Printf("| %s | "+format+" | "+format+" |\n", name, sleep, wake)
	}
	perObject := func(e edge) float64 { return float64(len(e.requests)) / float64(s.objects) }

	fmt.Printf("\n%d Deployments, %d schedules, %d unrelated Pods and as many Secrets, on %d cores (%s)\n\n",
		s.objects, s.schedules, s.unrelated, runtime.NumCPU(), runtime.GOARCH)
	fmt.Print("| | Sleep | Wake |\n|---|---|---|\n")
	row("From the edge to the first write", "%.3f s", r.sleep.firstWrite.Seconds(), r.wake.firstWrite.Seconds())
	row("Until the last size is set", "%.2f s", r.sleep.lastResize.Seconds(), r.wake.lastResize.Seconds())
	row("Floor, before the controller's run", "%.2f s", r.floorBefore.down.Seconds(), r.floorBefore.up.Seconds())
	row("Floor, after it", "%.2f s", r.floorAfter.down.Seconds(), r.floorAfter.up.Seconds())
	row("Time over the mean floor", "%.2f", r.sleep.lastResize.Seconds()/floorDown, r.wake.lastResize.Seconds()/floorUp)
	row("Until the last request", "%.2f s", r.sleep.lastRequest.Seconds(), r.wake.lastRequest.Seconds())
	row("Requests per object", "%.3f", perObject(r.sleep), perObject(r.wake))
	fmt.Printf("\nPeak memory: %.1f MiB (at the end, %.1f MiB of its own and %.1f MiB of the binary's pages)\n",
		r.memory.peak, r.memory.own, r.memory.mapped)
	fmt.Printf("Requests a minute at rest, leases aside: %.1f\n", float64(len(r.atRest))/s.rest.Minutes())
	fmt.Printf("Controller's CPU time in all: %.1f s\n\n", r.cpu.Seconds())
	fmt.Printf("Sleep: %s\nWake: %s\nAt rest: %s\n", breakdown(r.sleep.requests), breakdown(r.wake.requests), breakdown(r.atRest))
}

// breakdown counts requests by kind, commonest first.
func breakdown(requests []cluster.Request) string {
	counts := map[string]int{}
	for _, r := range requests {
		verb := r.Verb
		if r.DryRun {
			verb = "dry-run " + verb
		}
		counts[fmt.Sprintf("%s %s (%d)", verb, cmp.Or(path.Join(r.Resource, r.Subresource), "discovery"), r.Code)]++
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, kind := range kinds {
		kinds[i] = fmt.Sprint(counts[kind], " ", kind)
	}
	return cmp.Or(strings.Join(kinds, ", "), "no requests")
}
