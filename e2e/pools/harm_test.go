package pools_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/reconcile/meter"
)

// TestHarm has the cases in which what runs keeps a cloud's pool, or a database, up.
func TestHarm(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Pods: true, Audit: true})
	env.Install(t, "node-pools")
	env.Delete(t, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}})
	env.Create(t, harness.Namespace("dev"), harness.Namespace("vault"), harness.Namespace("batch"))
	env.Apply(t, "{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: vault}, spec: {protect: {namespaces: [vault]}}}")
	run := func(name string, provider v1alpha1.Provider, test func(*testing.T, *world)) {
		t.Run(name, func(t *testing.T) { test(t, newWorld(t, env, provider)) })
	}
	run("every guard is foreseen, holds, and yields to force", gke, testEveryGuard)
	run("a protected pod moves first", gke, testProtectedPodMoves)
	run("two pools do not count on the same room", gke, testRoomForOne)
	run("a hold wakes another schedule's pool", gke, testPoolOfAnotherSchedule)
	run("a Job keeps its pool and its database", gke, testJobEndsFirst)
	run("a zone that may not come back", eks, testZonalVolume)
	run("an older role", gke, testOlderRole) // last, as the role stays so
}

// runningJob starts a Job on the pool, and returns its pod.
func (p *pool) runningJob(t *testing.T, namespace string) *corev1.Pod {
	job := harness.RunningJob(namespace, p.name)
	job.Spec.Template.Spec.NodeSelector = map[string]string{poolLabel: p.name}
	p.Create(t, job)
	return new(p.awaitPod(t, harness.Deployment(namespace, p.name, 1)))
}

func testEveryGuard(t *testing.T, w *world) {
	p := w.add(t, autoscaled("busy"))
	annotated := func(name, key, value string) *appsv1.Deployment {
		deployment := p.pinned("dev", name)
		deployment.Spec.Template.Annotations = map[string]string{key: value}
		return deployment
	}
	excluded := p.pinned("dev", "excluded")
	excluded.Annotations = map[string]string{v1alpha1.ExcludeKey: "true"}
	deployments := []*appsv1.Deployment{
		p.pinned("vault", "keys"), excluded, annotated("training", "karpenter.sh/do-not-disrupt", "true"),
		annotated("cache", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
	}
	like := p.pinned("dev", "debug")
	volume, claim := harness.LocalVolume("dev", "data", p.nodes(t)[0].Labels[corev1.LabelHostname])
	w.Create(t, volume, claim, &corev1.Pod{ObjectMeta: like.ObjectMeta, Spec: like.Spec.Template.Spec})
	pods := []corev1.Pod{w.awaitPod(t, like), *p.runningJob(t, "batch")}
	for _, deployment := range deployments {
		w.Create(t, deployment)
		pods = append(pods, w.awaitPod(t, deployment))
	}
	want := map[string]string{
		"Deployment/vault/keys": "ProtectedPod", "Deployment/dev/excluded": "ProtectedPod", "Deployment/dev/training": "DoNotDisrupt",
		"Deployment/dev/cache": "DoNotDisrupt", "Pod/dev/debug": "NoOwner", "Job/batch/busy": "RunningJob", "PersistentVolumeClaim/dev/data": "LocalVolume",
	}

	schedule, dir := harness.Schedule(p.name, harness.Open()), t.TempDir()
	schedule.Spec.NodePools = []v1alpha1.NodePool{{Name: p.name}}
	harness.WriteFiles(t, dir, harness.Files{"busy.yaml": harness.YAML(t, schedule)})
	var planned plan.Plan
	harness.Check(t, json.Unmarshal([]byte(w.Turndown(t, append([]string{"plan", dir, "--live", "-o", "json"}, w.cloud.Flags()...)...).Want(t, 0).Stdout), &planned))
	if pool := planned.Live.NodePools[0]; len(pool.KeptBy) != len(want) || pool.HoursAsleep != 0 {
		t.Errorf("the plan has %+v, want no sleep and %v", pool, want)
	}

	w.StartController(t, w.cloud.Flags()...)
	schedule.Spec.DryRun = true
	w.Create(t, schedule)
	for _, dryRun := range []bool{true, false} {
		w.Patch(t, schedule, fmt.Sprintf("spec: {dryRun: %t}", dryRun))
		p.awaitPool(t, v1alpha1.PhaseAwake, "stays up")
		for object, reason := range want {
			if problem := w.awaitProblem(t, p.name, reason, object); problem.Object != object || !problem.Warning {
				t.Errorf("%+v is not a warning about %s", problem, object)
			}
		}
	}
	p.wantRefusal(t, "NodeKept", "stays up")
	for _, pod := range pods {
		if w.Get(t, &pod); pod.DeletionTimestamp != nil {
			t.Errorf("%s was evicted", pod.Name)
		}
	}

	// Pods that come and go, and keep nothing, cause no write.
	harness.Eventually(t, func() error {
		since, passing := time.Now(), p.pinned("dev", "passing")
		w.Create(t, passing)
		w.awaitPod(t, passing)
		w.Delete(t, passing)
		w.AwaitGone(t, passing)
		if writes := w.ControllerWrites(t, since); len(writes) > 0 {
			return fmt.Errorf("the controller wrote %+v", writes)
		}
		return nil
	})

	w.Patch(t, schedule, "spec: {nodePools: [{name: busy, force: true}]}")
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	harness.Check(t, p.hasNodes(t, 0))
	p.wake(t)
	w.Delete(t, deployments[0], claim, volume)
	job := harness.RunningJob("batch", p.name)
	harness.Check(t, w.Client.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func testProtectedPodMoves(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "crowded", Size: 1, Max: 2})
	app := p.pinned("vault", "moving")
	w.Create(t, app)
	w.awaitPod(t, app)
	w.StartController(t, w.cloud.Flags()...)
	p.schedule(t, 0)
	p.wantRefusal(t, "ProtectedPod", "Deployment/vault/moving")

	harness.Check(t, w.cloud.AddPool(t.Context(), fakecloud.Pool{Name: "spare", Size: 1, Labels: map[string]string{poolLabel: p.name}}))
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	if node := w.awaitPod(t, app).Spec.NodeName; node != w.cloud.Nodes("spare")[0] {
		t.Errorf("it runs on %s", node)
	}
	w.Delete(t, app)
	harness.Check(t, w.cloud.DeletePool(t.Context(), "spare"))
	p.wake(t)
}

func testRoomForOne(t *testing.T, w *world) {
	var apps []*appsv1.Deployment
	var pools []*pool
	var pods []corev1.Pod
	for _, name := range []string{"two-a", "two-b"} {
		p := w.add(t, fakecloud.Pool{Name: name, Size: 1, Max: 2})
		app := harness.Deployment("vault", name, 1)
		half := p.nodes(t)[0].Status.Allocatable.Cpu().MilliValue() / 2
		app.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *apiresource.NewMilliQuantity(half+1, apiresource.DecimalSI)
		w.Create(t, app)
		apps, pools, pods = append(apps, app), append(pools, p), append(pods, w.awaitPod(t, app))
	}
	w.add(t, fakecloud.Pool{Name: "spare", Size: 1})
	schedule := harness.Schedule("two", harness.Open())
	schedule.Spec.NodePools = []v1alpha1.NodePool{{Name: "two-*"}}
	w.Create(t, schedule)
	w.StartController(t, w.cloud.Flags()...)
	w.awaitProblem(t, "two", "ProtectedPod", "fits on no node")
	w.AwaitPhase(t, "two", v1alpha1.PhaseAsleep)
	moved := 0
	for i, app := range apps {
		if w.awaitPod(t, app).UID != pods[i].UID {
			moved++
		}
	}
	if moved != 1 {
		t.Errorf("%d pods were evicted, want 1", moved)
	}
	w.Delete(t, apps[0], apps[1])
	w.Delete(t, schedule)
	for _, p := range pools {
		p.awaitRestored(t)
	}
}

func testPoolOfAnotherSchedule(t *testing.T, w *world) {
	p := w.add(t, autoscaled("apart"))
	app := p.pinned("dev", "apart")
	w.Create(t, app)
	w.awaitPod(t, app)
	w.Create(t, harness.Schedule("workloads", harness.Open(), "dev"))
	elsewhere := harness.Deployment("batch", "elsewhere", 1)
	elsewhere.Spec.Template.Spec.NodeSelector = map[string]string{poolLabel: "another"}
	w.Create(t, elsewhere, harness.Schedule("days", harness.Closed(), "batch"))
	controller := w.StartController(t, w.cloud.Flags()...)
	p.sleep(t)
	w.AwaitReplicas(t, app, 0)

	// A workload that cannot run on the pool wants nothing of it, for the command line and after a restart too.
	w.Turndown(t, "explain", "nodepool/apart", "-o", "json").Want(t, 0, `"wanted": "Asleep"`)
	record := p.record(t)
	controller.Restart(t)
	w.Patch(t, p.object(), "spec: {timeZone: Europe/Berlin}")
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	if now := p.record(t); !slices.Equal(now.Cordoned, record.Cordoned) {
		t.Errorf("the restart woke the pool: its record was %+v, and is %+v", record, now)
	}

	w.Turndown(t, "wake", "-n", "dev").Want(t, 0)
	p.awaitRestored(t)
	w.awaitPod(t, app)
	harness.Check(t, w.Client.DeleteAllOf(t.Context(), &v1alpha1.TurndownOverride{}, client.InNamespace("dev")))
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")

	// A workload that is excluded at night gets a node, and then keeps it.
	w.Patch(t, app, "metadata: {labels: {"+v1alpha1.ExcludeKey+`: "true"}}`)
	w.awaitPod(t, app)
	w.awaitProblem(t, p.name, "ProtectedPod", "Deployment/dev/apart")
	p.wake(t)
}

func testJobEndsFirst(t *testing.T, w *world) {
	p, d := w.add(t, autoscaled("export")), rdsInstance.add(w, "export")
	pod := p.runningJob(t, "batch")
	w.StartController(t, append(w.cloud.Flags(), "--cluster-name="+fakecloud.ClusterName)...)
	w.Create(t, d.manifest("batch"))
	p.schedule(t, 0)
	p.wantRefusal(t, "RunningJob", "Job/batch/export")
	harness.Eventually(t, func() error {
		return d.hasStatus(t.Context(), v1alpha1.PhaseAwake, "Job/batch/export has not finished")
	})
	harness.Check(t, d.isUp(t))

	// A Job that is between two pods has not ended.
	since := time.Now()
	w.Delete(t, pod)
	w.AwaitGone(t, pod)
	pod = new(w.awaitPod(t, harness.Deployment("batch", p.name, 1)))
	if harness.Check(t, d.isUp(t)); slices.ContainsFunc(w.ControllerWrites(t, since), func(r cluster.Request) bool { return r.Resource == "configmaps" && r.Name != meter.RecordName }) {
		t.Error("a sleep began while the Job had no pod")
	}

	w.Patch(t, pod, "metadata: {annotations: {"+cluster.KeepRunning+": null}}")
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	d.await(t, fakecloud.Stopped)
	p.wake(t)
	wake(t, d)
}

func testZonalVolume(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "zones", Size: 2, Max: 3, AvailabilityZones: 3})
	volume, claim := harness.LocalVolume("dev", "disk", p.nodes(t)[0].Labels[corev1.LabelTopologyZone])
	volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Key = corev1.LabelTopologyZone
	volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "ebs.csi.aws.com", VolumeHandle: "vol-1"}}
	w.Create(t, volume, claim)
	w.Await(t, claim, func() error {
		if claim.Status.Phase != corev1.ClaimBound {
			return errors.New("the claim is not bound")
		}
		return nil
	})
	w.StartController(t, w.cloud.Flags()...)
	p.schedule(t, 0)
	p.wantRefusal(t, "ZonalVolume", "PersistentVolumeClaim/dev/disk")
	w.Delete(t, claim)
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	p.wake(t)
}

func testOlderRole(t *testing.T, w *world) {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "turndown"}}
	w.Get(t, role)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "persistentvolumes") })
	harness.Check(t, w.Client.Update(t.Context(), role))
	p := w.add(t, autoscaled("blind"))
	app := p.pinned("dev", "blind")
	w.Create(t, app)
	p.schedule(t, 0, "dev")
	w.Turndown(t, "doctor").Want(t, 1, "no node pool or database starts to sleep")

	w.StartController(t, w.cloud.Flags()...)
	w.AwaitReplicas(t, app, 0)
	p.wantRefusal(t, "PoolDiscoveryFailed", "stays up: pods may not be listed")
	p.morning(t)
	w.AwaitReplicas(t, app, 1)
}
