// Package evaluate looks once at every workload and node pool. It adds what
// no single object can tell: who follows whom, whose turn it is to wake, and how
// far each schedule has come.
package evaluate

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/evaluate/needs"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Workload is an object with what the controller knows of its past.
type Workload struct {
	*sleeprule.Object
	Memory sleeprule.Memory
	// Failure is why the last write failed.
	Failure *v1alpha1.Problem
	// Notice is a warning that a write left behind.
	Notice *v1alpha1.Problem
}

// Inputs are all that an evaluation looks at.
type Inputs struct {
	Config *decide.Config
	// Workloads that come in the order of their namespaces, and as they did for Previous, cost the least.
	Workloads []Workload
	// KindProblems are the kinds that cannot be listed.
	KindProblems []KindProblem
	// Listing are the kinds whose first list has not ended.
	Listing []schema.GroupKind
	// Pools is nil until the node pools have been looked for.
	Pools *Pools
	// Wakers is nil outside the controller, where nothing waits for them.
	Wakers *Wakers
	// Databases is nil until their records have been read. Till then the schedules' status stands in.
	Databases *Databases
	// Cluster is what runs. It is nil where that was not read.
	Cluster *placement.Cluster
	// Previous is the last evaluation, if there was one.
	Previous *Evaluation
}

// KindProblem says why the objects of a kind are unknown.
type KindProblem struct {
	Rule *sleeprule.Rule
	// Absent is true if the cluster has no such kind.
	Absent  bool
	Message string
	// Failed is true if the API server did not answer for it, so that any of its objects may be asleep.
	Failed bool
}

// Evaluation is the state of everything at one time. It never changes.
type Evaluation struct {
	Config *decide.Config
	Time   time.Time
	// Workloads are all that were looked at, by namespace.
	Workloads []Workload
	// Due lists the workloads that need a write, or whose Memory has changed.
	Due []Due
	// Next is when to look again at the latest, or zero.
	Next time.Time

	listing []schema.GroupKind
	results []namespaceResult
	pools   *Pools
	cluster *placement.Cluster
	// anchors are the cluster's. They are part of the verdicts, so no result outlasts a change of them.
	anchors  map[target.Ref]string
	stranded []*placement.Pod
	// troubles go by namespace, and then by the workload whose pods have them.
	troubles     map[string]map[target.Ref]placement.Trouble
	databases    databases
	demand       *demand.Demand
	dependencies *dependencies
	dryRun       *Evaluation
	bySchedule   map[string]*ScheduleProgress
	wakeStarts   map[namespaceWake]time.Time
	relations    relations
	// namespaces is nil unless some hook sends messages about namespaces.
	namespaces map[string]*namespaceState
	// isDryRun is true for the evaluation that DryRun returns.
	isDryRun bool
	// busy counts the workloads that have a write ahead.
	busy int
}

// Due is a workload with its next action.
type Due struct {
	*Workload
	Action sleeprule.Action
	// HeldBack is true for a wake that waits for a database or a need. Plan names all that a step waits for.
	HeldBack bool
}

// Plan is the verdict on one workload, and the step that follows from it.
type Plan struct {
	Verdict decide.Verdict
	Step    sleeprule.Step
	// Waiting says what the step must wait for, if anything.
	Waiting string
}

// Evaluate evaluations the inputs.
func Evaluate(in Inputs, now time.Time) *Evaluation {
	if in.Cluster != nil && in.Cluster.Listing {
		in.Listing = append(slices.Clip(in.Listing), placement.PodKind)
	}
	s := &Evaluation{
		Config: in.Config, Time: now, Workloads: in.Workloads, Next: in.Config.NextEdge(now),
		listing: sortedKinds(in.Listing), busy: len(in.Listing), databases: knownDatabases(in), pools: in.Pools, cluster: in.Cluster,
		demand: demand.New(), bySchedule: make(map[string]*ScheduleProgress, len(in.Config.Schedules)),
		relations: relations{unknown: unknownKinds(in)},
	}
	if in.Cluster != nil {
		s.anchors = in.Cluster.Anchors()
	}
	previous := cmp.Or(in.Previous, &Evaluation{})
	s.findTroubles(previous)
	s.split(previous)
	s.linkNamespaces(in.Wakers, previous)
	s.startNamespaces()
	for _, schedule := range in.Config.Schedules {
		scheduleProgress := newScheduleProgress(schedule, in)
		scheduleProgress.startWake(in, now)
		s.bySchedule[schedule.Name] = scheduleProgress
	}
	s.findAll(previous)
	s.finishNamespaces(in.Previous)
	s.stranded = s.findStranded()
	s.countPools()
	s.countDatabases()
	s.holdBack()
	s.countOnDemand(in.Wakers)
	s.finishDryRuns()
	s.finishDependencies()
	for _, scheduleProgress := range s.bySchedule {
		s.finish(scheduleProgress)
		s.timeWake(scheduleProgress, in.Previous)
		s.Next = window.Soonest(s.Next, scheduleProgress.nextTimeout(now))
	}
	s.timeWaits(previous)
	s.listDue()
	return s
}

// isCounted is false for a workload that is going, and for an owned one, which is only looked at for its owner's sake.
func (e *Evaluation) isCounted(w Workload) bool {
	return !w.Deleting && w.Owner == "" && w.Rule.Companion == nil && !e.Config.Terminating(w.Namespace)
}

// Plan returns what to do with a workload, which may have changed since the
// evaluation. The verdict is that of the evaluation's time, so that it agrees with what each write waits for.
func (e *Evaluation) Plan(workload Workload, now time.Time) Plan {
	d := e.decide(workload, now)
	verdict, step := d.verdict, d.step
	plan := Plan{Verdict: verdict, Step: step}
	if step.Action == sleeprule.Sleep || step.Action == sleeprule.Wake {
		plan.Waiting = e.waitingForRelation(workload, step.Action, now)
	}
	switch scheduleProgress, scaled := e.bySchedule[verdict.Schedule], e.relations.scaled(workload.Object); {
	case plan.Waiting != "" || workload.Rule.IdleAtZero: // an autoscaler's bounds start and stop no pod
	case step.Action == sleeprule.Sleep:
		plan.Waiting = e.waitingForNeedy(e.classOf(workload.Object))
	case verdict.Reason == decide.ReasonBrake: // the way out must not depend on anything else working
	case step.Action == sleeprule.Wake && scheduleProgress != nil:
		support := e.waitingForSupport(workload.Namespace, e.classOf(workload.Object), verdict)
		plan.Waiting = cmp.Or(e.waitingForPool(scaled, verdict), support, e.waitingForTurn(workload.Object, verdict))
	}
	return plan
}

// waitingForSupport names the database, or else the need, that a wake waits for.
// A wake without a schedule, or by the brake, waits for neither.
func (e *Evaluation) waitingForSupport(namespace string, class *needs.Class, verdict decide.Verdict) string {
	if e.bySchedule[verdict.Schedule] == nil || verdict.Reason == decide.ReasonBrake {
		return ""
	}
	if verdict.Reason == decide.ReasonInvalidLocal { // its needs are only a guess, which keeps them awake and must hold up nothing
		return e.WaitingForDatabase(verdict)
	}
	need, _ := e.waitingForNeed(namespace, class, verdict)
	return cmp.Or(e.WaitingForDatabase(verdict), need)
}

// decision is a verdict and the step that follows from it.
type decision struct {
	verdict decide.Verdict
	step    sleeprule.Step
	// asleep is also true for a workload that sleeps on another's verdict.
	asleep bool
}

func (e *Evaluation) decide(workload Workload, now time.Time) decision {
	verdict := e.Verdict(workload.Object, e.Time)
	if e.Config.Terminating(workload.Namespace) || workload.Target != nil && slices.Contains(e.listing, workload.Target.Kind) {
		return decision{verdict, sleeprule.Step{Memory: workload.Memory}, verdict.Asleep}
	}
	want := e.want(workload.Object, verdict, now)
	return decision{verdict, sleeprule.Next(e.relations.judged(workload.Object), want, workload.Memory, now), want.Asleep}
}

// Schedule returns the verdict on a schedule as a whole. One whose own
// hours ask for sleep is still awake if every one of its workloads is kept so.
func (e *Evaluation) Schedule(schedule *decide.Schedule) decide.Verdict {
	verdict, t := e.Config.Schedule(schedule, e.Time), e.bySchedule[schedule.Name]
	if !verdict.Asleep || t.wantedAsleep > 0 || t.keptBy == nil {
		return verdict
	}
	if verdict = *t.keptBy; verdict.Reason == decide.ReasonNeeded {
		verdict.Message = "its workloads are needed by others that are awake"
	}
	return verdict
}

// ScheduleProgress returns how far a valid schedule has come, or nil.
func (e *Evaluation) ScheduleProgress(schedule string) *ScheduleProgress {
	return e.bySchedule[schedule]
}

// Settled reports whether everything that can be done now has been done.
func (e *Evaluation) Settled() bool {
	if e.busy > 0 || e.pools == nil || !e.databasesSettled() {
		return false
	}
	return !slices.ContainsFunc(e.pools.Pools, func(pool Pool) bool { return e.poolProgress(pool) != settled && pool.Problem == nil })
}

// Sleeper is a workload that has a saved record.
type Sleeper struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Schedule is the one that started the sleep.
	Schedule string `json:"schedule,omitempty"`
	// SavedSize is what a wake restores, for a kind that has a size.
	SavedSize *int64 `json:"savedSize,omitempty"`
	// RunningPods counts the pods that should be gone and are not.
	RunningPods int64 `json:"runningPods,omitempty"`
	// Error says why the record cannot be used, or why the last write failed.
	Error string `json:"error,omitempty"`
}

// Sleepers lists the workloads that have a saved record, in order.
func (e *Evaluation) Sleepers() []Sleeper {
	var sleepers []Sleeper
	for _, workload := range e.Workloads {
		sleeper := Sleeper{Kind: workload.Kind.Kind, Namespace: workload.Namespace, Name: workload.Name}
		switch {
		case workload.RecordErr != nil:
			sleeper.Error = unreadable(workload.Object).Message
		case workload.Record == nil:
			continue
		default:
			sleeper.Schedule = workload.Record.Schedule
			if size, ok := workload.AwakeSize(); ok {
				sleeper.SavedSize = &size
			}
			sleeper.RunningPods = e.relations.surplus(workload.Object).pods
			if workload.Failure != nil {
				sleeper.Error = workload.Failure.Message
			}
		}
		sleepers = append(sleepers, sleeper)
	}
	slices.SortFunc(sleepers, func(a, b Sleeper) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return sleepers
}

// Find returns the workload that a reference names.
func (e *Evaluation) Find(ref target.Ref) (Workload, bool) {
	workloads := e.relations.namespaceResult(ref.Namespace).workloads
	if index := slices.IndexFunc(workloads, func(w Workload) bool { return w.Ref == ref }); index >= 0 {
		return workloads[index], true
	}
	return Workload{}, false
}

// EvaluateOnce evaluations objects that were just listed, outside the controller.
func EvaluateOnce(cfg *decide.Config, objects []*sleeprule.Object, now time.Time) *Evaluation {
	return EvaluateListed(cfg, objects, nil, nil, now)
}

// EvaluateListed is Look for a caller who may not list some kinds, or who has read what runs.
func EvaluateListed(
	cfg *decide.Config, objects []*sleeprule.Object, forbidden []*sleeprule.Rule, cluster *placement.Cluster, now time.Time,
) *Evaluation {
	in := Inputs{
		Config: cfg, Workloads: make([]Workload, len(objects)), Cluster: cluster, Pools: &Pools{},
		Databases: DatabasesInStatus(cfg.Inputs.Schedules),
	}
	for i, object := range objects {
		in.Workloads[i].Object = object
	}
	for _, rule := range forbidden {
		// What this caller may not see does not block the controller's sleeps.
		if rule.Kind != sleeprule.StatefulSet && rule.Companion == nil {
			in.KindProblems = append(in.KindProblems, KindProblem{Rule: rule, Message: "you may not list it"})
		}
	}
	return Evaluate(in, now)
}
