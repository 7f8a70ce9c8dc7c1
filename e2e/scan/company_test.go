package scan_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/scan"
)

//go:embed testdata/company.yaml
var companyManifests string

// startCompany starts a cluster without turndown. It has six of Karpenter's m5.xlarge: four have only pods that may sleep.
func startCompany(t *testing.T) *harness.Env {
	env := harness.Start(t, cluster.Options{Pods: true, Audit: true, NoEndpoints: true})
	env.Apply(t, companyManifests)
	for i := range 6 {
		node := cluster.NewNode(fmt.Sprint("node-", i), map[string]string{karpenter.PoolLabel: "dev", corev1.LabelInstanceTypeStable: "m5.xlarge"})
		node.Status.Allocatable[corev1.ResourceCPU], node.Status.Capacity[corev1.ResourceCPU] = resource.MustParse("4"), resource.MustParse("4")
		harness.Check(t, env.AddNode(t.Context(), node))
	}
	pods := map[string]int{}
	app := func(namespace, name, node string, replicas int32, cores string) *appsv1.Deployment {
		d := harness.Deployment(namespace, name, replicas)
		d.Spec.Template.Spec.NodeName = node
		d.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cores)
		pods[namespace] += int(replicas)
		return d
	}
	web, checkout := app("dev-shop", "web", "node-0", 4, "1"), app("dev-payments", "checkout", "node-1", 4, "1")
	web.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "CHECKOUT", Value: "http://admin:hunter2@checkout.dev-payments/pay"}}
	checkout.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "checkout"}}},
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "checkout"}}},
	}
	debug, rival := app("tools", "debug", "node-3", 1, "10m"), app("tools", "sleeper", "node-5", 1, "10m")
	debug.Spec.Template.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	rival.Spec.Template.Annotations = debug.Spec.Template.Annotations
	rival.Spec.Template.Spec.Containers[0].Image = "example.com/kube-green/kube-green:0.7.1"
	env.Create(t, web, checkout, debug, rival, app("data", "postgres", "node-2", 2, "2"), app("dev-shop", "search", "node-3", 3, "1"),
		app("dev-shop", "grafana", "node-4", 4, "1"), app("shop-prod", "web", "node-5", 3, "1"), app("monitoring", "prometheus", "node-5", 1, "500m"))
	for namespace, count := range pods {
		harness.Eventually(t, func() error {
			var list corev1.PodList
			harness.Check(t, env.Client.List(t.Context(), &list, client.InNamespace(namespace), client.HasLabels{"app"}))
			if len(list.Items) != count {
				return fmt.Errorf("%s has %d of %d pods", namespace, len(list.Items), count)
			}
			return nil
		})
	}
	harness.Eventually(t, func() error {
		var nodes corev1.NodeList
		harness.Check(t, env.Client.List(t.Context(), &nodes))
		for _, node := range nodes.Items {
			if !placement.NewNode(&node).TakesPods() || len(node.Spec.Taints) > 0 {
				return fmt.Errorf("%s is not ready", node.Name)
			}
		}
		return nil
	})
	return env
}

// scanAs runs a scan in UTC, and reads its JSON.
func scanAs(t *testing.T, kubeconfig string, args ...string) scan.Result {
	t.Helper()
	var result scan.Result
	output := harness.Command{Kubeconfig: kubeconfig}.Run(t, append([]string{"scan", "--time-zone=UTC", "-o=json"}, args...)...).Want(t, 0)
	harness.Check(t, json.Unmarshal([]byte(output.Stdout), &result))
	return result
}

func namespaceIn(t *testing.T, result scan.Result, name string) scan.Namespace {
	t.Helper()
	i := slices.IndexFunc(result.Namespaces, func(n scan.Namespace) bool { return n.Name == name })
	if i < 0 {
		t.Fatalf("the scan has no namespace %s", name)
	}
	return result.Namespaces[i]
}

// account returns the kubeconfig of a new ServiceAccount that has a ClusterRole, in one namespace or in all.
func account(t *testing.T, env *harness.Env, name, role, namespace string) string {
	kind := map[bool]string{true: "ClusterRoleBinding", false: "RoleBinding"}[namespace == ""]
	env.Apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: %[2]s
metadata: {name: %[1]s, namespace: %[4]q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[3]s}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: default}]`, name, kind, role, namespace))
	config, err := env.AsServiceAccount(t.Context(), "default", name)
	harness.Check(t, err)
	harness.Eventually(t, func() error {
		_, err := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments(namespace).List(t.Context(), metav1.ListOptions{})
		return err
	})
	return env.KubeconfigFor(t, config)
}
