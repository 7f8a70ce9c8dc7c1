package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/pause"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// deployment has two pods, each of one core and one GiB.
func deployment(t *testing.T, namespace, name string) *pause.Object {
	t.Helper()
	g := NewWithT(t)
	var source unstructured.Unstructured
	g.Expect(source.UnmarshalJSON([]byte(`{"kind": "Deployment", "metadata": {"namespace": "` + namespace + `", "name": "` + name + `"},
		"spec": {"replicas": 2, "template": {"metadata": {"labels": {"app": "` + name + `"}},
		"spec": {"containers": [{"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]}}}}`))).To(Succeed())
	object, err := pause.Read(pause.Find(pause.Builtin(), schema.ParseGroupKind("Deployment.apps")), &source)
	g.Expect(err).NotTo(HaveOccurred())
	return object
}

func TestLive(t *testing.T) {
	g := NewWithT(t)
	cluster := Cluster{
		Workloads: []*pause.Object{deployment(t, "dev", "web"), deployment(t, "qa", "api"), deployment(t, "kube-system", "dns")},
		Pools: []Pool{{Provider: "gke", Name: "dev", Nodes: map[string]int32{"big": 3}, Pods: []Pod{
			{Namespace: "dev", Name: "web-1", Labels: map[string]string{"app": "web", "hash": "1"}},
			{Namespace: "qa", Name: "api-1", Labels: map[string]string{"app": "api"}},
		}}},
	}
	const policy = `policy: prices: {cpuHour: "0.1", nodeHour: {big: "1"}}, requireAwake: [{from: Fri 19:00, until: Fri 23:00, namespaces: [dev]}]`
	p := week(wednesdayNight)
	p.AddLive(cluster,
		world(t, "a: "+nights+", workloads: {namespaces: [qa, kube-system], replicas: 1}"),
		world(t, "a: "+nights+", "+dev+", wakeAhead: 1h, nodePools: [{name: dev, size: 1}]", policy))

	// Seven nights of ten hours, less the three that the policy holds.
	brief := func(name string, change Change, hours, before float64, sleeps, wakes bool) OmegaMatcher {
		return And(HaveField("Name", name), HaveField("Change", change), HaveField("HoursAsleep", hours), HaveField("HoursBefore", before),
			HaveField("SleepsOnMerge", sleeps), HaveField("WakesOnMerge", wakes))
	}
	g.Expect(p.Live.Workloads).To(HaveExactElements(brief("Deployment/dev/web", Added, 67, 0, true, false), brief("Deployment/qa/api", Removed, 0, 77, false, true)))
	g.Expect(p.Live.NodePools).To(HaveExactElements(And(brief("gke/dev", Added, 67, 0, true, false), HaveField("Evicts", []string{"qa/api-1"}))))
	g.Expect(p.Live.Savings).To(Equal(savings.Total{CoreHours: 134, GiBHours: 134, NodeHours: 134, Money: 134, Currency: "USD"}), "the nodes' price, not also their pods'")
	g.Expect(p.Live.SavingsBefore).To(Equal(savings.Total{CoreHours: 77, GiBHours: 77, Money: 7.7, Currency: "USD"}))
}
