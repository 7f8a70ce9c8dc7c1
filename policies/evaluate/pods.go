package evaluate

import (
	"cmp"
	"fmt"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
)

const unseen = "its controller has not seen the change: see whether that runs"

// surplus is what still runs of a workload that is at its sleeping values. The zero surplus is nothing.
type surplus struct {
	pods  int64
	cause string
	// leaving is true if the pods have been told to stop, and meant if nobody is going to tell them.
	leaving, meant bool
}

// ownSurplus compares an object's own status with the pods that it may keep.
func ownSurplus(o *sleeprule.Object, left int64) surplus {
	pods := o.Pods
	// Above zero, a count may take in shards, or the extra pods of an update that has nothing to do with us.
	if pods.Running <= left || left > 0 && (o.Record == nil || o.Rule.Operated) {
		return surplus{}
	}
	found := surplus{pods: pods.Running - left, cause: "still has " + text.Count(pods.Running, "pod") + ": "}
	switch {
	case pods.Stale:
		found.cause += unseen
	case pods.Trouble != "":
		found.cause += pods.Trouble
	default:
		found.cause, found.leaving = found.cause+"look at what keeps them from stopping", true
	}
	return found
}

// surplusOf is the surplus of a workload whose size another controller should have lowered to left.
func surplusOf(o *sleeprule.Object, left int64, hint string) surplus {
	size, sized := o.Size()
	if sized && size > left {
		return surplus{pods: max(o.Pods.Running-left, 0), cause: fmt.Sprintf("%s still has size %d: %s", o, size, hint)}
	}
	found := ownSurplus(o, left)
	if found.cause != "" {
		found.cause = o.String() + " " + found.cause
	}
	return found
}

func (r relations) surplus(o *sleeprule.Object) surplus {
	driven := r.target(o)
	if o.Lingers != "" {
		return surplus{pods: o.Pods.Running, cause: o.Lingers, leaving: true}
	}
	if o.Pods.Running == 0 && driven == nil && !o.Rule.Operated {
		return surplus{}
	}
	left := o.PodsLeft()
	if found := ownSurplus(o, left); found.cause != "" {
		found.cause = "it " + found.cause
		return found
	}
	switch {
	case driven != nil && scales(o) && o.Record == nil && left > 0:
		if size, _ := driven.Size(); size == 0 {
			return surplus{}
		}
		return surplus{
			pods: driven.Pods.Running, meant: true,
			cause: fmt.Sprintf("its owner has paused it with %s at size %d, which turndown leaves as it is", driven, left),
		}
	case driven != nil && scales(o):
		found := surplusOf(driven, left, "see whether KEDA runs, and whether something else sets that size")
		found.meant = found.pods == 0
		return found
	case driven != nil && o.Rule.TakesOver && driven.Record == nil:
		found := surplusOf(driven, left, "it sleeps only if a schedule selects it, once it has pods of its own")
		found.meant = true
		return found
	}
	return r.surplusBehind(o, left)
}

func (r relations) surplusBehind(o *sleeprule.Object, left int64) surplus {
	var found surplus
	followed := false
	for _, workload := range r.behind(o) {
		if workload.Rule.ReadyPods == "" {
			continue
		}
		more := surplusOf(workload, left, cmp.Or(o.Rule.Hint, "see whether its operator runs"))
		followed = followed || more.cause == "" || more.leaving
		if more.pods += found.pods; more.cause != "" && (found.cause == "" || found.leaving) {
			found = more
		}
		found.pods = more.pods
	}
	// A policy's rule may be meant for some of an operator's workloads only.
	_, sized := o.Size()
	found.meant = (!sized || o.Rule.Partial) && followed && !found.leaving
	return found
}

// missing says which of the pods that an awake workload stands for are not ready, or nothing.
func (r relations) missing(o *sleeprule.Object) string {
	if scaled := r.scaled(o); scaled != o {
		if scaled.Ready {
			return ""
		}
		return scaled.String() + ": " + ownMissing(scaled)
	}
	if !o.Ready {
		return ownMissing(o)
	}
	if !o.Rule.Operated {
		return ""
	}
	var ready int64
	var last *sleeprule.Object
	for _, workload := range r.behind(o) {
		if workload.Rule.ReadyPods == "" {
			continue
		}
		if !workload.Ready {
			return workload.String() + ": " + ownMissing(workload)
		}
		ready, last = ready+workload.Pods.Ready, workload
	}
	if last != nil && ready < max(o.Pods.Wanted, 1) && !o.Idle() {
		return "its operator has not raised " + last.String() + ", which has " + text.Count(ready, "pod")
	}
	return ""
}

func ownMissing(o *sleeprule.Object) string {
	pods := o.Pods
	cause := cmp.Or(o.Lacks, "its Ready condition is not true")
	if o.Rule.ReadyPods != "" && o.Lacks == "" {
		cause = fmt.Sprintf("%d of %s ready", pods.Ready, text.Count(pods.Wanted, "pod"))
	}
	switch {
	case pods.Stale:
		return cause + ", and " + unseen
	case pods.Trouble != "":
		return cause + ": " + pods.Trouble
	}
	return cause
}

// judged returns an object with the readiness of the pods that it stands for.
func (r relations) judged(o *sleeprule.Object) *sleeprule.Object {
	scaled := r.scaled(o)
	if scaled == o && !o.Rule.Operated {
		return o
	}
	judged := *o
	if judged.Ready = r.missing(o) == ""; scaled != o && scaled.Record != nil {
		judged.Ready = !scaled.Record.Unready // saving its size has made its status stale
	}
	return &judged
}

// ready is NotReady without the words, which an evaluation of a large cluster has no time for.
func (e *Evaluation) ready(o *sleeprule.Object) bool {
	if o.Target == nil && !o.Rule.Operated {
		return o.Ready
	}
	return e.NotReady(o) == ""
}

// NotReady says why the pods of an awake workload are not all back, or nothing.
// It takes in those of a ScaledObject's target, and of the workloads behind an operator's object.
func (e *Evaluation) NotReady(o *sleeprule.Object) string {
	if scaled := e.relations.scaled(o); scaled != o && scaled.Record != nil {
		return scaled.String() + " does not have its size back"
	}
	return e.relations.missing(o)
}

// StillRunning says what is left of the pods of a workload that is at its sleeping values, or
// nothing. It is final if they are not expected to stop.
func (e *Evaluation) StillRunning(o *sleeprule.Object) (cause string, final bool) {
	found := e.relations.surplus(o)
	return found.cause, found.meant
}
