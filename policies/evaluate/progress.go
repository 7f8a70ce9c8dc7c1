package evaluate

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Progress is how far an override has got.
type Progress struct {
	// Workloads are those that it reaches, and those of its own namespace that they need. Needs are those that they need elsewhere.
	Workloads, Needs []Step
	// Overruled counts the workloads that it reaches and that are wanted otherwise. OverruledBy says why, for one of them.
	Overruled   int
	OverruledBy decide.Verdict
	// Schedules are those that select its workloads, or that it names.
	Schedules []*decide.Schedule
}

// Step is one workload on its way.
type Step struct {
	target.Ref
	// Cause says why it is not as asked yet. It is empty once it is.
	Cause string
	// Unwritten is true while the controller has yet to change it.
	Unwritten bool
}

// Tracker follows overrides through one evaluation. It is not safe for concurrent use.
type Tracker struct {
	evaluation *Evaluation
	// A namespace may have many overrides, so what they share is worked out once.
	standings map[*sleeprule.Object]*Standing
	needed    map[decide.NeedTarget][]Workload
	wholes    map[wholeOverride]Progress
}

// wholeOverride is all that tells apart the progress of overrides that reach all of their scopes.
type wholeOverride struct {
	decide.Scope
	asleep bool
}

// Tracker returns the evaluation's tracker.
func (e *Evaluation) Tracker() *Tracker {
	return &Tracker{e, map[*sleeprule.Object]*Standing{}, map[decide.NeedTarget][]Workload{}, map[wholeOverride]Progress{}}
}

func (t *Tracker) standing(w Workload) *Standing {
	if t.standings[w.Object] == nil {
		t.standings[w.Object] = t.evaluation.standingOf(w)
	}
	return t.standings[w.Object]
}

func (t *Tracker) members(needed decide.NeedTarget) []Workload {
	if _, known := t.needed[needed]; !known {
		t.needed[needed] = slices.DeleteFunc(t.in(needed.Namespace), func(w Workload) bool {
			return !slices.Contains(t.evaluation.classOf(w.Object).Targets(), needed)
		})
	}
	return t.needed[needed]
}

// standingOf leaves out Kin.
func (e *Evaluation) standingOf(w Workload) *Standing {
	plan := e.Plan(w, e.Time)
	return &Standing{Workload: w, Plan: plan, Step: e.stepOf(w, plan)}
}

// in lists a namespace's workloads that count.
func (t *Tracker) in(namespace string) []Workload {
	s := t.evaluation
	return slices.DeleteFunc(slices.Clone(s.relations.namespaceResult(namespace).workloads), func(w Workload) bool { return !s.isCounted(w) })
}

// Progress says which workloads an override moves, needs included, and which of them are there.
func (t *Tracker) Progress(o *decide.Override) Progress {
	// What reaches a whole schedule is rare, and would fill the tracker with all of a large cluster.
	if o.Scope().Schedule != "" {
		return t.progress(o, t.evaluation.standingOf)
	}
	if !o.Reaches(nil) {
		return t.progress(o, t.standing)
	}
	key := wholeOverride{o.Scope(), o.Asleep}
	if _, known := t.wholes[key]; !known {
		t.wholes[key] = t.progress(o, t.standing)
	}
	return t.wholes[key]
}

func (t *Tracker) progress(o *decide.Override, standingOf func(Workload) *Standing) Progress {
	s, scope := t.evaluation, o.Scope()
	candidates := s.relations.namespaceResult(scope.Namespace).workloads
	if scope.Schedule != "" {
		candidates = s.Workloads
	}
	var p Progress
	seen, schedules := sets.New[target.Ref](), sets.New[*decide.Schedule]()
	var needs []*decide.Need
	followed := sets.New[decide.NeedTarget]()
	add := func(w Workload, standing *Standing) {
		seen.Insert(w.Ref)
		if step := standing.Step; scope.Schedule == "" && w.Namespace != scope.Namespace {
			if !step.Unwritten && w.RecordErr == nil && s.serves(w.Object) {
				step.Cause = ""
			}
			p.Needs = append(p.Needs, step)
		} else {
			p.Workloads = append(p.Workloads, step)
		}
		for _, schedule := range standing.Plan.Verdict.Selecting {
			if !schedules.Has(schedule) && !o.Asleep {
				needs = append(needs, schedule.Needs...)
			}
			schedules.Insert(schedule)
		}
	}
	for _, w := range candidates {
		if !s.isCounted(w) || !s.reaches(o, w.Object) {
			continue
		}
		named := func(schedule *decide.Schedule) bool {
			return scope.Schedule == "" || o.IsBrake() || schedule.Name == scope.Schedule
		}
		standing := standingOf(w)
		switch plan := &standing.Plan; {
		case plan.Verdict.Protected() || !slices.ContainsFunc(plan.Verdict.Selecting, named):
		case plan.Verdict.Asleep != o.Asleep:
			if p.Overruled++; p.Overruled == 1 || plan.Verdict.Message < p.OverruledBy.Message {
				p.OverruledBy = plan.Verdict
			}
		default:
			add(w, standing)
		}
	}
	for ; len(needs) > 0; needs = needs[1:] {
		if followed.Has(needs[0].NeedTarget) || !s.Config.Allows(needs[0]) {
			continue
		}
		followed.Insert(needs[0].NeedTarget)
		for _, w := range t.members(needs[0].NeedTarget) {
			if seen.Has(w.Ref) {
				continue
			}
			if standing := standingOf(w); !standing.Plan.Verdict.Asleep && standing.Plan.Verdict.Reason != ReasonDelegated {
				add(w, standing)
			}
		}
	}
	p.Schedules = s.schedulesOf(o, schedules)
	return p
}

// schedulesOf adds, to those of an override's workloads, the schedules whose pools it wakes though they have no workload.
func (e *Evaluation) schedulesOf(o *decide.Override, found sets.Set[*decide.Schedule]) []*decide.Schedule {
	if o.IsBrake() {
		return e.Config.Schedules
	}
	if o.Source.Spec.Workloads == nil {
		found.Insert(e.Config.In(o.Scope(), e.Time).Selecting...)
	}
	return slices.SortedFunc(slices.Values(found.UnsortedList()), func(a, b *decide.Schedule) int { return cmp.Compare(a.Name, b.Name) })
}

// reaches takes in that an autoscaler goes with its target.
func (e *Evaluation) reaches(o *decide.Override, object *sleeprule.Object) bool {
	if driven := e.relations.target(object); driven != nil && object.Rule.Follows && driven.Owner == "" &&
		len(e.Config.Workload(&driven.Object, e.Time).Selecting) > 0 {
		object = driven
	}
	return o.Reaches(&object.Object)
}

func (e *Evaluation) stepOf(w Workload, plan Plan) Step {
	step, awake := Step{Ref: w.Ref}, !plan.Verdict.Asleep
	switch {
	case awake && w.RecordErr != nil:
		step.Cause = "its saved record cannot be used"
	case plan.Step.Action == sleeprule.Sleep || awake && (plan.Step.Action != sleeprule.None || w.Record != nil):
		if step.Unwritten, step.Cause = true, "the controller has not changed it yet"; plan.Waiting != "" {
			step.Cause = "it waits for " + plan.Waiting
		}
	case awake:
		step.Cause = e.NotReady(w.Object)
	case plan.Step.State == sleeprule.Asleep:
		if running, final := e.StillRunning(w.Object); !final {
			step.Cause = running
		}
	}
	return step
}

// PoolsMoved lists the pools that an override moves, each once. It leaves out a sleep that is refused or blocked.
func (e *Evaluation) PoolsMoved(
	o *decide.Override, p Progress, poolsOf func(*decide.Schedule) []v1alpha1.NodePoolStatus, problems []v1alpha1.Problem,
) (moved []v1alpha1.NodePoolStatus) {
	for _, schedule := range p.Schedules {
		for _, pool := range poolsOf(schedule) {
			troubled := slices.ContainsFunc(problems, func(problem v1alpha1.Problem) bool { return IsOfPool(problem, pool.Name) })
			known := slices.ContainsFunc(moved, func(other v1alpha1.NodePoolStatus) bool {
				return other.Name == pool.Name && other.Provider == pool.Provider
			})
			if !known && !schedule.Source.Spec.DryRun && e.Pool(pool.Provider, pool.Name).Asleep == o.Asleep && (!o.Asleep || !troubled) {
				moved = append(moved, pool)
			}
		}
	}
	return moved
}

// IsOfPool reports whether a problem is that of a node pool.
func IsOfPool(problem v1alpha1.Problem, name string) bool {
	return IsOfAnyPool(problem) && strings.HasSuffix(problem.Object, "/"+name)
}

// IsOfAnyPool reports whether a problem's object is a node pool.
func IsOfAnyPool(problem v1alpha1.Problem) bool {
	return strings.HasPrefix(problem.Object, "NodePool/")
}
