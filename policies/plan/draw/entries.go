package draw

import (
	"encoding/json"
	"slices"

	"github.com/turndown-gitops/turndown/policies/plan"
)

// pathSeparator is what list puts between the paths that share an entry.
const pathSeparator = ", "

// entries are the plan's schedules and then its outcomes, which are drawn in the same way.
func entries(p *plan.Plan) []plan.Schedule {
	all := slices.Clone(p.Schedules)
	for _, o := range p.Outcomes {
		summary := o.Name
		if len(o.HoursOf) > 0 {
			summary += ", on the hours of " + list(o.HoursOf, maxNames)
		}
		name := "result for " + o.Name
		if o.DryRun {
			name = "dry run's " + name
		}
		all = append(all, plan.Schedule{
			Name: name, Path: o.Path, Change: o.Change, TimeZone: o.TimeZone, Zone: o.Zone, DryRun: o.DryRun,
			Targets: plan.Targets{Summary: summary}, NeededBy: o.NeededBy, SleepsOnMerge: o.SleepsOnMerge, WakesOnMerge: o.WakesOnMerge,
			Asleep: o.Asleep, OnDemand: o.OnDemand, Gained: o.Gained, Lost: o.Lost,
		})
		if o.DryRun && o.Change == plan.Unchanged { // its differences are not from the base
			all[len(all)-1].Gained, all[len(all)-1].Lost = nil, nil
		}
	}
	return all
}

// forPeople returns the plan with its outcomes among its schedules, and with one entry for all the paths that fare alike.
func forPeople(p *plan.Plan) *plan.Plan {
	view := *p
	view.Outcomes = nil
	view.Schedules = once(entries(p), func(s *plan.Schedule) *string { return &s.Path })
	view.Objects = once(p.Objects, func(o *plan.Object) *string { return &o.Path })
	view.Lifted = once(p.Lifted, func(l *plan.Lifted) *string { return &l.Path })
	return &view
}

// once joins the items that differ only in their path.
func once[T any](items []T, pathOf func(*T) *string) []T {
	var joined []T
	var paths [][]string
	index := map[string]int{}
	for _, item := range items {
		path := *pathOf(&item)
		*pathOf(&item) = ""
		key, _ := json.Marshal(item) // it is plain data
		i, seen := index[string(key)]
		if !seen {
			i, index[string(key)] = len(joined), len(joined)
			joined, paths = append(joined, item), append(paths, nil)
		}
		paths[i] = append(paths[i], path)
	}
	for i := range joined {
		*pathOf(&joined[i]) = list(paths[i], maxNames)
	}
	return joined
}
