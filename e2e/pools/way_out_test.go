package pools_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestARestoreWaitsOnlyWhereItMust(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	w := newWorld(t, env, gke)
	slow, quick := rdsInstance.add(w, "slow"), rdsInstance.add(w, "quick")
	apps := map[string]*appsv1.Deployment{}
	for _, name := range []string{slow.name, quick.name, "plain"} {
		apps[name] = harness.Deployment(name, "app", 2)
		w.Create(t, harness.Namespace(name), apps[name])
	}
	w.Create(t, slow.manifest(slow.name), quick.manifest(quick.name), harness.Schedule("plain", harness.Open(), "plain"))
	w.RunOnce(t, w.databaseFlags()...).Want(t, 0)
	harness.Check(t, errors.Join(slow.isDown(t), quick.isDown(t), w.HasReplicas(t, apps["plain"], 0)))

	w.cloud.HoldDatabase(slow.name, true)
	restored := make(chan harness.Result, 1)
	go func() { restored <- w.Turndown(t, "restore", "--cloud-endpoint="+w.cloud.Endpoint()) }()
	w.AwaitReplicas(t, apps["plain"], 2)
	w.AwaitReplicas(t, apps[quick.name], 2)
	harness.Check(t, errors.Join(quick.isUp(t), slow.is(fakecloud.Starting), w.HasReplicas(t, apps[slow.name], 0)))
	w.cloud.HoldDatabase(slow.name, false)
	(<-restored).Want(t, 0, "Restored 5.")
	harness.Check(t, errors.Join(slow.restored(t), w.HasReplicas(t, apps[slow.name], 2)))
}

func TestASleepingNodeGroup(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Pods: true})
	env.Install(t, "node-pools")
	// The controller runs as a process, and its pod would keep the pool up.
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}}
	env.Delete(t, deployment)
	w := newWorld(t, env, eks)
	p := w.add(t, autoscaled("dev"))
	tags := w.cloud.GroupTags(p.name)
	asBefore := func(t *testing.T) {
		t.Helper()
		p.awaitRestored(t)
		if have := w.cloud.GroupTags(p.name); !maps.Equal(have, tags) || !w.cloud.AutoscalerWouldAsk(p.name) {
			t.Errorf("the tags are %v, want %v", have, tags)
		}
	}
	p.schedule(t, 0)

	t.Run("a group that cannot be hidden from the autoscaler stays up", func(t *testing.T) {
		w.cloud.DenyTags("CreateOrUpdateTags")
		defer w.cloud.DenyTags("")
		w.RunOnce(t, w.cloud.Flags()...).Want(t, 1, "stays up", "autoscaling:CreateOrUpdateTags")
		asBefore(t)
		if cordoned := p.cordoned(t); len(cordoned) > 0 {
			t.Errorf("%v are cordoned", cordoned)
		}
	})
	t.Run("the autoscaler does not see a sleeping group", func(t *testing.T) {
		w.RunOnce(t, w.cloud.Flags()...).Want(t, 0)
		harness.Check(t, p.hasStatus(t.Context(), v1alpha1.PhaseAsleep, ""))
		if w.cloud.AutoscalerWouldAsk(p.name) {
			t.Errorf("it would ask for a node: the tags are %v", w.cloud.GroupTags(p.name))
		}
	})
	t.Run("restore stops no controller that it cannot stand in for", func(t *testing.T) {
		controller := harness.Deployment(harness.SystemNamespace, "turndown", 1)
		controller.Labels["app.kubernetes.io/name"] = "turndown"
		controller.Spec.Template.Labels["app.kubernetes.io/name"] = "turndown"
		w.Create(t, controller)
		if refused := w.Turndown(t, "restore", "--stop-controller").Want(t, 1, "--cloud=eks"); strings.Contains(refused.Stdout, "Restored") {
			t.Errorf("it went on:\n%s", refused.Stdout)
		}
		harness.Check(t, w.HasReplicas(t, controller, 1))
		w.Turndown(t, append([]string{"restore", "--stop-controller"}, w.cloud.Flags()...)...).Want(t, 0, "restored to size 2")
		harness.Check(t, w.HasReplicas(t, controller, 0))
		asBefore(t)
	})
}
