package evaluate

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/evaluate/needs"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// namespaceCounts is what an evaluation finds in one namespace. It never changes, since evaluations share it.
type namespaceCounts struct {
	due    []dueAt
	shares []*share
	// raised has the workloads without a record that were raised in mid-sleep, which only the controller's memory shows.
	raised []int
	// wakes has one of each kind of wake that is due.
	wakes []dueWake
	// needing names the schedules with needs that select a workload which is wanted awake.
	needing []string
	// lags has the workloads whose pods have not followed a write yet.
	lags              map[target.Ref]lag
	demand, dryDemand *demand.Demand
	onDemand          []OnDemandWorkload
	tended            []tended
	progress          map[*needs.Class]needProgress
	// state is nil unless some hook sends messages, and the namespace has scheduled workloads.
	state *namespaceState
	busy  int
	// next is when a timeout runs out, or zero. From expiry on, the counts must be made anew.
	next, expiry time.Time
}

// dueAt is a Due by its place in the result. A pointer would keep an old evaluation's workloads in memory.
type dueAt struct {
	index  int
	action sleeprule.Action
	// wake is its place in wakes, or noWake if it waits for no need or database.
	wake int
}

const noWake = -1

// dueWake stands for the wakes that wait for the same.
type dueWake struct {
	class   *needs.Class
	verdict decide.Verdict
}

// finder makes one result's counts.
type finder struct {
	*Evaluation
	*namespaceCounts
	// earlier has the last evaluation's lags, and earlierAt is its time.
	earlier   map[target.Ref]lag
	earlierAt time.Time
}

func (e *Evaluation) find(n *namespaceResult, previous time.Time) {
	n.namespaceCounts = &namespaceCounts{demand: demand.New(), next: n.freeAt}
	f := finder{e, n.namespaceCounts, n.before.lags, previous}
	for i, workload := range n.workloads {
		if !e.isCounted(workload) {
			continue
		}
		d := e.decide(workload, e.Time)
		step := d.step
		f.count(workload, d)
		n.demand.Add(workload.Object, d.verdict)
		f.noteNeeding(d.verdict)
		n.next = window.Soonest(n.next, step.Until)
		if step.State == sleeprule.Reprieved && step.Raises.Count > 0 && workload.Record == nil {
			n.raised = append(n.raised, i)
		}
		due := dueAt{i, step.Action, noWake}
		if step.Action == sleeprule.Wake {
			if wake := f.noteWake(workload, d.verdict); !workload.Rule.IdleAtZero {
				due.wake = wake
			}
		}
		if step.Action != sleeprule.None || step.Memory != workload.Memory || workload.Failure != nil {
			n.due = append(n.due, due)
		}
	}
	f.findOnDemand(n)
	f.countOwners(n.workloads)
	f.countDryRuns(n.workloads)
	// The verdicts on what is needed have in their Until the next edge of any need.
	n.expiry = window.Soonest(window.Soonest(n.holds.Until, n.next), window.Soonest(n.expiry, e.needsEdge(n)))
}

// needsEdge is the next time at which the clock can change what is needed in a result, or zero.
func (e *Evaluation) needsEdge(n *namespaceResult) (edge time.Time) {
	if n.needs.IsNeeded() {
		edge = e.dependencies.now.Until()
	}
	if n.dryNeeds.IsNeeded() {
		edge = window.Soonest(edge, e.dryRun.dependencies.now.Until())
	}
	return edge
}

func (f finder) noteNeeding(verdict decide.Verdict) {
	if verdict.Asleep || verdict.Protected() {
		return
	}
	for _, schedule := range verdict.Selecting {
		if len(schedule.Needs) > 0 && !slices.Contains(f.needing, schedule.Name) {
			f.needing = append(f.needing, schedule.Name)
		}
	}
}

// noteWake returns the place in wakes that stands for a workload's wake.
func (f finder) noteWake(w Workload, verdict decide.Verdict) int {
	class := f.classOf(w.Object)
	place := slices.IndexFunc(f.wakes, func(other dueWake) bool {
		v := &other.verdict
		return other.class == class && v.Schedule == verdict.Schedule && v.Since.Equal(verdict.Since) &&
			slices.Equal(v.Selecting, verdict.Selecting)
	})
	if place < 0 {
		place, f.wakes = len(f.wakes), append(f.wakes, dueWake{class, verdict})
	}
	return place
}

// shareOf returns the namespace's share in a schedule's progress.
func (f finder) shareOf(schedule *decide.Schedule) *share {
	for _, known := range f.shares {
		if known.schedule == schedule {
			return known
		}
	}
	f.shares = append(f.shares, &share{schedule: schedule})
	return f.shares[len(f.shares)-1]
}

func (f finder) report(schedule *decide.Schedule, problem v1alpha1.Problem) {
	own := f.shareOf(schedule)
	own.problems = append(own.problems, problem)
}

// add takes a result's counts into the evaluation.
func (e *Evaluation) add(n *namespaceResult) {
	for _, own := range n.shares {
		e.bySchedule[own.schedule.Name].add(n.namespace, own)
	}
	e.dependencies.add(n.progress)
	e.busy, e.Next = e.busy+n.busy, window.Soonest(e.Next, n.next)
	// A hold elsewhere may have brought an earlier edge since the counts were made.
	edge := e.needsEdge(n)
	e.demand.Merge(n.demand, edge)
	if e.dryRun != nil {
		e.dryRun.demand.Merge(n.dryDemand, edge)
	}
	if n.state != nil {
		state := *n.state
		if state.awake > 0 {
			state.until = window.Soonest(state.until, edge)
		}
		e.namespaces[n.namespace] = &state
	}
}

// listDue fills Due. It comes last, since what holds a wake back may be in any result.
func (e *Evaluation) listDue() {
	size := 0
	for i := range e.results {
		size += len(e.results[i].due)
	}
	e.Due = slices.Grow(e.Due, size)
	var heldBack []bool
	for i := range e.results {
		n := &e.results[i]
		heldBack = heldBack[:0]
		for _, wake := range n.wakes {
			heldBack = append(heldBack, e.waitingForSupport(n.namespace, wake.class, wake.verdict) != "")
		}
		for _, due := range n.due {
			e.Due = append(e.Due, Due{&n.workloads[due.index], due.action, due.wake != noWake && heldBack[due.wake]})
		}
	}
}
