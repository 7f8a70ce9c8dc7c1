package decide

import (
	"slices"

	"github.com/turndown-gitops/turndown/policies/target"
)

// GivesHours reports whether the schedule says when its workloads sleep.
func (s *Schedule) GivesHours() bool { return len(s.asked.Open) > 0 }

// Namespace is a local schedule's own. It is empty for a cluster schedule.
func (s *Schedule) Namespace() string {
	if s.Source.IsLocal() {
		return s.Source.Namespace
	}
	return ""
}

// refusesLocal says why local schedules count for nothing in a namespace, given the cluster schedules that reach it.
func (c *Config) refusesLocal(namespace target.Namespace, reaching []*Schedule) string {
	switch allowed := c.Limits.localNamespaces; {
	case allowed == nil && !slices.ContainsFunc(reaching, func(s *Schedule) bool { return !s.Workloads.ExcludesNamespace(namespace) }):
		return "no cluster schedule selects namespace " + namespace.Name + ", and no policy names it in localSchedules"
	case allowed != nil && (!allowed.Match(namespace.Name) || target.IsPlatform(namespace.Name) && !slices.Contains(allowed, namespace.Name)):
		return "no policy names namespace " + namespace.Name + " in localSchedules"
	}
	return ""
}

// Ignored says why a local schedule counts for nothing where it is, or nothing.
func (c *Config) Ignored(s *Schedule) string {
	if s.Namespace() == "" {
		return ""
	}
	return c.of(s).scope(s.Namespace()).refusesLocal
}

// selecting returns the schedules that take an object, the cluster's first.
func (s *scope) selecting(object *target.Object) (found []*Schedule) {
	excluded, namespaceExcluded := false, false
	for _, schedule := range s.schedules {
		switch local := schedule.Source.IsLocal(); {
		// A cluster schedule's exclude holds against local schedules. One that leaves out the
		// whole namespace does not, where it only makes way for another cluster schedule.
		case local && (excluded || namespaceExcluded && len(found) == 0):
		case schedule.Workloads.Matches(object, s.namespace):
			found = append(found, schedule)
		case local || !s.hasLocal:
		case schedule.Workloads.ExcludesNamespace(s.namespace):
			namespaceExcluded = true
		case schedule.Workloads.Excludes(object, s.namespace):
			excluded = true
		}
	}
	return found
}

// HoursOf returns those of the selecting schedules whose windows and holidays count.
func HoursOf(selecting []*Schedule) (hours []*Schedule, local bool) {
	for _, schedule := range selecting {
		if schedule.Source.IsLocal() && schedule.GivesHours() {
			hours = append(hours, schedule)
		}
	}
	if len(hours) > 0 {
		return hours, true
	}
	return selecting, false
}
