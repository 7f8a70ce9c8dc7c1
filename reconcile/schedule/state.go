package schedule

import (
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// overwriteRetry spaces the writes that only put back a status which another writer keeps replacing.
var overwriteRetry = backoff.Exponential{First: time.Second, Max: 5 * time.Minute}

// lastStatus is a status that may be ahead of the stored one, so that a write can be put off without losing a transition.
type lastStatus struct {
	mu           sync.Mutex
	uid          types.UID
	status, sent v1alpha1.ScheduleStatus
	// sentAt and sentVersion are the time and the result of our last write.
	sentAt      time.Time
	sentVersion string
	outlook     outlook
	// status was worked out from the snapshot of this number, and this version of the schedule.
	snapshot uint64
	version  string
	// scheduleProgress is that snapshot's, and draftedAt is the time of the last one for which status was really worked out.
	scheduleProgress *evaluate.ScheduleProgress
	draftedAt        time.Time
	// stored is true once status needs no write.
	stored bool
	// overwritten is true while the stored status is another writer's, and rewrites counts how often we have replaced one.
	overwritten bool
	rewrites    int
}

// redraftAfter is how often a status is worked out though nothing has changed, for what depends on the clock alone.
const redraftAfter = time.Minute

// passOver moves on to a snapshot that says nothing new of the schedule, or else returns false.
func (s *lastStatus) passOver(live *v1alpha1.TurndownSchedule, latest *state.Snapshot) bool {
	if !s.mu.TryLock() { // a write is under way
		return false
	}
	defer s.mu.Unlock()
	schedule, scheduleProgress := latest.Config.Named(live.ID()), latest.ScheduleProgress(live.ID())
	if !s.stored || s.version != live.ResourceVersion || schedule == nil || s.snapshot > latest.Number ||
		latest.Time.Sub(s.draftedAt) >= redraftAfter || !s.outlook.isCurrent(latest, schedule) ||
		!reflect.DeepEqual(s.scheduleProgress, scheduleProgress) {
		return false
	}
	s.snapshot, s.scheduleProgress = latest.Number, scheduleProgress
	return true
}

// catchUp works out the status anew, unless neither the schedule nor the evaluation has changed.
func (s *lastStatus) catchUp(live *v1alpha1.TurndownSchedule, latest *state.Snapshot) {
	if s.snapshot == latest.Number && s.version == live.ResourceVersion {
		return
	}
	s.snapshot, s.version = latest.Number, live.ResourceVersion
	s.scheduleProgress, s.draftedAt = latest.ScheduleProgress(live.ID()), latest.Time
	theirs := withoutHooks(live.Status)
	// The cache may still show one of our own earlier writes. Versions that do not compare count as newer.
	order, err := resourceversion.CompareResourceVersion(live.ResourceVersion, s.sentVersion)
	s.overwritten = (err != nil || order > 0) && !equality.Semantic.DeepEqual(theirs, s.sent)
	s.status = nextStatus(live, s.status, latest, &s.outlook)
	if s.overwritten && agree(theirs, s.status) {
		// Taking over its timestamps leaves two writers who agree nothing to fight about.
		s.status, s.sent, s.overwritten = nextStatus(live, theirs, latest, &s.outlook), theirs, false
		s.rewrites++
	}
	s.stored = !s.overwritten && reflect.DeepEqual(s.status, s.sent)
}

func agree(a, b v1alpha1.ScheduleStatus) bool {
	return a.Phase == b.Phase && a.ObservedGeneration == b.ObservedGeneration
}

// yieldUntil is the earliest time for the next write. A new phase or generation never waits.
func (s *lastStatus) yieldUntil() time.Time {
	if !agree(s.status, s.sent) {
		return time.Time{}
	}
	return s.sentAt.Add(overwriteRetry.After(s.rewrites))
}

func (s *lastStatus) wrote(version string, now time.Time) {
	switch {
	case !agree(s.status, s.sent), now.Sub(s.sentAt) > 2*overwriteRetry.Max:
		s.rewrites = 0
	case s.overwritten:
		s.rewrites++
	}
	s.sent, s.sentAt, s.sentVersion, s.overwritten = s.status, now, version, false
}

func withoutHooks(status v1alpha1.ScheduleStatus) v1alpha1.ScheduleStatus {
	status.Hooks = nil
	return status
}

// onlyProgress reports whether the unwritten change will soon be overtaken, and so can wait.
func (s *lastStatus) onlyProgress() bool {
	return s.status.Workloads.Pending > 0 && s.status.ObservedGeneration == s.sent.ObservedGeneration &&
		(s.status.Phase == s.sent.Phase || inProgress(s.status.Phase))
}

// phaseSentAt is the time of the last write if that told of the present phase, and otherwise zero.
func (s *lastStatus) phaseSentAt() time.Time {
	if s.status.Phase != s.sent.Phase {
		return time.Time{}
	}
	return s.sentAt
}
