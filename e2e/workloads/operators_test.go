package workloads_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/operators"
)

// TestBehindOtherControllers has real pods, and stand-ins for the controllers between our writes and them.
func TestBehindOtherControllers(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Nodes: 2})
	env.Install(t, "all-kinds")
	for _, operator := range []operators.Operator{operators.KEDA{}, operators.Rollouts{}, operators.Zalando{}, operators.CloudNativePG{}} {
		env.Apply(t, operators.CRD(operator))
	}
	installCaches(t, env)
	controller := env.StartController(t)
	playAll(t, env, map[string]scenario{
		"keda-at-dusk":     kedaInAnyStateAtDusk,
		"keda-at-night":    kedaChangesAtNight,
		"keda-down":        kedaIsDown,
		"keda-order":       wakeOrderWaitsForKEDA,
		"keda-left-awake":  kedaTargetsThatStayAwake,
		"rollout-refs":     rolloutsWithWorkloadRef,
		"rollout-status":   rolloutStatusIsStale,
		"zalando-volumes":  zalandoKeepsItsVolumes,
		"zalando-own-set":  zalandoKeepsItsStatefulSet,
		"zalando-minimum":  zalandoHasAMinimum,
		"zalando-order":    wakeOrderWaitsForZalando,
		"policy-volumes":   policyKindKeepsItsVolumes,
		"hibernation":      hibernationIsPutOff,
		"unready-at-dusk":  unreadyAtDuskIsNamed,
		"wake-refused":     refusedWakeCountsAsAsleep,
		"handed-back":      appliedFieldsAreHandedBack,
		"helm-atomic-hold": helmIsHeldForANodeSelector,
	})
	controller.Stop()
	harness.Check(t, env.Client.DeleteAllOf(t.Context(), &v1alpha1.TurndownSchedule{}))
	env.Turndown(t, "restore")

	// Each of these has a controller of its own.
	for _, one := range []struct {
		name string
		play scenario
	}{
		{"keda-restore", kedaTargetsAreRestored}, {"restart", restartsForgetNothing},
		{"hpa-first", hpaLowersItsTargetFirst}, {"zalando-unlisted", zalandoCannotBeListed},
	} {
		t.Run(one.name, func(t *testing.T) {
			t.Cleanup(func() { _ = env.Client.Delete(context.Background(), harness.Schedule(one.name, harness.Closed())) }) // it may have made none
			one.play(newStage(t, env, one.name))
		})
	}
}

func (s *stage) run(operator operators.Operator) (stop func()) {
	return operators.Start(s.t, s.Client, s.name, operator)
}

// awaitReady waits until each workload reports this many ready pods, so that it is ready at dusk.
func (s *stage) awaitReady(pods int, objects ...client.Object) {
	s.t.Helper()
	for _, obj := range objects {
		s.Await(s.t, obj, func() error { return nil })
		s.awaitField(obj, pods, "status", "readyReplicas")
	}
}

func named(status v1alpha1.ScheduleStatus, object, reason string) bool {
	return slices.ContainsFunc(status.Problems, func(problem v1alpha1.Problem) bool { return problem.Object == object && problem.Reason == reason })
}

func (s *stage) wantNoProblem(schedule *v1alpha1.TurndownSchedule) {
	s.t.Helper()
	if status := schedule.Status; status.ProblemCount > 0 || !meta.IsStatusConditionTrue(status.Conditions, "Ready") {
		s.t.Errorf("in the phase %s, the problems are %v", status.Phase, status.Problems)
	}
}

func (s *stage) rollout(name, spec string) client.Object {
	return s.create(fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %s}, spec: {%s}}", name, spec))[0]
}

func rolloutsWithWorkloadRef(s *stage) {
	ref := func(name, mode string) string {
		return fmt.Sprintf("replicas: 1, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: %s, scaleDown: %q}", name, mode)
	}
	unset, never, migrating := s.deployment("unset", 2), s.deployment("never", 2), s.deployment("migrating", 2)
	done, gradual := s.deployment("done", 2), s.deployment("gradual", 2)
	rollouts := []client.Object{
		s.rollout("unset", ref("unset", "")), s.rollout("never", ref("never", "never")), s.rollout("done", ref("done", "onsuccess")),
		s.rollout("gradual", ref("gradual", "progressively")), s.rollout("migrating", "paused: true, "+ref("migrating", "onsuccess")),
	}
	aborted := s.rollout("aborted", "replicas: 1")
	harness.Check(s.t, s.Client.Status().Patch(s.t.Context(), aborted, client.RawPatch(types.MergePatchType, []byte(`{"status":{"abort":true}}`))))
	s.run(operators.Rollouts{})
	s.AwaitReplicas(s.t, done, 0)
	s.AwaitReplicas(s.t, gradual, 0)
	s.AwaitPods(s.t, s.name, 12)
	s.awaitReady(1, append(rollouts, aborted)...)
	s.awaitReady(2, unset, never, migrating)
	asBefore := s.snapshot(append(rollouts, aborted, unset, never, migrating, done, gradual)...)
	s.schedule("")

	s.wantNoProblem(s.night())
	s.AwaitPods(s.t, s.name, 0)
	s.wantNoProblem(s.morning())
	harness.Check(s.t, asBefore())
	s.AwaitPods(s.t, s.name, 12)
}

func rolloutStatusIsStale(s *stage) {
	rollout, web := s.rollout("api", "replicas: 1"), s.deployment("web", 1)
	stop := s.run(operators.Rollouts{})
	s.awaitReady(1, rollout, web)
	s.schedule("{wakeOrder: [{kinds: [Rollout]}]}")
	// Its status goes on saying that one pod is ready, for a generation that is long past.
	stop()
	s.setWindow(harness.Open())
	s.AwaitReplicas(s.t, web, 0)
	s.AwaitReplicas(s.t, rollout, 0)
	s.setWindow(harness.Closed())
	s.AwaitReplicas(s.t, rollout, 1)
	s.keeps(web, 0)
	s.run(operators.Rollouts{})
	s.AwaitReplicas(s.t, web, 1)
}

// postgres creates a Zalando cluster of two, and returns it with its StatefulSet once that is ready.
func (s *stage) postgres(name string) (db client.Object, set *appsv1.StatefulSet) {
	s.t.Helper()
	db = s.create("{apiVersion: acid.zalan.do/v1, kind: postgresql, metadata: {name: " + name + "}, spec: {teamId: shop, numberOfInstances: 2}}")[0]
	set = harness.StatefulSet(s.name, name, 2)
	s.awaitReady(2, set)
	return db, set
}

func zalandoKeepsItsVolumes(s *stage) {
	stop := s.run(operators.Zalando{DeleteWhenScaled: true})
	unowned, _ := s.postgres("unowned")
	stop()
	s.run(operators.Zalando{DeleteWhenScaled: true, OwnerReferences: true})
	owned, _ := s.postgres("owned")
	untouched := s.snapshot(unowned, owned)
	s.schedule("{workloads: {kinds: [postgresql]}}")
	s.night()
	harness.Check(s.t, untouched())
	s.awaitProblem("postgresql/"+s.name+"/unowned", "DeletesVolumes", "StatefulSet/"+s.name+"/unowned")
	s.awaitProblem("postgresql/"+s.name+"/owned", "DeletesVolumes", "would delete its data")
	s.Turndown(s.t, "explain", "postgresql/owned", "-n", s.name).Want(s.t, 0, "DeletesVolumes")
}

func zalandoKeepsItsStatefulSet(s *stage) {
	s.run(operators.Zalando{})
	_, set := s.postgres("db")
	untouched := s.snapshot(set)
	schedule := s.schedule("")
	s.night()
	harness.Check(s.t, untouched())
	s.awaitProblem("StatefulSet/"+s.name+"/db", "Delegated", "postgresql/"+s.name+"/db")

	s.Patch(s.t, schedule, "spec: {workloads: {gracePeriod: 0s, kinds: [StatefulSet, postgresql]}}")
	s.wantNoProblem(s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep))
	s.has(set, 0)
	s.morning()
	harness.Check(s.t, untouched())
}

// The default install may not list postgresql objects, and selects StatefulSets by default.
func zalandoCannotBeListed(s *stage) {
	s.run(operators.Zalando{})
	_, set := s.postgres("db")
	untouched := s.snapshot(set)
	proxy := s.StartProxy(s.t)
	proxy.Inject(func(request cluster.Request) harness.Fault {
		if request.Resource == "postgresqls" {
			return harness.Refuse
		}
		return harness.Pass
	})
	proxy.StartController(s.t)
	s.schedule("")
	s.night()
	harness.Check(s.t, untouched())
	s.awaitProblem("/db", "Delegated", "all-kinds")
}

// awaitStillRunning waits until an object is named, and wants the schedule not to count it as asleep.
func (s *stage) awaitStillRunning(object, cause string) {
	s.t.Helper()
	s.awaitProblem(object, "StillRunning", cause)
	if status := s.awaitStatus(func(v1alpha1.ScheduleStatus) bool { return true }); status.Phase != v1alpha1.PhaseFallingAsleep || status.Workloads.Asleep != 0 {
		s.t.Errorf("with pods running, the phase is %s and the counts are %+v, after %+v", status.Phase, status.Workloads, status.Transitions)
	}
}

func zalandoHasAMinimum(s *stage) {
	stop := s.run(operators.Zalando{MinInstances: 1})
	s.postgres("db")
	s.schedule("{workloads: {kinds: [postgresql]}}")
	s.setWindow(harness.Open())
	s.awaitStillRunning("/db", "min_instances")
	s.Turndown(s.t, "explain", "postgresql/db", "-n", s.name).Want(s.t, 0, "FallingAsleep", "still has size 1")
	s.Turndown(s.t, "status", "-n", s.name).Want(s.t, 0, "0/1", "pods still running: 1")
	s.Turndown(s.t, "sleep", "-n", s.name, "--for", "1h", "--wait", "--timeout", "3s").Want(s.t, 1, "min_instances")
	stop()
	s.run(operators.Zalando{})
	s.wantNoProblem(s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep))
}

func wakeOrderWaitsForZalando(s *stage) {
	stop, web := s.run(operators.Zalando{}), s.deployment("web", 1)
	db, set := s.postgres("db")
	s.schedule("{workloads: {kinds: [Deployment, postgresql]}, wakeOrder: [{kinds: [postgresql]}]}")
	s.night()
	s.AwaitPods(s.t, s.name, 0)
	stop()
	s.setWindow(harness.Closed())
	s.awaitField(db, 2, "spec", "numberOfInstances")
	s.keeps(web, 0)
	s.run(operators.Zalando{})
	s.AwaitReplicas(s.t, web, 1)
	if s.Get(s.t, set); set.Status.ReadyReplicas != 2 {
		s.t.Errorf("the second step opened with %d pods of the first", set.Status.ReadyReplicas)
	}
}

func hibernationIsPutOff(s *stage) {
	stop := s.run(operators.CloudNativePG{Unhealthy: true})
	db := s.create("{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}, spec: {instances: 2}}")[0]
	s.awaitField(db, 2, "status", "readyInstances")
	s.schedule("{workloads: {kinds: [Cluster.postgresql.cnpg.io]}}")
	s.setWindow(harness.Open())
	s.awaitStillRunning("/db", "must be healthy first")
	stop()
	s.run(operators.CloudNativePG{})
	s.wantNoProblem(s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep))
	s.morning()
	if ready := s.read(db).Object["status"].(map[string]any)["readyInstances"]; ready != int64(2) {
		s.t.Errorf("the phase is Awake with %v ready instances", ready)
	}
}

// installCaches adds a kind with a policy's rule, which sets a key in an atomic map.
func installCaches(t *testing.T, env *harness.Env) {
	env.Apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
        name: {type: string}, size: {type: integer}, flags: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}}}}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: caches},
 rules: [{apiGroups: [example.com], resources: [caches], verbs: [get, list, watch, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: caches},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: caches}, subjects: [{kind: ServiceAccount, namespace: turndown, name: turndown}]}
---
{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: caches},
 spec: {kinds: [{group: example.com, kind: Cache, set: {/spec/size: 0, /spec/flags/stopped: "yes"}}]}}`)
}

// deletingVolumes builds a StatefulSet whose claims go with its pods.
func deletingVolumes(namespace, name string) *appsv1.StatefulSet {
	set := harness.StatefulSet(namespace, name, 1)
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
	return set
}

func policyKindKeepsItsVolumes(s *stage) {
	cache := func(name string) client.Object {
		return s.create("{apiVersion: example.com/v1, kind: Cache, metadata: {name: " + name + "}, spec: {size: 1}}")[0]
	}
	owner, above, labelled, plain := cache("owner"), cache("above"), cache("labelled"), cache("plain")
	kind := owner.GetObjectKind().GroupVersionKind()
	s.Patch(s.t, owner, fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Cache, name: above, uid: %s, controller: true}]}", above.GetUID()))
	owned, loose := deletingVolumes(s.name, "shard-a"), deletingVolumes(s.name, "shard-b")
	owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
	loose.Labels["app.kubernetes.io/instance"] = "labelled"
	s.Create(s.t, owned, loose)
	s.awaitReady(1, owned, loose)
	untouched := s.snapshot(above, labelled)
	s.schedule("{workloads: {kinds: [Cache]}}")
	s.night()
	s.awaitField(plain, 0, "spec", "size")
	harness.Check(s.t, untouched())
	s.awaitProblem("/above", "DeletesVolumes", "shard-a")
	s.awaitProblem("/labelled", "DeletesVolumes", "shard-b")
}
