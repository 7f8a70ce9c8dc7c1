package evaluate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

const reasonNoRule = "NoRule"

// ownerWithoutRule returns the operator's object that a workload belongs to, if no rule can put that to sleep.
func (e *Evaluation) ownerWithoutRule(o *sleeprule.Object) (target.Ref, bool) {
	owner, owned := o.Controller()
	// A CRD's group has a dot.
	if !owned || !strings.Contains(owner.Kind.Group, ".") || sleeprule.Find(e.Config.Limits.Rules, owner.Kind) != nil ||
		sleeprule.Find(sleeprule.Optional(), owner.Kind) != nil {
		return owner, false
	}
	wrapper, wrapped := sleeprule.Wrapper(owner)
	return owner, !wrapped || e.relations.namespaceResult(o.Namespace).operated[wrapper].Object == nil
}

// advice says what to do about an owner that has no rule.
func advice(owner target.Ref) string {
	if refusal, refused := sleeprule.Refused(target.Kinds{owner.Kind.String()}); refused {
		return refusal.String()
	}
	return fmt.Sprintf(
		"%s has no rule. Find the field with which its operator stops the pods and keeps the data, add the kind to the schedule's kinds, "+
			"and start from this in a TurndownPolicy: kinds: [{group: %s, kind: %s, set: {/spec/replicas: 0}}]",
		owner.Kind, owner.Kind.Group, owner.Kind.Kind)
}

// withOwnerAdvice completes the verdict on a workload whose owner cannot simply be selected.
func (e *Evaluation) withOwnerAdvice(o *sleeprule.Object, verdict decide.Verdict) decide.Verdict {
	if owner, ok := e.ownerWithoutRule(o); ok && verdict.Message == target.OwnedBy(o.Owner) {
		verdict.Message = "it is owned by " + o.Owner + ", and " + advice(owner)
	}
	return verdict
}

// countOwners names each owner that has no rule, once, in the schedules that would otherwise take one of its workloads.
func (f finder) countOwners(workloads []Workload) {
	cfg := f.Config
	if cfg.DryRun != nil {
		cfg = cfg.DryRun
	}
	named := map[target.Ref][]*decide.Schedule{}
	for _, w := range workloads {
		if w.Owner == "" || w.Deleting || f.Config.Terminating(w.Namespace) {
			continue
		}
		owner, ok := f.ownerWithoutRule(w.Object)
		if !ok {
			continue
		}
		unowned := w.Object.Object
		unowned.Owner = ""
		verdict := cfg.Workload(&unowned, f.Time)
		for _, schedule := range verdict.Selecting {
			if !verdict.Protected() && !slices.Contains(named[owner], schedule) {
				named[owner] = append(named[owner], schedule)
				f.report(schedule, v1alpha1.Problem{
					Object: owner.String(), Reason: reasonNoRule, Message: "its workloads stay awake: " + advice(owner), Warning: true,
				})
			}
		}
	}
}
