package nodepool

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// publish hands the store every pool. The first word waits for the providers'
// lists, unless a record has something to say sooner.
func (c *Controller) publish(v *view) {
	idle, known, recorded := v.pinned, v.evaluation != nil, false
	for name, found := range v.listings {
		if v.evaluation != nil && slices.ContainsFunc(v.evaluation.Config.Schedules, func(s *decide.Schedule) bool { return asks(s, name) }) {
			idle, known = idle && found.Current, known && found.Known
		}
	}
	var pools []evaluate.Pool
	var failures []v1alpha1.Problem
	for _, k := range slices.SortedFunc(maps.Keys(v.pools), func(a, b key) int { return cmp.Compare(a.String(), b.String()) }) {
		progress, workerIdle := c.describe(k, v)
		pools, idle, recorded = append(pools, progress), idle && workerIdle, recorded || v.pools[k].record != nil
		if progress.Problem != nil {
			failures = append(failures, *progress.Problem)
		}
	}
	slices.SortFunc(v.problems, evaluate.CompareProblems)
	if v.evaluation != nil {
		for _, s := range v.evaluation.Config.Schedules {
			v.problems = append(v.problems, scheduleProblems(s, v.listings)...)
		}
	}
	if known || recorded || c.store.Pools() != nil {
		c.store.SetPools(&evaluate.Pools{Pools: pools, Problems: v.problems, Searched: v.searched(c.store.Pools())})
	}
	c.EndRound(idle, v.evaluation, append(failures, v.problems...))
}

// searched returns the sleeping schedules whose providers have all answered, now or before.
func (v *view) searched(before *evaluate.Pools) map[types.UID]int64 {
	return external.Searched(v.evaluation, func(s *decide.Schedule) bool {
		if !evaluate.WantsPools(s) {
			return false
		}
		answered := true
		for name, found := range v.listings {
			answered = answered && (found.Current || !asks(s, name))
		}
		return answered || before.SearchedFor(s)
	})
}

func (c *Controller) describe(k key, v *view) (progress evaluate.Pool, idle bool) {
	pool := v.pools[k]
	latest, idle := c.Workers.State(k, stateOf(pool.record))
	progress = evaluate.Pool{
		Status:  v1alpha1.NodePoolStatus{Name: k.name, Provider: k.provider, Phase: latest.Phase, Message: latest.Message},
		Problem: latest.Problem,
	}
	if record := latest.Record; record != nil {
		progress.Status.SavedSize, progress.Template = new(record.Saved.Size), record.template()
		if record.Phase == v1alpha1.PhaseAsleep {
			progress.Nodes = record.Removed
		}
	}
	if progress.Template.Labels == nil {
		progress.Template = placement.NewTemplate(filter(v.cluster.Nodes, pool.ref.Owns))
	}
	if progress.Template.Labels != nil {
		c.templates[k] = progress.Template
	}
	progress.Template = c.templates[k]
	progress.Keeps, progress.DryRun = pool.keeps, c.forecast(v, k)
	if progress.Problem != nil {
		problem := *progress.Problem
		// Kubecost's form asks for whichever pools can sleep, and names none.
		named := slices.ContainsFunc(pool.verdict.Selecting, func(s *decide.Schedule) bool { return !s.WholeCluster })
		switch problem.Reason {
		case reasonRaised, reasonStuck, reasonKept:
			problem.Warning = true
		case reasonRefused, reasonLastPlace:
			problem.Warning = !named || latest.Phase == v1alpha1.PhaseAsleep
		}
		progress.Problem = &problem
	}
	return progress, idle
}
