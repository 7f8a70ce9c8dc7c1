package nodepool

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/survey"
	"github.com/turndown-gitops/turndown/reconcile/internal/external"
)

// publish hands the board every pool. The first word waits for the providers'
// lists, unless a record has something to say sooner.
func (c *Controller) publish(v *view) {
	idle, known, recorded := v.survey != nil, v.survey != nil, false
	for name, found := range v.listings {
		if v.survey != nil && slices.ContainsFunc(v.survey.World.Schedules, func(s *decide.Schedule) bool { return asks(s, name) }) {
			idle, known = idle && found.Current, known && found.Known
		}
	}
	var pools []survey.Pool
	var failures []v1alpha1.Problem
	for _, k := range slices.SortedFunc(maps.Keys(v.pools), func(a, b key) int { return cmp.Compare(a.String(), b.String()) }) {
		state, workerIdle := c.describe(k, v)
		pools, idle, recorded = append(pools, state), idle && workerIdle, recorded || v.pools[k].record != nil
		if state.Problem != nil {
			failures = append(failures, *state.Problem)
		}
	}
	slices.SortFunc(v.problems, survey.CompareProblems)
	if v.survey != nil {
		for _, s := range v.survey.World.Schedules {
			v.problems = append(v.problems, scheduleProblems(s, v.listings)...)
		}
	}
	if known || recorded || c.board.Pools() != nil {
		c.board.SetPools(&survey.Pools{Pools: pools, Problems: v.problems, Searched: v.searched(c.board.Pools())})
	}
	c.outcome.Set(idle, v.survey, append(failures, v.problems...))
}

// searched returns the sleeping schedules whose providers have all answered, now or before.
func (v *view) searched(before *survey.Pools) map[types.UID]int64 {
	return external.Searched(v.survey, func(s *decide.Schedule) bool {
		if !survey.WantsPools(s) {
			return false
		}
		answered := true
		for name, found := range v.listings {
			answered = answered && (found.Current || !asks(s, name))
		}
		return answered || before.SearchedFor(s)
	})
}

func (c *Controller) describe(k key, v *view) (state survey.Pool, idle bool) {
	pool := v.pools[k]
	latest, idle := c.workers.State(k, stateOf(pool.record))
	state = survey.Pool{Status: v1alpha1.NodePoolStatus{Name: k.name, Provider: k.provider, Phase: latest.Phase, Message: latest.Message}, Problem: latest.Problem}
	if record := latest.Record; record != nil {
		state.Status.SavedSize, state.Template = new(record.Saved.Size), record.template()
		if record.Phase == v1alpha1.PhaseAsleep {
			state.Nodes = record.Removed
		}
	}
	if state.Template.Labels == nil {
		state.Template = placement.NewTemplate(filter(v.cluster.Nodes, pool.ref.Owns))
	}
	if state.Template.Labels != nil {
		c.templates[k] = state.Template
	}
	state.Template = c.templates[k]
	state.Keeps, state.DryRun = pool.keeps, c.forecast(v, k)
	if state.Problem != nil {
		problem := *state.Problem
		// Kubecost's form asks for whichever pools can sleep, and names none.
		named := slices.ContainsFunc(pool.verdict.Selecting, func(s *decide.Schedule) bool { return !s.WholeCluster })
		switch problem.Reason {
		case reasonRaised, reasonStuck, reasonKept:
			problem.Warning = true
		case reasonRefused, reasonLastPlace:
			problem.Warning = !named || latest.Phase == v1alpha1.PhaseAsleep
		}
		state.Problem = &problem
	}
	return state, idle
}
