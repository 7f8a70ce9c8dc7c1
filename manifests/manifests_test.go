package manifests_test

import (
	"bytes"
	"slices"
	"testing"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/turndown-gitops/turndown/manifests"
)

func install(t *testing.T, options manifests.Options) []*unstructured.Unstructured {
	t.Helper()
	g := gomega.NewWithT(t)
	yaml, err := manifests.Install(options)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	objects, err := ssautils.ReadObjects(bytes.NewReader(yaml))
	g.Expect(err).NotTo(gomega.HaveOccurred())
	return objects
}

func ofKind[T any](t *testing.T, objects []*unstructured.Unstructured, kinds ...string) []T {
	t.Helper()
	g := gomega.NewWithT(t)
	var found []T
	for _, object := range objects {
		if slices.Contains(kinds, object.GetKind()) {
			var typed T
			g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)).To(gomega.Succeed())
			found = append(found, typed)
		}
	}
	g.Expect(found).NotTo(gomega.BeEmpty())
	return found
}

func TestNoPartGrantsMoreThanItNames(t *testing.T) {
	g := gomega.NewWithT(t)
	objects := install(t, manifests.Options{Components: manifests.Components()})
	for _, role := range ofKind[rbacv1.Role](t, objects, "Role", "ClusterRole") {
		for _, rule := range role.Rules {
			g.Expect(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs)).NotTo(
				gomega.ContainElement(gomega.Or(gomega.ContainSubstring("*"), gomega.BeElementOf("bind", "escalate", "impersonate"))), role.Name)
			if slices.Contains(rule.Resources, "secrets") {
				g.Expect(role.Namespace).To(gomega.Equal("turndown"), role.Name)
				g.Expect(rule.Verbs).To(gomega.ConsistOf("get"), role.Name)
			}
		}
	}
	for _, binding := range ofKind[rbacv1.RoleBinding](t, objects, "RoleBinding", "ClusterRoleBinding") {
		g.Expect(binding.RoleRef.Name).To(gomega.HavePrefix("turndown"))
		g.Expect(binding.Subjects).To(gomega.HaveEach(gomega.HaveField("Kind", "ServiceAccount")))
	}
}

// The applier knows the controller's own objects, which it never prunes, by this label.
func TestEveryObjectCarriesTheLabel(t *testing.T) {
	g := gomega.NewWithT(t)
	for _, object := range install(t, manifests.Options{Components: manifests.Components()}) {
		g.Expect(object.GetLabels()).To(gomega.HaveKeyWithValue("app.kubernetes.io/name", "turndown"), ssautils.FmtUnstructured(object))
	}
}

// The uninstall deletes these kinds by that label, and all else goes with its namespace.
func TestTheUninstallReachesEverything(t *testing.T) {
	g, namespaces := gomega.NewWithT(t), map[string]bool{}
	for _, object := range install(t, manifests.Options{Components: manifests.Components()}) {
		switch {
		case object.GetKind() == "Namespace":
			namespaces[object.GetName()] = true
		case object.GetNamespace() == "":
			g.Expect(object.GetKind()).To(gomega.BeElementOf("CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding"))
		default:
			g.Expect(namespaces).To(gomega.HaveKey(object.GetNamespace()))
		}
	}
}

// The default of one second has had them killed on a busy node.
func TestProbesWaitForABusyNode(t *testing.T) {
	g, objects := gomega.NewWithT(t), install(t, manifests.Options{Components: manifests.Components()})
	for _, deployment := range ofKind[appsv1.Deployment](t, objects, "Deployment") {
		container := deployment.Spec.Template.Spec.Containers[0]
		g.Expect(min(container.LivenessProbe.TimeoutSeconds, container.ReadinessProbe.TimeoutSeconds)).
			To(gomega.BeNumerically(">=", 5), deployment.Name)
	}
}

func TestAnotherNamespaceTakesEverything(t *testing.T) {
	g := gomega.NewWithT(t)
	objects := install(t, manifests.Options{Namespace: "platform", Components: manifests.Components()})
	g.Expect(objects[0].GetKind() + "/" + objects[0].GetName()).To(gomega.Equal("Namespace/platform"))
	for _, object := range objects {
		g.Expect(object.GetNamespace()).To(gomega.BeElementOf("", "platform", "turndown-waker", "turndown-observer"), ssautils.FmtUnstructured(object))
	}
	for _, binding := range ofKind[rbacv1.RoleBinding](t, objects, "RoleBinding", "ClusterRoleBinding") {
		want := "platform"
		if binding.Name == "turndown-waker" || binding.Name == "turndown-observer" { // their namespaces are always their own
			want = binding.Name
		}
		g.Expect(binding.Subjects).To(gomega.HaveEach(gomega.HaveField("Namespace", want)), binding.Name)
	}
}

func TestSettingsStayText(t *testing.T) {
	g := gomega.NewWithT(t)
	objects := install(t, manifests.Options{
		Image: "registry.example.com/turndown:1.10", Replicas: 2, Components: []string{"webhooks", "webhooks"},
		Env: map[string]string{
			"TURNDOWN_GIT_BRANCH": "1.10", "TURNDOWN_CLUSTER_NAME": "no", "TURNDOWN_GIT_PATH": "a: b\n$(POD_NAME)",
			"TURNDOWN_APPLY_KINDS": "*", "TURNDOWN_WEBHOOK_ADDR": ":1", "TURNDOWN_REPORT_BRANCH": "",
		},
	})
	deployment := ofKind[appsv1.Deployment](t, objects, "Deployment")[0]
	container := deployment.Spec.Template.Spec.Containers[0]
	g.Expect(*deployment.Spec.Replicas).To(gomega.BeEquivalentTo(2))
	g.Expect(container.Image).To(gomega.Equal("registry.example.com/turndown:1.10"))
	g.Expect(container.Env).To(gomega.ContainElements(
		corev1.EnvVar{Name: "TURNDOWN_GIT_BRANCH", Value: "1.10"},
		corev1.EnvVar{Name: "TURNDOWN_CLUSTER_NAME", Value: "no"},
		corev1.EnvVar{Name: "TURNDOWN_GIT_PATH", Value: "a: b\n$$(POD_NAME)"},
		corev1.EnvVar{Name: "TURNDOWN_APPLY_KINDS", Value: "*"},
		corev1.EnvVar{Name: "TURNDOWN_WEBHOOK_ADDR", Value: ":1"},
		corev1.EnvVar{Name: "TURNDOWN_REPORT_BRANCH"},
	))
}

func TestTheObserverHasHostPIDAndNothingElse(t *testing.T) {
	g := gomega.NewWithT(t)
	options := manifests.Options{Components: []string{"on-demand"}}
	pod := ofKind[appsv1.DaemonSet](t, install(t, options), "DaemonSet")[0].Spec.Template.Spec
	g.Expect(pod.HostPID).To(gomega.BeTrue())
	g.Expect(pod.HostNetwork || pod.HostIPC).To(gomega.BeFalse())
	g.Expect(pod.Volumes).To(gomega.BeEmpty())
	g.Expect(pod.SecurityContext.RunAsNonRoot).To(gomega.HaveValue(gomega.BeTrue()))
	g.Expect(pod.SecurityContext.RunAsUser).To(gomega.HaveValue(gomega.Not(gomega.BeEquivalentTo(65532))), "the controller's own user")
	g.Expect(pod.Containers).To(gomega.ConsistOf(gomega.HaveField("SecurityContext", &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	})))

	options.NoObserver = true
	objects := install(t, options)
	for _, object := range objects {
		g.Expect(ssautils.FmtUnstructured(object)).NotTo(gomega.ContainSubstring("observer"))
	}
	g.Expect(ofKind[appsv1.Deployment](t, objects, "Deployment")).To(
		gomega.HaveEach(gomega.HaveField("Spec.Replicas", gomega.HaveValue(gomega.BeEquivalentTo(2)))))
}
