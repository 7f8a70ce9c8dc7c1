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

// handover is what surveys remember of a target while its driver sleeps, and shortly after.
type handover struct {
	// size is the target's when it was last seen above the driver's sleeping size, or zero.
	size int64
	// freeAt is when the driver's controller has let go. It is zero while the driver sleeps.
	freeAt time.Time
}

// recall works out the handovers from the last survey's.
func (n *section) recall(now time.Time) {
	newcomers := map[target.Ref]int64{}
	for ref, driven := range n.targets {
		h, known := n.before.handovers[ref]
		if driver := n.sleepingDriver(ref); driver != nil {
			_, lowered := driver.TargetSize()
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
	// A driver that is pointed at another workload in mid-sleep may lower it before we see either change.
	for _, w := range n.before.workloads {
		if lowered, ok := newcomers[w.Ref]; ok {
			if size, _ := w.Size(); size > lowered {
				n.handovers[w.Ref] = handover{size: size}
			}
		}
	}
}

// sleepingDriver returns a driver that may have lowered a workload on our account.
func (l *links) sleepingDriver(ref target.Ref) *sleeprule.Object {
	for _, driver := range l.drivers[ref] {
		if driver.Record != nil && driver.Sizing.Lowers {
			return driver.Object
		}
	}
	return nil
}

// want adds to a verdict what follows from the objects around a workload.
func (s *Survey) want(o *sleeprule.Object, verdict decide.Verdict, now time.Time) sleeprule.Want {
	want, n := verdict.Want(), s.relations.section(o.Namespace)
	want.Restoring = len(o.Rule.Kept) > 0 && s.restoring(o, verdict)
	if driven := s.relations.target(o); driven != nil {
		size, _ := driven.AwakeSize()
		want.TargetSize = int32(size)
	}
	if _, keeper := s.relations.keeper(o); keeper != nil {
		// The record stays for as long as the keeper sleeps, or should. It is made just before the keeper's.
		kept := s.Verdict(keeper.Object, s.Time)
		sleeps := keeper.Record != nil || kept.Asleep && sleeprule.Next(keeper.Object, kept.Want(), keeper.Memory, now).Action == sleeprule.Sleep
		want.Delegated, want.Asleep = true, kept.Asleep || keeper.Record != nil
		want.Schedule, want.Size, want.Blocked = kept.Schedule, kept.Size, !scales(keeper.Object) || !kept.Asleep || !sleeps
	}
	if driver := n.sleepingDriver(o.Ref); driver != nil {
		before, lowered := driver.TargetSize()
		if size, _ := o.Size(); size <= lowered {
			want.Owed, want.Schedule = cmp.Or(n.handovers[o.Ref].size, before), cmp.Or(want.Schedule, driver.Record.Schedule)
		}
		if !want.Delegated && verdict.Reason == decide.ReasonNotSelected {
			want.Delegated, want.Asleep, want.Blocked = true, true, true // it comes back after its driver
		}
	}
	return want
}

// waitingForRelation names the write on another object that must come before a sleep or a wake.
func (s *Survey) waitingForRelation(w Workload, action sleeprule.Action, now time.Time) string {
	if why := s.waitingForOperator(w.Object, action); why != "" {
		return why
	}
	n := s.relations.section(w.Namespace)
	// A target's size is saved on it before its driver can lower it, or forget it. No wake waits for a failure.
	if driven := s.relations.target(w.Object); takesRecord(driven) && driven.Record == nil {
		saving := n.targets[driven.Ref]
		if (saving.Failure == nil || action == sleeprule.Sleep) && s.decide(saving, now).step.Action == sleeprule.Note {
			return "the size of " + driven.String() + " to be saved"
		}
	}
	for _, driver := range n.drivers[w.Ref] {
		switch {
		case scales(driver.Object) && n.handovers[w.Ref].freeAt.After(s.Time):
			return driver.String() + " to let go of it"
		case !driver.Rule.Follows || driver.Rule.TakesOver || driver.Failure != nil || w.Rule.Follows:
		default:
			// An autoscaler's bounds change before its target's size, or the autoscaler would undo that.
			if next := s.decide(driver, now).step.Action; next == sleeprule.Sleep || next == sleeprule.Wake {
				return driver.String()
			}
		}
	}
	return ""
}
