package demand

import (
	"slices"
	"testing"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

func TestWhichWorkloadsKeepAPoolUp(t *testing.T) {
	berlin, newYork, other := &decide.Schedule{Name: "berlin"}, &decide.Schedule{Name: "new-york"}, &decide.Schedule{Name: "other"}
	workload := func(reason decide.Reason, selecting ...*decide.Schedule) decide.Verdict {
		return decide.Verdict{Asleep: reason == decide.ReasonWindow, Reason: reason, Message: string(reason), Schedule: "other", Selecting: selecting}
	}
	for _, c := range []struct {
		name      string
		workloads []decide.Verdict
		staysUp   string
	}{
		{"none", nil, ""},
		{"asleep under either schedule", []decide.Verdict{workload(decide.ReasonWindow, berlin, newYork)}, ""},
		{"protected", []decide.Verdict{workload(decide.ReasonProtected, newYork), workload(decide.ReasonBackend, newYork)}, ""},
		{"selected by no schedule", []decide.Verdict{workload(decide.ReasonNotSelected)}, ""},
		{
			"of a schedule without the pool", []decide.Verdict{workload(decide.ReasonKeepAwake, other)},
			"workloads of schedule other, which could run on it, are held awake by KeepAwake",
		},
		{
			"awake by the clock", []decide.Verdict{workload(decide.ReasonWindow, berlin), workload(decide.ReasonOutsideWindow, other, newYork)},
			"workloads of schedule new-york are in their waking hours",
		},
		{
			"held in two ways",
			[]decide.Verdict{workload(decide.ReasonOutsideWindow, newYork), workload(decide.ReasonRequireAwake, newYork), workload(decide.ReasonKeepAwake, newYork)},
			"workloads of schedule new-york are held awake by KeepAwake",
		},
	} {
		for range 2 { // in either order
			slices.Reverse(c.workloads)
			wanted := New()
			for _, verdict := range c.workloads {
				wanted.Add(&sleeprule.Object{Rule: &sleeprule.Rule{}}, verdict)
			}
			got := wanted.Pool(decide.Verdict{Asleep: true, Selecting: []*decide.Schedule{berlin, newYork}}, placement.Template{})
			if got.Asleep != (c.staysUp == "") || got.Message != c.staysUp || len(got.Selecting) != 2 {
				t.Errorf("%s: got %+v, want %q", c.name, got, c.staysUp)
			}
		}
	}
}
