package evaluate

import (
	"cmp"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// letGo is how long KEDA gets to see that a pause has ended. A scaling that it had
// decided on before would lower a target that we had restored in the meantime.
const letGo = 2 * time.Second

// handover is what evaluations remember of a target while its scaler sleeps, and shortly after.
type handover struct {
	// size is the target's when it was last seen above the scaler's sleeping size, or zero.
	size int64
	// freeAt is when the scaler's controller has let go. It is zero while the scaler sleeps.
	freeAt time.Time
}

// recall works out the handovers from the last evaluation's.
func (n *namespaceResult) recall(now time.Time) {
	newcomers := map[target.Ref]int64{}
	for ref, driven := range n.targets {
		h, known := n.before.handovers[ref]
		if scaler := n.sleepingDriver(ref); scaler != nil {
			_, lowered := scaler.TargetSize()
			if size, _ := driven.Size(); size > lowered {
				h.size = size
			} else if !known && driven.Record == nil {
				newcomers[ref] = lowered
			}
			put(&n.handovers, ref, handover{size: h.size})
		} else if h.freeAt = cmp.Or(h.freeAt, now.Add(letGo)); known && driven.Record != nil && h.freeAt.After(now) {
			put(&n.handovers, ref, h)
			n.freeAt = window.Soonest(n.freeAt, h.freeAt)
		}
	}
	if len(newcomers) == 0 {
		return
	}
	// A scaler that is pointed at another workload in mid-sleep may lower it before we see either change.
	for _, w := range n.before.workloads {
		if lowered, ok := newcomers[w.Ref]; ok {
			if size, _ := w.Size(); size > lowered {
				n.handovers[w.Ref] = handover{size: size}
			}
		}
	}
}

// sleepingDriver returns a scaler that may have lowered a workload on our account.
func (l *links) sleepingDriver(ref target.Ref) *sleeprule.Object {
	for _, scaler := range l.scalers[ref] {
		if scaler.Record != nil && scaler.Sizing.Lowers {
			return scaler.Object
		}
	}
	return nil
}

// want adds to a verdict what follows from the objects around a workload.
func (e *Evaluation) want(o *sleeprule.Object, verdict decide.Verdict, now time.Time) sleeprule.Want {
	want, n := verdict.Want(), e.relations.namespaceResult(o.Namespace)
	want.Restoring = len(o.Rule.Kept) > 0 && e.restoring(o, verdict)
	if driven := e.relations.target(o); driven != nil {
		size, _ := driven.AwakeSize()
		want.TargetSize = int32(size)
	}
	if _, sizeOwner := e.relations.sizeOwner(o); sizeOwner != nil {
		// The record stays for as long as the keeper sleeps, or should. It is made just before the keeper's.
		kept := e.Verdict(sizeOwner.Object, e.Time)
		sleeps := sizeOwner.Record != nil ||
			kept.Asleep && sleeprule.Next(sizeOwner.Object, kept.Want(), sizeOwner.Memory, now).Action == sleeprule.Sleep
		want.Delegated, want.Asleep = true, kept.Asleep || sizeOwner.Record != nil
		want.Schedule, want.Size, want.Blocked = kept.Schedule, kept.Size, !scales(sizeOwner.Object) || !kept.Asleep || !sleeps
	}
	if scaler := n.sleepingDriver(o.Ref); scaler != nil {
		before, lowered := scaler.TargetSize()
		if size, _ := o.Size(); size <= lowered {
			want.Owed, want.Schedule = cmp.Or(n.handovers[o.Ref].size, before), cmp.Or(want.Schedule, scaler.Record.Schedule)
		}
		if !want.Delegated && verdict.Reason == decide.ReasonNotSelected {
			want.Delegated, want.Asleep, want.Blocked = true, true, true // it comes back after its scaler
		}
	}
	return want
}

// waitingForRelation names the write on another object that must come before a sleep or a wake.
func (e *Evaluation) waitingForRelation(w Workload, action sleeprule.Action, now time.Time) string {
	if why := e.waitingForOperator(w.Object, action); why != "" {
		return why
	}
	n := e.relations.namespaceResult(w.Namespace)
	// A target's size is saved on it before its scaler can lower it, or forget it. No wake waits for a failure.
	if driven := e.relations.target(w.Object); takesRecord(driven) && driven.Record == nil {
		saving := n.targets[driven.Ref]
		if (saving.Failure == nil || action == sleeprule.Sleep) && e.decide(saving, now).step.Action == sleeprule.Note {
			return "the size of " + driven.String() + " to be saved"
		}
	}
	for _, scaler := range n.scalers[w.Ref] {
		switch {
		case scales(scaler.Object) && n.handovers[w.Ref].freeAt.After(e.Time):
			return scaler.String() + " to let go of it"
		case !scaler.Rule.Follows || scaler.Rule.TakesOver || scaler.Failure != nil || w.Rule.Follows:
		default:
			// An autoscaler's bounds change before its target's size, or the autoscaler would undo that.
			if next := e.decide(scaler, now).step.Action; next == sleeprule.Sleep || next == sleeprule.Wake {
				return scaler.String()
			}
		}
	}
	return ""
}
