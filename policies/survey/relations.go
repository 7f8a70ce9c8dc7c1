package survey

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/pause"
	"github.com/turndown-gitops/turndown/policies/target"
)

// ReasonDelegated is the verdict on a workload whose size another object's controller sets.
const ReasonDelegated decide.Reason = "Delegated"

// relations links autoscalers and Rollouts with their targets.
type relations struct {
	drivers map[target.Ref][]Workload
	targets map[target.Ref]*pause.Object
}

func relate(workloads []Workload) relations {
	r := relations{map[target.Ref][]Workload{}, map[target.Ref]*pause.Object{}}
	for _, workload := range workloads {
		if workload.Target != nil && workload.Owner == "" && !workload.Deleting {
			r.drivers[*workload.Target] = append(r.drivers[*workload.Target], workload)
		}
	}
	for _, workload := range workloads {
		if len(r.drivers[workload.Ref]) > 0 {
			r.targets[workload.Ref] = workload.Object
		}
	}
	return r
}

// Verdict returns the verdict on a workload, taking in the objects that it drives or that drive it.
func (s *Survey) Verdict(object *pause.Object, at time.Time) decide.Verdict {
	verdict := s.World.Workload(&object.Object, at)
	if object.Target != nil && !verdict.Protected() {
		if driven := s.relations.targets[*object.Target]; driven != nil {
			verdict = s.withTarget(object, verdict, driven, at)
		}
	}
	for _, driver := range s.relations.drivers[object.Ref] {
		if driver.Rule.TakesOver && !verdict.Protected() && len(verdict.Selecting) > 0 {
			return decide.Verdict{Reason: ReasonDelegated, Message: "its size is left to " + driver.String()}
		}
	}
	return verdict
}

func (s *Survey) withTarget(object *pause.Object, own decide.Verdict, driven *pause.Object, at time.Time) decide.Verdict {
	verdict := s.World.Workload(&driven.Object, at)
	switch {
	case verdict.Protected() && driven.Owner == "":
		return verdict
	case !object.Rule.Follows || len(verdict.Selecting) == 0 || driven.Owner != "":
		return own
	case s.World.Excluded(&object.Object, verdict.Selecting):
		return decide.Verdict{Reason: decide.ReasonNotSelected, Message: "the schedule of its target excludes it"}
	}
	if size, sized := driven.Size(); sized && object.Rule.TakesOver {
		verdict.Size = int32(min(size, int64(verdict.Size))) // pausing must not raise the target
	}
	return verdict
}

// waitingForFollower makes an autoscaler's bounds change before its target's
// size, or the autoscaler would undo that.
func (s *Survey) waitingForFollower(workload Workload, now time.Time) string {
	for _, driver := range s.relations.drivers[workload.Ref] {
		if !driver.Rule.Follows || driver.Rule.TakesOver || driver.Failure != nil || workload.Rule.Follows {
			continue
		}
		if _, step := s.decide(driver, now); step.Action == pause.Sleep || step.Action == pause.Wake {
			return driver.String()
		}
	}
	return ""
}
