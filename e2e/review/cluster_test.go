package review_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/window"
)

const scheduleHead = "apiVersion: kubecost.com/v1alpha1\nkind: TurndownSchedule\nmetadata: {name: nights}\n"

func TestControllerActsWhenPlanSaid(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	web := harness.Deployment("dev", "web", 3)
	env.Create(t, harness.Namespace("dev"), web)
	repo := harness.NewRepo(t)
	env.StartController(t, "--git-url", repo.URL, "--git-interval", "1s")

	// A weekly window on a far zone's clock opens at the next minute, and a keepAwake cuts into it.
	const gap = 6 * time.Second
	zone, err := window.LoadZone("Asia/Kathmandu")
	harness.Check(t, err)
	opens := time.Now().Add(time.Minute + 15*time.Second).Truncate(time.Minute).In(zone)
	repo.Push(t, harness.Files{"nights.yaml": scheduleHead + fmt.Sprintf(`spec:
  timeZone: Asia/Kathmandu
  windows: [{sleep: %q, wake: %q}]
  keepAwake: [{from: %q, until: %q}]
  workloads: {namespaces: [dev]}
`, opens.Format("Mon 15:04"), opens.Add(time.Hour).Format("Mon 15:04"), harness.Moment(opens.Add(gap)), harness.Moment(opens.Add(2*gap)))})
	printed := planOf(t, harness.Command{Dir: repo.Clone}.Run(t, "plan", "--base", "HEAD~1", "--days", "1", "-o", "json")).Schedules[0]
	g.Expect(printed.SleepsOnMerge).To(BeFalse())
	g.Expect(printed.Asleep).To(HaveLen(2))

	size := int32(3)
	for _, edge := range []time.Time{printed.Asleep[0].From, printed.Asleep[0].Until, printed.Asleep[1].From} {
		size = 3 - size
		env.AwaitReplicas(t, web, size)
		g.Expect(time.Since(edge)).To(And(BeNumerically(">=", 0), BeNumerically("<", gap)), "the change to %d replicas", size)
	}
	status := env.AwaitPhase(t, "nights", v1alpha1.PhaseAsleep).Status
	g.Expect(status.NextScaleUpTime.Time).To(BeTemporally("==", printed.Asleep[1].Until))

	repo.Push(t, nil, "nights.yaml")
	g.Expect(planOf(t, harness.Command{Dir: repo.Clone}.Run(t, "plan", "--base", "HEAD~1", "-o", "json")).Schedules[0].WakesOnMerge).To(BeTrue())
	env.AwaitReplicas(t, web, 3)
}

func TestWithACluster(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	t.Run("check refuses what the server refuses", func(t *testing.T) { testCheckAgrees(t, env) })
	t.Run("live plan", func(t *testing.T) { testLivePlan(t, env) })
}

func testCheckAgrees(t *testing.T, env *harness.Env) {
	const valid = scheduleHead + "spec: {windows: [{sleep: '20:00', wake: '07:00'}], workloads: {namespaces: [dev]}}\n"
	for _, change := range [][2]string{
		{"", ""}, {"name: nights", "name: Nights"}, {"name: nights", "name: a, labels: {a: b c}"}, {"name: nights", "name: a, lables: {}"},
		{"[dev]", "dev"}, {"[dev]", "[dev], replicas: -1"}, {"[dev]", "[dev], replicas: 1.5"}, {"[dev]", "[dev], replicas: 1"},
		{"[dev]", "[dev], missedJobs: skip"}, {"[dev]", "[dev], selector: {matchLabels: {a: 1}}"}, {", wake: '07:00'", ""}, {"workloads", "Workloads"},
	} {
		dir := t.TempDir()
		harness.WriteFiles(t, dir, harness.Files{"a.yaml": strings.Replace(valid, change[0], change[1], 1)})
		server := env.Tool(t, tools.Kubectl, "apply", "--server-side", "--dry-run=server", "-f", dir)
		harness.Turndown(t, "check", dir).Want(t, server.Code)
	}
}

func testLivePlan(t *testing.T, env *harness.Env) {
	g := NewWithT(t)
	cloud, err := fakecloud.Start(t.Context(), env.Config, v1alpha1.ProviderGKE)
	harness.Check(t, err)
	t.Cleanup(cloud.Close)
	harness.Check(t, cloud.AddPool(t.Context(), fakecloud.Pool{Name: "dev-pool", Size: 2}))
	harness.Eventually(t, func() error {
		var nodes corev1.NodeList
		if err := env.Client.List(t.Context(), &nodes); err != nil || len(nodes.Items) < 2 {
			return fmt.Errorf("%d nodes: %w", len(nodes.Items), err)
		}
		return nil
	})
	web, api := harness.Deployment("dev", "web", 10), harness.Deployment("qa", "api", 20)
	env.Create(t, harness.Namespace("dev"), harness.Namespace("qa"), web, api, podOf(web, cloud.Nodes("dev-pool")[0]), podOf(api, cloud.Nodes("dev-pool")[1]))

	// The cluster runs a revision that keeps qa asleep, from a file that is now gone.
	repo := harness.NewRepo(t)
	repo.Push(t, harness.Files{"old.yaml": harness.YAML(t, harness.Schedule("old", harness.Open(), "qa"))})
	env.RunOnce(t, "--git-url", repo.URL).Want(t, 0)
	env.AwaitReplicas(t, api, 0)
	harness.Check(t, os.Remove(filepath.Join(repo.Clone, "old.yaml")))
	harness.WriteFiles(t, repo.Clone, harness.Files{
		"nights.yaml": scheduleHead + "spec: {windows: [{sleep: '20:00', wake: '06:00'}], workloads: {namespaces: [dev]}, nodePools: [{name: dev-*}]}",
		"policy.yaml": `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: a}, spec: {prices: {currency: EUR, cpuHour: "0.1", nodeHour: {e2-standard-4: "0.5"}}}}`,
	})

	admin := harness.Command{Dir: repo.Clone, Kubeconfig: env.KubeconfigFor(t, env.Config)}
	for _, base := range [][]string{nil, {"--base", "HEAD"}} {
		args := slices.Concat([]string{"plan", "--live"}, base, cloud.Flags())
		p := planOf(t, admin.Run(t, append(args, "-o", "json")...))
		g.Expect(p.Schedules).To(HaveExactElements(HaveField("Change", plan.Added), And(HaveField("Change", plan.Removed), HaveField("WakesOnMerge", true))))
		g.Expect(p.Live.Workloads).To(HaveExactElements(
			And(HaveField("Name", "Deployment/dev/web"), HaveField("Change", plan.Added), HaveField("HoursAsleep", 70.0)),
			And(HaveField("Name", "Deployment/qa/api"), HaveField("Change", plan.Removed), HaveField("WakesOnMerge", true))))
		g.Expect(p.Live.NodePools).To(HaveExactElements(And(HaveField("Name", "gke/dev-pool"), HaveField("Evicts", []string{"qa/api-0"}))))
		g.Expect(p.Live.Savings).To(And(HaveField("CoreHours", 70.0), HaveField("NodeHours", 140.0), HaveField("Money", 70.0)))
		g.Expect(p.Live.SavingsBefore.CoreHours).To(BeNumerically("~", 2, 0.2), "an hour of qa's saved size, not of its zero")
		admin.Run(t, args...).Want(t, 0, "70.00 EUR", "evicts qa/api-0", "Deployment/qa/api: lost")
	}
	admin.Run(t, "plan", "--live").Want(t, 0, "no node pools were found")
	harness.Command{Dir: repo.Clone}.Run(t, "plan", "--live").Want(t, 1, "no cluster is configured")
}

func podOf(deployment *appsv1.Deployment, node string) client.Object {
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = deployment.Namespace, deployment.Name+"-0", node
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment.Name, UID: "none", Controller: new(true)}}
	return pod
}
