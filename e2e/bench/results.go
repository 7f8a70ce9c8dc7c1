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
	rounds []round
	atRest []cluster.Request
}

type round struct {
	sleep, wake edge
	memory      memory
}

// spread writes a figure's median over the rounds, and its range.
func (r results) spread(digits int, figure func(round) float64) string {
	var values []float64
	for _, one := range r.rounds {
		values = append(values, figure(one))
	}
	return medianAndRange(digits, values)
}

func medianAndRange(digits int, values []float64) string {
	slices.Sort(values)
	last := len(values) - 1
	median := (values[last/2] + values[(last+1)/2]) / 2
	return fmt.Sprintf("%.*[2]f (%.[1]*[3]f to %.[1]*[4]f)", digits, median, values[0], values[last])
}

// print writes Markdown tables.
func (r results) print(s settings) {
	fmt.Printf("\n%d Deployments, %d schedules, %d unrelated Pods and as many Secrets, on %d cores (%s). Median and range of %d rounds.\n\n",
		s.objects, s.schedules, s.unrelated, runtime.NumCPU(), runtime.GOARCH, s.rounds)
	row := func(name string, digits int, figure func(edge) float64) {
		fmt.Printf("| %s | %s | %s |\n", name,
			r.spread(digits, func(r round) float64 { return figure(r.sleep) }), r.spread(digits, func(r round) float64 { return figure(r.wake) }))
	}
	fmt.Print("| | Sleep | Wake |\n|---|---|---|\n")
	row("From the edge to the first write, s", 3, func(e edge) float64 { return e.firstWrite.Seconds() })
	row("Until the last size is set, s", 2, func(e edge) float64 { return e.lastResize.Seconds() })
	row("Floor, s", 2, func(e edge) float64 { return e.floor.took.Seconds() })
	row("Time over the floor", 2, func(e edge) float64 { return e.lastResize.Seconds() / e.floor.took.Seconds() })
	row("Until the last request, s", 2, func(e edge) float64 { return e.lastRequest.Seconds() })
	row("Requests per object", 3, func(e edge) float64 { return float64(len(e.requests)) / float64(s.objects) })

	cpuRow := func(name string, of func(cpuTimes) time.Duration) {
		each := func(cpu cpuTimes) float64 { return of(cpu).Seconds() * 1000 / float64(s.objects) }
		fmt.Printf("| %s | %s | %s |\n", name,
			r.spread(2, func(r round) float64 { return each(r.sleep.floor.cpu) }), r.spread(2, func(r round) float64 { return each(r.sleep.cpu) }))
	}
	fmt.Print("\n| CPU per object in a sleep, ms | Floor | turndown |\n|---|---|---|\n")
	cpuRow("Client", func(cpu cpuTimes) time.Duration { return cpu.client })
	cpuRow("API server", func(cpu cpuTimes) time.Duration { return cpu.apiServer })
	cpuRow("etcd", func(cpu cpuTimes) time.Duration { return cpu.etcd })

	fmt.Printf("\nPeak anonymous memory, MiB: %s\n", r.spread(1, func(r round) float64 { return r.memory.peakAnonymous }))
	fmt.Printf("Peak resident size, with the binary's pages, MiB: %s\n", r.spread(1, func(r round) float64 { return r.memory.peakResident }))
	fmt.Printf("Requests a minute at rest, leases aside: %.1f\n", float64(len(r.atRest))/s.rest.Minutes())
	first := r.rounds[0]
	fmt.Printf("\nThe first round's sleep: %s\nIts wake: %s\nAt rest: %s\n", breakdown(first.sleep.requests),
		breakdown(first.wake.requests), breakdown(r.atRest))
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
