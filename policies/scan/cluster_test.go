package scan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/usage"
)

var (
	monday  = time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)
	options = scan.Options{Zone: time.UTC, Assumed: proposal.UsualWindow}
)

var spec = corev1.PodSpec{Containers: []corev1.Container{{
	Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("160m")}},
}}}

func read(t testing.TB, d *appsv1.Deployment) *sleeprule.Object {
	object, err := sleeprule.Read(sleeprule.Find(sleeprule.Builtin(), schema.GroupKind{Group: "apps", Kind: "Deployment"}), d)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

// asleep returns some of clusterOf's Deployments as they are at night.
func asleep(t testing.TB, awake []*sleeprule.Object) (sleeping []*sleeprule.Object) {
	const record = `{"version": 1, "kind": "Deployment.apps", "fields": [{"path": "/spec/replicas", "was": 5, "set": 0}]}`
	for _, o := range awake {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Namespace, Name: o.Name, Annotations: map[string]string{v1alpha1.SavedAnnotation: record},
		}}
		d.Spec.Replicas, d.Spec.Template.Spec = new(int32(0)), spec
		sleeping = append(sleeping, read(t, d))
	}
	return sleeping
}

// clusterOf gives each namespace some Deployments of five pods. Fifty pods fill one of Karpenter's nodes.
func clusterOf(t testing.TB, workloads int, instanceType string, namespaces ...string) scan.Cluster {
	c := scan.Cluster{
		WithServices: sets.New(namespaces...), Hazards: func(e *evaluate.Evaluation) []hazard.Hazard { return hazard.Find(e, nil) },
		History: &usage.History{Start: monday.AddDate(0, 0, -usage.Days), Hours: usage.Days * 24, Namespaces: map[string]*usage.Signals{}},
	}
	var objects placement.Objects
	nodes := max(1, len(namespaces)*workloads/10)
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("node-", i), Labels: map[string]string{"karpenter.sh/nodepool": "all", corev1.LabelInstanceTypeStable: instanceType},
		}}
		node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("8"), "memory": resource.MustParse("32Gi"), "pods": resource.MustParse("110")}
		node.Status.Capacity, node.Status.Conditions = node.Status.Allocatable, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "True"}}
		objects.Nodes = append(objects.Nodes, placement.NewNode(node))
	}
	for _, namespace := range namespaces {
		c.Inputs.Namespaces = append(c.Inputs.Namespaces, target.Namespace{Name: namespace})
		for i := range workloads {
			d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("app-", i)}}
			d.Spec.Replicas, d.Spec.Template.Spec = new(int32(5)), spec
			c.Workloads = append(c.Workloads, read(t, d))
			for replica := range 5 {
				pod := &corev1.Pod{Spec: spec, ObjectMeta: metav1.ObjectMeta{
					Namespace: namespace, Name: fmt.Sprint(d.Name, "-abc-", replica), Labels: map[string]string{"pod-template-hash": "abc"},
					OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: d.Name + "-abc", Controller: new(true)}},
				}}
				pod.Spec.NodeName = fmt.Sprint("node-", len(objects.Pods)%nodes)
				trimmed, _ := placement.NewPod(pod)
				objects.Pods = append(objects.Pods, trimmed)
			}
		}
	}
	c.Running, c.Pods = placement.NewCluster(objects), objects.Pods
	return c
}

// work gives a namespace three weeks in which it was used on weekdays from one hour until another.
func work(c scan.Cluster, namespace string, from, until int) *usage.Signals {
	signals := &usage.Signals{CPU: slices.Repeat(usage.Series{0.01}, c.History.Hours)}
	for hour := range signals.CPU {
		if hour/24%7 < 5 && from <= hour%24 && hour%24 < until {
			signals.CPU[hour] = 0.2
		}
	}
	c.History.Namespaces[namespace] = signals
	return signals
}

// variedCluster has many different hours. A fifth of it stays awake.
func variedCluster(t testing.TB, workloads int) scan.Cluster {
	var names []string
	for i := range workloads / 20 {
		names = append(names, fmt.Sprint(map[bool]string{true: "tools-", false: "dev-"}[i%5 == 0], i))
	}
	c := clusterOf(t, 20, "m5.2xlarge", names...)
	for i, name := range names {
		work(c, name, 6+i%4, 16+i%7)
	}
	return c
}

func BenchmarkScan(b *testing.B) {
	for _, workloads := range []int{2000, 20000} {
		b.Run(fmt.Sprint(workloads), func(b *testing.B) {
			c := variedCluster(b, workloads)
			for b.Loop() {
				scan.Scan(c, options, monday)
			}
		})
	}
}
