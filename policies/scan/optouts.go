package scan

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

// monthlySleep is in hours, and goes by the coming week.
func (v namespaceReview) monthlySleep(schedules []*decide.Schedule) float64 {
	return asleepBy(schedules, v.now, v.now.Add(week)).Total().Hours() * weeksInMonth
}

func (v namespaceReview) optOut(kind, object, message string, hours, cost float64) []OptOut {
	if hours <= 0 {
		return nil
	}
	return []OptOut{{Kind: kind, Object: object, Team: v.namespace.Team, Message: message, Hours: cents(hours), MonthlyCost: cents(cost)}}
}

func (v namespaceReview) exclusions() (found []OptOut) {
	name := v.namespace.Name
	hours, _ := decide.HoursOf(v.current.Reaching(name))
	asleep, whole := v.monthlySleep(hours), 0.0
	for _, o := range v.workloads {
		why, verdict := v.current.Spares(&o.Object), v.current.Workload(&o.Object, v.now)
		// A policy's protection is no opt-out, nor is an exclusion that only makes way for another schedule.
		if why == "" || verdict.Reason == decide.ReasonPolicy || len(verdict.Selecting) > 0 && !verdict.Protected() || v.rate(o) == 0 {
			continue
		}
		if len(v.namespace.CoveredBy) > 0 {
			found = append(found, v.optOut("Exclusion", o.String(), why, asleep, asleep*v.rate(o))...)
		} else {
			whole += v.rate(o)
		}
	}
	if whole > 0 {
		return v.optOut("Exclusion", "Namespace/"+name, v.namespace.Why, asleep, asleep*whole)
	}
	return found
}

// localHours compares a team's own hours, and its keepAwake, with the cluster's.
func (v namespaceReview) localHours() (found []OptOut) {
	for _, local := range v.current.Reaching(v.namespace.Name) {
		if local.Namespace() == "" {
			continue
		}
		var hours, cost float64
		for _, o := range v.workloads {
			verdict := v.current.Workload(&o.Object, v.now)
			if verdict.Protected() || !slices.Contains(verdict.Selecting, local) {
				continue
			}
			own := slices.DeleteFunc(slices.Clone(verdict.Selecting), func(s *decide.Schedule) bool { return s.Namespace() == "" })
			if own[0] != local { // of several, the first stands for all
				continue
			}
			cluster := verdict.Selecting[:len(verdict.Selecting)-len(own)]
			lost := v.monthlySleep(cluster) - v.sleepOf(o, v.now, v.now.Add(week)).Total().Hours()*weeksInMonth
			hours, cost = max(hours, lost), cost+max(0, lost)*v.rate(o)
		}
		if hours >= 1 {
			const message = "it sleeps less than the cluster's schedule asks"
			found = append(found, v.optOut("LocalHours", v1alpha1.LocalScheduleKind+"/"+local.Name, message, hours, cost)...)
		}
	}
	return found
}

// sleepOf returns when the cluster's schedules, as they are now, have a workload asleep.
func (v namespaceReview) sleepOf(o *sleeprule.Object, from, until time.Time) window.Spans {
	var spans []window.Span
	for at := from; at.Before(until); {
		verdict := v.current.Workload(&o.Object, at)
		next := window.Soonest(until, verdict.Until)
		if verdict.Asleep {
			spans = append(spans, window.Span{From: at, Until: next})
		}
		at = next
	}
	return window.Merge(spans...)
}
