package view

import (
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

// starting is what the controller is starting for a namespace, ahead of its workloads.
type starting struct{ pools, databases []string }

func (s starting) none() bool { return len(s.pools)+len(s.databases) == 0 }

// describe only counts them for a team, since they serve other teams too.
func (s starting) describe(r Reader) string {
	var parts []string
	add := func(noun string, names []string) {
		if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 1 && r.SeesAll() {
			parts = append(parts, noun+" "+plain(names[0]))
		} else if len(names) > 0 {
			parts = append(parts, text.Count(len(names), noun))
		}
	}
	add("node pool", s.pools)
	add("database", s.databases)
	return strings.Join(parts, " and ")
}

func (c *Cluster) addStarting() {
	for _, schedule := range c.schedules {
		var own starting
		for _, pool := range schedule.Status.NodePools {
			if notUpYet(pool.Phase) {
				own.pools = append(own.pools, pool.Name)
			}
		}
		for _, database := range schedule.Status.Databases {
			if notUpYet(database.Phase) {
				own.databases = append(own.databases, database.Name)
			}
		}
		if own.none() || schedule.Status.DryRun {
			continue
		}
		for _, n := range c.reach[schedule.ID()] {
			n.starting.pools, n.starting.databases = append(n.starting.pools, own.pools...), append(n.starting.databases, own.databases...)
		}
	}
}

// notUpYet takes in a stop that must end before the start can begin.
func notUpYet(phase v1alpha1.Phase) bool {
	return phase == v1alpha1.PhaseWaking || phase == v1alpha1.PhaseFallingAsleep
}
