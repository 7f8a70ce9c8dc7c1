package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	// firstLead is that of wakeAhead: auto until it has timed a wake, and maxLead is its cap.
	firstLead = 10 * time.Minute
	maxLead   = time.Hour
	leadUnit  = 5 * time.Second
	// firstDatabaseLead is added to firstLead, as the workloads start only after the databases.
	firstDatabaseLead = 10 * time.Minute

	// wakesLearntFrom is four weeks of working days.
	wakesLearntFrom = 20
	// Of this many wakes or more, the slowest counts as an accident, unless it is the latest.
	wakesToTellAnAccident = 10
)

// compileLead takes what auto has learnt from status, so that every reader of a schedule gets the controller's edges.
func (s *Schedule) compileLead(v *validator, at *field.Path) {
	switch asked := s.Source.Spec.WakeAhead; {
	case s.LearnsLead():
		s.calendar.Ahead = s.firstLead()
		if learnt, err := time.ParseDuration(s.Source.Status.WakeAhead); err == nil && learnt >= 0 {
			s.calendar.Ahead = min(learnt, maxLead)
		}
	case asked != "":
		if s.calendar.Ahead = (&validator{}).duration(at, asked, -1); s.calendar.Ahead < 0 {
			v.check(at, asked, fmt.Errorf("neither auto nor a duration from 0s to %.0fh, such as 90s or 15m", maxDuration.Hours()))
		}
	}
}

func (s *Schedule) firstLead() time.Duration {
	if len(s.Source.Spec.Databases) > 0 {
		return firstLead + firstDatabaseLead
	}
	return firstLead
}

// LearnsLead reports whether the schedule has wakeAhead: auto.
func (s *Schedule) LearnsLead() bool {
	return strings.EqualFold(strings.TrimSpace(s.Source.Spec.WakeAhead), v1alpha1.WakeAheadAuto)
}

// Lead is how long before the end of each of its sleeps the schedule starts the wake.
func (s *Schedule) Lead() time.Duration { return s.calendar.Ahead }

// LastWakeTime returns when the schedule's hours last started a wake, and when that was due.
// Both are zero while they ask for sleep, and if they never have.
func (s *Schedule) LastWakeTime(now time.Time) (start, due time.Time) {
	state := s.calendar.At(now)
	if state.Open || state.Since.IsZero() {
		return start, due
	}
	return state.Since, state.Since.Add(s.Lead())
}

// Learn adds the latest wake, if any, to the stored ones. It returns those to keep, and the lead
// to store, which is empty unless it is learnt.
func (s *Schedule) Learn(stored []v1alpha1.Wake, latest *v1alpha1.Wake, now time.Time) (wakes []v1alpha1.Wake, lead string) {
	for _, wake := range stored {
		if wake.Took != "" && (latest == nil || !wake.Due.Equal(&latest.Due)) {
			wakes = append(wakes, wake)
		}
	}
	kept := 1
	if s.LearnsLead() {
		kept = wakesLearntFrom
	}
	if latest != nil {
		if wakes = append(wakes, *latest); latest.Took == "" {
			kept++
		}
	}
	if wakes = wakes[max(0, len(wakes)-kept):]; !s.LearnsLead() {
		return wakes, ""
	}
	// Between the start of a wake and its wake time, a shorter lead would put everything back to sleep.
	if _, due := s.LastWakeTime(now); now.Before(due) {
		return wakes, s.Lead().String()
	}
	return wakes, s.leadFor(wakes).String()
}

// leadFor is the longer of two estimates, with a margin. Whole wakes show how bad a morning can be. The
// steps show what a full wake takes, though each recent one may have found a pool or a need up already.
func (s *Schedule) leadFor(wakes []v1alpha1.Wake) time.Duration {
	var totals []time.Duration
	bySteps := map[string][]time.Duration{}
	for _, wake := range wakes {
		if took, err := time.ParseDuration(wake.Took); err == nil && took >= 0 && !wake.GivenUp {
			totals = append(totals, min(took, maxLead))
			addSteps(bySteps, wake.Steps)
		}
	}
	if len(totals) == 0 {
		return s.firstLead()
	}
	estimate := max(slowest(totals), usualTotal(bySteps))
	// The fewer wakes it has seen, the likelier a slower one is.
	lead := estimate + estimate/4 + estimate/time.Duration(2*len(totals))
	return min(lead.Truncate(leadUnit)+leadUnit, maxLead)
}

func slowest(totals []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(totals))
	if len(sorted) >= wakesToTellAnAccident {
		sorted = sorted[:len(sorted)-1]
	}
	return max(sorted[len(sorted)-1], totals[len(totals)-1])
}

func comesFirst(step string) bool {
	return step == v1alpha1.WakeStepNodePools || step == v1alpha1.WakeStepDatabases || step == v1alpha1.WakeStepNeeds
}

// addSteps adds how long each step of one wake took once those before it were over.
func addSteps(bySteps map[string][]time.Duration, steps []v1alpha1.WakeStepTime) {
	var reached time.Duration
	for _, step := range steps {
		over, err := time.ParseDuration(step.ReadyAfter)
		if err != nil {
			continue
		}
		took := min(over, maxLead)
		if !comesFirst(step.Name) {
			took -= reached
		}
		bySteps[step.Name], reached = append(bySteps[step.Name], max(0, took)), max(reached, over)
	}
}

// usualTotal is how long a wake takes if each step takes its median.
func usualTotal(bySteps map[string][]time.Duration) time.Duration {
	var first, rest time.Duration
	for name, times := range bySteps {
		slices.Sort(times)
		if median := times[(len(times)-1)/2]; comesFirst(name) {
			first = max(first, median)
		} else {
			rest += median
		}
	}
	return first + rest
}
