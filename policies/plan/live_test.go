package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// deployment has two pods, each of one core and one GiB.
func deployment(t *testing.T, namespace, name string) *sleeprule.Object {
	t.Helper()
	g := NewWithT(t)
	var source unstructured.Unstructured
	g.Expect(source.UnmarshalJSON([]byte(`{"kind": "Deployment", "metadata": {"namespace": "` + namespace + `", "name": "` + name + `"},
		"spec": {"replicas": 2, "template": {"metadata": {"labels": {"app": "` + name + `"}},
		"spec": {"containers": [{"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]}}}}`))).To(Succeed())
	object, err := sleeprule.Read(sleeprule.Find(sleeprule.Builtin(), schema.ParseGroupKind("Deployment.apps")), &source)
	g.Expect(err).NotTo(HaveOccurred())
	return object
}

var nodes = []placement.Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}, {Name: "c", Ready: true}}

func podOf(kind, namespace, name, node string) *placement.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name + "-1"}, Spec: corev1.PodSpec{NodeName: node}}
	if kind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
	}
	if kind == "Job" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	trimmed, _ := placement.NewPod(pod)
	return trimmed
}

func TestLiveForeseesTheGuards(t *testing.T) {
	web, bare, job := podOf("Deployment", "dev", "web", "a"), podOf("", "qa", "debug", "b"), podOf("Job", "qa", "export", "b")
	for name, test := range map[string]struct {
		pod        *placement.Pod
		nodeByNode bool
		entry      string
		keptBy     []string
		nodeHours  float64
	}{
		"a pod with no owner":   {pod: bare, keptBy: []string{"Pod/qa/debug-1"}},
		"only its node":         {pod: bare, nodeByNode: true, keptBy: []string{"Pod/qa/debug-1"}, nodeHours: 2 * 77},
		"a Job ends in the end": {pod: job, keptBy: []string{"Job/qa/export"}, nodeHours: 3 * 77},
		"force takes no notice": {pod: bare, entry: ", force: true", nodeHours: 3 * 77},
	} {
		g, p := NewWithT(t), week(wednesdayNight)
		p.AddLive(Cluster{
			Workloads: []*sleeprule.Object{deployment(t, "dev", "web")},
			Pools:     []Pool{{Name: "dev", AwakeNodes: map[string]int32{"big": 3}, Pool: placement.Pool{Nodes: nodes, Machines: 3, NodeByNode: test.nodeByNode}}},
			Running:   placement.NewCluster(placement.Objects{Nodes: nodes, Pods: []*placement.Pod{web, test.pod}}),
		}, cfg(t), cfg(t, "a: "+nights+", "+dev+", nodePools: [{name: dev"+test.entry+"}]"))
		var keptBy []string
		for _, keep := range p.Live.NodePools[0].KeptBy {
			keptBy = append(keptBy, keep.Object)
		}
		g.Expect(keptBy).To(Equal(test.keptBy), name)
		g.Expect(p.Live.Savings.NodeHours).To(Equal(test.nodeHours), name)
	}
}

func TestLive(t *testing.T) {
	g := NewWithT(t)
	cluster := Cluster{
		Workloads: []*sleeprule.Object{deployment(t, "dev", "web"), deployment(t, "qa", "api"), deployment(t, "kube-system", "dns")},
		Pools:     []Pool{{Provider: "gke", Name: "dev", AwakeNodes: map[string]int32{"big": 3}, Pool: placement.Pool{Nodes: nodes, Machines: 3, PicksNodes: true}}},
		Running:   placement.NewCluster(placement.Objects{Nodes: nodes, Pods: []*placement.Pod{podOf("Deployment", "dev", "web", "a"), podOf("Deployment", "qa", "api", "b")}}),
	}
	const policy = `policy: prices: {cpuHour: "0.1", nodeHour: {big: "1"}}, requireAwake: [{from: Fri 19:00, until: Fri 23:00, namespaces: [dev]}]`
	p := week(wednesdayNight)
	p.AddLive(cluster,
		cfg(t, "a: "+nights+", workloads: {namespaces: [qa, kube-system], replicas: 1}"),
		cfg(t, "a: "+nights+", "+dev+", wakeAhead: 1h, nodePools: [{name: dev, size: 1}]", policy))

	// Seven nights of ten hours, less the three that the policy holds.
	brief := func(name string, change Change, hours, before float64, sleeps, wakes bool) OmegaMatcher {
		return And(HaveField("Name", name), HaveField("Change", change), HaveField("HoursAsleep", hours), HaveField("HoursBefore", before),
			HaveField("SleepsOnMerge", sleeps), HaveField("WakesOnMerge", wakes))
	}
	g.Expect(p.Live.Workloads).To(HaveExactElements(brief("Deployment/dev/web", Added, 67, 0, true, false), brief("Deployment/qa/api", Removed, 0, 77, false, true)))
	g.Expect(p.Live.NodePools).To(HaveExactElements(And(brief("gke/dev", Added, 67, 0, true, false), HaveField("Evicts", []string{"qa/api-1"}))))
	g.Expect(p.Live.Savings).To(And(HaveField("CoreHours", 134.0), HaveField("GiBHours", 134.0), HaveField("NodeHours", 134.0), HaveField("Money", 134.0)))
	g.Expect(p.Live.SavingsBefore).To(And(HaveField("CoreHours", 77.0), HaveField("GiBHours", 77.0), HaveField("Money", 0.0)), "nothing took a node away")
}
