package pools_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

func testProblems(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "uneven", Zones: []int32{2, 1, 1}})
	w.StartController(t, w.cloud.Flags()...)
	typos := harness.Schedule("typos", harness.Closed())
	typos.Spec.NodePools = []v1alpha1.NodePool{{Name: "unevne"}, {Name: "dev-*"}, {Name: "a", Provider: eks}, {Name: "b", Provider: karpenter}}
	w.Create(t, typos)
	w.awaitProblem(t, "typos", "NoSuchPool", `"unevne": did you mean uneven?`)
	w.awaitProblem(t, "typos", "NoSuchPool", `"dev-*"`)
	w.awaitProblem(t, "typos", "ProviderNotConfigured", "--cloud=eks")
	w.awaitProblem(t, "typos", "ProviderNotConfigured", "karpenter cannot be used: its CRDs are not installed")

	p.schedule(t, 1)
	p.awaitPool(t, v1alpha1.PhaseAsleep, "keeps 3 nodes, not 1")
	p.wake(t)

	w.cloud.Throttle(1000)
	w.Patch(t, typos, "spec: {timeZone: Europe/Berlin}")
	w.awaitProblem(t, "typos", "PoolDiscoveryFailed", "Too many requests")
	w.cloud.Autopilot()
	w.cloud.Throttle(0)
	w.awaitProblem(t, "typos", "PoolRefused", "Autopilot")
}

// testOnce takes the cluster down to no node at all, DNS notwithstanding.
func testOnce(t *testing.T, w *world) {
	p := w.add(t, autoscaled("all"))
	app, coreDNS := p.pinned("dev", "app"), dns(p.pinned("kube-system", "coredns"))
	w.Create(t, app, coreDNS)
	w.awaitPod(t, coreDNS)
	p.schedule(t, 0, "dev")
	w.RunOnce(t, w.cloud.Flags()...).Want(t, 0)
	harness.Check(t, p.hasNodes(t, 0))
	harness.Check(t, p.hasStatus(t.Context(), v1alpha1.PhaseAsleep, ""))

	p.morning(t)
	w.cloud.StockOut(p.name, true)
	w.RunOnce(t, w.cloud.Flags()...).Want(t, 1, "AllocationFailed")
	w.cloud.StockOut(p.name, false)
	w.RunOnce(t, w.cloud.Flags()...).Want(t, 0)
	harness.Check(t, p.restored(t))
	harness.Check(t, p.hasStatus(t.Context(), v1alpha1.PhaseAwake, ""))
	harness.Check(t, w.HasReplicas(t, app, 1))
}

func testRestore(t *testing.T, w *world) {
	p, newer := w.add(t, autoscaled("asleep")), w.add(t, fakecloud.Pool{Name: "newer", Size: 1})
	p.schedule(t, 0)
	newer.schedule(t, 0)
	w.RunOnce(t, w.cloud.Flags()...).Want(t, 0)
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: newer.record(t).ConfigMap.Name}}
	w.Patch(t, record, `data: {pool.json: '{"version": 2}'}`)
	restore := func(flags ...string) harness.Result {
		return w.Turndown(t, slices.Concat([]string{"restore"}, flags)...)
	}

	restore().Want(t, 1, "--cloud=gke")
	elsewhere := append(w.cloud.Flags(), "--cloud-cluster=projects/demo/locations/europe-west1/clusters/prod")
	restore(elsewhere...).Want(t, 1, "its record is for cluster projects/demo/locations/europe-west1/clusters/dev")
	restore(append(w.cloud.Flags(), "--dry-run")...).Want(t, 1, "would be restored to size 2")
	harness.Check(t, p.hasNodes(t, 0))

	restore(w.cloud.Flags()...).Want(t, 1, "NodePool/gke/asleep", "only a newer turndown reads")
	harness.Check(t, p.restored(t))

	// The controller leaves such a pool alone too.
	w.Delete(t, p.object())
	newer.morning(t)
	w.StartController(t, w.cloud.Flags()...)
	w.awaitProblem(t, newer.name, "UnreadableRecord", "version 2")
	harness.Check(t, newer.hasNodes(t, 0))
	w.removeRecord(t, record.Name)
}

// testAdoption wakes the pools that Kubecost's controller left asleep.
func testAdoption(t *testing.T, w *world) {
	left := func(name, tag string) *pool {
		spec := fakecloud.Pool{Name: name}
		if w.provider != gke {
			spec.Tags = map[string]string{nodepool.PreviousTag: tag}
		}
		if w.provider == eks {
			spec.Max = 1
		}
		p := w.add(t, spec)
		if p.before.Size = 2; w.provider != gke {
			p.before.Max, p.before.Tags = 2, map[string]string{}
		}
		return p
	}
	lost := left("lost", "0/0/0")
	if w.provider != gke {
		tagged := left("tagged", "1/4/2")
		tagged.before.Min, tagged.before.Max = 1, 4
		w.Turndown(t, append([]string{"doctor"}, w.cloud.Flags()...)...).Want(t, 1, "left node pool tagged asleep; it had 2 nodes", "node pool lost cannot be adopted")
		tagged.schedule(t, 0)
		w.RunOnce(t, w.cloud.Flags()...).Want(t, 0)
		w.awaitProblem(t, tagged.name, "PoolNotAdopted", "--pool-size lost=NODES")
		harness.Check(t, tagged.hasStatus(t.Context(), v1alpha1.PhaseAsleep, ""))
		w.Turndown(t, append([]string{"restore"}, w.cloud.Flags()...)...).Want(t, 1, "--pool-size lost=NODES")
		harness.Check(t, tagged.restored(t))
		w.Delete(t, tagged.object())
	}
	w.RunOnce(t, append(w.cloud.Flags(), "--pool-size=lost=2")...).Want(t, 0)
	harness.Check(t, lost.restored(t))
}

func TestWrongUsage(t *testing.T) {
	const cluster = "--cloud-cluster=projects/p/locations/l/clusters/c"
	// No server is ever reached: the flags are refused first.
	kubeconfig := t.TempDir()
	harness.WriteFiles(t, kubeconfig, harness.Files{"config": fmt.Sprintf(
		"{apiVersion: v1, kind: Config, current-context: c, clusters: [{name: c, cluster: {server: 'https://%s'}}], contexts: [{name: c, context: {cluster: c}}]}", harness.FreeAddress(t))})
	for flags, message := range map[string]string{
		"--cloud=gcp":                     "gke, eks, asg or aks",
		"--cloud=karpenter":               "needs no --cloud",
		"--cloud=gke --cloud-cluster=dev": "projects/PROJECT/locations/LOCATION/clusters/NAME",
		"--cloud=aks --cloud-cluster=dev": "/subscriptions/ID/resourceGroups/",
		"--cloud=eks":                     "name or ARN",
		cluster:                           "need --cloud",
		"--cloud=gke --cloud-endpoint=ftp://x " + cluster: "HOST:PORT",
		"--cloud=gke --pool-size=a=0 " + cluster:          "at least 1",
		"--host-pool=e2-small":                            "--host-pool needs --cloud",
		"--drain-timeout=0s":                              "must be positive",
	} {
		harness.Command{Kubeconfig: kubeconfig + "/config"}.Run(t, append([]string{"run", "--once"}, strings.Fields(flags)...)...).Want(t, 2, message)
	}
}
