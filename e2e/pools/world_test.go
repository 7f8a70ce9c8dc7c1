// Package pools_test drives the built binary against fake clouds, the real Karpenter and a real control plane.
package pools_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	realkarpenter "github.com/turndown-gitops/turndown/e2e/karpenter"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

const (
	gke       = v1alpha1.ProviderGKE
	eks       = v1alpha1.ProviderEKS
	asg       = v1alpha1.ProviderASG
	aks       = v1alpha1.ProviderAKS
	karpenter = v1alpha1.ProviderKarpenter
	capi      = v1alpha1.ProviderCAPI

	// poolLabel is on every Node, so that a pod can be tied to its pool.
	poolLabel = "example.com/pool"
)

// TestPools shares one cluster, which has no node but those of the fake pools.
func TestPools(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Pods: true})
	env.Install(t, "node-pools")
	// The controller runs as a process. Its pod would keep a pool up, so only some tests have one.
	env.Delete(t, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}})
	env.Create(t, harness.Namespace("dev"))
	run := func(name string, provider v1alpha1.Provider, test func(*testing.T, *world)) {
		t.Run(name+"/"+string(provider), func(t *testing.T) { test(t, newWorld(t, env, provider)) })
	}
	run("problems", gke, testProblems) // first, while Karpenter is not installed
	for _, provider := range []v1alpha1.Provider{gke, eks, asg, aks, karpenter, capi} {
		run("conformance", provider, testConformance)
	}
	run("last place", gke, testLastPlace)
	run("whole cluster", gke, testWholeCluster)
	run("disruption budgets", gke, testBudgets)
	for _, provider := range []v1alpha1.Provider{gke, eks, asg} {
		run("host pool", provider, testHostPool)
	}
	run("once", aks, testOnce)
	run("restore", gke, testRestore)
	run("cluster-autoscaler addon", asg, testAddon)
	for _, provider := range []v1alpha1.Provider{gke, eks, asg} {
		run("adoption", provider, testAdoption)
	}
}

// world is the cluster with one provider's fake.
type world struct {
	*harness.Env
	provider v1alpha1.Provider
	cloud    *fakecloud.Cloud

	mu    sync.Mutex
	pools []string
}

func newWorld(t *testing.T, env *harness.Env, provider v1alpha1.Provider) *world {
	if provider == karpenter {
		realkarpenter.Start(t, env, fakecloud.KarpenterType)
	}
	cloud, err := fakecloud.Start(t.Context(), env.Config, provider)
	harness.Check(t, err)
	w := &world{Env: env, provider: provider, cloud: cloud}
	t.Cleanup(func() { w.clear(t) })
	return w
}

// clear leaves the cluster as the next test expects it.
func (w *world) clear(t *testing.T) {
	ctx := context.Background()
	for _, name := range w.pools {
		harness.Check(t, client.IgnoreNotFound(w.cloud.DeletePool(ctx, name)))
	}
	w.cloud.Close()
	harness.Check(t, w.Client.DeleteAllOf(ctx, &v1alpha1.TurndownSchedule{}))
	harness.Check(t, w.Client.DeleteAllOf(ctx, &corev1.Node{}))
	for _, namespace := range []string{"dev", "kube-system", harness.SystemNamespace} {
		for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &policyv1.PodDisruptionBudget{}, &corev1.Pod{}} {
			harness.Check(t, w.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespace), client.GracePeriodSeconds(0)))
		}
	}
	records, err := nodepool.Records(ctx, w.Client, harness.SystemNamespace)
	harness.Check(t, err)
	for _, record := range records {
		t.Errorf("record %s is left", record.ConfigMap.Name)
		w.removeRecord(t, record.ConfigMap.Name)
	}
}

func (w *world) removeRecord(t *testing.T, name string) {
	ctx, record := context.Background(), &corev1.ConfigMap{}
	harness.Check(t, w.Client.Get(ctx, client.ObjectKey{Namespace: harness.SystemNamespace, Name: name}, record))
	record.Finalizers = nil
	harness.Check(t, w.Client.Update(ctx, record))
	harness.Check(t, client.IgnoreNotFound(w.Client.Delete(ctx, record)))
}

// scheduled is something in the fake cloud, with the schedule of the same name.
type scheduled struct {
	*world
	name string
}

// pool is a fake pool.
type pool struct {
	scheduled
	// before is the pool as it was created.
	before fakecloud.Pool
}

// add creates a pool and waits for its nodes.
func (w *world) add(t *testing.T, spec fakecloud.Pool) *pool {
	t.Helper()
	spec.Labels = map[string]string{poolLabel: spec.Name}
	harness.Check(t, w.cloud.AddPool(t.Context(), spec))
	w.mu.Lock()
	w.pools = append(w.pools, spec.Name)
	w.mu.Unlock()
	p := &pool{scheduled: scheduled{w, spec.Name}}
	if p.before, _ = w.cloud.Pool(spec.Name); !spec.Foreign {
		p.awaitNodes(t, int(p.before.Size))
		if known := w.cloud.Nodes(p.name); len(known) != int(p.before.Size) {
			t.Fatalf("the provider knows the nodes %v, want %d", known, p.before.Size)
		}
	}
	return p
}

func autoscaled(name string) fakecloud.Pool {
	return fakecloud.Pool{Name: name, Size: 2, Min: 1, Max: 5}
}

func (p *pool) nodes(t *testing.T) []corev1.Node {
	var list corev1.NodeList
	harness.Check(t, p.Client.List(t.Context(), &list, client.MatchingLabels{poolLabel: p.name}))
	return list.Items
}

func (p *pool) cordoned(t *testing.T) (names []string) {
	for _, node := range p.nodes(t) {
		if node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names
}

// hasNodes wants just this many, all Ready.
func (p *pool) hasNodes(t *testing.T, want int) error {
	nodes, ready := p.nodes(t), 0
	for _, node := range nodes {
		// Karpenter takes a Node on a moment after it is Ready. If its claim goes before that, no cloud is here to remove it.
		joining := p.provider == karpenter && node.Labels["karpenter.sh/initialized"] != "true"
		if !joining && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			ready++
		}
	}
	if len(nodes) != want || ready != want {
		return fmt.Errorf("pool %s has %d nodes, %d of them Ready; want %d", p.name, len(nodes), ready, want)
	}
	return nil
}

func (p *pool) awaitNodes(t *testing.T, want int) {
	t.Helper()
	harness.Eventually(t, func() error { return p.hasNodes(t, want) })
}

// schedule creates an open schedule for the pool, and for the workloads of the namespaces.
func (p *pool) schedule(t *testing.T, size int32, namespaces ...string) {
	t.Helper()
	schedule := harness.Schedule(p.name, harness.Open(), namespaces...)
	schedule.Spec.NodePools = []v1alpha1.NodePool{{Name: p.name, Provider: p.provider, Size: size}}
	p.Create(t, schedule)
}

func (p *pool) sleep(t *testing.T) {
	t.Helper()
	sleep(t, p.world, p)
}

func (p scheduled) object() *v1alpha1.TurndownSchedule {
	return &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: p.name}}
}

// morning closes the schedule's window.
func (p scheduled) morning(t *testing.T) {
	t.Helper()
	closed := harness.Closed()
	p.Patch(t, p.object(), fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", closed.Sleep, closed.Wake))
}

func (p *pool) wake(t *testing.T) {
	t.Helper()
	wake(t, p)
}

func (p *pool) hasStatus(ctx context.Context, phase v1alpha1.Phase, message string) error {
	schedule := p.object()
	if err := p.Client.Get(ctx, client.ObjectKeyFromObject(schedule), schedule); err != nil {
		return err
	}
	for _, pool := range schedule.Status.NodePools {
		if pool.Phase == phase && strings.Contains(pool.Message, message) && schedule.Status.ObservedGeneration == schedule.Generation {
			return nil
		}
	}
	return fmt.Errorf("want %s with %q, have %+v and %+v", phase, message, schedule.Status.NodePools, schedule.Status.Problems)
}

func (p *pool) awaitPool(t *testing.T, phase v1alpha1.Phase, message string) {
	t.Helper()
	awaitStatus(t, p, phase, message)
}

func (w *world) awaitProblem(t *testing.T, name, reason, message string) (found v1alpha1.Problem) {
	t.Helper()
	schedule := &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: name}}
	w.Await(t, schedule, func() error {
		for _, found = range schedule.Status.Problems {
			if found.Reason == reason && strings.Contains(found.Message, message) {
				return nil
			}
		}
		return fmt.Errorf("want %s with %q, have %+v and %+v", reason, message, schedule.Status.Problems, schedule.Status.NodePools)
	})
	return found
}

func (p *pool) record(t *testing.T) *nodepool.Record {
	records, err := nodepool.Records(t.Context(), p.Client, harness.SystemNamespace)
	harness.Check(t, err)
	for _, record := range records {
		if record.Pool == p.name {
			return record
		}
	}
	return nil
}

// restored wants the pool exactly as before, with its nodes and no record.
func (p *pool) restored(t *testing.T) error {
	now, _ := p.cloud.Pool(p.name)
	if len(now.Suspended) == 0 {
		now.Suspended = nil
	}
	switch {
	case p.record(t) != nil:
		return fmt.Errorf("the record is still there: %+v", p.record(t))
	case !reflect.DeepEqual(now, p.before):
		return fmt.Errorf("the pool is\n%+v, want\n%+v", now, p.before)
	}
	return p.hasNodes(t, int(p.before.Size))
}

func (p *pool) awaitRestored(t *testing.T) {
	t.Helper()
	awaitRestored(t, p)
}

// pinned builds a one-replica Deployment that runs on this pool alone.
func (p *pool) pinned(namespace, name string) *appsv1.Deployment {
	deployment := harness.Deployment(namespace, name, 1)
	deployment.Spec.Template.Spec.NodeSelector = map[string]string{poolLabel: p.name}
	return deployment
}

// awaitPod waits until the Deployment's one pod is Ready.
func (w *world) awaitPod(t *testing.T, deployment *appsv1.Deployment) (pod corev1.Pod) {
	t.Helper()
	harness.Eventually(t, func() error {
		var pods corev1.PodList
		harness.Check(t, w.Client.List(t.Context(), &pods, client.InNamespace(deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)))
		if len(pods.Items) != 1 || !podutils.IsPodReady(&pods.Items[0]) || pods.Items[0].DeletionTimestamp != nil {
			return fmt.Errorf("%s has %d pods, want one that is Ready", deployment.Name, len(pods.Items))
		}
		pod = pods.Items[0]
		return nil
	})
	return pod
}

// unevictable runs a one-replica workload with minAvailable: 1 on the pool.
func (p *pool) unevictable(t *testing.T) (*appsv1.Deployment, corev1.Pod) {
	t.Helper()
	deployment := p.pinned("dev", p.name)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: p.name + "-budget"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: ptr.To(intstr.FromInt32(1)), Selector: deployment.Spec.Selector},
	}
	p.Create(t, deployment, budget)
	p.Await(t, budget, func() error {
		if budget.Status.CurrentHealthy != 1 {
			return fmt.Errorf("the budget's status is %+v", budget.Status)
		}
		return nil
	})
	return deployment, p.awaitPod(t, deployment)
}

// together runs subtests at once, whatever -parallel says: they mostly wait.
func together(t *testing.T, w *world, tests map[string]func(*testing.T, *world)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, w) }) })
	}
	running.Wait()
}

// aMoment is long enough for a fake to act, if it is going to.
const aMoment = 700 * time.Millisecond
