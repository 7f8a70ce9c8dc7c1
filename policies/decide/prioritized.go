package decide

import (
	"slices"
	"time"
)

// Prioritized has the namespaces that somebody is waiting for, each with the time at which it was last asked for.
// They are those that are held awake or in use, and all that they need.
func (c *Config) Prioritized(now time.Time) map[string]time.Time {
	awaited := map[string]time.Time{}
	var add func(namespace string, asked time.Time)
	add = func(namespace string, asked time.Time) {
		if known, ok := awaited[namespace]; ok && !asked.After(known) {
			return
		}
		awaited[namespace] = asked
		for _, schedule := range c.Reaching(namespace) {
			for _, need := range schedule.Needs {
				if c.Allows(need) {
					add(need.Namespace, asked)
				}
			}
		}
	}
	for namespace, overrides := range c.namespaceOverride {
		for _, override := range overrides {
			if !override.Asleep && now.Before(override.Until) {
				add(namespace, override.Source.CreationTimestamp.Time)
			}
		}
	}
	for namespace, use := range c.Inputs.Use {
		if slices.ContainsFunc(c.Reaching(namespace), func(s *Schedule) bool {
			return s.OnDemand != nil && now.Before(use.Last.Add(c.IdleAfter(s.OnDemand)))
		}) {
			add(namespace, use.Last)
		}
	}
	return awaited
}
