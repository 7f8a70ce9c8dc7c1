package evaluate

import (
	"cmp"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

// findTroubles picks one for each workload. It keeps the last evaluation's words for as long as they
// hold, so that a pod that fails in a loop changes no summary, status or report after the first time.
func (e *Evaluation) findTroubles(previous *Evaluation) {
	if e.cluster == nil {
		return
	}
	for ref, all := range e.cluster.Troubles() {
		var picked placement.Trouble
		earlier := previous.troubles[ref.Namespace][ref]
		for _, t := range all {
			if !t.Until.IsZero() && !t.Until.After(e.Time) {
				continue
			}
			e.Next = window.Soonest(e.Next, t.Until)
			if picked.Reason == "" || tellsMore(t, picked, earlier) {
				picked = t
			}
		}
		if picked.Reason == "" {
			continue
		}
		if picked.Repeats(earlier) {
			picked.Words = earlier.Words
		}
		inNamespace := e.troubles[ref.Namespace]
		put(&inNamespace, ref, picked)
		put(&e.troubles, ref.Namespace, inNamespace)
	}
}

// tellsMore picks the same one of a workload's troubles, in whatever order they come.
func tellsMore(a, b, earlier placement.Trouble) bool {
	switch {
	case (a.Pod == "") != (b.Pod == ""): // a refusal may be long past
		return b.Pod == ""
	case a.Passing != b.Passing:
		return b.Passing
	case a.Repeats(earlier) != b.Repeats(earlier):
		return a.Repeats(earlier)
	}
	return cmp.Or(cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Words, b.Words)) < 0
}

// withPods lists an object, and those whose pods it stands for.
func (e *Evaluation) withPods(o *sleeprule.Object) []*sleeprule.Object {
	return append([]*sleeprule.Object{o, e.relations.scaled(o)}, e.relations.behind(o)...)
}

// podTrouble returns what the view of pods knows of a workload that is wanted awake.
func (e *Evaluation) podTrouble(o *sleeprule.Object) (placement.Trouble, bool) {
	inNamespace := e.troubles[o.Namespace]
	if len(inNamespace) == 0 {
		return placement.Trouble{}, false
	}
	for _, own := range e.withPods(o) {
		t, found := inNamespace[own.Ref]
		switch pods := own.Pods; {
		case !found:
		case t.Pod == "" && (pods.Stale || pods.Running >= pods.Wanted || pods.Ready < pods.Running):
			// The refusal is over, or the next pod is not due yet.
		case e.ready(o) && !t.Restarts:
			// This is the extra pod of an update. A pod that restarts is ready between its crashes, and counts all the same.
		case !t.Passing || e.Recovering(o):
			return t, true
		}
	}
	return placement.Trouble{}, false
}

// trouble is podTrouble or else what a workload's own status says of pods that could not be created.
func (e *Evaluation) trouble(o *sleeprule.Object) (placement.Trouble, bool) {
	if t, found := e.podTrouble(o); found || e.ready(o) {
		return t, found
	}
	for _, own := range e.withPods(o) {
		if t, refused := placement.Refusal(own.Pods.Trouble); refused {
			return t, true
		}
	}
	return placement.Trouble{}, false
}
