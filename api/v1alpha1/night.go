package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Night is one sleep of a schedule, with the wake that ended it.
type Night struct {
	// From is when the schedule asked for sleep, whether or not anything then slept.
	From metav1.Time `json:"from"`
	// Until is when its wake began. It is absent while the night lasts.
	Until *metav1.Time `json:"until,omitempty"`
	// Wake is the timing of that wake, without its steps, if the schedule's own hours began it.
	Wake *Wake `json:"wake,omitempty"`
	// Problems lists five of those that the sleep and the wake had, failures before warnings.
	Problems []Problem `json:"problems,omitempty"`
	// ProblemCount is how many there were at least.
	ProblemCount int32 `json:"problemCount,omitempty"`
}

// Troubled reports whether something failed in the night, or its wake was late.
func (n *Night) Troubled() bool {
	return n.Wake != nil && n.Wake.Late != "" || slices.ContainsFunc(n.Problems, func(p Problem) bool { return !p.Warning })
}

// Outcome says in a few words how the night ended, such as "4m2s, 35s late".
func (n *Night) Outcome() string {
	switch {
	case n.Until == nil:
		return "not yet"
	case n.Wake == nil:
		return "not timed"
	}
	return n.Wake.Outcome()
}

// NotableNights returns the last night, and the earlier ones that were troubled. One that is still going well is left out.
func NotableNights(nights []Night) (notable []Night) {
	if n := len(nights); n > 0 && nights[n-1].Until == nil && nights[n-1].ProblemCount == 0 {
		nights = nights[:n-1]
	}
	for i, night := range nights {
		if night.Troubled() || i == len(nights)-1 {
			notable = append(notable, night)
		}
	}
	return notable
}
