package report

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// maxSightings bounds the evaluations by which a schedule's status can lag and still be split.
const maxSightings = 32

// split is how one schedule's sleep was split among namespaces from some time on.
type split struct {
	schedule string
	at       time.Time
	dryRun   bool
	parts    history.Split
	// inferred is true if no evaluation of that time was seen. It then never replaces what the history says.
	inferred bool
}

func (s split) fits(t v1alpha1.Transition) bool {
	return s.dryRun == t.DryRun && s.parts.AddsUpTo(t.Asleep)
}

// splitter finds the split for each of a schedule's transitions. Status has only their
// totals, since 50 transitions with 1,000 namespaces each would not fit in an object.
type splitter struct {
	// sightings are the recent evaluations that showed a new split, oldest first.
	sightings []split
	// waiting are the transitions that no evaluation has followed yet.
	waiting []v1alpha1.Transition
	// told is the last split that was handed on.
	told split
}

func (s *splitter) see(taken *evaluate.Evaluation, schedule *decide.Schedule) {
	scheduleProgress := taken.ScheduleProgress(schedule.Name)
	if scheduleProgress.Incomplete {
		return
	}
	seen := split{schedule: schedule.Name, at: taken.Time.Truncate(time.Second), dryRun: schedule.Source.Spec.DryRun, parts: history.Split{}}
	for namespace, asleep := range scheduleProgress.AsleepIn {
		seen.parts[namespace] = history.PartOf(taken.Config.Team(namespace), asleep)
	}
	if n := len(s.sightings); n == 0 || s.sightings[n-1].dryRun != seen.dryRun || !maps.Equal(s.sightings[n-1].parts, seen.parts) {
		s.sightings = append(slices.Delete(s.sightings, 0, max(0, n+1-maxSightings)), seen)
	}
}

// settle returns the splits that have become known. last is the schedule's latest transition.
func (s *splitter) settle(last v1alpha1.Transition, team func(namespace string) string) (found []split) {
	if len(s.sightings) == 0 {
		return nil
	}
	for i, transition := range s.waiting {
		if matched, ok := s.match(transition, s.waiting[i+1:], team); ok {
			found, s.told = append(found, matched), matched
		}
	}
	s.waiting = nil
	for len(s.sightings) > 1 && s.sightings[1].at.Before(last.Time.Time) {
		s.sightings = slices.Delete(s.sightings, 0, 1)
	}
	// The split can change while the total stays, as when a namespace goes to another team.
	now := s.sightings[len(s.sightings)-1]
	if len(now.parts) > 0 && now.fits(last) && (s.told.inferred || !maps.Equal(now.parts, s.told.parts)) {
		if now.at.Before(last.Time.Time) {
			now.at = last.Time.Time
		}
		found, s.told = append(found, now), now
	}
	return found
}

func (s *splitter) match(t v1alpha1.Transition, later []v1alpha1.Transition, team func(string) string) (split, bool) {
	at := t.Time.Time
	if t.Asleep.Workloads == 0 {
		return split{}, false
	}
	next := len(s.sightings) // the first sighting after the transition's second
	for next > 0 && s.sightings[next-1].at.After(at) {
		next--
	}
	for _, seen := range slices.Backward(s.sightings[:next]) {
		if seen.fits(t) {
			seen.at = at
			return seen, true
		}
		if seen.at.Before(at) {
			break
		}
	}
	// After a restart, what sleeps now speaks for the transition that is still in force, and for no older one.
	if next < len(s.sightings) {
		if seen := s.sightings[next]; seen.fits(t) && (len(later) == 0 || !later[0].Time.Time.Before(seen.at)) {
			seen.at, seen.inferred = at, true
			return seen, true
		}
	}
	// A local schedule puts nothing to sleep outside its own namespace.
	schedule := s.sightings[0].schedule
	if namespace, _, local := strings.Cut(schedule, "/"); local {
		return split{schedule, at, t.DryRun, history.Split{namespace: history.PartOf(team(namespace), t.Asleep)}, true}, true
	}
	return split{}, false
}
