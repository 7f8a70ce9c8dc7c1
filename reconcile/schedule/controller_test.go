package schedule

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func TestStatusByTheClock(t *testing.T) {
	f := enginetest.Start(t, cluster.Options{})
	f.Engine.Store.SetPools(&evaluate.Pools{})
	harness.Check(t, New(f.EngineClient, f.Engine.Store).Register(f.Manager))
	nights := f.Night("nights", "dev")
	f.Create(t, nights)
	awaitPhase := func(phase v1alpha1.Phase) {
		t.Helper()
		f.Eventually(t, func() error {
			if f.Get(t, nights); nights.Status.Phase != phase {
				return fmt.Errorf("the phase is %q, want %s", nights.Status.Phase, phase)
			}
			return nil
		})
	}
	g := gomega.NewWithT(t)
	awaitPhase(v1alpha1.PhaseAwake)
	g.Expect(nights.Status.NextScaleDownTime.Time).To(gomega.BeTemporally("==", f.Dusk))
	f.StepTo(t, f.Dusk)
	awaitPhase(v1alpha1.PhaseAsleep)

	harness.Check(t, f.Client.Status().Patch(t.Context(), nights, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Awake"}}`))))
	awaitPhase(v1alpha1.PhaseAsleep)
	f.StepTo(t, f.Dawn)
	awaitPhase(v1alpha1.PhaseAwake)
	g.Expect(nights.Status.Transitions).To(gomega.HaveLen(3))
	g.Expect(nights.Status.Transitions[2].Time.Time).To(gomega.BeTemporally("~", f.Dawn, time.Minute))
}

// Each writer puts its status back as soon as it may, for an hour.
func TestTwoWritersDoNotSpin(t *testing.T) {
	night := time.Date(2027, time.January, 6, 22, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		secondsTime time.Time
		most        int
	}{
		"they disagree on the phase":  {night.Add(-6 * time.Hour), 45},
		"they differ only in seconds": {night.Add(time.Second), 3},
	} {
		live := &v1alpha1.TurndownSchedule{
			ObjectMeta: metav1.ObjectMeta{Name: "nights", UID: "1", Generation: 1, ResourceVersion: "1"},
			Spec:       v1alpha1.ScheduleSpec{Windows: []v1alpha1.Window{{Sleep: "20:00", Wake: "07:00"}}, Workloads: &v1alpha1.Workloads{Namespaces: []string{"dev"}}},
		}
		cfg := decide.NewConfig(decide.Inputs{Schedules: []*v1alpha1.TurndownSchedule{live}})
		writers, snapshots := []*lastStatus{{}, {}}, []*state.Snapshot{}
		for i, at := range []time.Time{night, test.secondsTime} {
			snapshots = append(snapshots, &state.Snapshot{Evaluation: evaluate.EvaluateOnce(cfg, nil, at), Number: 1, ConfigNumber: 1})
			writers[i].catchUp(live, snapshots[i])
		}
		writes := 0
		for now := night; now.Before(night.Add(time.Hour)); now = now.Add(100 * time.Millisecond) {
			for i, s := range writers {
				if s.catchUp(live, snapshots[i]); !s.stored && !now.Before(s.yieldUntil()) {
					writes++
					live.Status, live.ResourceVersion = s.status, strconv.Itoa(writes+1)
					s.wrote(live.ResourceVersion, now)
					s.stored = true
				}
			}
		}
		if writes == 0 || writes > test.most {
			t.Errorf("%s: %d writes in an hour, want at most %d", name, writes, test.most)
		}
	}
}
