package evaluate

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// ReasonDelegated is the verdict on a workload whose size another object's controller sets.
const ReasonDelegated decide.Reason = "Delegated"

// ReasonLeftFlux is the verdict on a workload that Git removed while our hold kept Flux from pruning it.
const ReasonLeftFlux decide.Reason = "LeftFluxInventory"

const blockedByStatefulSets = "StatefulSets cannot be listed, since one behind it may delete its volumes"

// Verdict returns the verdict on a workload, taking in the objects that it drives, that drive it, or that stand behind it.
func (e *Evaluation) Verdict(object *sleeprule.Object, at time.Time) decide.Verdict {
	if object.LeftFlux() {
		return decide.Verdict{
			Reason:  ReasonLeftFlux,
			Message: "it is left asleep, as Git removed it during its sleep and Flux will not prune it: delete it, or raise it to keep it",
		}
	}
	verdict := e.wanted(object, at)
	if object.Owner != "" {
		verdict = e.withOwnerAdvice(object, verdict)
	}
	if driven := e.relations.target(object); driven != nil && !verdict.Protected() {
		verdict = e.withTarget(object, verdict, driven, at)
	}
	if verdict.Protected() || len(verdict.Selecting) == 0 {
		return verdict
	}
	if reason, why := e.harmBehind(object); reason != "" {
		return decide.Verdict{Reason: reason, Message: why, Selecting: verdict.Selecting}
	}
	if sizeOwner, _ := e.relations.sizeOwner(object); sizeOwner.Name != "" {
		return decide.Verdict{Reason: ReasonDelegated, Message: "its size is left to " + sizeOwner.String()}
	}
	mayHaveVolumes := object.Rule.Operated || object.Target != nil && object.Target.Kind == sleeprule.StatefulSet
	if mayHaveVolumes && verdict.Asleep && verdict.Blocked == "" && slices.Contains(e.relations.unknown, sleeprule.StatefulSet) {
		verdict.Blocked = blockedByStatefulSets
	}
	if verdict.Asleep && verdict.Blocked == "" && slices.Contains(e.listing, placement.PodKind) {
		verdict.Blocked = "the pods have not been listed yet, and one may have a local volume"
	}
	if verdict.Asleep && verdict.Blocked == "" {
		verdict.Blocked = e.blockedByUpkeep(object)
	}
	return verdict
}

// SizeOwner returns the object that a workload's size is left to, if it is known.
func (e *Evaluation) SizeOwner(o *sleeprule.Object) (*sleeprule.Object, bool) {
	if _, sizeOwner := e.relations.sizeOwner(o); sizeOwner != nil {
		return sizeOwner.Object, true
	}
	return nil, false
}

func (e *Evaluation) withTarget(object *sleeprule.Object, own decide.Verdict, driven *sleeprule.Object, at time.Time) decide.Verdict {
	verdict := e.wanted(driven, at)
	switch {
	case verdict.Protected() && driven.Owner == "":
		return verdict
	case !object.Rule.Follows || len(verdict.Selecting) == 0 || driven.Owner != "":
		verdict = own
	case e.Config.Excluded(&object.Object, verdict.Selecting):
		return decide.Verdict{Reason: decide.ReasonNotSelected, Message: "the schedule of its target excludes it"}
	}
	if size, sized := driven.AwakeSize(); sized && scales(object) {
		verdict.Size = int32(min(size, int64(verdict.Size))) // pausing must not raise the target
	}
	return verdict
}

// harmBehind says what a sleep would destroy by way of other workloads, whether or not a schedule selects those.
func (e *Evaluation) harmBehind(o *sleeprule.Object) (decide.Reason, string) {
	if why := e.anchors[o.Ref]; why != "" {
		return decide.ReasonVolumes, why
	}
	if o.Target == nil && !o.Rule.Operated {
		return "", ""
	}
	reached, driven := []*sleeprule.Object{o}, e.relations.target(o)
	if driven != nil {
		reached = append(reached, driven)
	}
	for _, operated := range slices.Clone(reached) {
		if !operated.Rule.Operated {
			continue
		}
		reached = append(reached, e.relations.behind(operated)...)
		// Not every operator sets owner references, and a wrong guess costs only a sleep.
		if sameNameSet := e.relations.namespaceResult(o.Namespace).sameNameSets[operated.Name]; sameNameSet != nil {
			reached = append(reached, sameNameSet)
		}
	}
	for _, workload := range reached[1:] {
		if why := e.anchors[workload.Ref]; why != "" {
			return decide.ReasonVolumes, workload.String() + " stands behind it, and " + why
		}
		if reason, why := e.Config.Harm(&workload.Object); reason != "" {
			return reason, workload.String() + " stands behind it, and " + why
		}
	}
	if e.relations.namespaceResult(o.Namespace).missedBackups[clusterIn{o.Ref, e.isDryRun}] {
		return decide.ReasonCannotSleep, missesBackups
	}
	if scales(o) && o.Sizing.Frozen && !takesRecord(driven) {
		return decide.ReasonNoWayBack, "KEDA is told not to raise " + o.Target.String() + ", and turndown cannot save the size of that"
	}
	return "", ""
}

func takesRecord(o *sleeprule.Object) bool {
	if o == nil || o.Owner != "" {
		return false
	}
	_, sized := o.Size()
	return sized
}
