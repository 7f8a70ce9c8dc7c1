//go:build judge

package placement

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// question is what e2e/tools/modules/autoscaler reads.
type question struct {
	Now     time.Time
	Options struct {
		SkipNodesWithSystemPods, SkipNodesWithLocalStorage, SkipNodesWithCustomControllerPods bool
		BspDisruptionTimeout                                                                  time.Duration
	}
	IgnoreDaemonSets bool
	Node             *corev1.Node
	Pods             []*corev1.Pod
	Budgets          []*policyv1.PodDisruptionBudget
}

func newQuestion(random *rand.Rand) (q question) {
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	q.Now, q.IgnoreDaemonSets, q.Options.BspDisruptionTimeout = time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC), random.IntN(2) == 0, time.Hour
	q.Options.SkipNodesWithSystemPods, q.Options.SkipNodesWithLocalStorage = random.IntN(4) > 0, random.IntN(4) > 0
	q.Options.SkipNodesWithCustomControllerPods = random.IntN(4) > 0
	q.Node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: corev1.NodeStatus{Allocatable: amounts("8", "16Gi")}}
	for i := range 1 + random.IntN(5) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: one("dev", "dev", "kube-system"), Name: fmt.Sprint("p", i), Labels: map[string]string{"app": one("a", "b", "c")},
			CreationTimestamp: metav1.NewTime(q.Now.Add(-time.Duration(random.IntN(120)) * time.Minute)),
			Annotations:       map[string]string{safeToEvict: one("", "", "", "true", "false"), safeToEvict + "-local-volumes": one("", "x,scratch")},
		}}
		pod.Spec.NodeName = "n"
		pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts(one("0", "250m", "1"), one("0", "1Gi", "3Gi"))}}}
		switch kind := one("ReplicaSet", "ReplicaSet", "StatefulSet", "Job", "DaemonSet", "Widget", "mirror", ""); kind {
		case "mirror":
			pod.Annotations[corev1.MirrorPodAnnotationKey] = "x"
		case "":
		default:
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "o", Controller: new(true)}}
		}
		sources := []corev1.VolumeSource{
			{}, {}, {EmptyDir: &corev1.EmptyDirVolumeSource{}}, {HostPath: &corev1.HostPathVolumeSource{}},
			{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}},
		}
		pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: sources[random.IntN(len(sources))]}}
		q.Pods = append(q.Pods, pod)
	}
	for i := range random.IntN(3) {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: one("dev", "kube-system"), Name: fmt.Sprint("b", i)}}
		budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": one("a", "b")}}
		budget.Status.DisruptionsAllowed = random.Int32N(2)
		q.Budgets = append(q.Budgets, budget)
	}
	return q
}

func TestJudgeClusterAutoscalerAgrees(t *testing.T) {
	g, random, questions, input := NewWithT(t), rand.New(rand.NewPCG(1, 24)), make([]question, 5000), &bytes.Buffer{}
	for i := range questions {
		questions[i] = newQuestion(random)
		harness.Check(t, json.NewEncoder(input).Encode(questions[i]))
	}
	oracle := exec.CommandContext(t.Context(), harness.Tool(t, tools.AutoscalerRules))
	oracle.Stdin = input
	output, err := oracle.Output()
	harness.Check(t, err)
	theirs := map[Reason]string{
		ReasonNoOwner: "NotReplicated", ReasonSystemPod: "UnmovableKubeSystemPod", ReasonDoNotDisrupt: "NotSafeToEvictAnnotation",
		ReasonLocalStorage: "LocalStorageRequested", ReasonBudget: "NotEnoughPdb",
	}
	answers, met := json.NewDecoder(bytes.NewReader(output)), map[Reason]int{}
	for i, q := range questions {
		var want struct {
			Blocking    map[string]string
			Utilization float64
		}
		harness.Check(t, answers.Decode(&want))
		ours := newClusterAutoscaler(fmt.Sprintf("--skip-nodes-with-system-pods=%t\n--skip-nodes-with-local-storage=%t\n"+
			"--skip-nodes-with-custom-controller-pods=%t\n--ignore-daemonsets-utilization=%t", q.Options.SkipNodesWithSystemPods,
			q.Options.SkipNodesWithLocalStorage, q.Options.SkipNodesWithCustomControllerPods, q.IgnoreDaemonSets))
		objects := Objects{Nodes: []Node{NewNode(q.Node)}}
		for _, pod := range q.Pods {
			trimmed, _ := NewPod(pod)
			objects.Pods = append(objects.Pods, trimmed)
		}
		for _, budget := range q.Budgets {
			trimmed, _ := NewBudget(budget)
			objects.Budgets = append(objects.Budgets, trimmed)
		}
		c, blocking := NewCluster(objects), map[string]string{}
		for _, pod := range c.Pods {
			if keep, blocks := ours.podKeep(c, pod, q.Now); blocks {
				blocking[pod.Name] = theirs[keep.Reason]
				met[keep.Reason]++
			}
		}
		g.Expect(blocking).To(Equal(want.Blocking), "question %d", i)
		g.Expect(math.Abs(ours.utilization(c.Nodes[0], c.Pods)-want.Utilization)).To(BeNumerically("<", 1e-9), "question %d", i)
	}
	g.Expect(met).To(HaveLen(len(theirs)))
	t.Logf("%d nodes, with these blockers: %v", len(questions), met)
}
