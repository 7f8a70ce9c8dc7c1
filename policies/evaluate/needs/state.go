package needs

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
)

// State is what is needed at one time. A nil State needs nothing.
type State struct {
	// causes has the targets that are needed. Of several causes it keeps the first,
	// unless only a later one is from another namespace and so outranks an Asleep override.
	causes map[decide.NeedTarget]*decide.Cause
	// until is when the first verdict on a workload that has needs can change.
	until time.Time
}

// At starts from the workloads that are awake for reasons of their own, so a cycle keeps nothing awake by itself.
func (g *Graph) At(now time.Time) *State {
	if g == nil {
		return nil
	}
	s := &State{causes: make(map[decide.NeedTarget]*decide.Cause, len(g.nodes))}
	var fresh []decide.NeedTarget
	activeIn := make(map[*decide.Need]string, len(g.nodes))
	activate := func(needs []*decide.Need, namespace string, verdict decide.Verdict) {
		for _, need := range needs {
			if activeIn[need] == namespace { // a namespace's classes share most of their needs
				continue
			}
			activeIn[need] = namespace
			if known := s.causes[need.NeedTarget]; known == nil || known.Namespace == need.Namespace && namespace != need.Namespace {
				s.causes[need.NeedTarget], fresh = &decide.Cause{Need: need, Namespace: namespace, Verdict: verdict}, append(fresh, need.NeedTarget)
			}
		}
	}
	asleep := map[*Class]bool{}
	for _, class := range g.needy {
		verdict, until := g.verdictOn(class, now)
		if s.until = window.Soonest(s.until, until); !verdict.Asleep {
			activate(class.needs, class.sample.Namespace, verdict)
		} else if class.IsNeeded() {
			asleep[class] = true
		}
	}
	for ; len(fresh) > 0; fresh = fresh[1:] {
		for _, class := range g.nodes[fresh[0]].members {
			if !asleep[class] {
				continue
			}
			own, _ := g.verdictOn(class, now)
			if verdict := own.Needed(s.causes[fresh[0]]); !verdict.Asleep {
				delete(asleep, class)
				activate(class.needs, class.sample.Namespace, verdict)
			}
		}
	}
	return s
}

// Apply adds being needed to the verdict on one of a class's workloads.
func (s *State) Apply(class *Class, verdict decide.Verdict) decide.Verdict {
	for _, in := range class.Targets() {
		verdict.NeedsChangeAt(s.until)
		if cause := s.causes[in]; cause != nil && verdict.NeededBy == nil {
			verdict = verdict.Needed(cause)
		}
	}
	return verdict
}
