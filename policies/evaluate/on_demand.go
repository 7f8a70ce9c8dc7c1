package evaluate

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Wakers is the word of the controller that stands the waker in for Services.
type Wakers struct {
	// Cleared has the workloads that may go to sleep for being idle: their
	// Services lead to a waker, and nothing has seen any use that is not on record.
	Cleared sets.Set[target.Ref]
	// Problems go by the name of a schedule.
	Problems map[string][]v1alpha1.Problem
}

// OnDemandWorkload is a workload whose hours have onDemand.
type OnDemandWorkload struct {
	*sleeprule.Object
	// Verdict is its own, even if its size is left to an autoscaler.
	Verdict   decide.Verdict
	OnDemands []*decide.OnDemand
}

// Running reports whether a sleep would take something away, and has not yet.
func (w OnDemandWorkload) Running() bool { return running(w.Object) }

// IsWokenBy reports whether a request to a Service with this selector should wake it. What was at zero before the sleep does not come back.
func (w OnDemandWorkload) IsWokenBy(selector labels.Set) bool {
	return (w.Record != nil || w.Running()) && target.Selects(selector, &w.Object.Object) &&
		slices.ContainsFunc(w.OnDemands, func(o *decide.OnDemand) bool { return o.OnRequest })
}

func running(o *sleeprule.Object) bool { return o.Record == nil && !o.Idle() }

// mayBeOnDemand is false for an autoscaler that takes its target's verdict.
func (e *Evaluation) mayBeOnDemand(w Workload) bool {
	if driven := e.relations.target(w.Object); w.Rule.Follows && driven != nil && driven.Owner == "" {
		return false
	}
	return e.isCounted(w)
}

func (e *Evaluation) hasOnDemand(namespace string) bool {
	return slices.ContainsFunc(e.Config.Reaching(namespace), func(s *decide.Schedule) bool { return s.OnDemand != nil })
}

// OnDemand lists, by namespace, the workloads whose hours have onDemand. The caller must not change the lists.
func (e *Evaluation) OnDemand() map[string][]OnDemandWorkload {
	if !e.Config.HasOnDemand() {
		return nil
	}
	found := map[string][]OnDemandWorkload{}
	for i := range e.results {
		if n := &e.results[i]; len(n.onDemand) > 0 {
			found[n.namespace] = n.onDemand
		}
	}
	return found
}

func (f finder) findOnDemand(n *namespaceResult) {
	if !f.hasOnDemand(n.namespace) {
		return
	}
	for _, w := range n.workloads {
		if !f.mayBeOnDemand(w) {
			continue
		}
		verdict := f.wanted(w.Object, f.Time)
		if reason, _ := f.harmBehind(w.Object); reason == "" && len(verdict.OnDemands()) > 0 {
			f.onDemand = append(f.onDemand, OnDemandWorkload{w.Object, verdict, verdict.OnDemands()})
		}
	}
}

// SleepingPods picks, of a namespace's pods, those that go when it falls idle. What is held awake while the rest
// follows use stays, unless it is among the closing workloads, which are about to be idle too.
func (e *Evaluation) SleepingPods(
	pods []*placement.Pod, workloads []OnDemandWorkload, closing sets.Set[target.Ref],
) (sleepers []*placement.Pod) {
	all, sleeping := sets.New[target.Ref](), closing.Clone()
	for _, w := range workloads {
		all.Insert(w.Ref)
		if v := w.Verdict; v.NeededBy == nil && (v.Asleep || v.Idle || v.Reason == decide.ReasonInUse) {
			sleeping.Insert(w.Ref)
		}
	}
	if len(sleeping) == 0 { // as by day
		sleeping = all
	}
	for _, pod := range pods {
		if slices.ContainsFunc(e.above(pod.Workload()), func(o *sleeprule.Object) bool { return sleeping.Has(o.Ref) }) {
			sleepers = append(sleepers, pod)
		}
	}
	return sleepers
}

// WakeIsLate reports whether a workload was woken, and has not become ready within its timeout.
func (e *Evaluation) WakeIsLate(o *sleeprule.Object) bool {
	l := e.relations.namespaceResult(o.Namespace).lags[o.Ref]
	return l.waking && !l.deadline.IsZero() && !l.deadline.After(e.Time)
}

// SeesAll reports whether every kind that may have sleeping workloads has been listed.
func (e *Evaluation) SeesAll() bool {
	return len(e.listing) == 0 && !slices.ContainsFunc(e.relations.unknown, target.DefaultKinds.Match)
}

// clear reports whether a workload may go to sleep for being idle.
func (w *Wakers) clear(ref target.Ref) bool { return w == nil || w.Cleared.Has(ref) }

// agree reports whether the wakers still give these answers.
func (w *Wakers) agree(cleared map[target.Ref]bool) bool {
	for ref, was := range cleared {
		if w.clear(ref) != was {
			return false
		}
	}
	return true
}

// findDoubts looks only at what is running, so a doubt keeps a namespace awake and never wakes it.
func (e *Evaluation) findDoubts(n *namespaceResult, wakers *Wakers) {
	if !e.hasOnDemand(n.namespace) {
		return
	}
	unknown := e.Config.Inputs.Use[n.namespace].Unknown
	why := "a doubt whether namespace " + n.namespace + " is idle: " + cmp.Or(unknown, "that is being checked")
	var resting []target.Ref
	for _, w := range n.workloads {
		switch {
		case !e.mayBeOnDemand(w) || w.Record != nil:
		case !running(w.Object):
			resting = append(resting, w.Ref)
		case e.Config.Workload(&w.Object.Object, e.Time).Idle:
			put(&n.cleared, w.Ref, wakers.clear(w.Ref))
			if reason, _ := e.harmBehind(w.Object); reason == "" && (unknown != "" || !n.cleared[w.Ref]) {
				put(&n.doubts, w.Ref, why)
			}
		}
	}
	// What has nothing to lose goes with the rest, or it alone would make the schedule look asleep.
	if len(n.doubts) > 0 {
		for _, ref := range resting {
			n.doubts[ref] = why
		}
	}
}

// own is the verdict on a workload, needs aside. A doubt is a fact of the present, so no forecast has it.
func (e *Evaluation) own(o *target.Object, at time.Time) decide.Verdict {
	verdict := e.Config.Workload(o, at)
	if verdict.Idle && at.Equal(e.Time) && !e.isDryRun {
		if why := e.relations.namespaceResult(o.Namespace).doubts[o.Ref]; why != "" {
			return verdict.UseUnknown(why)
		}
	}
	return verdict
}

func (e *Evaluation) countOnDemand(wakers *Wakers) {
	if wakers == nil {
		return
	}
	for schedule, problems := range wakers.Problems {
		if t := e.bySchedule[schedule]; t != nil {
			t.Problems = append(t.Problems, problems...)
		}
	}
}
