package scan

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/usage"
)

const abandonedAfter, mostOfTheTime = usage.Days * 24 * time.Hour, 0.9

// abandoned needs a witness that could have seen use for all of the three weeks.
func (v namespaceReview) abandoned(holds []Hold) bool {
	name, since := v.namespace.Name, v.now.Add(-abandonedAfter)
	deployed, known := v.Deployed[name]
	record, use := v.records[name], v.Inputs.Use[name]
	switch {
	case !v.namespace.scheduled() && v.namespace.Class != proposal.NonProduction, !known, deployed.After(since):
		return false
	case record.Count(usage.Used) > 0, use.Last.After(since), slices.ContainsFunc(holds, func(h Hold) bool { return h.Until.After(since) }):
		return false
	case !use.Last.IsZero() && use.Unknown == "" && slices.ContainsFunc(v.current.Reaching(name), alwaysOnDemand):
		return true
	}
	// While it sleeps it has no metrics, so Prometheus must have been up, and have seen it in its waking hours.
	hours, _ := decide.HoursOf(v.current.Reaching(name))
	awake := abandonedAfter - asleepBy(hours, since, v.now).Total()
	return awake > 0 && float64(record.Count(usage.Idle)) >= mostOfTheTime*awake.Hours() &&
		record.Days() >= usage.Days-3 && v.watchedLongEnough()
}

func (s *scanner) watchedLongEnough() bool {
	return s.History != nil && float64(s.History.Watched()) >= mostOfTheTime*abandonedAfter.Hours()
}

func alwaysOnDemand(s *decide.Schedule) bool { return s.OnDemand != nil && s.OnDemand.Always }
