package evaluate

import (
	"cmp"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// ScheduleProgress is how far one schedule has come.
type ScheduleProgress struct {
	Counts v1alpha1.WorkloadCounts
	// Asleep is what sleeps on this schedule's account.
	Asleep v1alpha1.Capacity
	// AsleepIn is the workloads' part of that, by namespace. For a dry run, both are what would sleep.
	AsleepIn map[string]v1alpha1.Capacity
	// KeptAwake is true while local hours, a need or use want any of its workloads awake.
	KeptAwake bool
	Pools     []v1alpha1.NodePoolStatus
	Databases []v1alpha1.DatabaseStatus
	// Problems are sorted, failures first.
	Problems []v1alpha1.Problem
	// Sleeping and Waking count the workloads, pools and databases that are on their way.
	Sleeping, Waking int
	// Incomplete is true until the schedule's kinds have been listed and its node pools looked for.
	Incomplete bool
	// Unknown is true while the API server does not answer for one of its kinds.
	Unknown bool
	// Searching is true while a sleep may yet find more node pools or databases than those above.
	Searching bool
	// WakeStartedAt is set while a wake is under way.
	WakeStartedAt time.Time
	// LastWake is how long the last wake that this controller saw took.
	LastWake time.Duration

	schedule  *decide.Schedule
	stopwatch stopwatch
	// removals are the workloads behind Asleep, in a list for each namespace.
	removals [][]removal
	// wantedAsleep counts the workloads that should sleep, and toSleep those of them that are yet to be written.
	wantedAsleep, toSleep int
	// stopping counts those that have been written, and still have pods.
	stopping int
	// keptBy is the verdict on a workload that is awake whatever the schedule's own hours say.
	keptBy *decide.Verdict
	// recovering are the woken workloads that were ready before their sleep, and are not ready yet.
	recovering []recovery
	// resumed is what status says of the time before this controller, until every workload has been seen.
	resumed *resumption
	// listing is true while some of the schedule's workloads may be unknown.
	listing bool
	// unready has, for each level of the order, a workload that is not ready.
	unready []*sleeprule.Object
	// wakingPools are those that workloads may wait for, and upPools the others.
	wakingPools, upPools []Pool
	// wakingDatabase names one that workloads may wait for.
	wakingDatabase string
	// heldBack is true while workloads wait for a database, and heldBackUntil is when they last did.
	heldBack      bool
	heldBackUntil time.Time
}

func newScheduleProgress(schedule *decide.Schedule, in Inputs) *ScheduleProgress {
	t := &ScheduleProgress{schedule: schedule, unready: make([]*sleeprule.Object, len(schedule.Order)+levelsAfterOrder)}
	if schedule.Workloads == nil || schedule.Source.Spec.Disabled {
		return t
	}
	named := !schedule.WholeCluster && len(schedule.Source.Spec.Workloads.Kinds) > 0
	t.listing = slices.ContainsFunc(in.Listing, schedule.Workloads.Kinds.Match)
	t.Incomplete = t.listing || slices.Contains(in.Listing, placement.PodKind)
	for _, kind := range in.KindProblems {
		t.Unknown = t.Unknown || kind.Failed && schedule.Workloads.Kinds.Match(kind.Rule.Kind)
		// Few clusters have every default kind, so only one that is named is missed.
		if schedule.Workloads.Kinds.Match(kind.Rule.Kind) && (named || !kind.Absent) {
			t.Problems = append(t.Problems, v1alpha1.Problem{
				Object: kind.Rule.Kind.String(), Reason: "KindUnavailable", Message: kind.Message, Warning: kind.Absent,
			})
		}
	}
	return t
}

// add takes in one namespace's share.
func (p *ScheduleProgress) add(namespace string, own *share) {
	p.Counts.Selected += own.counts.Selected
	p.Counts.Protected += own.counts.Protected
	p.Counts.Asleep += own.counts.Asleep
	if own.asleep.Workloads > 0 {
		if p.AsleepIn == nil {
			p.AsleepIn = map[string]v1alpha1.Capacity{}
		}
		p.AsleepIn[namespace], p.removals = own.asleep, append(p.removals, own.removals)
		p.Asleep.Workloads += own.asleep.Workloads
		p.Asleep.MilliCPU += own.asleep.MilliCPU
		p.Asleep.MemoryBytes += own.asleep.MemoryBytes
	}
	p.Sleeping, p.Waking = p.Sleeping+own.sleeping, p.Waking+own.waking
	p.wantedAsleep, p.toSleep, p.stopping = p.wantedAsleep+own.wantedAsleep, p.toSleep+own.toSleep, p.stopping+own.stopping
	p.Problems, p.recovering = append(p.Problems, own.problems...), append(p.recovering, own.recovering...)
	if p.KeptAwake = p.KeptAwake || own.keptAwake; own.keptBy != nil && comesFirst(own.keptBy, p.keptBy) {
		p.keptBy = own.keptBy
	}
	for level, unready := range own.unready {
		p.unready[level] = unready
	}
}

// comesFirst picks the same one of several verdicts, in whatever order they come.
func comesFirst(a, b *decide.Verdict) bool { return b == nil || a.Message < b.Message }

// finish adds what depends on the wake's start.
func (e *Evaluation) finish(t *ScheduleProgress) {
	now := e.Time
	// A restart may have come between the last write of a wake and the first word of it in status.
	resumed := t.resumed != nil && t.resumed.waking && len(t.recovering) > 0
	if t.WakeStartedAt.IsZero() && (t.Waking > 0 || resumed) {
		t.WakeStartedAt = now
	}
	inTime := !t.WakeStartedAt.IsZero() && now.Before(t.deadline(t.WakeStartedAt, len(t.unready)-1))
	for _, r := range t.recovering {
		if inTime {
			t.Waking++
		}
		if !inTime || r.late {
			t.Problems = append(t.Problems, e.notReadyProblem(r.object))
		}
	}
	if t.Waking == 0 && !t.WakeStartedAt.IsZero() && !t.listing {
		t.LastWake, t.WakeStartedAt = now.Sub(t.WakeStartedAt), time.Time{}
	}
	t.Counts.Pending = int32(t.Sleeping + t.Waking)
	slices.SortFunc(t.Problems, CompareProblems)
}

// CompareProblems orders problems: failures first, then by object.
func CompareProblems(a, b v1alpha1.Problem) int {
	if a.Warning != b.Warning {
		if a.Warning {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
}
