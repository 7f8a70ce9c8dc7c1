package needs

import (
	"iter"
	"maps"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
)

// Causes lists the targets that are needed, each with why, in no order.
func (s *State) Causes() iter.Seq2[decide.NeedTarget, *decide.Cause] { return maps.All(s.causes) }

// Until is the first time at which the state can change by the clock alone, or zero.
func (s *State) Until() time.Time { return s.until }

// SameIn reports whether two states, both made with a part, need its workloads for the same causes.
func (s *State) SameIn(p *Part, other *State) bool {
	if p == nil {
		return true
	}
	for _, need := range p.targets {
		if !sameCause(s.causes[need.NeedTarget], other.causes[need.NeedTarget]) {
			return false
		}
	}
	return true
}

func sameCause(a, b *decide.Cause) bool {
	for ; a != nil && b != nil; a, b = a.Verdict.NeededBy, b.Verdict.NeededBy {
		if a.Need != b.Need || a.Namespace != b.Namespace || a.Verdict.Message != b.Verdict.Message || !a.Verdict.Since.Equal(b.Verdict.Since) {
			return false
		}
	}
	return a == b
}
