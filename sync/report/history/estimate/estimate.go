// Package estimate adds up the lines of the releases that did not measure, as they did. It only reads their history.
package estimate

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
)

const gibibyte = 1 << 30

// Period is a time during which one schedule kept the same capacity asleep.
type Period struct {
	From, Until time.Time
	Asleep      v1alpha1.Capacity
}

// Periods returns the periods of one schedule's transitions, which are oldest
// first. The last one lasts until end.
func Periods(transitions []v1alpha1.Transition, end time.Time) []Period {
	var periods []Period
	for i, transition := range transitions {
		until := end
		if i+1 < len(transitions) && transitions[i+1].Time.Time.Before(end) {
			until = transitions[i+1].Time.Time
		}
		if until.After(transition.Time.Time) {
			periods = append(periods, Period{From: transition.Time.Time, Until: until, Asleep: transition.Asleep})
		}
	}
	return periods
}

// Clip returns the parts of periods that lie between from and until.
func Clip(periods []Period, from, until time.Time) []Period {
	var clipped []Period
	for _, period := range periods {
		if period.From.Before(from) {
			period.From = from
		}
		if period.Until.After(until) {
			period.Until = until
		}
		if period.Until.After(period.From) {
			clipped = append(clipped, period)
		}
	}
	return clipped
}

// Sum adds up periods, which may overlap. Prices may be nil.
//
// A removed pod may have run on a removed node, whichever schedules removed
// them. So pass all of a cluster's periods in one call: at each instant the
// money is that of its pods or that of its nodes, whichever is more, and that of its databases.
func Sum(periods []Period, prices *v1alpha1.Prices) savings.Total {
	rates := newRates(prices)
	total := savings.Total{Currency: rates.currency}
	unpriced := map[string]bool{}
	noteUnpriced := func(counts map[string]int32, known map[string]float64) {
		for name, count := range counts {
			if _, priced := known[name]; !priced && count > 0 && prices != nil {
				unpriced[name] = true
			}
		}
	}
	for period := range overlay(periods) {
		hours, hourly := period.hours(), rates.of(period.Asleep)
		total.CoreHours += hourly.cores * hours
		total.GiBHours += hourly.gibs * hours
		total.NodeHours += hourly.nodes * hours
		total.DatabaseHours += hourly.databases * hours
		total.Money += (max(hourly.podMoney, hourly.nodeMoney) + hourly.databaseMoney) * hours
		noteUnpriced(period.Asleep.Nodes, rates.node)
		noteUnpriced(period.Asleep.Databases, rates.database)
	}
	total.Unpriced = slices.Sorted(maps.Keys(unpriced))
	return total
}

func (p Period) hours() float64 { return p.Until.Sub(p.From).Hours() }

// overlay yields periods that follow each other without gap or overlap, each with all
// that is asleep in it. They share their maps, so the caller must not keep them.
func overlay(periods []Period) iter.Seq[Period] {
	return func(yield func(Period) bool) {
		asleep, edges := v1alpha1.Capacity{Nodes: map[string]int32{}, Databases: map[string]int32{}}, edgesOf(periods)
		for i := 0; i+1 < len(edges); i++ {
			edges[i].addTo(&asleep)
			if edges[i+1].at.After(edges[i].at) && !yield(Period{edges[i].at, edges[i+1].at, asleep}) {
				return
			}
		}
	}
}

// edge is the start (sign 1) or the end (sign -1) of a period.
type edge struct {
	at       time.Time
	sign     int32
	capacity v1alpha1.Capacity
}

func edgesOf(periods []Period) []edge {
	edges := make([]edge, 0, 2*len(periods))
	for _, period := range periods {
		if period.Until.After(period.From) {
			edges = append(edges, edge{period.From, 1, period.Asleep}, edge{period.Until, -1, period.Asleep})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return a.at.Compare(b.at) })
	return edges
}

func (e edge) addTo(sum *v1alpha1.Capacity) {
	sum.MilliCPU += int64(e.sign) * e.capacity.MilliCPU
	sum.MemoryBytes += int64(e.sign) * e.capacity.MemoryBytes
	for instanceType, nodes := range e.capacity.Nodes {
		sum.Nodes[instanceType] += e.sign * nodes
	}
	for class, instances := range e.capacity.Databases {
		sum.Databases[class] += e.sign * instances
	}
}
