package evaluate

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/needs"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// maxNeedStates bounds what an evaluation keeps of the times that it is asked about.
const maxNeedStates = 256

// dependencies is who needs whom, and how far each side has got.
type dependencies struct {
	graph *needs.Graph
	// now is the state at the evaluation's time, and states has those at other times, in order.
	now      *needs.State
	mu       sync.Mutex
	states   []timedState
	progress map[decide.NeedTarget]needProgress
	forecast *forecast
}

// needProgress counts, for one target, its workloads that have no ready pod, those of
// them that are late, and the workloads that need it and are still falling asleep.
type needProgress struct{ unready, late, running int }

// serves reports whether an awake workload is ready enough for those that need it: one pod will do, for each workload behind it too.
func (e *Evaluation) serves(o *sleeprule.Object) bool {
	hasPod := func(o *sleeprule.Object) bool { return o.Pods.Ready > 0 && !o.Pods.Stale }
	scaled := e.relations.scaled(o)
	if scaled.Record != nil || !o.Rule.Operated {
		return scaled.Record == nil && (scaled.Ready || hasPod(scaled))
	}
	serving := hasPod(o)
	for _, behind := range e.relations.behind(o) {
		if behind.Rule.ReadyPods != "" && !behind.Ready && !hasPod(behind) {
			return false
		}
		serving = serving || hasPod(behind)
	}
	return serving || e.ready(o)
}

func (e *Evaluation) progressOf(w Workload, step sleeprule.Step, pods standing) (p needProgress) {
	if pods.unready && (step.Action == sleeprule.Wake || !e.serves(w.Object)) {
		p.unready = 1
		if w.Failure != nil || pods.recovery != nil && pods.recovery.late {
			p.late = 1
		}
	}
	if pods.stopping || step.Action == sleeprule.Sleep && w.Failure == nil {
		p.running = 1
	}
	return p
}

// needable lists a result's workloads as needs see them.
func (e *Evaluation) needable(n *namespaceResult) (found []needs.Workload) {
	for _, w := range n.workloads {
		// An autoscaler goes with its target, and an owned workload with its owner.
		if !e.isCounted(w) || w.Rule.Follows && e.relations.target(w.Object) != nil {
			continue
		}
		matched := needs.Workload{Object: &w.Object.Object, Doubt: n.doubts[w.Ref]}
		for _, behind := range n.behind[w.Ref] {
			matched.Behind = append(matched.Behind, behind.Labels)
		}
		found = append(found, matched)
	}
	return found
}

func (e *Evaluation) findDependencies(targets needs.Targets, parts []*needs.Part) {
	graph := needs.New(e.own, targets, parts, e.Time)
	e.dependencies = &dependencies{
		graph: graph, now: graph.At(e.Time),
		progress: map[decide.NeedTarget]needProgress{}, forecast: &forecast{},
	}
}

// classOf returns the class of the workload whose pods an object stands for.
func (e *Evaluation) classOf(o *sleeprule.Object) *needs.Class {
	return e.dependencies.graph.ClassOf(e.relations.scaled(o).Ref)
}

// wanted is the verdict on a workload with being needed taken in.
func (e *Evaluation) wanted(o *sleeprule.Object, at time.Time) decide.Verdict {
	verdict, d := e.neededElsewhere(o, e.own(&o.Object, at), at), e.dependencies
	class := d.graph.ClassOf(o.Ref)
	if !class.IsNeeded() {
		return verdict
	}
	state := d.now
	if !at.Equal(e.Time) {
		state = d.at(at)
	}
	verdict = state.Apply(class, verdict)
	// What needs it may be among the workloads that are unknown.
	if verdict.Asleep && verdict.Blocked == "" && slices.ContainsFunc(e.relations.unknown, target.DefaultKinds.Match) {
		verdict.Blocked = "some workloads cannot be listed, and one of them may need it"
	}
	return verdict
}

func (d *dependencies) at(t time.Time) *needs.State {
	d.mu.Lock()
	defer d.mu.Unlock()
	// A state holds until its next edge, so the latest one before t may do.
	index, found := slices.BinarySearchFunc(d.states, t, func(known timedState, t time.Time) int { return known.from.Compare(t) })
	if found {
		return d.states[index].State
	}
	if index > 0 {
		if before := d.states[index-1]; before.Until().IsZero() || t.Before(before.Until()) {
			return before.State
		}
	}
	if len(d.states) >= maxNeedStates {
		d.states, index = nil, 0
	}
	d.states = slices.Insert(d.states, index, timedState{t, d.graph.At(t)})
	return d.states[index].State
}

type timedState struct {
	from time.Time
	*needs.State
}

// noteProgress records what others must wait for. scaled is the workload whose pods the object stands for.
func (f finder) noteProgress(scaled *sleeprule.Object, own needProgress) {
	if own == (needProgress{}) {
		return
	}
	if class := f.dependencies.graph.ClassOf(scaled.Ref); class != nil {
		p := f.progress[class]
		put(&f.progress, class, needProgress{p.unready + own.unready, p.late + own.late, p.running + own.running})
	}
}

// add credits the progress of classes to the targets that they are in, and that they need.
func (d *dependencies) add(classes map[*needs.Class]needProgress) {
	for class, own := range classes {
		for _, needed := range class.Targets() {
			p := d.progress[needed]
			p.unready, p.late = p.unready+own.unready, p.late+own.late
			d.progress[needed] = p
		}
		for need := range d.graph.Before(class) {
			p := d.progress[need.NeedTarget]
			p.running += own.running
			d.progress[need.NeedTarget] = p
		}
	}
}

// Needs lists the needs that wake before a workload.
func (e *Evaluation) Needs(o *sleeprule.Object) (found []*decide.Need) {
	for need := range e.dependencies.graph.Before(e.classOf(o)) {
		found = append(found, need)
	}
	return found
}

// Needed lists the workloads that a need matches.
func (e *Evaluation) Needed(need *decide.Need) (found []Workload) {
	for _, w := range e.relations.namespaceResult(need.Namespace).workloads {
		if slices.Contains(e.dependencies.graph.ClassOf(w.Ref).Targets(), need.NeedTarget) {
			found = append(found, w)
		}
	}
	return found
}

// waitingForNeed names the need that a wake waits for, and until when at most. It names no
// workload, since those who read it may have no right to see the other namespace.
func (e *Evaluation) waitingForNeed(namespace string, class *needs.Class, verdict decide.Verdict) (string, time.Time) {
	for need, timeout := range e.dependencies.graph.Before(class) {
		deadline := window.Latest(e.wakeStart(namespace, verdict), e.heldBackUntil(need.Namespace)).Add(timeout)
		if e.dependencies.progress[need.NeedTarget].unready > 0 && e.Time.Before(deadline) {
			return "its need of " + need.String() + " to be ready", deadline
		}
	}
	return "", time.Time{}
}

// waitingForNeedy keeps a workload up until what needs it has gone to sleep.
func (e *Evaluation) waitingForNeedy(class *needs.Class) string {
	for _, needed := range class.Targets() {
		if e.dependencies.progress[needed].running > 0 {
			return "the workloads that need it to sleep"
		}
	}
	return ""
}

// finishDependencies names the needs that are not met.
func (e *Evaluation) finishDependencies() {
	if !e.Config.HasNeeds() {
		return
	}
	for _, t := range e.bySchedule {
		if spec := &t.schedule.Source.Spec; !spec.DryRun {
			t.Problems = append(t.Problems, e.needProblems(t.schedule)...)
		}
	}
}

func (e *Evaluation) needProblems(schedule *decide.Schedule) (problems []v1alpha1.Problem) {
	if schedule.Source.Spec.Disabled || len(e.listing) > 0 || e.Config.Ignored(schedule) != "" {
		return nil
	}
	for _, need := range schedule.Needs {
		var reason, what string
		switch late := e.dependencies.progress[need.NeedTarget].late; {
		case !e.Config.Allows(need):
			continue
		case !e.dependencies.graph.Matches(need):
			reason, what = "NeedMatchesNothing", "matches no workload"
		case late > 0:
			reason, what = "NeedNotReady", fmt.Sprintf("is late: %d of its workloads should be ready by now", late)
		default:
			continue
		}
		problems = append(problems, v1alpha1.Problem{
			Object: schedule.Source.ObjectKind() + "/" + schedule.Name, Reason: reason,
			Message: "its need of " + need.String() + " " + what, Warning: true,
		})
	}
	return problems
}
