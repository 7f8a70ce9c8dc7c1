package sleeprule

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/target"
)

func TestAServiceMaySelectARolloutByItsPhase(t *testing.T) {
	var shop unstructured.Unstructured
	const text = `{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: shop}, spec: {template: {metadata: {labels: {app: shop}}},
  strategy: {canary: {stableMetadata: {labels: {role: stable}}, canaryMetadata: {labels: {role: canary}}}}}}`
	if err := yaml.Unmarshal([]byte(text), &shop); err != nil {
		t.Fatal(err)
	}
	object, err := Read(Find(Builtin(), rollout), &shop)
	if err != nil {
		t.Fatal(err)
	}
	for role, want := range map[string]bool{"stable": true, "canary": true, "database": false} {
		if got := target.Selects(labels.Set{"app": "shop", "role": role}, &object.Object); got != want {
			t.Errorf("the role %s gives %t", role, got)
		}
	}
}
