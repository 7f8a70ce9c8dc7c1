package pools_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	realkarpenter "github.com/turndown-gitops/turndown/e2e/karpenter"
)

// TestKarpenterGuards checks that a sleep takes only the nodes on which nothing is harmed.
func TestKarpenterGuards(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Pods: true})
	env.Install(t, "node-pools")
	env.Delete(t, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}})
	realkarpenter.Start(t, env, fakecloud.KarpenterType)
	env.StartController(t)
	together(t, &world{Env: env, provider: karpenter}, map[string]func(*testing.T, *world){
		"each node goes after its cause":    testNodeByNode,
		"consolidation spares what is kept": testConsolidation,
		"force drains all":                  testForceDrainsAll,
		"a static pool":                     testStaticPoolSparesData,
	})
}

// occupiedPool is a NodePool with a namespace of its name, which sleeps with it.
type occupiedPool struct {
	*pool
	// causes are by the object that status must name.
	causes map[string]cause
}

// cause is something that keeps its node.
type cause struct {
	node string
	end  func()
}

func newOccupiedPool(t *testing.T, w *world, spec realkarpenter.NodePool) *occupiedPool {
	spec.NodeLabels, spec.ConsolidateAfter = map[string]string{poolLabel: spec.Name}, "Never" // so only turndown removes nodes
	w.Create(t, harness.Namespace(spec.Name), spec.Object())
	return &occupiedPool{&pool{scheduled: scheduled{w, spec.Name}}, map[string]cause{}}
}

// fillNode gives a pod a node of the pool to itself.
func (p *occupiedPool) fillNode(pod *corev1.PodSpec) {
	pod.NodeSelector = map[string]string{poolLabel: p.name}
	pod.Containers[0].Resources.Requests[corev1.ResourceCPU] = apiresource.MustParse("3")
}

func (p *occupiedPool) deployment(namespace, name string, replicas int32) *appsv1.Deployment {
	deployment := harness.Deployment(namespace, name, replicas)
	p.fillNode(&deployment.Spec.Template.Spec)
	return deployment
}

func (p *occupiedPool) awaitApp(t *testing.T, namespace, name string) corev1.Pod {
	return p.awaitPod(t, harness.Deployment(namespace, name, 1))
}

// leaveVolume binds a local volume on the node of a Deployment, which then goes. So nothing but the volume keeps that node.
func (p *occupiedPool) leaveVolume(t *testing.T, deployment *appsv1.Deployment) {
	node := cluster.NewNode(p.awaitPod(t, deployment).Spec.NodeName, nil)
	p.Get(t, node)
	volume, claim := harness.LocalVolume(p.name, "data", node.Labels[corev1.LabelHostname])
	p.Create(t, volume, claim)
	p.Await(t, claim, func() error {
		if claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("the claim is %s", claim.Status.Phase)
		}
		return nil
	})
	p.Delete(t, deployment)
	p.causes["PersistentVolumeClaim/"+p.name+"/data"] = cause{node.Name, func() { p.Delete(t, claim) }}
}

// occupy makes a pool of six nodes: one for each guard, and two with only a workload that sleeps.
func occupy(t *testing.T, w *world, name string) *occupiedPool {
	p, awake := newOccupiedPool(t, w, realkarpenter.NodePool{Name: name}), name+"-tools"
	db, trainer, job := p.deployment(name, "db", 1), p.deployment(awake, "trainer", 1), harness.RunningJob(name, "import")
	trainer.Spec.Template.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	template := harness.PodTemplate("debug")
	debug := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	debug.Namespace, debug.Name = awake, "debug"
	p.fillNode(&debug.Spec)
	p.fillNode(&job.Spec.Template.Spec)
	w.Create(t, harness.Namespace(awake), p.deployment(name, "web", 2), db, trainer, debug, job)
	w.AwaitPods(t, name, 4)
	run, training := p.awaitApp(t, name, job.Name), p.awaitPod(t, trainer)
	p.causes["Job/"+name+"/import"] = cause{run.Spec.NodeName, func() {
		w.Patch(t, &run, "metadata: {annotations: {"+cluster.KeepRunning+": null}}")
	}}
	p.causes["Deployment/"+awake+"/trainer"] = cause{training.Spec.NodeName, func() { w.Delete(t, trainer) }}
	p.causes["Pod/"+awake+"/debug"] = cause{p.awaitApp(t, awake, debug.Name).Spec.NodeName, func() { w.Delete(t, debug) }}
	p.leaveVolume(t, db)
	w.AwaitPods(t, name, 3)
	p.awaitNodes(t, 6)
	return p
}

// status returns the schedule's, as text. It fails at once if a node that has a cause is gone or going.
func (p *occupiedPool) status(t *testing.T) string {
	t.Helper()
	schedule := p.object()
	p.Get(t, schedule)
	nodes := p.nodes(t)
	for object, cause := range p.causes {
		if !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name == cause.node && n.DeletionTimestamp == nil }) {
			t.Fatalf("the node of %s was removed", object)
		}
	}
	text, err := json.Marshal(v1alpha1.ScheduleStatus{NodePools: schedule.Status.NodePools, Problems: schedule.Status.Problems})
	harness.Check(t, err)
	return string(text)
}

// awaitOnlyKept waits until the pool has just the nodes that have a cause, and status names each cause.
func (p *occupiedPool) awaitOnlyKept(t *testing.T, ended ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		status := p.status(t)
		for object := range p.causes {
			if !strings.Contains(status, object) {
				return fmt.Errorf("status does not name %s: %s", object, status)
			}
		}
		if i := slices.IndexFunc(ended, func(object string) bool { return strings.Contains(status, object) }); i >= 0 {
			return fmt.Errorf("status still names %s: %s", ended[i], status)
		}
		return p.hasNodes(t, len(p.causes))
	})
}

func (p *occupiedPool) runningPods(t *testing.T) (names []string) {
	var pods corev1.PodList
	harness.Check(t, p.Client.List(t.Context(), &pods, client.MatchingFields{"status.phase": "Running"}))
	for _, pod := range pods.Items {
		if pod.Spec.NodeSelector[poolLabel] == p.name && pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	return names
}

func testNodeByNode(t *testing.T, w *world) {
	p := occupy(t, w, "guarded")
	unharmed := slices.DeleteFunc(p.runningPods(t), func(name string) bool { return strings.HasPrefix(name, "web-") })
	p.schedule(t, 0, p.name)
	p.awaitOnlyKept(t)
	if running := p.runningPods(t); len(unharmed) != 3 || !slices.Equal(running, unharmed) {
		t.Fatalf("the pods %v run, want %v", running, unharmed)
	}

	for _, object := range slices.Sorted(maps.Keys(p.causes)) {
		p.causes[object].end()
		delete(p.causes, object)
		p.awaitOnlyKept(t, object)
	}
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")

	p.morning(t)
	w.AwaitPhase(t, p.name, v1alpha1.PhaseAwake)
	p.awaitNodes(t, 2) // for web
}

// Karpenter removes an empty node whatever is on its disk, and the sleep is what empties it.
func testConsolidation(t *testing.T, w *world) {
	eager := func(name string) *occupiedPool {
		w.Create(t, harness.Namespace(name), realkarpenter.NodePool{Name: name, NodeLabels: map[string]string{poolLabel: name}}.Object())
		return &occupiedPool{&pool{scheduled: scheduled{w, name}}, map[string]cause{}}
	}
	p := eager("eager")
	web := p.deployment(p.name, "web", 1)
	w.Create(t, web)
	node := cluster.NewNode(w.awaitPod(t, web).Spec.NodeName, nil)
	w.Get(t, node)
	volume, claim := harness.LocalVolume(p.name, "data", node.Labels[corev1.LabelHostname])
	w.Create(t, volume, claim)
	p.causes["PersistentVolumeClaim/eager/data"] = cause{node: node.Name}
	w.Await(t, claim, func() error {
		if claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("the claim is %s", claim.Status.Phase)
		}
		return nil
	})
	p.schedule(t, 0, p.name)
	p.awaitOnlyKept(t)
	w.AwaitPods(t, p.name, 0)

	// Once Karpenter has removed a node that was emptied later, it has had its chance at ours.
	witness := eager("witness")
	passing := witness.deployment(witness.name, "passing", 1)
	w.Create(t, passing)
	w.awaitPod(t, passing)
	w.Delete(t, passing)
	witness.awaitNodes(t, 0)
	p.awaitOnlyKept(t)

	t.Log("Another team's hold keeps the pool up, and the node with the volume is as empty as before.")
	held := p.deployment("eager-held", "api", 1)
	w.Create(t, harness.Namespace(held.Namespace), harness.Override(held.Namespace, "hold", v1alpha1.OverrideAwake, harness.In(time.Hour)), held)
	w.Patch(t, p.object(), "spec: {workloads: {namespaces: [eager, eager-held]}}")
	p.awaitPool(t, v1alpha1.PhaseAwake, "")
	w.Consistently(t, aMoment, func() error {
		w.Get(t, node)
		if node.Annotations[v1alpha1.PinnedAnnotation] == "" {
			return errors.New("the node has lost our pin")
		}
		return nil
	})

	p.morning(t)
	w.Await(t, node, func() error {
		if pin := node.Annotations["karpenter.sh/do-not-disrupt"] + node.Annotations[v1alpha1.PinnedAnnotation]; pin != "" {
			return fmt.Errorf("the node still has our pin: %s", pin)
		}
		return nil
	})
}

func testForceDrainsAll(t *testing.T, w *world) {
	p := occupy(t, w, "forced")
	p.schedule(t, 0, p.name)
	p.awaitOnlyKept(t)
	w.Patch(t, p.object(), "spec: {nodePools: [{name: forced, provider: karpenter, force: true}]}")
	p.awaitNodes(t, 0)
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
}

// Karpenter picks the nodes that a static pool loses, and the empty ones first. That is the one with the volume.
func testStaticPoolSparesData(t *testing.T, w *world) {
	spec := realkarpenter.NodePool{Name: "static", InstanceType: fakecloud.InstanceType, Replicas: new(int32(2))}
	p := newOccupiedPool(t, w, spec)
	db, other := p.deployment(p.name, "db", 1), p.deployment("default", "other", 1)
	w.Create(t, db, other)
	w.awaitPod(t, other)
	p.leaveVolume(t, db)
	w.AwaitPods(t, p.name, 0)
	p.schedule(t, 1, p.name)
	harness.Eventually(t, func() error {
		if status := p.status(t); !strings.Contains(status, "PersistentVolumeClaim/static/data") {
			return fmt.Errorf("status does not name the claim: %s", status)
		}
		return nil
	})
	w.Consistently(t, aMoment, func() error { p.status(t); return nil })

	p.causes["PersistentVolumeClaim/static/data"].end()
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	p.awaitNodes(t, 1)
}
