package evaluate

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// DryRun returns an evaluation that gives the verdicts which the dry runs would bring about, or nil if there is none.
// Only its verdicts are of use: nothing follows them, so it has no steps and no progress.
func (e *Evaluation) DryRun() *Evaluation { return e.dryRun }

func (e *Evaluation) newDryRun() *Evaluation {
	return &Evaluation{
		Config: e.Config.DryRun, Time: e.Time, Workloads: e.Workloads, isDryRun: true,
		listing: e.listing, results: e.results, pools: e.pools, cluster: e.cluster, anchors: e.anchors,
		databases: e.databases, relations: e.relations, demand: demand.New(),
	}
}

// countDryRuns fills the shares of dry runs with what would sleep beyond what does.
func (f finder) countDryRuns(workloads []Workload) {
	if f.dryRun == nil {
		return
	}
	f.dryDemand = demand.New()
	for _, w := range workloads {
		if f.isCounted(w) {
			verdict := f.dryRun.Verdict(w.Object, f.Time)
			f.dryDemand.Add(w.Object, verdict)
			f.countDry(w, verdict)
		}
	}
}

// finishDryRuns adds needs, pools and databases to the progress of dry runs.
func (e *Evaluation) finishDryRuns() {
	if e.dryRun == nil {
		return
	}
	for _, t := range e.bySchedule {
		if t.schedule.Source.Spec.DryRun {
			t.Problems = append(t.Problems, e.dryRun.needProblems(t.schedule)...)
		}
	}
	for _, pool := range e.sortedPools() {
		e.countDryPool(pool)
	}
	e.countDryDatabases()
}

// dryRunProgress returns the progress of the dry runs that have a say in a verdict.
func (e *Evaluation) dryRunProgress(verdict decide.Verdict) (bySchedule []*ScheduleProgress) {
	for _, schedule := range verdict.Selecting {
		if schedule.Source.Spec.DryRun {
			bySchedule = append(bySchedule, e.bySchedule[schedule.Name])
		}
	}
	return bySchedule
}

// credited picks the dry run that a saving counts for: the one that decides, if it is one.
func credited(bySchedule []*ScheduleProgress, verdict decide.Verdict) *ScheduleProgress {
	return bySchedule[max(0, slices.IndexFunc(bySchedule, func(t *ScheduleProgress) bool { return t.schedule.Name == verdict.Schedule }))]
}

func (f finder) countDry(w Workload, verdict decide.Verdict) {
	bySchedule := f.dryRunProgress(verdict)
	if len(bySchedule) == 0 || w.Rule.IdleAtZero {
		return
	}
	for _, t := range bySchedule {
		own := f.shareOf(t.schedule)
		own.noteVerdict(verdict)
		if problem := problemOf(w, verdict, sleeprule.Step{}); problem != nil {
			f.report(t.schedule, *problem)
		}
		switch {
		case verdict.Protected():
			own.counts.Protected++
		case verdict.Asleep:
			own.counts.Asleep++
			fallthrough
		default:
			own.counts.Selected++
		}
	}
	if !verdict.Asleep || f.Verdict(w.Object, f.Time).Asleep {
		return
	}
	scaled := f.relations.scaled(w.Object)
	if size, sized := scaled.AwakeSize(); !sized || size > int64(verdict.Size) {
		f.shareOf(credited(bySchedule, verdict).schedule).addCapacity(scaled, max(0, size-int64(verdict.Size)))
	}
}

func (e *Evaluation) countDryPool(pool Pool) {
	verdict := e.dryRun.Pool(pool.Status.Provider, pool.Status.Name)
	bySchedule := e.dryRunProgress(verdict)
	if len(bySchedule) == 0 {
		return
	}
	status := v1alpha1.NodePoolStatus{Name: pool.Status.Name, Provider: pool.Status.Provider, Phase: v1alpha1.PhaseAwake}
	status = e.dryRun.withTemplate(status, verdict)
	var forecast Forecast
	if verdict.Asleep && pool.DryRun != nil {
		forecast = *pool.DryRun
	}
	switch {
	case verdict.Asleep && !forecast.StaysUp:
		status.Phase = v1alpha1.PhaseAsleep
	case verdict.Asleep:
	case verdict.Reason == ReasonWorkloadsAwake || verdict.Protected() || verdict.OutranksHours():
		status.Message = staysUp(status, verdict)
	}
	for _, t := range bySchedule {
		if forecast.Problem != nil {
			status.Message, t.Problems = forecast.Problem.Message, append(t.Problems, *forecast.Problem)
		}
		t.Pools = append(t.Pools, status)
		t.addKeeps(status.Name, forecast.Keeps)
	}
	for instanceType, count := range forecast.Nodes {
		credited(bySchedule, verdict).addNodes(instanceType, count)
	}
}
