package migrate

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

func sleepInfo(name, spec string) string {
	return fmt.Sprintf("{apiVersion: kube-green.com/v1alpha1, kind: SleepInfo, metadata: {name: %s, namespace: shop}, spec: {%s}}", name, spec)
}

// downscaler sleeps at weekends, for 48 hours.
func downscaler(tool, env string, args ...string) string {
	quoted, _ := json.Marshal(append(args, "--default-downtime=Sat-Sun 00:00-24:00 UTC"))
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: old, namespace: tools},
  spec: {template: {spec: {containers: [{name: main, image: "registry.example/%s:1", args: %s, env: [%s]}]}}}}`, tool, quoted, env)
}

// hoursAsleep adds up what a plan says of the Deployment namespace/name.
func hoursAsleep(t *testing.T, planned plan.Plan, deployment string) float64 {
	namespace, name, _ := strings.Cut(deployment, "/")
	object := &target.Object{Ref: target.Ref{Kind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: namespace, Name: name}}
	var spans []window.Span
	for _, schedule := range planned.Schedules {
		selector, errs := target.Compile(schedule.Targets.Workloads, nil)
		harness.Check(t, errs.ToAggregate())
		if in := (target.Namespace{Name: namespace}); selector.InNamespace(in) && selector.Matches(object, in) {
			spans = append(spans, schedule.Asleep...)
		}
	}
	return window.Merge(spans...).Total().Hours()
}

func TestImportSleepsAsItsSourceDid(t *testing.T) {
	t.Parallel()
	const (
		py, gkd = importer.PyKubeDownscaler, importer.GoKubeDownscaler
		// nights sleeps for all of the week but five days of 12 hours.
		nights = `weekdays: "1-5", sleepAt: "20:00", wakeUpAt: "08:00"`
		hpa    = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop, annotations: {downscaler/uptime: Mon-Fri 08:00-20:00 UTC}}}`
	)
	for name, test := range map[string]struct {
		tool      string
		documents []string
		hours     map[string]float64
		warning   string
	}{
		"a second SleepInfo that never wakes": {
			tool: importer.KubeGreen, documents: []string{sleepInfo("nights", nights), sleepInfo("late", `weekdays: "*", sleepAt: "23:00"`)},
			hours: map[string]float64{"shop/web": 108}, warning: "SleepInfo/shop/late: it is left out",
		},
		"a second SleepInfo that wakes later, and selects more": {
			tool: importer.KubeGreen, documents: []string{
				sleepInfo("nights", nights+`, excludeRef: [{apiVersion: apps/v1, kind: Deployment, name: db}]`),
				sleepInfo("late", `weekdays: "*", sleepAt: "23:00", wakeUpAt: "10:00"`),
			},
			hours: map[string]float64{"shop/web": 108, "shop/db": 77}, warning: "wakes them first",
		},
		"a reference with no apiVersion": {
			tool: importer.KubeGreen, documents: []string{sleepInfo("nights", nights+`, excludeRef: [{kind: Deployment, name: db}]`)},
			hours: map[string]float64{"shop/db": 108}, warning: "kube-green ignores one with no apiVersion",
		},
		"patterns that match anywhere": {
			tool: gkd, documents: []string{downscaler(gkd, "", "--exclude-namespaces=prod,^qa$", "--exclude-deployments=db")},
			hours: map[string]float64{"eu-prod-1/web": 0, "qa/web": 0, "qa-2/web": 48, "shop/mongodb-1": 0, "shop/web": 48},
		},
		"excluded names that are no patterns": {
			tool: py, documents: []string{downscaler(py, `{name: EXCLUDE_DEPLOYMENTS, value: "web.*,api.v1"}`)},
			hours: map[string]float64{"shop/web-1": 48, "shop/api-v1": 48, "shop/api.v1": 0}, warning: "plain name",
		},
		"a list of namespaces beats the excluded ones": {
			tool: py, documents: []string{downscaler(py, "", "--namespace=shop", "--exclude-namespaces=shop")},
			hours: map[string]float64{"shop/web": 48, "qa/web": 0},
		},
		"a shortened flag, with a variable for its value": {
			tool: py, documents: []string{downscaler(py, `{name: KEEP, value: prod}`, "--exclude-namespace=$(KEEP)")},
			hours: map[string]float64{"shop/web": 48, "prod/web": 0},
		},
		"a dry run": {tool: gkd, documents: []string{downscaler(gkd, "", "--dry-run")}, hours: map[string]float64{"shop/web": 0}, warning: "disabled: true"},
		"a Pod that forces uptime": {
			tool: py, documents: []string{downscaler(py, ""), `{apiVersion: v1, kind: Pod, metadata: {name: backup, namespace: qa, annotations: {downscaler/force-uptime: "True"}}}`},
			hours: map[string]float64{"shop/web": 0}, warning: "Pod/qa/backup: nothing sleeps while it runs",
		},
		"an autoscaler alone": {
			tool: py, documents: []string{downscaler(py, `{name: INCLUDE_RESOURCES, value: horizontalpodautoscalers}`), hpa},
			warning: "HorizontalPodAutoscaler/shop/web: its annotations are left out: the downscaler lowers only minReplicas",
		},
		"an autoscaler beside Deployments": {
			tool: py, documents: []string{downscaler(py, "", "--include-resources=deployments,horizontalpodautoscalers"), hpa},
			hours:   map[string]float64{"shop/api": 48},
			warning: "HorizontalPodAutoscaler/shop/web: its annotations are left out: the downscaler lowers only minReplicas",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			imported := harness.Command{Stdin: strings.Join(test.documents, "\n---\n")}.Run(t, "import", test.tool, "-")
			if test.hours == nil {
				imported.Want(t, 1, test.warning, "no schedule was written")
				return
			}
			imported.Want(t, 0, test.warning)
			var planned plan.Plan
			from := time.Now().UTC().AddDate(0, 0, 8).Format(time.DateOnly)
			harness.Check(t, json.Unmarshal([]byte(harness.Command{Stdin: imported.Stdout}.Run(t, "plan", "-", "--from", from, "-o", "json").Want(t, 0).Stdout), &planned))
			hours := map[string]float64{}
			for deployment := range test.hours {
				hours[deployment] = hoursAsleep(t, planned, deployment)
			}
			g.Expect(hours).To(gomega.Equal(test.hours), imported.Stdout)
		})
	}
}

func TestWhatKubecostsChartLeaves(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	env.Create(t, harness.Namespace("finops"))
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "finops", Name: name} }

	t.Run("doctor names each Action that is set up", func(t *testing.T) {
		g := gomega.NewWithT(t)
		names := []string{"cluster-controller-nsturndown-config", "cluster-controller-continuous-cluster-sizing", "cluster-controller-container-rightsizing-config"}
		for _, name := range names {
			env.Create(t, &corev1.ConfigMap{ObjectMeta: in(name)})
		}
		g.Expect(env.Turndown(t, "doctor").Stdout).To(gomega.MatchRegexp(`(?m)^ok +rivals `), "the chart makes all three, set up or not")
		for _, name := range names {
			env.Patch(t, &corev1.ConfigMap{ObjectMeta: in(name)}, `binaryData: {config: e30=}`)
		}
		found, page := env.Turndown(t, "doctor").Stdout, file(t, "docs/migrate/kubecost.md")
		for _, name := range names {
			g.Expect(found).To(gomega.MatchRegexp(`warning +rivals +ConfigMap/finops/%s: .* is not carried over`, name))
			g.Expect(page).To(gomega.ContainSubstring(name))
		}
	})

	t.Run("doctor's cure leads the release's Service to turndown", func(t *testing.T) {
		g := gomega.NewWithT(t)
		service := &corev1.Service{ObjectMeta: in("costs-cluster-controller-service"), Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app": "costs-cluster-controller"}, Ports: []corev1.ServicePort{{Name: "controller", Port: 9731}},
		}}
		env.Create(t, service)
		cure := regexp.MustCompile(`kubectl -n finops patch service .*`).FindString(env.Turndown(t, "doctor").Stdout)
		g.Expect(cure).NotTo(gomega.BeEmpty())
		openPage(t, env, "kubecost").command.Run(t, "-ec", cure).Want(t, 0)

		env.Get(t, service)
		ours := harness.Objects(t, file(t, "manifests/components/kubecost/service.yaml"))[0]
		g.Expect(service.Spec.ExternalName).To(gomega.Equal(ours.GetName() + "." + ours.GetNamespace() + ".svc.cluster.local"))
		g.Expect(env.Turndown(t, "doctor").Stdout).NotTo(gomega.ContainSubstring(service.Name))
	})
}
