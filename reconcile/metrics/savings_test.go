package metrics_test

import (
	"testing"
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func TestTeamsAndDryRuns(t *testing.T) {
	g, nights := gomega.NewWithT(t), []v1alpha1.Window{{Sleep: "20:00", Wake: "07:00"}}
	local := func(namespace string, spec v1alpha1.LocalScheduleSpec, status v1alpha1.ScheduleStatus) *v1alpha1.TurndownSchedule {
		return (&v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hours"}, Spec: spec, Status: status}).AsSchedule()
	}
	cfg := decide.NewConfig(decide.Inputs{
		Namespaces: []target.Namespace{{Name: "pay", Labels: map[string]string{"team": "payments"}}, {Name: "misc"}, {Name: "trial"}, {Name: "typo"}},
		Policies: []*v1alpha1.TurndownPolicy{{Spec: v1alpha1.PolicySpec{
			TeamLabel: "team", LocalSchedules: &v1alpha1.LocalSchedules{Namespaces: []string{"*"}},
			Prices: &v1alpha1.Prices{CPUHour: "1", NodeHour: map[string]string{"small": "10"}},
		}}},
		Schedules: []*v1alpha1.TurndownSchedule{
			{ObjectMeta: metav1.ObjectMeta{Name: "nights"}, Spec: v1alpha1.ScheduleSpec{
				Windows: nights, Workloads: &v1alpha1.Workloads{Namespaces: []string{"misc"}}, NodePools: []v1alpha1.NodePool{{Name: "dev"}},
			}},
			local("pay", v1alpha1.LocalScheduleSpec{Windows: nights}, v1alpha1.ScheduleStatus{Problems: []v1alpha1.Problem{{Reason: "WakeFailed"}}}),
			local("typo", v1alpha1.LocalScheduleSpec{TimeZone: "Mars"}, v1alpha1.ScheduleStatus{Problems: []v1alpha1.Problem{{Reason: "InvalidSpec"}}}),
			local("trial", v1alpha1.LocalScheduleSpec{Windows: nights, DryRun: true}, v1alpha1.ScheduleStatus{
				DryRun: true, Phase: v1alpha1.PhaseAsleep, Workloads: v1alpha1.WorkloadCounts{Asleep: 1}, Problems: []v1alpha1.Problem{{Reason: "KindUnavailable"}},
			}),
		},
	})
	had := func(size sleeprule.Value) func(*sleeprule.Rule) string {
		return func(rule *sleeprule.Rule) string { return sleeprule.Adopt(rule, size) }
	}
	awake := deployment(t, "trial", 8, had("8"))
	awake.Record = nil
	b := state.New(state.Options{})
	b.SetPools(&evaluate.Pools{Pools: []evaluate.Pool{pool("dev", v1alpha1.PhaseAsleep, 2)}})
	b.Publish(evaluate.Evaluate(evaluate.Inputs{Config: cfg, Pools: b.Pools(), Workloads: []evaluate.Workload{
		deployment(t, "pay", 0, had("6")), deployment(t, "misc", 0, had("2")), awake,
	}}, time.Date(2027, 1, 12, 0, 0, 0, 0, time.UTC)))

	samples := scrape(t, b)
	for key, value := range map[string]float64{
		"savings_per_hour USD":                                         20,
		"namespace_savings_per_hour USD pay payments":                  15,
		"namespace_savings_per_hour USD misc (no team)":                5,
		"namespace_savings_per_hour USD (unattributed) (unattributed)": 0,
		"namespace_asleep_cpu_cores pay payments":                      3,
		"asleep_cpu_cores pay/hours":                                   3,
		"asleep_cpu_cores trial/hours":                                 0,
		"schedule_phase Awake trial/hours":                             1,
		"schedule_workloads trial/hours asleep":                        0,
		"schedule_dry_run trial/hours":                                 1,
		"dry_run_cpu_cores trial/hours":                                4,
		"dry_run_savings_per_hour USD trial/hours":                     4,
		"dry_run_savings_per_hour USD pay/hours":                       0,
		"schedule_problems WakeFailed pay/hours failure":               1,
		"schedule_problems InvalidSpec typo/hours warning":             1,
		"schedule_problems KindUnavailable trial/hours warning":        1,
		"brake": 0,
	} {
		g.Expect(samples).To(gomega.HaveKeyWithValue(key, gomega.BeNumerically("~", value, 1e-9)))
	}
	g.Expect(samples).NotTo(gomega.HaveKey(gomega.HavePrefix("namespace_asleep_cpu_cores trial")))
}
