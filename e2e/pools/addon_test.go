package pools_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

const addonOverlay = `
resources: [%q]
configMapGenerator:
  - {name: cluster-autoscaler, namespace: kube-system, behavior: merge, literals: [CLUSTER_NAME=dev, EXPANDER=priority]}
`

// testAddon applies each overlay as a user would, and expands its flags as the kubelet does.
func testAddon(t *testing.T, w *world) {
	for overlay, want := range map[string]string{
		"eks":  "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/dev",
		"kops": "--nodes=0:10:nodes.dev",
	} {
		dir := t.TempDir()
		addon, err := filepath.Rel(dir, filepath.Join(harness.Root(t), "manifests/addons/cluster-autoscaler", overlay))
		harness.Check(t, err)
		harness.WriteFiles(t, dir, harness.Files{"kustomization.yaml": fmt.Sprintf(addonOverlay, addon)})
		w.Apply(t, harness.Kustomize(t, dir))

		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler"}}
		w.Get(t, deployment)
		container := deployment.Spec.Template.Spec.Containers[0]
		settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: container.EnvFrom[0].ConfigMapRef.Name}}
		w.Get(t, settings)
		flags := strings.Join(container.Args, " ")
		for name, value := range settings.Data {
			flags = strings.ReplaceAll(flags, "$("+name+")", value)
		}
		if list := strings.Fields(flags); strings.Contains(flags, "$(") || !slices.Contains(list, want) || !slices.Contains(list, "--expander=priority") {
			t.Errorf("the flags of %s are %s", overlay, flags)
		}
	}
}
