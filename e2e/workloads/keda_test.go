package workloads_test

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/operators"
)

const kedaPaused = `autoscaling.keda.sh/paused: "true"`

// scaledObject points to the Deployment of its own name.
func (s *stage) scaledObject(name, annotations, spec string) client.Object {
	return s.create(fmt.Sprintf("{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: %s, annotations: {%s}}, spec: {scaleTargetRef: {name: %[1]s}, %[3]s}}",
		name, annotations, spec))[0]
}

func kedaInAnyStateAtDusk(s *stage) {
	var targets, all []client.Object
	for name, state := range map[string]struct{ annotations, spec string }{
		"plain":     {},
		"paused":    {annotations: kedaPaused},
		"scale-out": {annotations: `autoscaling.keda.sh/paused-scale-out: "true"`},
		"scale-in":  {annotations: `autoscaling.keda.sh/paused-scale-in: "true"`},
		"failing":   {spec: "failing: true"},
	} {
		targets = append(targets, s.deployment(name, 2))
		all = append(all, s.scaledObject(name, state.annotations, state.spec))
	}
	all = append(all, s.deployment("idle", 0), s.scaledObject("idle", kedaPaused, ""))
	s.run(operators.KEDA{})
	s.awaitReady(2, targets...)
	asBefore := s.snapshot(append(all, targets...)...)
	s.schedule("")
	s.wantNoProblem(s.night())
	s.AwaitPods(s.t, s.name, 0)
	s.Turndown(s.t, "explain", "deploy/paused", "-n", s.name, "-o", "json").Want(s.t, 0, `"state": "Asleep"`, `"wanted": "Asleep"`)
	s.wantNoProblem(s.morning())
	harness.Check(s.t, asBefore())
	s.AwaitPods(s.t, s.name, 10)
}

func kedaChangesAtNight(s *stage) {
	deleted, replaced, left := s.deployment("deleted", 2), s.deployment("replaced", 2), s.deployment("left", 2)
	// No schedule selects this one, so only KEDA lowers it.
	taken := harness.Deployment(s.name, "taken", 3)
	s.Create(s.t, taken)
	gone, old, moved := s.scaledObject("deleted", "", ""), s.scaledObject("replaced", "", ""), s.scaledObject("left", kedaPaused, "")
	s.run(operators.KEDA{})
	asBefore := s.snapshot(deleted, replaced, left, taken)
	s.schedule("{workloads: {gracePeriod: 0s, kinds: [Deployment, ScaledObject], names: [deleted, replaced, left]}}")
	s.night()
	for _, target := range []client.Object{deleted, replaced, left} {
		s.AwaitReplicas(s.t, target, 0)
	}
	s.Delete(s.t, gone, old)
	s.awaitField(s.scaledObject("replaced", kedaPaused, ""), "0", "metadata", "annotations", "autoscaling.keda.sh/paused-replicas")
	s.Patch(s.t, moved, "spec: {scaleTargetRef: {name: taken}}")
	s.AwaitReplicas(s.t, taken, 0)
	s.keeps(deleted, 0)
	s.morning()
	harness.Eventually(s.t, asBefore)
}

func kedaIsDown(s *stage) {
	web := s.deployment("web", 2)
	asBefore := s.snapshot(web, s.scaledObject("web", "", ""))
	s.awaitReady(2, web)
	s.schedule("")
	s.setWindow(harness.Open())
	s.awaitStillRunning("ScaledObject/"+s.name+"/web", "whether KEDA runs")
	stop := s.run(operators.KEDA{})
	s.wantNoProblem(s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep))
	stop()
	s.morning()
	harness.Check(s.t, asBefore())
}

func wakeOrderWaitsForKEDA(s *stage) {
	queue, web := s.deployment("queue", 1), s.deployment("web", 1)
	// The step names the target, and the ScaledObject has none of its labels.
	s.scaledObject("queue", "", "")
	s.run(operators.KEDA{})
	s.awaitReady(1, queue, web)
	s.schedule("{wakeOrder: [{selector: {matchLabels: {app: queue}}}]}")
	s.night()
	s.AwaitPods(s.t, s.name, 0)
	s.Patch(s.t, queue, unschedulable)
	s.setWindow(harness.Closed())
	s.AwaitReplicas(s.t, queue, 1)
	s.keeps(web, 0)
	s.Turndown(s.t, "explain", "deploy/web", "-n", s.name).Want(s.t, 0, "waits for ScaledObject/"+s.name+"/queue")
	s.Patch(s.t, queue, schedulable)
	s.AwaitReplicas(s.t, web, 1)
}

func kedaTargetsThatStayAwake(s *stage) {
	held, marked, db := s.deployment("held", 1), s.deployment("marked", 1), deletingVolumes(s.name, "db")
	s.Create(s.t, db)
	drivers := []client.Object{
		s.scaledObject("held", `autoscaling.keda.sh/paused-replicas: "1"`, ""), s.scaledObject("marked", v1alpha1.ExcludeKey+`: "true"`, ""),
		s.scaledObject("unknown", kedaPaused, ""),
		s.create("{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: db}, spec: {scaleTargetRef: {kind: StatefulSet, name: db}}}")[0],
	}
	s.run(operators.KEDA{})
	s.awaitReady(1, held, marked, db)
	untouched := s.snapshot(append(drivers, held, marked, db)...)
	s.schedule("{workloads: {kinds: [Deployment, ScaledObject]}}")
	if counts := s.night().Status.Workloads; counts.Asleep != 0 {
		s.t.Errorf("with every pod running, the counts are %+v", counts)
	}
	harness.Check(s.t, untouched())
	s.awaitProblem("ScaledObject/"+s.name+"/held", "StillRunning", "its owner has paused it")
	s.awaitProblem("Deployment/"+s.name+"/marked", "Delegated", v1alpha1.ExcludeKey)
	s.awaitProblem("ScaledObject/"+s.name+"/db", "DeletesVolumes", "StatefulSet")
	s.awaitProblem("ScaledObject/"+s.name+"/unknown", "NoWayBack", "cannot save")
}

// firstReleaseRecord is all that the first release saved of a ScaledObject and its target.
const firstReleaseRecord = `autoscaling.keda.sh/paused-replicas: "0", turndown.kubecost.com/saved: '{"version":1,"kind":"ScaledObject.keda.sh",` +
	`"schedule":"nights","fields":[{"path":"/metadata/annotations/autoscaling.keda.sh~1paused-replicas","set":"0"}]}'`

func kedaTargetsAreRestored(s *stage) {
	web := s.deployment("web", 3)
	asBefore := s.snapshot(web, s.scaledObject("web", kedaPaused, ""))
	s.run(operators.KEDA{})
	controller := s.StartController(s.t)
	s.schedule("")
	s.night()
	s.AwaitReplicas(s.t, web, 0)
	controller.Kill()
	old := s.deployment("old", 0)
	s.scaledObject("old", kedaPaused+", "+firstReleaseRecord, "minReplicaCount: 2")

	s.Turndown(s.t, "restore", "-n", s.name).Want(s.t, 0, "Deployment/"+s.name+"/web: restored to 3")
	harness.Check(s.t, asBefore())
	s.has(old, 2)
}

func hpaLowersItsTargetFirst(s *stage) {
	web := s.deployment("web", 3)
	hpa := s.create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
 spec: {minReplicas: 2, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)[0]
	asBefore := s.snapshot(web, hpa)
	// Kubernetes' own autoscaler acts on the new bounds before our write gets through.
	proxy := s.StartProxy(s.t)
	proxy.Inject(func(request cluster.Request) harness.Fault {
		if request.IsWrite() && request.Resource == "deployments" {
			return harness.Fail
		}
		return harness.Pass
	})
	proxy.StartController(s.t)
	s.schedule("{workloads: {replicas: 1}}")
	s.setWindow(harness.Open())
	s.AwaitReplicas(s.t, web, 1)
	proxy.Inject(nil)
	s.awaitRecord(web, `"was":3`) // the autoscaler's wake would not wait for a write that has just failed
	s.morning()
	harness.Eventually(s.t, asBefore)
}
