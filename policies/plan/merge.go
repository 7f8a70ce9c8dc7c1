package plan

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
)

// instant is a revision at the moment of merging.
type instant struct {
	// limits has the policies and overrides, and one schedule that wants everything asleep.
	limits *decide.Config
	now    time.Time
	// asleep are the schedules that ask for sleep, and keeping those with an open keepAwake.
	asleep, keeping []*decide.Schedule
	// teams are the namespaces for which the cast answers instead.
	teams    map[string][]wish
	verdicts map[*decide.Schedule]decide.Verdict
}

func at(cfg *decide.Config, now time.Time, c *cast) *instant {
	in := cfg.Inputs
	in.Schedules = []*v1alpha1.TurndownSchedule{{Spec: v1alpha1.ScheduleSpec{
		Windows: []v1alpha1.Window{{Sleep: "00:00", Wake: "never"}}, Workloads: &v1alpha1.Workloads{Namespaces: []string{"*"}},
	}}}
	i := &instant{limits: decide.NewConfig(in), now: now, teams: c.teams, verdicts: map[*decide.Schedule]decide.Verdict{}}
	for _, s := range cfg.Schedules {
		if s.Source.IsLocal() || s.Source.Spec.DryRun {
			continue
		}
		verdict := cfg.Schedule(s, now)
		if i.verdicts[s] = verdict; verdict.Asleep {
			i.asleep = append(i.asleep, s)
		} else if verdict.Reason == decide.ReasonKeepAwake {
			i.keeping = append(i.keeping, s)
		}
	}
	return i
}

// sleeps reports whether all of something is asleep. It is most likely by own's doing, so that is tried first.
func (i *instant) sleeps(own *decide.Schedule, coveredBy func(*decide.Schedule) bool) bool {
	return (i.verdicts[own].Asleep && coveredBy(own) || slices.ContainsFunc(i.asleep, coveredBy)) && !slices.ContainsFunc(i.keeping, coveredBy)
}

func (i *instant) poolSleeps(own *decide.Schedule, pool v1alpha1.NodePool) bool {
	return i.sleeps(own, func(s *decide.Schedule) bool { return coversPool(s, pool) }) &&
		!i.limits.Pool(pool.Provider, pool.Name, i.now).Protected()
}

func (i *instant) namespaceSleeps(own *decide.Schedule, workloads *v1alpha1.Workloads, pattern string) bool {
	if _, team := i.teams[pattern]; team || !i.sleeps(own, func(s *decide.Schedule) bool { return coversNamespace(s, workloads, pattern) }) {
		return false
	}
	// A glob stands in for a namespace's name here: what matches it holds for all that it matches.
	return !i.limits.Namespace(pattern, i.now).OutranksHours() &&
		!i.limits.Workload(&target.Object{Ref: target.Ref{Namespace: pattern}}, i.now).Protected()
}

// merge is the step from one revision to the next.
type merge struct{ before, after *instant }

// sleeps reports whether the merge puts to sleep something that the schedule selects, or had kept awake.
func (m merge) sleeps(p pair) bool {
	return m.after.verdicts[p.after].Asleep && m.putsToSleep(p, p.after) ||
		m.before.verdicts[p.before].Reason == decide.ReasonKeepAwake && m.putsToSleep(p, p.before)
}

// wakes is sleeps for the merge that would undo this one.
func (m merge) wakes(p pair) bool { return merge{m.after, m.before}.sleeps(pair{p.after, p.before}) }

func (m merge) putsToSleep(p pair, targets *decide.Schedule) bool {
	workloads, pools := selection(targets)
	return slices.ContainsFunc(pools, func(pool v1alpha1.NodePool) bool {
		return m.after.poolSleeps(p.after, pool) && !m.before.poolSleeps(p.before, pool)
	}) || slices.ContainsFunc(targets.Source.Spec.Databases, func(entry v1alpha1.Database) bool {
		return m.after.databaseSleeps(p.after, entry) && !m.before.databaseSleeps(p.before, entry)
	}) || workloads != nil && slices.ContainsFunc(workloads.Namespaces, func(pattern string) bool {
		return m.after.namespaceSleeps(p.after, workloads, pattern) && !m.before.namespaceSleeps(p.before, workloads, pattern)
	})
}
