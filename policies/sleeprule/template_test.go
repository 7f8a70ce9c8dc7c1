package sleeprule

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestOnlyADeployChangesTheTemplateSum(t *testing.T) {
	sum := func(kind, spec string) uint32 {
		untyped := object("{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: x, namespace: dev}, spec: " + spec + "}")
		typed := must(scheme.Scheme.New(untyped.GroupVersionKind()))
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(untyped.Object, typed); err != nil {
			t.Fatal(err)
		}
		return must(Read(Find(builtin, untyped.GroupVersionKind().GroupKind()), typed)).Template
	}
	// The Leases hold these sums. If a build computed others, its first start would wake every idle namespace.
	for kind, stored := range map[string]uint32{"Deployment": 274627283, "DaemonSet": 818346849} {
		for spec, same := range map[string]bool{
			"{template: {spec: {containers: [{image: 'a:1'}]}}}":                                            true,
			"{replicas: 0, template: {spec: {nodeSelector: {asleep: x}, containers: [{image: 'a:1'}]}}}":    true,
			"{template: {spec: {containers: [{image: 'a:2'}]}}}":                                            false,
			"{template: {metadata: {annotations: {restartedAt: x}}, spec: {containers: [{image: 'a:1'}]}}}": false,
		} {
			if got := sum(kind, spec); (got == stored) != same {
				t.Errorf("a %s with %s has the sum %d", kind, spec, got)
			}
		}
	}
}
