package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/metrics"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func deployment(t *testing.T, namespace string, replicas int32, record func(*sleeprule.Rule) string) evaluate.Workload {
	t.Helper()
	rule := sleeprule.Find(sleeprule.Builtin(), appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind())
	object, err := sleeprule.Read(rule, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", Annotations: map[string]string{v1alpha1.SavedAnnotation: record(rule)}},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas},
	})
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	object.PodCPU, object.PodMemory = 500, 1<<30
	return evaluate.Workload{Object: object}
}

func pool(name string, phase v1alpha1.Phase, removed int32) evaluate.Pool {
	return evaluate.Pool{Status: v1alpha1.NodePoolStatus{Provider: "gke", Name: name, Phase: phase}, Nodes: map[string]int32{"small": removed}}
}

// scrape returns the samples by name and label values, as "name a b".
func scrape(t *testing.T, b *state.Store) map[string]float64 {
	t.Helper()
	if e, none := b.Evaluation(), placement.NewCluster(placement.Objects{}); e != nil {
		real, dry := new(savings.Baseline).Measure(e.Sleep(none, nil)), savings.Forecast(e.DrySleep(none, nil), savings.Baseline{})
		b.SetMetered(&state.Metered{Rate: savings.Rate{Real: real, DryRun: dry.Figures}})
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(b, func() []*v1alpha1.TurndownSchedule { return b.Evaluation().Config.Inputs.Schedules }))
	families, err := registry.Gather()
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	samples := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			key := strings.TrimPrefix(family.GetName(), "turndown_")
			for _, label := range metric.GetLabel() {
				key += " " + label.GetValue()
			}
			samples[key] = metric.GetGauge().GetValue()
		}
	}
	return samples
}

func TestANightWithThingsLeftBehind(t *testing.T) {
	g := gomega.NewWithT(t)
	midnight := time.Date(2027, 1, 12, 0, 0, 0, 0, time.UTC)
	cfg := decide.NewConfig(decide.Inputs{
		Namespaces: []target.Namespace{{Name: "dev"}, {Name: "unselected"}, {Name: "corrupt"}, {Name: "mended"}},
		Policies: []*v1alpha1.TurndownPolicy{{Spec: v1alpha1.PolicySpec{
			Prices: &v1alpha1.Prices{Currency: "EUR", NodeHour: map[string]string{"small": "2"}},
		}}},
		Schedules: []*v1alpha1.TurndownSchedule{{
			ObjectMeta: metav1.ObjectMeta{Name: "nights"},
			Spec: v1alpha1.ScheduleSpec{
				Windows:   []v1alpha1.Window{{Sleep: "20:00", Wake: "07:00"}},
				Workloads: &v1alpha1.Workloads{Namespaces: []string{"dev"}},
				NodePools: []v1alpha1.NodePool{{Name: "dev"}},
			},
			Status: v1alpha1.ScheduleStatus{Phase: v1alpha1.PhaseAsleep, LastWakeDuration: "1m30s", Problems: []v1alpha1.Problem{
				{Reason: "Contested"}, {Reason: "Contested"}, {Reason: "Backend", Warning: true},
			}},
		}},
	})
	hadFour := func(rule *sleeprule.Rule) string { return sleeprule.Adopt(rule, "4") }
	corrupt := func(*sleeprule.Rule) string { return "{" }

	b := state.New(state.Options{})
	g.Expect(scrape(t, b)).To(gomega.BeEmpty(), "before the first evaluation, and on a standby")
	b.SetPools(&evaluate.Pools{Pools: []evaluate.Pool{pool("dev", v1alpha1.PhaseAsleep, 3), pool("stuck", v1alpha1.PhaseWaking, 1), pool("up", v1alpha1.PhaseAwake, 0)}})
	b.Publish(evaluate.Evaluate(evaluate.Inputs{Config: cfg, Pools: b.Pools(), Workloads: []evaluate.Workload{
		deployment(t, "dev", 0, hadFour), deployment(t, "unselected", 0, hadFour),
		deployment(t, "corrupt", 0, corrupt), deployment(t, "mended", 2, corrupt),
	}}, midnight))

	samples := scrape(t, b)
	for key, value := range map[string]float64{
		"last_survey_timestamp_seconds":              float64(midnight.Unix()),
		"overdue_workloads unselected":               1,
		"overdue_workloads corrupt":                  1,
		"node_pool_overdue dev gke":                  0,
		"node_pool_overdue stuck gke":                1,
		"node_pool_overdue up gke":                   0,
		"asleep_workloads nights":                    1,
		"asleep_cpu_cores nights":                    2,
		"asleep_memory_bytes nights":                 4 << 30,
		"asleep_nodes nights":                        3,
		"savings_per_hour EUR":                       6,
		"price_per_hour EUR small the policy":        2,
		"schedule_phase Asleep nights":               1,
		"schedule_phase Awake nights":                0,
		"last_wake_duration_seconds nights":          90,
		"wake_lateness_seconds nights":               0,
		"schedule_problems Contested nights failure": 2,
		"schedule_problems Backend nights warning":   1,
	} {
		g.Expect(samples).To(gomega.HaveKeyWithValue(key, value))
	}
	for _, namespace := range []string{"dev", "mended"} {
		g.Expect(samples).NotTo(gomega.HaveKey("overdue_workloads " + namespace))
	}
}
