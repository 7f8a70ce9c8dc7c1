package schedule

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func TestAScheduleIsNotAsleepBeforeItsPoolsAreFound(t *testing.T) {
	live := &v1alpha1.TurndownSchedule{
		ObjectMeta: metav1.ObjectMeta{Name: "nights", UID: "1", Generation: 2},
		Spec:       v1alpha1.ScheduleSpec{Windows: []v1alpha1.Window{{Sleep: "20:00", Wake: "07:00"}}, NodePools: []v1alpha1.NodePool{{Name: "dev"}}},
	}
	cfg := decide.NewConfig(decide.Inputs{Schedules: []*v1alpha1.TurndownSchedule{live}})
	for _, c := range []struct {
		name       string
		hour       int
		searched   map[types.UID]int64
		last, want v1alpha1.Phase
	}{
		{"no provider has answered", 22, nil, v1alpha1.PhaseAwake, v1alpha1.PhaseFallingAsleep},
		{"they answered for an earlier generation", 22, map[types.UID]int64{"1": 1}, v1alpha1.PhaseAwake, v1alpha1.PhaseFallingAsleep},
		{"they answered for another schedule", 22, map[types.UID]int64{"2": 2}, v1alpha1.PhaseAwake, v1alpha1.PhaseFallingAsleep},
		{"they have answered", 22, map[types.UID]int64{"1": 2}, v1alpha1.PhaseFallingAsleep, v1alpha1.PhaseAsleep},
		{"a restart in the night", 22, nil, v1alpha1.PhaseAsleep, v1alpha1.PhaseAsleep},
		{"by day", 12, nil, v1alpha1.PhaseAwake, v1alpha1.PhaseAwake},
	} {
		taken := evaluate.Evaluate(evaluate.Inputs{Config: cfg, Pools: &evaluate.Pools{Searched: c.searched}}, time.Date(2027, time.January, 6, c.hour, 0, 0, 0, time.UTC))
		last := v1alpha1.ScheduleStatus{Phase: c.last, ObservedGeneration: live.Generation}
		if got := nextStatus(live, last, &state.Snapshot{Evaluation: taken, Number: 1, ConfigNumber: 1}, &outlook{}).Phase; got != c.want {
			t.Errorf("%s: the phase is %s, want %s", c.name, got, c.want)
		}
	}
}
