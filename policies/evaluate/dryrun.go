package evaluate

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// DryRun returns a survey that gives the verdicts which the dry runs would bring about, or nil if there is none.
// Only its verdicts are of use: nothing follows them, so it has no steps and no tallies.
func (s *Survey) DryRun() *Survey { return s.dryRun }

func (s *Survey) newDryRun() *Survey {
	return &Survey{
		World: s.World.DryRun, Time: s.Time, Workloads: s.Workloads, isDryRun: true,
		listing: s.listing, sections: s.sections, pools: s.pools, cluster: s.cluster, anchors: s.anchors, databases: s.databases, relations: s.relations, demand: demand.New(),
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

// finishDryRuns adds needs, pools and databases to the tallies of dry runs.
func (s *Survey) finishDryRuns() {
	if s.dryRun == nil {
		return
	}
	for _, t := range s.tallies {
		if t.schedule.Source.Spec.DryRun {
			t.Problems = append(t.Problems, s.dryRun.needProblems(t.schedule)...)
		}
	}
	for _, pool := range s.sortedPools() {
		s.countDryPool(pool)
	}
	s.countDryDatabases()
}

// dryTallies returns the tallies of the dry runs that have a say in a verdict.
func (s *Survey) dryTallies(verdict decide.Verdict) (tallies []*Tally) {
	for _, schedule := range verdict.Selecting {
		if schedule.Source.Spec.DryRun {
			tallies = append(tallies, s.tallies[schedule.Name])
		}
	}
	return tallies
}

// credited picks the dry run that a saving counts for: the one that decides, if it is one.
func credited(tallies []*Tally, verdict decide.Verdict) *Tally {
	return tallies[max(0, slices.IndexFunc(tallies, func(t *Tally) bool { return t.schedule.Name == verdict.Schedule }))]
}

func (f finder) countDry(w Workload, verdict decide.Verdict) {
	tallies := f.dryTallies(verdict)
	if len(tallies) == 0 || w.Rule.IdleAtZero {
		return
	}
	for _, t := range tallies {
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
		f.shareOf(credited(tallies, verdict).schedule).addCapacity(scaled, max(0, size-int64(verdict.Size)))
	}
}

func (s *Survey) countDryPool(pool Pool) {
	verdict := s.dryRun.Pool(pool.Status.Provider, pool.Status.Name)
	tallies := s.dryTallies(verdict)
	if len(tallies) == 0 {
		return
	}
	status := v1alpha1.NodePoolStatus{Name: pool.Status.Name, Provider: pool.Status.Provider, Phase: v1alpha1.PhaseAwake}
	status = s.dryRun.withTemplate(status, verdict)
	var forecast Forecast
	if verdict.Asleep && pool.DryRun != nil {
		forecast = *pool.DryRun
	}
	switch {
	case verdict.Asleep && !forecast.StaysUp:
		status.Phase = v1alpha1.PhaseAsleep
	case verdict.Asleep:
	case verdict.Reason == ReasonWorkloadsAwake || verdict.Protected() || verdict.Held():
		status.Message = staysUp(status, verdict)
	}
	for _, t := range tallies {
		if forecast.Problem != nil {
			status.Message, t.Problems = forecast.Problem.Message, append(t.Problems, *forecast.Problem)
		}
		t.Pools = append(t.Pools, status)
		t.addKeeps(status.Name, forecast.Keeps)
	}
	for instanceType, count := range forecast.Nodes {
		credited(tallies, verdict).addNodes(instanceType, count)
	}
}
