package workloads_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const pods = `{metadata: {labels: {app: x}}, spec: {restartPolicy: %s, containers: [{name: app, image: shop}]}}`

// everyKind installs each CRD while the controller runs.
func everyKind(s *stage) {
	workload := "selector: {matchLabels: {app: x}}, template: " + fmt.Sprintf(pods, "Always")
	kinds := []struct {
		apiVersion, kind, spec, path string
		asleep                       any
	}{
		{"apps/v1", "ReplicaSet", "{replicas: 2, " + workload + "}", "spec replicas", 0},
		{"apps/v1", "DaemonSet", "{" + workload + "}", "spec template spec nodeSelector turndown.kubecost.com/asleep", "true"},
		{"batch/v1", "Job", "{template: " + fmt.Sprintf(pods, "Never") + "}", "spec suspend", true},
		{"monitoring.coreos.com/v1", "Prometheus", "{storage: {volumeClaimTemplate: {}}}", "spec replicas", 0},
		{"monitoring.coreos.com/v1", "Alertmanager", "{replicas: 3, storage: {volumeClaimTemplate: {}}}", "spec replicas", 0},
		{"postgresql.cnpg.io/v1", "Cluster", "{instances: 3}", "metadata annotations cnpg.io/hibernation", "on"},
		{"acid.zalan.do/v1", "postgresql", "{numberOfInstances: 2}", "spec numberOfInstances", 0},
		{"kafka.strimzi.io/v1", "KafkaConnect", "{replicas: 2}", "spec replicas", 0},
		{"kafka.strimzi.io/v1", "KafkaMirrorMaker2", "{replicas: 2}", "spec replicas", 0},
		{"kafka.strimzi.io/v1", "KafkaBridge", "{replicas: 2}", "spec replicas", 0},
		{"actions.github.com/v1alpha1", "AutoscalingRunnerSet", "{minRunners: 4}", "spec minRunners", 0},
		{"keda.sh/v1alpha1", "ScaledJob", "{maxReplicaCount: 5}", "metadata annotations autoscaling.keda.sh/paused", "true"},
	}
	var names []string
	for _, k := range kinds {
		names = append(names, k.kind)
	}
	s.schedule("{workloads: {gracePeriod: 0s, kinds: [" + strings.Join(names, ", ") + "]}}")
	s.awaitProblem("Cluster.postgresql.cnpg.io", "KindUnavailable", "no such")

	var objects []client.Object
	for _, k := range kinds {
		if group, version, _ := strings.Cut(k.apiVersion, "/"); strings.Contains(group, ".") {
			customKind(s.t, s.Env, group, version, k.kind)
		}
		objects = append(objects, s.create(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, spec: %s}", k.apiVersion, k.kind, k.spec))...)
	}
	asBefore := s.snapshot(objects...)
	s.night()
	for i, k := range kinds {
		s.awaitField(objects[i], k.asleep, strings.Fields(k.path)...)
	}
	s.morning()
	harness.Check(s.t, asBefore())
}

func autoscalersFollow(s *stage) {
	customKind(s.t, s.Env, "keda.sh", "v1alpha1", "ScaledObject")
	customKind(s.t, s.Env, "argoproj.io", "v1alpha1", "Rollout")
	web, queue, template := s.deployment("web", 4), s.deployment("queue", 3), s.deployment("template", 1)
	others := s.create(`
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
 spec: {minReplicas: 3, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
---
{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: queue}, spec: {scaleTargetRef: {name: queue}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: canary},
 spec: {replicas: 5, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: template}}}`)
	hpa, scaled, rollout := others[0], others[1], others[2]
	asBefore, hpaUntouched := s.snapshot(append(others, web, queue, template)...), s.snapshot(hpa)
	schedule := s.schedule("")
	// Each drives a Deployment that it leaves uncounted, and the HPA is no workload.
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
		return status.Workloads.Selected == 3 && strings.Contains(s.Turndown(s.t, "explain", "deploy/queue", "-n", s.name).Stdout, "ScaledObject")
	})

	s.night()
	s.has(web, 0)
	s.awaitField(scaled, "0", "metadata", "annotations", "autoscaling.keda.sh/paused-replicas")
	s.awaitField(rollout, 0, "spec", "replicas")
	s.AwaitReplicas(s.t, queue, 3)
	s.AwaitReplicas(s.t, template, 1)
	harness.Check(s.t, hpaUntouched())

	s.Patch(s.t, schedule, "spec: {workloads: {replicas: 2}}")
	s.AwaitReplicas(s.t, web, 2)
	s.awaitField(hpa, 2, "spec", "minReplicas")
	s.awaitField(hpa, 2, "spec", "maxReplicas")
	s.awaitField(scaled, "2", "metadata", "annotations", "autoscaling.keda.sh/paused-replicas")
	s.morning()
	harness.Eventually(s.t, asBefore)
}

func customKindOutlivesItsPolicy(s *stage) {
	customKind(s.t, s.Env, "example.com", "v1", "Queue")
	s.Apply(s.t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: queues},
 rules: [{apiGroups: [example.com], resources: [queues], verbs: [get, list, watch, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: queues},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queues}, subjects: [{kind: ServiceAccount, namespace: turndown, name: turndown}]}
---
{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: queues},
 spec: {kinds: [{group: example.com, kind: Queue, set: {/spec/paused: true, /spec/workers/limit/count: 0}}]}}`)
	queue := s.create(`{apiVersion: example.com/v1, kind: Queue, metadata: {name: mail}, spec: {paused: false, topic: mail}}`)[0]
	asBefore := s.snapshot(queue)
	s.schedule("{workloads: {gracePeriod: 0s, kinds: [Queue.example.com]}}")
	s.night()
	s.awaitField(queue, true, "spec", "paused")
	s.awaitField(queue, 0, "spec", "workers", "limit", "count")
	rules := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown-rules"}}
	s.Get(s.t, rules)

	s.Delete(s.t, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "queues"}})
	harness.Eventually(s.t, asBefore)
	s.AwaitGone(s.t, rules)
	s.awaitProblem(s.name, "Clipped", "no rule for the kind Queue.example.com")
}
