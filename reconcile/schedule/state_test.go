package schedule

import (
	"runtime"
	"testing"
	"time"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func TestStateKeepsNoEvaluationInMemory(t *testing.T) {
	live := &v1alpha1.TurndownSchedule{
		ObjectMeta: metav1.ObjectMeta{Name: "nights", UID: "1", Generation: 1},
		Spec: v1alpha1.ScheduleSpec{
			TimeZone: "UTC", Windows: []v1alpha1.Window{{Sleep: "Mon-Fri 20:00", Wake: "Mon-Fri 07:00"}},
			Workloads: &v1alpha1.Workloads{Namespaces: []string{"dev"}},
		},
	}
	night := time.Date(2027, time.January, 6, 22, 0, 0, 0, time.UTC)
	taken := evaluate.EvaluateOnce(decide.NewConfig(decide.Inputs{Schedules: []*v1alpha1.TurndownSchedule{live}}), nil, night)
	oldEvaluation, oldConfig := weak.Make(taken), weak.Make(taken.Config)
	s := &lastStatus{}
	s.catchUp(live, &state.Snapshot{Evaluation: taken, Number: 1, ConfigNumber: 1})

	runtime.GC()
	if oldEvaluation.Value() != nil || oldConfig.Value() != nil {
		t.Error("the state holds on to its evaluation or its config")
	}
	if s.status.Phase != v1alpha1.PhaseAsleep || s.stored {
		t.Errorf("phase %s, stored %t; want Asleep and yet to be written", s.status.Phase, s.stored)
	}
}

func TestStatusGivesWayToARush(t *testing.T) {
	c := New(nil, state.New(state.Options{}))
	final := &lastStatus{status: v1alpha1.ScheduleStatus{Phase: v1alpha1.PhaseAsleep}}
	written := func() (n int) {
		for range 1000 {
			if c.pace.Delay(final.onlyProgress(), final.phaseSentAt()) == 0 {
				n++
			}
		}
		return n
	}

	var underWay []func()
	for range 16 {
		underWay = append(underWay, c.store.Resizing())
	}
	if n := written(); n == 0 || n > 100 {
		t.Errorf("%d of 1000 are written in a rush, want a few", n)
	}
	for _, done := range underWay {
		done()
	}
	if n := written(); n != 1000 {
		t.Errorf("%d of 1000 are written after the rush, want all", n)
	}
}
