//go:build services

package install

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func monitoringDir(t *testing.T) string {
	return filepath.Join(harness.Root(t), "manifests", "monitoring")
}

func TestServicesAlertRules(t *testing.T) {
	promtool := harness.Command{Path: harness.Tool(t, tools.Promtool), Dir: monitoringDir(t)}
	promtool.Run(t, "test", "rules", "alerts_test.yaml", "savings_alert_test.yaml").Want(t, 0, "SUCCESS")
}

const refuseWakes = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: freeze}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]
  validations: [{expression: "object.metadata.namespace != 'frozen' || object.spec.replicas == 0"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: freeze}
spec: {policyName: freeze, validationActions: [Deny]}
`

// TestServicesPrometheus has one schedule asleep, one whose wake is refused and one that has woken.
func TestServicesPrometheus(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "node-pools")
	cloud, err := fakecloud.Start(t.Context(), env.Config, v1alpha1.ProviderEKS)
	harness.Check(t, err)
	t.Cleanup(cloud.Close)
	harness.Check(t, cloud.AddPool(t.Context(), fakecloud.Pool{Name: "apps", Size: 1}))

	repo := harness.NewRepo(t)
	repo.Push(t, harness.Files{"policy.yaml": harness.YAML(t, &v1alpha1.TurndownPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "prices"}, Spec: v1alpha1.PolicySpec{Prices: &v1alpha1.Prices{NodeHour: map[string]string{fakecloud.InstanceType: "3"}}},
	})})
	cloud.AddDatabase(fakecloud.Database{Provider: v1alpha1.ProviderRDS, Name: "orders", Cluster: fakecloud.ClusterName})
	controller := env.StartController(t, append(cloud.Flags(), "--git-url", repo.URL, "--git-interval", "1s", "--cluster-name", fakecloud.ClusterName)...)
	nodeCost, openCost := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "node_total_hourly_cost"}, []string{"node"}), prometheus.NewRegistry()
	openCost.MustRegister(nodeCost)
	exporter := httptest.NewServer(promhttp.HandlerFor(openCost, promhttp.HandlerOpts{}))
	t.Cleanup(exporter.Close)
	prometheusURL, query := startPrometheus(t, controller.MetricsURL, exporter.URL)
	// No controller manager runs, so the test makes and removes one pod itself.
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "web-1-a"}, Spec: harness.PodTemplate("web").Spec}
	pod.Labels, pod.Spec.NodeName = map[string]string{"pod-template-hash": "1"}, cloud.Nodes("apps")[0]
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-1", UID: "1", Controller: new(true)}}
	env.Create(t, harness.Namespace("dev"), harness.Namespace("frozen"), harness.Namespace("woken"), pod)
	schedules := map[string]*v1alpha1.TurndownSchedule{}
	for _, name := range []string{"dev", "frozen", "woken"} {
		web := harness.Deployment(name, "web", 3)
		schedules[name] = harness.Schedule(name, harness.Open(), name)
		env.Create(t, web, schedules[name])
		env.AwaitReplicas(t, web, 0)
		env.AwaitPhase(t, name, v1alpha1.PhaseAsleep)
	}
	pools := harness.Schedule("pools", harness.Closed())
	pools.Spec.NodePools = []v1alpha1.NodePool{{Name: "apps"}}
	pools.Spec.Databases = []v1alpha1.Database{{Provider: v1alpha1.ProviderRDS, Location: fakecloud.Location(v1alpha1.ProviderRDS), Name: "orders"}}
	env.Create(t, pools)
	env.Apply(t, refuseWakes)
	harness.Eventually(t, func() error {
		if env.Tool(t, tools.Kubectl, "-n", "frozen", "patch", "deploy/web", "--dry-run=server", "-p", `{"spec":{"replicas":1}}`).Code == 0 {
			return fmt.Errorf("the admission policy is not in force yet")
		}
		return nil
	})
	env.Patch(t, schedules["frozen"], "spec: {disabled: true}")
	night := harness.Between(harness.In(-time.Hour), harness.In(5*time.Second)) // only a wake by the clock is timed
	env.Patch(t, schedules["woken"], fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", night.Sleep, night.Wake))

	query(`count(ALERTS{alertname="TurndownShouldBeAwake"}) == 1 and on() ALERTS{alertname="TurndownShouldBeAwake",namespace="frozen"}`)
	query(`ALERTS{alertname="TurndownScheduleFailing",schedule="frozen"}`)
	query(`turndown_wake_lateness_seconds{schedule="frozen"} > 0`)
	query(`turndown_last_wake_late_seconds{schedule="woken"}`)
	query(`turndown_database_phase{database="orders",phase="Awake"} == 1`)
	// The pod goes, and nothing takes its node away.
	env.Delete(t, pod)
	query(`turndown_savings_per_hour{currency="USD"} == 0`)
	query(`turndown_cause_missed_savings_per_hour{currency="USD",reason="NoAutoscaler"} == 3`)

	t.Run("OpenCost's price holds where none is typed", func(t *testing.T) {
		nodeCost.WithLabelValues(cloud.Nodes("apps")[0]).Set(0.25)
		query(`node_total_hourly_cost`)
		repo.Push(t, harness.Files{"policy.yaml": harness.YAML(t, &v1alpha1.TurndownPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: "prices"}, Spec: v1alpha1.PolicySpec{PrometheusURL: prometheusURL},
		})})
		query(`turndown_price_per_hour{source=~"OpenCost .20.*"} == 0.25 and on() turndown_missed_savings_per_hour == 0.25`)
	})

	t.Run("every query of the dashboard has data", func(t *testing.T) {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		harness.Check(t, json.Unmarshal([]byte(readFile(t, filepath.Join(monitoringDir(t), "dashboard.json"))), &dashboard))
		gomega.NewWithT(t).Expect(dashboard.Panels).NotTo(gomega.BeEmpty())
		// A subquery's step is shortened too, since the test has no minute of history.
		variables := strings.NewReplacer("$cluster", ".*", "$__range:1m", "1m:1s")
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				query(variables.Replace(target.Expr))
			}
		}
	})

	t.Run("the page and the alerts name the metrics that there are", func(t *testing.T) {
		names := func(text string) []string {
			return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`turndown_[a-z_]+`).FindAllString(text, -1))))
		}
		g, exported := gomega.NewWithT(t), names(controller.Metrics(t))
		g.Expect(names(readFile(t, filepath.Join(harness.Root(t), "docs", "monitoring.md")))).To(gomega.ConsistOf(exported))
		g.Expect(exported).To(gomega.ContainElements(names(readFile(t, filepath.Join(monitoringDir(t), "alerts.yaml")))))
	})
}

// startPrometheus returns its address, and a function that waits until a query has a result.
func startPrometheus(t *testing.T, controllerURL, openCostURL string) (string, func(query string)) {
	t.Helper()
	dir, address := t.TempDir(), harness.FreeAddress(t)
	harness.WriteFiles(t, dir, harness.Files{"prometheus.yml": fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: turndown, static_configs: [{targets: [%q, %q]}]}]
`, filepath.Join(monitoringDir(t), "alerts.yaml"), strings.TrimPrefix(controllerURL, "http://"), strings.TrimPrefix(openCostURL, "http://"))})
	harness.Command{Path: harness.Tool(t, tools.Prometheus), Dir: dir}.
		Start(t, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address).
		AwaitURL(t, "http://"+address+"/-/ready")
	return "http://" + address, func(query string) {
		t.Helper()
		harness.Eventually(t, func() error {
			reply, err := harness.Fetch(t.Context(), "http://"+address+"/api/v1/query?query="+url.QueryEscape(query))
			if err == nil && !strings.Contains(reply, `"value"`) {
				err = fmt.Errorf("%s has no result: %s", query, reply)
			}
			return err
		})
	}
}
