package schedule

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func TestALateWakeStaysWithItsNight(t *testing.T) {
	for seed := range uint64(10) { // for restarts at every turn
		g, s := gomega.NewWithT(t), newSimulation(t, seed, 0, 3*time.Minute, 4*time.Minute, time.Minute, 16*time.Minute)
		s.morning()
		s.web.usual = time.Minute
		s.morning()
		nights := s.status().Nights
		g.Expect(nights).To(gomega.HaveLen(2))
		g.Expect(nights[0].Outcome()).To(gomega.Equal("21m0s, 11m0s late"))
		g.Expect(nights[0].Problems).To(gomega.ContainElement(gomega.HaveField("Object", "Deployment/dev/web")))
		g.Expect(nights[1].Outcome()).To(gomega.Equal("6m0s, on time"))
		g.Expect(nights[1].Problems).To(gomega.BeEmpty())
	}
}

func TestNightsKeepTheirProblems(t *testing.T) {
	hours := v1alpha1.ScheduleSpec{Windows: []v1alpha1.Window{{Sleep: "20:00", Wake: "07:00"}}}
	hours.Workloads = &v1alpha1.Workloads{Namespaces: []string{"dev"}}
	name := metav1.ObjectMeta{Name: "nights", UID: "1", Generation: 1}
	local := &v1alpha1.TurndownLocalSchedule{ObjectMeta: name, Spec: v1alpha1.LocalScheduleSpec{Windows: hours.Windows}}
	local.Namespace = "dev"
	for _, live := range []*v1alpha1.TurndownSchedule{{ObjectMeta: name, Spec: hours}, local.AsSchedule()} {
		g, first := gomega.NewWithT(t), time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)
		in := decide.Inputs{SystemNamespace: "turndown", Namespaces: []target.Namespace{{Name: "dev"}}}
		in.Schedules = []*v1alpha1.TurndownSchedule{live}
		if live.IsLocal() {
			in.Schedules = append(in.Schedules, &v1alpha1.TurndownSchedule{ObjectMeta: name, Spec: hours})
		}
		// Each look is that of a new controller, which has only the stored status.
		look := func(hour, refused int) (stored string) {
			now, workloads := first.Add(time.Duration(hour)*time.Hour), []evaluate.Workload{}
			for i := range refused {
				rule := sleeprule.Find(sleeprule.Builtin(), appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind())
				object, err := sleeprule.Read(rule, harness.Deployment("dev", fmt.Sprint("web-", i), 1))
				harness.Check(t, err)
				failure := &v1alpha1.Problem{Object: object.String(), Reason: "SleepFailed", Message: strings.Repeat("refused ", 200)}
				workloads = append(workloads, evaluate.Workload{Object: object, Failure: failure})
			}
			taken := evaluate.Evaluate(evaluate.Inputs{Config: decide.NewConfig(in), Workloads: workloads, Pools: &evaluate.Pools{}}, now)
			encoded, err := json.Marshal(nextStatus(live, live.Status, &state.Snapshot{Evaluation: taken}, &outlook{}))
			harness.Check(t, err)
			live.Status = v1alpha1.ScheduleStatus{}
			harness.Check(t, json.Unmarshal(encoded, &live.Status))
			return string(encoded)
		}
		look(12, 0)
		g.Expect(live.Status.Nights).To(gomega.BeEmpty())
		g.Expect(look(20, 25)).To(gomega.Equal(look(21, 25)), "nothing has changed, so nothing is written")

		hold := &v1alpha1.TurndownOverride{ObjectMeta: metav1.ObjectMeta{Namespace: "turndown", Name: "hold"}}
		hold.Spec = v1alpha1.OverrideSpec{State: v1alpha1.OverrideAwake, Schedule: live.ID(), Until: "2027-01-04T22:30:00Z"}
		in.Overrides = []*v1alpha1.TurndownOverride{hold}
		look(22, 0)
		g.Expect(live.Status.Phase).To(gomega.Equal(v1alpha1.PhaseAwake))
		look(23, 0)
		g.Expect(look(31, 0)).To(gomega.Equal(look(33, 0)))
		g.Expect(live.Status.Problems).To(gomega.BeEmpty())
		g.Expect(live.Status.Nights).To(gomega.HaveLen(1), "a hold does not split a night")
		night := live.Status.Nights[0]
		g.Expect(night.From.Time).To(gomega.BeTemporally("==", first.Add(20*time.Hour)))
		g.Expect(night.Until.Time).To(gomega.BeTemporally("==", first.Add(31*time.Hour)))
		g.Expect(night.Troubled()).To(gomega.BeTrue())
		g.Expect(night.Problems).To(gomega.HaveLen(5))
		g.Expect(night.ProblemCount).To(gomega.BeEquivalentTo(25))

		for day := 1; day < 10; day++ {
			look(day*24+20, 25)
			look(day*24+31, 0)
		}
		encoded, _ := json.Marshal(live.Status.Nights)
		g.Expect(live.Status.Nights).To(gomega.HaveLen(7))
		g.Expect(len(encoded)).To(gomega.BeNumerically("<", 20_000))
	}
}

func TestANightKeepsTheCauseOfAProblem(t *testing.T) {
	pending := v1alpha1.Problem{Object: "Deployment/dev/web", Reason: "NotReady", Root: "NoNodeFits", Message: "0/3 nodes are available"}
	night := v1alpha1.Night{Problems: []v1alpha1.Problem{pending}}
	remember(&night, []v1alpha1.Problem{{Object: pending.Object, Reason: pending.Reason, Message: "0 of 2 pods ready"}})
	gomega.NewWithT(t).Expect(night.Problems).To(gomega.ConsistOf(pending))
}
