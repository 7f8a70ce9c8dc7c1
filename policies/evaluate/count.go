package evaluate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// share is one namespace's part of a Tally, which describes the fields.
type share struct {
	schedule *decide.Schedule
	counts   v1alpha1.WorkloadCounts
	asleep   v1alpha1.Capacity
	removals []removal
	problems []v1alpha1.Problem

	sleeping, waking, wantedAsleep, toSleep, stopping int

	keptAwake  bool
	keptBy     *decide.Verdict
	recovering []recovery
	unready    map[int]*sleeprule.Object
}

// count adds a workload to the shares of the schedules that have a say in it.
func (f finder) count(w Workload, d decision) {
	verdict, step := d.verdict, d.step
	scaled := f.relations.scaled(w.Object)
	if scaled != w.Object && scaled.Record == nil && step.Action == sleeprule.Sleep && w.Failure == nil {
		w.Failure = f.relations.namespaceResult(w.Namespace).targets[scaled.Ref].Failure // it waits for that write
	}
	if step.Action != sleeprule.None && w.Failure == nil {
		f.namespaceCounts.busy++
	}
	schedules := verdict.Selecting
	if len(schedules) == 0 && w.Record != nil {
		// The schedule that let go of a sleeping workload still answers for its wake.
		if schedule := f.Config.Named(w.Record.Schedule); schedule != nil {
			schedules = []*decide.Schedule{schedule}
		}
		f.expiry = f.Time // the namespace's config key does not cover that schedule
	}
	if verdict.Reason == ReasonDelegated {
		f.countDelegated(w.Object)
	}
	deciding := f.bySchedule[verdict.Schedule]
	var pods standing
	switch {
	case deciding == nil || w.RecordErr != nil:
	case verdict.Asleep:
		if pods = f.followSleep(w, step, deciding); pods.asleep {
			f.shareOf(deciding.schedule).addAsleep(w.Object, step)
		}
	default:
		if pods = f.followWake(w, step, deciding); pods.unready {
			put(&f.shareOf(deciding.schedule).unready, deciding.level(w.Object, scaled), w.Object)
		}
	}
	f.noteNamespace(w, d, pods)
	f.noteTended(w, d, pods)
	problem := cmp.Or(problemOf(w, verdict, step), f.blockedProblem(w.Object, d), pods.problem, w.Notice)
	if !w.Rule.IdleAtZero {
		f.noteProgress(scaled, f.progressOf(w, step, pods))
	}
	for _, schedule := range schedules {
		f.shareOf(schedule).count(w, d, pods)
		if problem != nil {
			f.report(schedule, *problem)
		}
	}
}

// put makes a map only once it has an entry, as most of a namespace's never do.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// countDelegated names a workload that its schedules want asleep, and that stays up with the object that it is left to.
func (f finder) countDelegated(o *sleeprule.Object) {
	own := f.wanted(o, f.Time)
	if size, _ := o.Size(); !own.Asleep || size <= int64(own.Size) {
		return
	}
	ref, sizeOwner := f.relations.sizeOwner(o)
	why := "turndown may not list that kind: add the all-kinds component, and select the kind"
	if sizeOwner != nil {
		verdict := f.Verdict(sizeOwner.Object, f.Time)
		if why = verdict.Message; verdict.Asleep || verdict.Reason == ReasonDelegated {
			return
		}
	}
	for _, schedule := range own.Selecting {
		f.report(schedule, v1alpha1.Problem{
			Object: o.String(), Reason: string(ReasonDelegated), Warning: true,
			Message: "stays awake: its size is left to " + ref.String() + ", which does not sleep: " + why,
		})
	}
}

// blockedProblem names a workload whose sleep or wake is blocked for a cause of its own.
func (e *Evaluation) blockedProblem(o *sleeprule.Object, d decision) *v1alpha1.Problem {
	if why := e.waitingForUpkeep(o); why != "" && d.step.Action == sleeprule.Wake && len(e.listing) == 0 {
		return &v1alpha1.Problem{Object: o.String(), Reason: "WakeBlocked", Message: "its wake waits for " + why, Warning: true}
	}
	if why := e.blockedByUpkeep(o); why != "" && why == d.verdict.Blocked && d.step.State != sleeprule.Asleep && len(e.listing) == 0 {
		working := e.relations.unfinished(o, func(*sleeprule.Object) bool { return true }) != nil
		return &v1alpha1.Problem{Object: o.String(), Reason: "SleepBlocked", Message: "stays awake while " + why, Warning: working}
	}
	if d.verdict.Blocked != blockedByStatefulSets || d.step.State == sleeprule.Asleep || slices.Contains(e.listing, sleeprule.StatefulSet) {
		return nil
	}
	return &v1alpha1.Problem{Object: o.String(), Reason: "SleepBlocked", Message: "stays awake while " + d.verdict.Blocked}
}

func (s *share) count(w Workload, d decision, pods standing) {
	verdict, step := d.verdict, d.step
	s.noteVerdict(verdict)
	if step.Action == sleeprule.Sleep && w.Failure == nil {
		s.toSleep++
	}
	if pods.stopping {
		s.stopping++
	}
	// An autoscaler is part of its target, not a workload of its own.
	counted := len(verdict.Selecting) > 0 && !w.Rule.IdleAtZero
	switch {
	case counted && verdict.Protected():
		s.counts.Protected++
	case counted:
		s.counts.Selected++
		if pods.asleep {
			s.counts.Asleep++
		}
	}
	switch {
	case step.Action == sleeprule.Wake:
		s.waking++
	case w.Failure != nil:
	case step.Action != sleeprule.None && d.asleep, pods.stopping:
		s.sleeping++
	case step.Action != sleeprule.None:
		s.waking++
	case pods.recovery != nil:
		s.recovering = append(s.recovering, *pods.recovery)
	}
}

func (s *share) addAsleep(o *sleeprule.Object, step sleeprule.Step) {
	if o.Record == nil || step.State != sleeprule.Asleep || o.Rule.IdleAtZero {
		return
	}
	size, _ := o.Size()
	awakeSize, _ := o.AwakeSize()
	s.addCapacity(o, max(0, awakeSize-size))
}

// addCapacity adds a workload of which that many pods are gone.
func (s *share) addCapacity(o *sleeprule.Object, pods int64) {
	awake, _ := o.AwakeSize()
	s.removals = append(s.removals, removal{o, awake - pods})
	s.asleep.Workloads++
	s.asleep.MilliCPU += pods * o.PodCPU
	s.asleep.MemoryBytes += pods * o.PodMemory
}

// noteVerdict keeps what Evaluation.Schedule and the hooks need to know of one workload.
func (s *share) noteVerdict(verdict decide.Verdict) {
	switch {
	case verdict.Asleep:
		s.wantedAsleep++
	case verdict.KeptAwake() || s.schedule.Source.IsLocal() && verdict.OutranksHours():
		s.keptAwake = s.keptAwake || verdict.KeptAwake()
		if comesFirst(&verdict, s.keptBy) {
			s.keptBy = new(verdict)
		}
	}
}

func problemOf(w Workload, verdict decide.Verdict, step sleeprule.Step) *v1alpha1.Problem {
	switch {
	case w.RecordErr != nil:
		return unreadable(w.Object)
	case w.Failure != nil && step.Action != sleeprule.None:
		return w.Failure
	case verdict.Reason == ReasonLeftFlux:
		return &v1alpha1.Problem{Object: w.String(), Reason: string(verdict.Reason), Message: verdict.Message, Warning: true}
	case step.State == sleeprule.Contested:
		manager := cmp.Or(step.Raises.By, "an unknown field manager")
		return &v1alpha1.Problem{
			Object: w.String(), Reason: "Contested",
			Message: fmt.Sprintf("raised %d times, last by %s, so it is left awake for this sleep: %s",
				step.Raises.Count, manager, sleeprule.Cure(manager)),
		}
	case verdict.Reason == decide.ReasonBackend || verdict.Reason == decide.ReasonVolumes ||
		verdict.Reason == decide.ReasonNoWayBack || verdict.Reason == decide.ReasonCannotSleep:
		return &v1alpha1.Problem{Object: w.String(), Reason: string(verdict.Reason), Message: "stays awake: " + verdict.Message, Warning: true}
	}
	return nil
}

func unreadable(o *sleeprule.Object) *v1alpha1.Problem {
	return &v1alpha1.Problem{
		Object: o.String(), Reason: "UnreadableRecord",
		Message: fmt.Sprintf("left as it is, since its saved record cannot be used (%v): set its size by hand and remove the annotation %s",
			o.RecordErr, v1alpha1.SavedAnnotation),
	}
}
