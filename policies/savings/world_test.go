package savings_test

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/target"
)

const karpenters, fixed = "karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup"

var dusk = time.Date(2027, 1, 4, 20, 0, 0, 0, time.UTC)

// world has nodes of four cores that cost 1 an hour. Each namespace has one workload.
type world struct {
	savings.Inputs
	placement.Objects
	baseline savings.Baseline
}

func newWorld() *world {
	return &world{Inputs: savings.Inputs{Now: dusk, Prices: prices.Book{Policy: &v1alpha1.Prices{NodeHour: map[string]string{"four": "1"}}}}}
}

func cpu(milli int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milli, resource.DecimalSI)}
}

func (w *world) addNodes(label, pool string, count int) *world {
	for i := range count {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint(pool, "-", i), Labels: map[string]string{label: pool, corev1.LabelInstanceTypeStable: "four"},
		}}
		node.Status.Allocatable, node.Status.Conditions = cpu(4000), []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
		w.Nodes = append(w.Nodes, placement.NewNode(node))
	}
	return w
}

// run puts some pods on each of a pool's nodes from one number up to another.
func (w *world) run(namespace, pool string, from, until, each int, milliCPU int64, changes ...func(*corev1.Pod)) *world {
	for i := from * each; i < until*each; i++ {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: fmt.Sprint(pool, i), CreationTimestamp: metav1.NewTime(dusk),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "app", Controller: new(true)}},
		}}
		pod.Spec.NodeName = fmt.Sprint(pool, "-", i/each)
		pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpu(milliCPU)}}}
		for _, change := range changes {
			change(pod)
		}
		trimmed, _ := placement.NewPod(pod)
		w.Pods = append(w.Pods, trimmed)
	}
	return w
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations = map[string]string{key: value} }
}

func (w *world) asks(namespace string, pods, milliCPU int64) *world {
	ref := target.Ref{Kind: schema.GroupKind{Group: "apps", Kind: "StatefulSet"}, Namespace: namespace, Name: "app"}
	w.Sleepers = append(w.Sleepers, savings.Sleeper{Ref: ref, Schedule: "nights", Gone: pods, Pod: placement.Load{MilliCPU: milliCPU, Pods: 1}})
	return w
}

func (w *world) stop(namespace string) *world {
	w.Pods = slices.DeleteFunc(w.Pods, func(pod *placement.Pod) bool { return pod.Namespace == namespace })
	return w
}

func (w *world) sleep(namespace string, pods, milliCPU int64) *world {
	return w.stop(namespace).asks(namespace, pods, milliCPU)
}

// shrink leaves a pool its first nodes.
func (w *world) shrink(pool string, left int) *world {
	w.Nodes = slices.DeleteFunc(w.Nodes, func(node placement.Node) bool {
		if node.Pool() == pool {
			left--
		}
		return node.Pool() == pool && left < 0
	})
	return w
}

func (w *world) after(d time.Duration) *world {
	w.Now = w.Now.Add(d)
	return w
}

func (w *world) inputs() savings.Inputs {
	objects := w.Objects
	objects.Nodes, w.Now = slices.Clone(w.Nodes), w.Now.Add(time.Minute)
	w.Cluster = placement.NewCluster(objects)
	return w.Inputs
}

func (w *world) measure() savings.Figures { return w.baseline.Measure(w.inputs()) }

// seen lets the meter see the cluster as it is.
func (w *world) seen() *world {
	w.measure()
	return w
}
