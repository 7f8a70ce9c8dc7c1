package schedule

import (
	"reflect"
	"slices"
	"sync"
	"time"
	"weak"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/survey"
)

// state is a status that may be ahead of the stored one, so that a write can be put off without losing a transition.
type state struct {
	mu           sync.Mutex
	uid          types.UID
	status, sent v1alpha1.ScheduleStatus
	sentAt       time.Time
	outlook      outlook
	// known are the versions that the stored object has had by our last write. Another one may have lost our status.
	known []string
	// status was worked out from this survey and this version of the schedule. The pointer
	// is weak, or a thousand schedules would each keep a survey of their own in memory.
	survey  weak.Pointer[survey.Survey]
	version string
	// stored is true once status needs no write.
	stored bool
}

// catchUp works out the status anew, unless neither the schedule nor the survey has changed.
func (s *state) catchUp(live *v1alpha1.TurndownSchedule, latest *survey.Survey) {
	if s.survey == weak.Make(latest) && s.version == live.ResourceVersion {
		return
	}
	s.survey, s.version = weak.Make(latest), live.ResourceVersion
	s.status = nextStatus(live, s.status, latest, &s.outlook)
	s.stored = reflect.DeepEqual(s.status, s.sent) &&
		(slices.Contains(s.known, live.ResourceVersion) || equality.Semantic.DeepEqual(withoutHooks(live.Status), s.status))
}

func withoutHooks(status v1alpha1.ScheduleStatus) v1alpha1.ScheduleStatus {
	status.Hooks = nil
	return status
}

// onlyProgress reports whether the unwritten change will soon be overtaken, and so can wait.
func (s *state) onlyProgress() bool {
	return s.status.Workloads.Pending > 0 && s.status.ObservedGeneration == s.sent.ObservedGeneration &&
		(s.status.Phase == s.sent.Phase || inProgress(s.status.Phase))
}
