package sites

import (
	"fmt"
	"os"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const (
	observerName = "turndown-observer"
	nodeName     = "node-1"
)

// Node plays the one node of a cluster that has no kubelets and no controller manager.
type Node struct {
	env *harness.Env
	// proc has only the node's own processes. The test itself is the first.
	proc      string
	processes int
}

// NewNode needs Env.InstallAll with the component on-demand.
func NewNode(t harness.T, env *harness.Env) *Node {
	n := &Node{env: env, proc: t.TempDir()}
	n.Show(t, os.Getpid())
	return n
}

// Show makes a process one of the node's.
func (n *Node) Show(t harness.T, pid int) {
	t.Helper()
	n.processes++
	harness.Check(t, os.Symlink(fmt.Sprint("/proc/", pid), filepath.Join(n.proc, fmt.Sprint(n.processes))))
}

// AddPod gives a Deployment a ready pod with an address.
func (n *Node) AddPod(t harness.T, deployment *appsv1.Deployment, address string) {
	t.Helper()
	n.addPod(t, deployment, "Deployment", deployment.Spec.Template, address)
}

func (n *Node) addPod(t harness.T, owner metav1.Object, kind string, template corev1.PodTemplateSpec, address string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-", Labels: template.Labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))},
	}}
	pod.Spec.NodeName, pod.Spec.PriorityClassName = nodeName, "" // its quota has no status here
	n.env.Create(t, pod)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: address, PodIPs: []corev1.PodIP{{IP: address}},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
	harness.Check(t, n.env.Client.Status().Update(t.Context(), pod))
	return pod
}

// StartObserver gives the shipped DaemonSet a pod, and runs that as its ServiceAccount.
func (n *Node) StartObserver(t harness.T, address string) *harness.Server {
	t.Helper()
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.ObserverNamespace, Name: observerName}}
	n.env.Get(t, set)
	pod := n.addPod(t, set, "DaemonSet", set.Spec.Template, address)
	config, err := n.env.AsServiceAccount(t.Context(), pod.Namespace, pod.Spec.ServiceAccountName)
	harness.Check(t, err)
	command := harness.Command{
		Kubeconfig: n.env.KubeconfigFor(t, config), Env: []string{"TURNDOWN_POD_NAME=" + pod.Name, "TURNDOWN_POD_UID=" + string(pod.UID)},
	}
	server := command.Start(t, append(pod.Spec.Containers[0].Args, "--address="+address, "--proc="+n.proc)...)
	server.AwaitLog(t, "Starting")
	return server
}
