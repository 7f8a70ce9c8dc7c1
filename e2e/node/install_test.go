//go:build node

package node_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/node"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const guide = "docs/install.md"

// testGuide types the install guide, from a private repository to a clean uninstall in mid-sleep.
func testGuide(t *testing.T, a *admin) {
	g, started := gomega.NewWithT(t), time.Now()
	step := func(t *testing.T, number int) harness.Result {
		t.Helper()
		return a.typeIn(t, commandsIn(t, guide, fmt.Sprint(number, ". "), 1)[0])
	}
	web := a.site(t, "shop", "-linger=5s")
	a.export("SLEEPER=shop")

	step(t, 1).Want(t, 0, "The nodes cost")
	a.shell.Dir = filepath.Join(a.shell.Dir, "config")
	step(t, 2).Want(t, 0)
	step(t, 3).Want(t, 0, "takes pushes")
	schedule := &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: "nights-and-weekends"}}
	a.Get(t, schedule)
	g.Expect(schedule.Status.DryRun).To(gomega.BeTrue())
	g.Expect(a.HasReplicas(t, web, 1)).To(gomega.Succeed())
	metrics := "http://" + a.AwaitPods(t, harness.SystemNamespace, 1)[0].Status.PodIP + ":8080/metrics"
	g.Expect(harness.Fetch(t.Context(), metrics)).To(gomega.ContainSubstring("go_gc_gomemlimit_bytes 1.825"), "85% of 2 GiB")

	sideBySide(t, map[string]func(*testing.T){
		"causes": func(t *testing.T) { testCauses(t, a) },
		"step 4": func(t *testing.T) { step(t, 4).Want(t, 0, "its dry run ends") },
	})
	step(t, 5).Want(t, 0)
	var pods corev1.PodList
	harness.Check(t, a.Client.List(t.Context(), &pods, client.InNamespace("shop")))
	for _, pod := range pods.Items {
		g.Expect(pod.Status.Phase).To(gomega.Equal(corev1.PodSucceeded), "sleep --wait has not waited for the end of a pod")
	}
	step(t, 6).Want(t, 0, "| shop | Deployment web |")
	step(t, 7).Want(t, 0)
	a.AwaitPods(t, "shop", 1)

	step(t, 5).Want(t, 0)
	a.wantHealthy(t, started)
	log := a.shell.Run(t, "-c", "kubectl -n turndown logs deployment/turndown").Want(t, 0, "nights-and-weekends").Stdout
	g.Expect(log).NotTo(gomega.Or(gomega.ContainSubstring(gitToken), gomega.ContainSubstring("forbidden")))
	a.uninstall(t)
	a.AwaitPods(t, "shop", 1)
	a.clear(t, "shop")
}

// uninstall types the guide's uninstall without Helm.
func (a *admin) uninstall(t *testing.T) {
	t.Helper()
	for _, commands := range commandsIn(t, guide, "Uninstall", 4)[1:3] {
		a.typeIn(t, commands).Want(t, 0)
	}
	a.wantNothingLeft(t)
}

func (a *admin) wantNothingLeft(t *testing.T) {
	t.Helper()
	left := a.shell.Run(t, "-c", "kubectl get namespaces,crds,clusterroles,clusterrolebindings,endpointslices -A -o name").Want(t, 0).Stdout
	for name := range strings.Lines(left) {
		if strings.Contains(name, "turndown") {
			t.Errorf("the uninstall has left %s", name)
		}
	}
}

// testChart installs the chart with onDemand, runs those cases on it, and uninstalls it in mid-sleep.
func testChart(t *testing.T, a *admin) {
	g, started := gomega.NewWithT(t), time.Now()
	repo := harness.NewRepo(t)
	repo.Push(t, harness.Files{"nights.yaml": harness.YAML(t, harness.Schedule("nights", harness.Open(), "nightly"))})
	a.export("REPO=" + node.Serve(t, repo.Handler(t)) + "/" + filepath.Base(repo.URL))
	a.shell.Dir = harness.Root(t)
	// Reports of so many schedules would take a quarter of the node's time.
	const settings = "--set onDemand.enabled=true,report.enabled=false "
	install := strings.Replace(commandsIn(t, guide, "Helm", 1)[0], "helm install ", "helm install "+settings, 1)
	uninstall := commandsIn(t, guide, "Uninstall", 4)

	nightly := a.site(t, "nightly")
	a.typeIn(t, install).Want(t, 0)
	a.awaitRollouts(t)
	namespace := harness.Namespace(harness.SystemNamespace)
	a.Get(t, namespace)
	g.Expect(namespace.Labels).To(gomega.HaveKeyWithValue("pod-security.kubernetes.io/enforce", "restricted"))
	a.AwaitReplicas(t, nightly, 0)

	preview := a.site(t, "preview")
	a.Create(t, onDemand("preview", shortIdle, timerOnly))
	t.Run("on demand", func(t *testing.T) { testOnDemand(t, a) })
	a.AwaitReplicas(t, preview, 0)
	a.wantHealthy(t, started)
	if t.Failed() {
		return
	}

	leaving := time.Now()
	a.typeIn(t, uninstall[0]).Want(t, 0)
	g.Expect(a.HasReplicas(t, nightly, 1)).To(gomega.Succeed())
	g.Expect(a.HasReplicas(t, preview, 1)).To(gomega.Succeed())
	var slices discoveryv1.EndpointSliceList
	harness.Check(t, a.Client.List(t.Context(), &slices, sites.Ours))
	g.Expect(slices.Items).To(gomega.BeEmpty())
	// The hook looks for records in every kind, so that it can name those that it may not read.
	g.Expect(a.refused(t, leaving)).NotTo(gomega.ContainElement(gomega.Not(gomega.And(
		gomega.HaveField("Verb", "list"), gomega.HaveField("Resource", gomega.BeElementOf("daemonsets", "replicasets"))))))

	// A reinstall follows at once, while the old pods are still ending.
	a.typeIn(t, install).Want(t, 0)
	a.typeIn(t, "helm uninstall turndown --namespace turndown --no-hooks").Want(t, 0)
	a.typeIn(t, uninstall[3]).Want(t, 0)
	a.wantNothingLeft(t)
	a.clear(t, "nightly", "preview")
}

// testUpgrade goes from the last release to this checkout, while a schedule sleeps and a namespace is idle.
func testUpgrade(t *testing.T, a *admin) {
	const image = node.Registry + "/turndown:v0.0.1"
	g, release := gomega.NewWithT(t), harness.Tool(t, tools.LastRelease)
	a.Push(t, filepath.Dir(filepath.Dir(release)), "./cmd/turndown", image)
	a.export("RELEASE="+release, "RELEASE_IMAGE="+image)
	visitor := a.newCaller(t, "old-visitors", "visitor")
	nightly, preview := a.site(t, "old-nightly"), a.site(t, "old-preview")
	a.Scale(t, nightly, 2)

	a.typeIn(t, `"$RELEASE" manifests --image "$RELEASE_IMAGE" --component on-demand | kubectl apply --server-side -f -`).Want(t, 0)
	a.awaitRollouts(t)
	nights := harness.Schedule("nights", harness.Open(), "old-nightly")
	a.Apply(t, harness.YAML(t, nights, onDemand("old-preview", shortIdle, timerOnly)))
	a.AwaitPods(t, "old-nightly", 0)
	a.AwaitPods(t, "old-preview", 0)
	a.Get(t, nightly)
	a.Get(t, preview)
	asleep := []int64{nightly.Generation, preview.Generation}

	// The waker answers a monitor, so each of these shows that a request could have woken the namespace just then.
	monitor := visitor.send(t, time.Second, request{url: urlOf("old-preview", "/healthz")})
	a.typeIn(t, commandsIn(t, guide, "Upgrade", 1)[0]).Want(t, 0)
	a.typeIn(t, `turndown manifests --image "$IMAGE" --component on-demand | kubectl apply --server-side -f -`).Want(t, 0)
	a.awaitRollouts(t)
	upgraded := time.Now()
	harness.Eventually(t, func() error {
		for _, pod := range a.ownPods(t) {
			if pod.Spec.Containers[0].Image == image {
				return fmt.Errorf("%s still runs the release", pod.Name)
			}
		}
		return nil
	})
	a.typeIn(t, "turndown doctor").Want(t, 0)
	monitor.wantNoneLost(t)
	a.Get(t, nightly)
	a.Get(t, preview)
	g.Expect([]int64{nightly.Generation, preview.Generation}).To(gomega.Equal(asleep), "the upgrade has woken something")

	g.Expect(visitor.do(t.Context(), visit("old-preview"))).To(gomega.HavePrefix("hello"))
	a.Patch(t, nights, "spec: {disabled: true}")
	a.AwaitPods(t, "old-nightly", 2)
	a.wantHealthy(t, upgraded)
	a.uninstall(t)
	a.clear(t, "old-visitors", "old-nightly", "old-preview")
}

// awaitRollouts waits until all of turndown's pods are current and ready.
func (a *admin) awaitRollouts(t *testing.T) {
	t.Helper()
	a.typeIn(t, `for namespace in $(kubectl get namespaces -o name | grep -o 'turndown.*'); do
  kubectl -n "$namespace" rollout status deployments,daemonsets -l app.kubernetes.io/name=turndown --timeout 5m
done`).Want(t, 0)
}
