package evaluate

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// configOfKinds has a schedule for namespace dev, one for another namespace, and a policy's rules.
func configOfKinds(t *testing.T, kinds, elsewhere, rules string) *decide.Config {
	t.Helper()
	const schedule = `{metadata: {name: %s}, spec: {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [%[1]s], kinds: [%s]}}}`
	in := decide.Inputs{Namespaces: []target.Namespace{{Name: "dev"}}}
	text := fmt.Sprintf("{Schedules: [%s, %s], Policies: [{spec: {kinds: [%s]}}]}", fmt.Sprintf(schedule, "dev", kinds), fmt.Sprintf(schedule, "other", elsewhere), rules)
	if err := yaml.Unmarshal([]byte(text), &in); err != nil {
		t.Fatal(err)
	}
	w := decide.NewConfig(in)
	if w.Blocked != "" || len(w.Invalid) > 0 {
		t.Fatal(w.Blocked, w.Invalid)
	}
	return w
}

// inForce reads a workload as the controller would, or returns nil if its kind has no rule in force.
func inForce(t *testing.T, w *decide.Config, text string) *sleeprule.Object {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), obj); err != nil {
		t.Fatal(err)
	}
	obj.SetNamespace("dev")
	rule := sleeprule.Find(w.Limits.Rules, obj.GroupVersionKind().GroupKind())
	if rule == nil {
		return nil
	}
	object, err := sleeprule.Read(rule, obj)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestAnOptionalKindIsNeverSelectedByAccident(t *testing.T) {
	const (
		service, machine = "apiVersion: v1, kind: Service, spec: {type: LoadBalancer}", "apiVersion: kubevirt.io/v1, kind: VirtualMachine"
		otherMachines    = "{group: example.com, kind: VirtualMachine, set: {/spec/power: down}}"
		ownServices      = "{kind: Service, set: {/spec/selector/asleep: x}}"
	)
	for _, c := range []struct{ object, kinds, elsewhere, rules, want string }{
		{service, "", "", "", "not watched"},
		{service, "Service, LoadBalancer, Service.core", "", "", "not watched"},
		{service, "Service", "Service/LoadBalancer", "", "awake"},
		{service, "service/loadbalancer", "", "", "asleep"},
		{service, "Service", "", ownServices, "asleep"},
		{service, "Service/LoadBalancer", "", ownServices, "awake"},
		{machine, "", "", "", "not watched"},
		{machine, "VirtualMachine", "", "", "asleep"},
		{machine, "VirtualMachine", "", otherMachines, "not watched"},
		{machine, "VirtualMachine", "VirtualMachine.kubevirt.io", otherMachines, "awake"},
		{machine, "VirtualMachine.kubevirt.io", "", otherMachines, "asleep"},
	} {
		w, got := configOfKinds(t, c.kinds, c.elsewhere, c.rules), "not watched"
		if object := inForce(t, w, c.object); object != nil {
			got = map[bool]string{true: "asleep", false: "awake"}[w.Workload(&object.Object, night).Asleep]
		}
		if got != c.want {
			t.Errorf("%+v: it is %s", c, got)
		}
	}
}

func TestAStacksDeploymentIsLeftToIt(t *testing.T) {
	w := configOfKinds(t, "Stack, Deployment", "", "")
	stack := inForce(t, w, "apiVersion: zalando.org/v1, kind: Stack, metadata: {name: v1}")
	pods := inForce(t, w, "apiVersion: apps/v1, kind: Deployment, metadata: {name: v1, ownerReferences: [{apiVersion: zalando.org/v1, kind: Stack, name: v1}]}")
	s := EvaluateOnce(w, []*sleeprule.Object{stack, pods}, night)
	if verdict := s.Verdict(pods, night); verdict.Reason != ReasonDelegated || !s.Verdict(stack, night).Asleep {
		t.Errorf("the verdict is %+v", verdict)
	}
}

func TestOnlyOwnersThatStandInTheWayAreNamed(t *testing.T) {
	w := configOfKinds(t, "Deployment, PerconaPGCluster", "", "{group: example.com, kind: Queue, set: {/spec/paused: true}}")
	objects := []*sleeprule.Object{inForce(t, w, "apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, metadata: {name: x}")}
	for i, c := range []struct{ kind, labels, owner string }{
		{"Deployment", "", "example.com/v1, kind: Shop"},
		{"Deployment", v1alpha1.ExcludeKey + `: "true"`, "example.com/v1, kind: Excluded"},
		{"StatefulSet", "", "example.com/v1, kind: Unselected"},
		{"Deployment", "", "example.com/v1, kind: Queue"},
		{"Deployment", "", "kibana.k8s.elastic.co/v1, kind: Kibana"},
		{"Deployment", "", "postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster"},
		{"Deployment", "", "v1, kind: ConfigMap"},
	} {
		objects = append(objects, inForce(t, w, fmt.Sprintf(
			"apiVersion: apps/v1, kind: %s, metadata: {name: w%d, labels: {%s}, ownerReferences: [{apiVersion: %s, name: x, controller: true}]}", c.kind, i, c.labels, c.owner)))
	}
	var named []string
	for _, problem := range EvaluateOnce(w, objects, night).ScheduleProgress("dev").Problems {
		named = append(named, problem.Object)
	}
	if !slices.Equal(named, []string{"Shop/dev/x"}) {
		t.Errorf("status names %v", named)
	}
}
