package workloads_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/operators"
)

// TestOptionalKinds is about the rules that are in force only while a schedule names their kind.
func TestOptionalKinds(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Nodes: 1})
	env.Install(t, "all-kinds", "load-balancers")
	env.Apply(t, operators.CRD(operators.PerconaMongoDB{}))
	env.Apply(t, operators.CRD(operators.KubeVirt{}))
	controller := env.StartController(t)
	playAll(t, env, map[string]scenario{
		"every-optional": everyOptionalKind,
		"mongodb":        mongoDBKeepsItsVolumes,
		"machines":       machinesStopAndStart,
		"own-rule":       policyRuleGivesWayToTheBuiltIn,
		"no-rule":        ownersWithoutARuleAreNamed,
		"lb-taken":       takenPortsFailNoWake,
		"lb-night":       balancersAreChangedAtNight,
		"lb-exposed":     balancersAreNeverExposed,
		"lb-opt-in":      balancersNeedTheirOwnName,
	})
	// These want their random node ports back, which a Service that is made meanwhile could take.
	playAll(t, env, map[string]scenario{"lb-spec": balancersComeBackAsTheyWere})
	playAll(t, env, map[string]scenario{"lb-applied": appliedBalancersAreHandedBack})
	s := newStage(t, env, "lb-restore")
	web := s.balancer("web", fullBalancer(30070))
	asBefore := s.snapshot(web)
	s.schedule(releasing)
	s.night()
	controller.Stop()
	env.Delete(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown-rules"}})
	env.Turndown(t, "restore", "-n", s.name).Want(t, 0, "Service/lb-restore/web")
	harness.Check(t, asBefore())
}

func everyOptionalKind(s *stage) {
	kinds := []struct {
		apiVersion, kind, spec, field string
		asleep                        any
	}{
		{"argoproj.io/v1alpha1", "CronWorkflow", "{schedules: ['0 3 * * *']}", "suspend", true},
		{"opentelemetry.io/v1beta1", "OpenTelemetryCollector", "{mode: deployment, replicas: 2}", "replicas", 0},
		{"zalando.org/v1", "Stack", "{podTemplate: {}}", "replicas", 0},
		{"pxc.percona.com/v1", "PerconaXtraDBCluster", "{pxc: {size: 3}}", "pause", true},
		{"ps.percona.com/v1", "PerconaServerMySQL", "{pause: false}", "pause", true},
		{"pgv2.percona.com/v2", "PerconaPGCluster", "{port: 5432}", "pause", true},
	}
	var names []string
	var objects []client.Object
	for _, k := range kinds {
		group, version, _ := strings.Cut(k.apiVersion, "/")
		customKind(s.t, s.Env, group, version, k.kind)
		names = append(names, k.kind)
		objects = append(objects, s.create(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, spec: %s}", k.apiVersion, k.kind, k.spec))...)
	}
	asBefore := s.snapshot(objects...)
	schedule := s.schedule("{workloads: {gracePeriod: 0s, kinds: [" + strings.Join(names, ", ") + "]}}")
	s.night()
	for i, k := range kinds {
		s.awaitField(objects[i], k.asleep, "spec", k.field)
	}
	// With the schedule, the rules go out of force.
	s.Delete(s.t, schedule)
	harness.Eventually(s.t, asBefore)
}

func mongoDBKeepsItsVolumes(s *stage) {
	const mongo = "{apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, metadata: {name: %s, finalizers: [%s]}, spec: {replsets: [{size: 1}]}}\n---\n"
	objects := s.create(fmt.Sprintf(mongo, "safe", "percona.com/delete-psmdb-pods-in-order") + fmt.Sprintf(mongo, "risky", "percona.com/delete-psmdb-pvc") +
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: risky}}")
	stop := s.run(operators.PerconaMongoDB{})
	s.awaitField(objects[0], "ready", "status", "state")
	s.schedule("{workloads: {gracePeriod: 0s, kinds: [PerconaServerMongoDB]}}")
	s.night()
	s.AwaitPods(s.t, s.name, 1)
	s.awaitProblem("/risky", "DeletesVolumes", "percona.com/delete-psmdb-pvc")
	s.Get(s.t, objects[2])

	// A paused cluster has all of its zero pods ready, which is not awake.
	stop()
	s.setWindow(harness.Closed())
	s.awaitField(objects[0], nil, "spec", "pause")
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseWaking)
	s.Turndown(s.t, "explain", "PerconaServerMongoDB/safe", "-n", s.name).Want(s.t, 0, "its state is paused")
	s.run(operators.PerconaMongoDB{})
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAwake)
	s.AwaitPods(s.t, s.name, 2)
}

func machinesStopAndStart(s *stage) {
	var machines []client.Object
	for name, spec := range map[string]string{
		"strategy": "runStrategy: Always", "legacy": "running: true", "halted": "runStrategy: Halted",
		"scratch": "runStrategy: Always, template: {spec: {volumes: [{name: root, containerDisk: {image: os}}]}}",
	} {
		machines = append(machines, s.create(fmt.Sprintf("{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: %s}, spec: {%s}}", name, spec))...)
	}
	s.run(operators.KubeVirt{})
	s.AwaitPods(s.t, s.name, 3)
	asBefore := s.snapshot(machines...)
	s.schedule("{workloads: {gracePeriod: 0s, kinds: [VirtualMachine]}}")
	s.night()
	s.AwaitPods(s.t, s.name, 1)
	s.awaitProblem("/scratch", "DeletesVolumes", "disk root")
	s.morning()
	harness.Check(s.t, asBefore())
	s.AwaitPods(s.t, s.name, 3)
}

func policyRuleGivesWayToTheBuiltIn(s *stage) {
	customKind(s.t, s.Env, "kibana.k8s.elastic.co", "v1", "Kibana")
	s.Apply(s.t, `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: kibana},
 spec: {kinds: [{group: kibana.k8s.elastic.co, kind: Kibana, set: {/spec/count: 1, /spec/config/quiet: true}}]}}`)
	kibana := s.create("{apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, metadata: {name: x}, spec: {count: 3}}")[0]
	asBefore := s.snapshot(kibana)
	s.schedule("{workloads: {gracePeriod: 0s, kinds: [Kibana]}}")
	s.night()
	s.awaitField(kibana, 1, "spec", "count")
	s.awaitField(kibana, true, "spec", "config", "quiet")

	s.Delete(s.t, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "kibana"}})
	s.awaitField(kibana, 0, "spec", "count")
	s.setWindow(harness.Closed())
	harness.Eventually(s.t, asBefore)
}

func ownersWithoutARuleAreNamed(s *stage) {
	customKind(s.t, s.Env, "elasticsearch.k8s.elastic.co", "v1", "Elasticsearch")
	customKind(s.t, s.Env, "example.com", "v1", "Shop")
	owners := s.create(`{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: logs}}
---
{apiVersion: example.com/v1, kind: Shop, metadata: {name: shop}}`)
	for name, owner := range map[string]client.Object{"nodes": owners[0], "front": owners[1], "back": owners[1]} {
		owned := harness.Deployment(s.name, name, 0)
		owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())}
		s.Create(s.t, owned)
	}
	s.schedule("")
	s.awaitProblem("Shop/no-rule/shop", "NoRule", "kinds: [{group: example.com, kind: Shop, set: {/spec/replicas: 0}}]")
	s.awaitProblem("Elasticsearch/no-rule/logs", "NoRule", "no safe way to pause")
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
		return status.ProblemCount == 2 && status.Problems[0].Warning
	})
	s.Turndown(s.t, "explain", "deploy/nodes", "-n", s.name).Want(s.t, 0, "no safe way to pause")
	s.Turndown(s.t, "explain", "elasticsearch/logs", "-n", s.name).Want(s.t, 1, "no safe way to pause")
}
