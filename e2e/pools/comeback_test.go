package pools_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// TestComingBack checks that a pool comes back as far as it can, and holds up nothing else.
func TestComingBack(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Pods: true})
	env.Install(t, "node-pools")
	env.Delete(t, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}})
	env.Create(t, harness.Namespace("dev"))
	type tests = map[string]func(*testing.T, *world)
	run := func(name string, provider v1alpha1.Provider, all tests, flags ...string) {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, env, provider)
			w.StartController(t, append(w.cloud.Flags(), flags...)...)
			together(t, w, all)
		})
	}
	run("gke", gke, tests{
		"quota": testQuota, "zones": testZones, "records": testZoneRecords, "repair": testRepair,
		"auto-provisioned": refuses(fakecloud.Pool{Name: "nap", Size: 1, Max: 3, Managed: true}, "auto-provisioned"),
	})
	run("gke in a stock-out", gke, tests{"long": testLongStockOut})
	run("gke without the right to resize zones", gke, tests{"whole pools": testWithoutZoneResize})
	run("aks", aks, tests{"quota": testQuota})
	run("asg", asg, tests{
		"stuck": testStuck, "rebalancing": testRebalancing, "rebalancing in a record of the 1st release": testTheirRebalancing,
		"cluster-autoscaler in mid-drain": testNotPicked, "warm pool": testWarmPool,
	})
	run("eks", eks, tests{"stuck": testStuck, "rebalancing": testRebalancing})
	run("karpenter", karpenter, tests{
		"stuck":     testStuck,
		"auto mode": refuses(fakecloud.Pool{Name: "general-purpose", Size: 1, Managed: true}, "EKS Auto Mode"),
	})
	run("capi", capi, tests{"stuck": testStuck}, "--drain-timeout=3s")
}

func refuses(spec fakecloud.Pool, message string) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		p := w.add(t, spec)
		p.schedule(t, 0)
		w.awaitProblem(t, p.name, "PoolRefused", message)
		harness.Check(t, p.restored(t))
	}
}

// sleepWithApp puts the pool to sleep with a workload, in a namespace of the pool's name, that runs only there.
func (p *pool) sleepWithApp(t *testing.T) *appsv1.Deployment {
	t.Helper()
	namespace := harness.Namespace(string(p.provider) + "-")
	namespace.GenerateName, namespace.Name = namespace.Name, ""
	p.Create(t, namespace)
	app := p.pinned(namespace.Name, "app")
	p.Create(t, app)
	p.awaitPod(t, app)
	p.schedule(t, 0, namespace.Name)
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	return app
}

func (p *pool) awaitAutoscaling(t *testing.T) {
	t.Helper()
	harness.Eventually(t, func() error {
		if now, _ := p.cloud.Pool(p.name); now.Min != p.before.Min || now.Max != p.before.Max {
			return fmt.Errorf("pool %s scales from %d to %d, want %d to %d", p.name, now.Min, now.Max, p.before.Min, p.before.Max)
		}
		return nil
	})
}

func testQuota(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "quota", Size: 5, Min: 4, Max: 6})
	app := p.sleepWithApp(t)
	w.cloud.Quota(p.name, 3)
	p.morning(t)
	p.awaitNodes(t, 3)
	p.awaitAutoscaling(t)
	w.awaitPod(t, app)
	w.awaitProblem(t, p.name, "PoolWakeFailed", "uota")

	w.cloud.Quota(p.name, fakecloud.Unlimited)
	p.awaitPool(t, v1alpha1.PhaseAwake, "")
	p.awaitRestored(t)
}

func testLongStockOut(t *testing.T, w *world) {
	short, other := w.add(t, autoscaled("short")), w.add(t, autoscaled("other"))
	app := short.sleepWithApp(t)
	other.sleep(t)
	w.cloud.Stock(short.name, 1)
	short.morning(t)
	short.awaitNodes(t, 1)
	other.wake(t)
	short.awaitAutoscaling(t)
	w.awaitPod(t, app)
	w.awaitProblem(t, short.name, "PoolWakeFailed", "GCE_STOCKOUT")

	w.cloud.Stock(short.name, fakecloud.Unlimited)
	short.awaitRestored(t)
}

// testWithoutZoneResize has the role that the first release documented.
func testWithoutZoneResize(t *testing.T, w *world) {
	w.cloud.DenyZoneResize()
	testQuota(t, w)

	uneven := w.add(t, fakecloud.Pool{Name: "uneven", Zones: []int32{2, 0}})
	uneven.sleep(t)
	uneven.before.Size, uneven.before.Zones = 4, []int32{2, 2}
	uneven.wake(t)
	uneven.awaitPool(t, v1alpha1.PhaseAwake, "4 nodes, rounded up from 2")

	short, other := w.add(t, autoscaled("short")), w.add(t, autoscaled("other"))
	app, otherApp := short.sleepWithApp(t), other.sleepWithApp(t)
	w.cloud.Stock(short.name, 1)
	short.morning(t)
	w.awaitProblem(t, short.name, "PoolWakeFailed", "GCE_STOCKOUT")
	short.awaitAutoscaling(t)
	w.awaitPod(t, app)
	other.morning(t)
	w.awaitProblem(t, other.name, "PoolWakeFailed", "while pool short waits for machines")
	w.AwaitReplicas(t, otherApp, 1)

	w.cloud.Stock(short.name, fakecloud.Unlimited)
	short.awaitRestored(t)
	other.awaitRestored(t)
}

func testZones(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "zones", Zones: []int32{3, 0, 0}, Max: 6})
	p.sleep(t)
	p.wake(t)
}

// testZoneRecords wakes a pool of three zones from a record without zones, and from one with them.
func testZoneRecords(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "fixture", Zones: []int32{1, 0, 0}, Max: 1})
	for name, zones := range map[string][]int32{"gke.yaml": {1, 1, 1}, "gke-zones.yaml": {0, 2, 1}} {
		p.sleep(t)
		fixture, err := os.ReadFile(filepath.Join(harness.Root(t), "reconcile/nodepool/testdata/v1", name))
		harness.Check(t, err)
		w.Apply(t, string(fixture))
		p.before.Size, p.before.Min, p.before.Max, p.before.Zones = 3, 2, 6, zones
		p.wake(t)
		w.Delete(t, p.object())
	}
}

func testRepair(t *testing.T, w *world) {
	p := w.add(t, autoscaled("repaired"))
	w.cloud.Repair(p.name, true)
	p.schedule(t, 0)
	harness.Eventually(t, func() error { return p.hasStatus(t.Context(), v1alpha1.PhaseAwake, "another operation is running") })
	harness.Check(t, p.restored(t))
	w.cloud.Repair(p.name, false)
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")

	w.cloud.Repair(p.name, true) // which is no reason to wake late
	p.wake(t)
}

// testStuck has one machine stay through a night, a day and the next night.
func testStuck(t *testing.T, w *world) {
	p := w.add(t, autoscaled("stuck"))
	machine := p.nodes(t)[0].Labels[corev1.LabelHostname] // under Karpenter, the NodeClaim's name
	w.cloud.Stick(p.name, machine, true)
	agent := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "agent"}}
	why := map[v1alpha1.Provider]string{asg: "Terminating:Retained", eks: "Terminating:Retained", capi: "Drain not completed", karpenter: "do-not-disrupt"}[w.provider]
	if w.provider == karpenter { // our drain leaves a DaemonSet's pods, and Karpenter waits for this one
		like := harness.Deployment("dev", "agent", 1)
		agent.Spec.Selector, agent.Spec.Template = like.Spec.Selector, like.Spec.Template
		agent.Spec.Template.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
		agent.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: machine}
		w.Create(t, agent)
		w.awaitPod(t, like)
	}
	for range 2 {
		schedule := harness.Schedule(p.name, harness.Open())
		// Without force, a guard would keep that pod's node, and Karpenter would never be asked to remove it.
		schedule.Spec.NodePools = []v1alpha1.NodePool{{Name: p.name, Provider: p.provider, Force: w.provider == karpenter}}
		w.Create(t, schedule)
		if problem := w.awaitProblem(t, p.name, "MachineStuck", machine); !problem.Warning || !strings.Contains(problem.Message, why) {
			t.Errorf("%+v is no warning, or lacks %q", problem, why)
		}
		p.awaitPool(t, v1alpha1.PhaseAsleep, machine)
		w.AwaitPhase(t, p.name, v1alpha1.PhaseAsleep)
		p.awaitNodes(t, 1)

		p.morning(t)
		p.awaitPool(t, v1alpha1.PhaseAwake, machine)
		w.AwaitPhase(t, p.name, v1alpha1.PhaseAwake)
		p.awaitNodes(t, 3)
		w.Delete(t, p.object())
	}
	w.cloud.Stick(p.name, machine, false)
	w.Delete(t, agent)
	p.awaitRestored(t)
}

func testRebalancing(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "rebalanced", Size: 4, Max: 4, AvailabilityZones: 2})
	var kept []string
	for _, node := range p.nodes(t) {
		if node.Labels[corev1.LabelTopologyZone] == "zone-0" {
			w.Patch(t, &node, "spec: {unschedulable: true}") // so these go
		} else {
			kept = append(kept, node.Name)
		}
	}
	slices.Sort(kept)
	p.schedule(t, 2)
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	w.Consistently(t, aMoment, func() error {
		if now := slices.Sorted(slices.Values(w.cloud.Nodes(p.name))); !slices.Equal(now, kept) {
			return fmt.Errorf("the pool has %v, want the nodes that it kept, %v", now, kept)
		}
		return nil
	})
	p.wake(t)
}

// testTheirRebalancing has a record that does not say who suspended AZRebalance.
func testTheirRebalancing(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "fixture", Size: 1, Max: 1, Suspended: []string{"AZRebalance"}})
	p.sleep(t)
	fixture, err := os.ReadFile(filepath.Join(harness.Root(t), "reconcile/nodepool/testdata/v1/asg.yaml"))
	harness.Check(t, err)
	w.Apply(t, string(fixture))
	p.before.Size, p.before.Min, p.before.Max, p.before.Suspended = 3, 2, 6, []string{"AZRebalance", "ScheduledActions"}
	p.wake(t)
}

func testNotPicked(t *testing.T, w *world) {
	p := w.add(t, autoscaled("not-picked"))
	p.unevictable(t)
	p.schedule(t, 0)
	p.awaitPool(t, v1alpha1.PhaseFallingAsleep, "not-picked-budget")
	harness.Check(t, w.cloud.Autoscale(t.Context(), p.name))
	if now, _ := w.cloud.Pool(p.name); now.Size != p.before.Size {
		t.Errorf("cluster-autoscaler raised the group to %d, and waits for a node that will not come", now.Size)
	}
	p.wake(t)
}

func testWarmPool(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "warm", Size: 2, Max: 5, Prepared: 3})
	p.sleep(t)
	w.Consistently(t, aMoment, func() error {
		if warm := w.cloud.Warm(p.name); warm > 1 {
			return fmt.Errorf("the warm pool grew from 1 instance to %d", warm)
		}
		return nil
	})
	p.wake(t)
}
