package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// Explanation is the result of `turndown explain`.
type Explanation struct {
	Object string `json:"object"`
	// State is what the object is, and Wanted what it should be: Awake or Asleep.
	// Until its pods have followed, State is FallingAsleep or Waking, and NotReady once that has failed.
	State  v1alpha1.Phase `json:"state"`
	Wanted v1alpha1.Phase `json:"wanted,omitempty"`
	// Reason is the level of precedence that decides.
	Reason  decide.Reason `json:"reason,omitempty"`
	Message string        `json:"message"`
	// DecidedBy is the schedule, override or policy, with the file and commit that it was applied from.
	DecidedBy string `json:"decidedBy,omitempty"`
	File      string `json:"file,omitempty"`
	Commit    string `json:"commit,omitempty"`
	// Until is when Wanted next changes or, in a grace period, when that ends.
	Until     time.Time `json:"until,omitzero"`
	Schedules []string  `json:"schedules,omitempty"`
	SavedSize *int64    `json:"savedSize,omitempty"`
	// WakeAhead is how early the hours that decide start a wake, as given or as learnt.
	WakeAhead string `json:"wakeAhead,omitempty"`
	// NeededBy is the chain of needs that keeps it awake, nearest first, and Needs are its own.
	NeededBy []string `json:"neededBy,omitempty"`
	Needs    []string `json:"needs,omitempty"`
	// Use is set if its hours have onDemand.
	Use *Use `json:"use,omitempty"`
	// DryRun is set if a dry run selects it.
	DryRun *DryRun `json:"dryRun,omitempty"`
	// Cause is the root of why State is not Wanted, with what to do.
	Cause *cause.Cause `json:"cause,omitempty"`
	// Notes say why State is not Wanted.
	Notes []string `json:"notes,omitempty"`
}

// DryRun is the verdict that an object would have if the dry runs were real.
type DryRun struct {
	Wanted  v1alpha1.Phase `json:"wanted"`
	Reason  decide.Reason  `json:"reason"`
	Message string         `json:"message"`
	Until   time.Time      `json:"until,omitzero"`
}

// Explain says why a workload, a node pool or a database is asleep or awake.
func (c Cluster) Explain(ctx context.Context, namespace, kind, name string) (*Explanation, error) {
	isPool := strings.EqualFold(strings.TrimSuffix(kind, "s"), "NodePool")
	if isPool || IsDatabase(kind) {
		namespace = ""
	}
	view, err := confirmed(ctx, func() (View, error) { return c.Look(ctx, namespace) })
	if err != nil {
		return nil, err
	}
	if isPool {
		return view.ExplainPool(name)
	}
	if IsDatabase(kind) {
		return view.ExplainDatabase(name)
	}
	workload, err := view.Lookup(namespace, c.Kinds(kind), name)
	if err != nil {
		return nil, err
	}
	return view.Explain(workload), nil
}

// Explain says why one of the view's workloads is asleep or awake.
func (view View) Explain(workload evaluate.Workload) *Explanation {
	e := &Explanation{Object: workload.String(), State: v1alpha1.PhaseAwake}
	if size, sized := workload.AwakeSize(); workload.Record != nil {
		e.State = v1alpha1.PhaseAsleep
		if sized {
			e.SavedSize = &size
		}
	}
	if workload.RecordErr != nil {
		e.Notes = append(e.Notes, "its saved record cannot be used: "+workload.RecordErr.Error())
	}
	if view.Access == RecordsOnly {
		e.Message = "you may not read schedules"
		if workload.Record != nil {
			e.Message = "schedule " + workload.Record.Schedule + " put it to sleep; " + e.Message
		}
		e.addPods(view, workload.Object)
		return e
	}
	plan := view.Plan(workload, view.Time)
	e.addStep(plan)
	e.addVerdict(view, func(t time.Time) decide.Verdict { return view.Verdict(workload.Object, t) })
	if plan.Verdict.Reason == evaluate.ReasonDelegated {
		// It should be what the object is that it is left to.
		if keeper, ok := view.SizeOwner(workload.Object); ok {
			keeperAt := func(t time.Time) decide.Verdict { return view.Verdict(keeper, t) }
			e.Wanted, e.Until = phaseOf(keeperAt(view.Time).Asleep), answer.NextChange(keeperAt, view.Time)
		}
		if size, _ := workload.Size(); size > 0 || e.Wanted != v1alpha1.PhaseAsleep {
			e.State = phaseOf(workload.Sleeps())
		} else {
			e.State = v1alpha1.PhaseAsleep
		}
	}
	e.addAnswer(view, workload)
	e.addNeeds(view, plan.Verdict)
	e.Use = view.useOf(workload.Namespace, plan.Verdict.OnDemands())
	e.addDryRun(view, func(dry *evaluate.Evaluation, t time.Time) decide.Verdict { return dry.Verdict(workload.Object, t) })
	return e
}

// addAnswer takes the state of a workload that can sleep, and its cause, from its namespace's answer.
func (e *Explanation) addAnswer(view View, workload evaluate.Workload) {
	e.addPods(view, workload.Object)
	whole := view.answers().Of(workload.Namespace)
	index := slices.IndexFunc(whole.Workloads, func(w answer.Workload) bool { return w.Standing.Workload.Ref == workload.Ref })
	if index < 0 || whole.Workloads[index].State == answer.Unscheduled || e.Reason == evaluate.ReasonDelegated {
		return
	}
	own := whole.Workloads[index]
	e.State, e.Cause = v1alpha1.Phase(own.State), own.Cause
	if own.Cause != nil && own.Cause.Reason == cause.GracePeriod {
		e.Until = own.Next
	}
}

// addPods says what its pods have yet to do.
func (e *Explanation) addPods(view View, object *sleeprule.Object) {
	var note string
	if e.State == v1alpha1.PhaseAsleep {
		var final bool
		if note, final = view.StillRunning(object); note != "" && !final {
			e.State = v1alpha1.PhaseFallingAsleep
		}
	} else {
		note = view.NotReady(object)
	}
	if note != "" && !slices.ContainsFunc(e.Notes, func(other string) bool { return strings.Contains(other, note) }) {
		e.Notes = append(e.Notes, note)
	}
}

func (e *Explanation) addNeeds(view View, verdict decide.Verdict) {
	e.NeededBy = chain(verdict.NeededBy)
	for _, schedule := range verdict.Selecting {
		for _, need := range schedule.Needs {
			if !verdict.Protected() && view.Config.Allows(need) && !slices.Contains(e.Needs, need.String()) {
				e.Needs = append(e.Needs, need.String())
			}
		}
	}
}

// chain follows a need to the workloads that are awake for a reason of their own.
func chain(cause *decide.Cause) (links []string) {
	for ; cause != nil; cause = cause.Verdict.NeededBy {
		if cause.Elsewhere() {
			return append(links, "something in another namespace")
		}
		link := "schedule " + cause.Need.Schedule.Name + " in namespace " + cause.Namespace
		if cause.Verdict.Reason != decide.ReasonNeeded {
			return append(links, link+", which is awake: "+cause.Verdict.Message)
		}
		links = append(links, link+", which is needed in turn")
	}
	return links
}

func (e *Explanation) addDryRun(view View, verdictIn func(*evaluate.Evaluation, time.Time) decide.Verdict) {
	dry := view.DryRun()
	if dry == nil {
		return
	}
	verdictAt := func(t time.Time) decide.Verdict { return verdictIn(dry, t) }
	verdict := verdictAt(view.Time)
	if slices.ContainsFunc(verdict.Selecting, isDryRun) || verdict.Reason != e.Reason {
		e.DryRun = &DryRun{phaseOf(verdict.Asleep), verdict.Reason, verdict.Message, answer.NextChange(verdictAt, view.Time)}
	}
}

func isDryRun(schedule *decide.Schedule) bool { return schedule.Source.Spec.DryRun }

func (e *Explanation) addStep(plan evaluate.Plan) {
	step := plan.Step
	if plan.Verdict.Asleep {
		e.State = phaseOf(step.State == sleeprule.Asleep)
	}
	switch {
	case step.State == sleeprule.Reprieved && step.Until.IsZero():
		e.Notes = append(e.Notes, "it was created or raised in mid-sleep, and no sleep moment follows")
	case step.State == sleeprule.Reprieved:
		e.Notes = append(e.Notes, "it was created or raised in mid-sleep, so its grace period lasts until "+When(step.Until))
	case plan.Waiting != "":
		e.Notes = append(e.Notes, "it waits for "+plan.Waiting)
	}
}

func (e *Explanation) addVerdict(view View, verdictAt func(time.Time) decide.Verdict) {
	verdict := verdictAt(view.Time)
	e.Wanted, e.Reason, e.Message = phaseOf(verdict.Asleep), verdict.Reason, verdict.Message
	e.Until = answer.NextChange(verdictAt, view.Time)
	if verdict.Reason == decide.ReasonWindow || verdict.Reason == decide.ReasonHoliday || verdict.Reason == decide.ReasonOutsideWindow {
		e.WakeAhead = leadOf(view.Config.Named(verdict.Schedule))
	}
	if verdict.Blocked != "" {
		e.Notes = append(e.Notes, "no sleep starts: "+verdict.Blocked)
	}
	if kind, source := verdict.Source(); source != nil {
		e.setSource(kind, source)
	}
	for _, schedule := range verdict.Selecting {
		e.Schedules = append(e.Schedules, schedule.Name)
	}
	for _, problem := range view.problems {
		if problem.Object == e.Object && !slices.Contains(e.Notes, problem.Message) {
			e.Notes = append(e.Notes, problem.Message)
		}
	}
}

func (e *Explanation) setSource(kind string, source metav1.Object) {
	e.DecidedBy = kind + "/" + strings.TrimPrefix(source.GetNamespace()+"/"+source.GetName(), "/")
	e.File, e.Commit = source.GetAnnotations()[v1alpha1.SourceAnnotation], source.GetAnnotations()[v1alpha1.RevisionAnnotation]
}

func phaseOf(asleep bool) v1alpha1.Phase {
	if asleep {
		return v1alpha1.PhaseAsleep
	}
	return v1alpha1.PhaseAwake
}

// ExplainPool says why a node pool is asleep or awake.
func (view View) ExplainPool(name string) (*Explanation, error) {
	for _, schedule := range view.Config.Schedules {
		for _, pool := range view.Pools(schedule) {
			if pool.Name != name {
				continue
			}
			e := &Explanation{Object: "NodePool/" + name, State: pool.Phase}
			if isDryRun(schedule) {
				if len(view.Config.Pool(pool.Provider, name, view.Time).Selecting) > 0 {
					continue // a real schedule has its true state
				}
				e.State = v1alpha1.PhaseAwake
			}
			if pool.SavedSize != nil {
				e.SavedSize = new(int64(*pool.SavedSize))
			}
			if pool.Message != "" {
				e.Notes = append(e.Notes, pool.Message)
			}
			e.addVerdict(view, func(t time.Time) decide.Verdict { return view.PoolAt(pool.Provider, name, t) })
			e.addDryRun(view, func(dry *evaluate.Evaluation, t time.Time) decide.Verdict { return dry.PoolAt(pool.Provider, name, t) })
			return e, nil
		}
	}
	return nil, fmt.Errorf("no schedule that you may read has a node pool %s in its status", name)
}
