package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// Past is what only the review reads.
type Past struct {
	// HasSchedules is true if the cluster itself has some, and so gets a review.
	HasSchedules bool
	// DryRuns name those of them that are.
	DryRuns []string
	// Holds are the Awake overrides of the status branch, and those in force.
	Holds []Hold
	// Deployed has the time at which each namespace last got a new revision of a workload. It is nil if that is unknown.
	Deployed map[string]time.Time
	Disks    map[string][]Disk
	// Months are the last of the status branch.
	Months []Month
}

// hourlyRate gives what a workload's pods cost in an hour.
type hourlyRate func(*sleeprule.Object) float64

func (s *scanner) review(rate hourlyRate) {
	r := &Review{DryRuns: append([]string{}, s.DryRuns...), OptOuts: []OptOut{}, Habits: []Habit{}, Abandoned: []Abandoned{}, Months: s.Months}
	workloads, holds := map[string][]*sleeprule.Object{}, map[string][]Hold{}
	for _, o := range s.Workloads {
		workloads[o.Namespace] = append(workloads[o.Namespace], o)
	}
	for _, hold := range s.Holds {
		if hold.Schedule != "" {
			hold.Namespace = ""
		}
		holds[hold.Namespace] = append(holds[hold.Namespace], hold)
	}
	for _, name := range slices.Sorted(maps.Keys(s.namespaces)) {
		n := s.namespaces[name]
		if len(n.CoveredBy) == 0 {
			r.Uncovered = cents(r.Uncovered + n.MonthlyCost)
		}
		if n.Proposed {
			r.UncoveredProposed = cents(r.UncoveredProposed + n.MonthlyCost)
		}
		v := namespaceReview{s, n, workloads[name], rate}
		reaching := slices.Concat(holds[name], holds[""])
		r.OptOuts = slices.Concat(r.OptOuts, v.exclusions(), v.localHours(), v.holds(reaching))
		r.addHabit(name, v.habit(reaching))
		if v.abandoned(holds[name]) {
			r.Abandoned = append(r.Abandoned, Abandoned{name, n.Team, s.Deployed[name].UTC(), n.MonthlyCost, append([]Disk{}, s.Disks[name]...)})
		}
	}
	for _, habit := range r.Habits {
		s.proposeHabit(habit)
	}
	if s.Deployed != nil && !s.watchedLongEnough() {
		s.result.Unseen = append(s.result.Unseen,
			"without three weeks of history, only a namespace that is always on demand can be found abandoned")
	}
	slices.SortStableFunc(r.OptOuts, func(a, b OptOut) int { return cmp.Compare(b.MonthlyCost, a.MonthlyCost) })
	slices.SortStableFunc(r.Abandoned, func(a, b Abandoned) int { return cmp.Compare(b.MonthlyCost, a.MonthlyCost) })
	r.Nights, s.result.Review = s.badNights(), r
}

func (s *scanner) badNights() (lines []string) {
	for _, schedule := range s.Inputs.Schedules {
		for _, night := range schedule.Status.Nights {
			if !night.Troubled() {
				continue
			}
			line := fmt.Sprintf("%s, the night of %s: wake %s", schedule.ID(), night.From.In(s.Zone).Format("Mon 2 Jan"), night.Outcome())
			if len(night.Problems) > 0 {
				line += "; " + night.Problems[0].Object + ": " + night.Problems[0].Message
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

type namespaceReview struct {
	*scanner
	namespace *Namespace
	workloads []*sleeprule.Object
	rate      hourlyRate
}
