package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/placement"
)

type failer interface{ Fatalf(string, ...any) }

// parse lays each text over the one before.
func parse[T any](t failer, texts ...string) *T {
	parsed := new(T)
	for _, text := range texts {
		if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), parsed); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return parsed
}

// cluster reads one object from each line: "node NAME YAML", "pod NAME NODE YAML", "volume NAME YAML", "job NAME YAML", "claim NAME YAML" or "budget NAME YAML".
// A node is Ready and has two cores. A pod is Ready, asks for one core, and belongs to the StatefulSet of its name up to the dash.
func cluster(t failer, lines ...string) *placement.Cluster {
	var o placement.Objects
	for _, line := range lines {
		kind, rest, _ := strings.Cut(line, " ")
		name, rest, _ := strings.Cut(rest, " ")
		switch kind {
		case "node":
			o.Nodes = append(o.Nodes, placement.NewNode(parse[corev1.Node](t, fmt.Sprintf(`metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}},
				status: {allocatable: {cpu: 2}, conditions: [{type: Ready, status: "True"}]}`, name), rest)))
		case "pod":
			node, rest, _ := strings.Cut(rest, " ")
			app, _, _ := strings.Cut(name, "-")
			pod, runs := placement.NewPod(parse[corev1.Pod](t, fmt.Sprintf(`metadata: {namespace: dev, name: %s, labels: {app: %s},
				ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: %[2]s, uid: "", controller: true}]},
				spec: {nodeName: %q, containers: [{name: app, resources: {requests: {cpu: 1}}}]}, status: {conditions: [{type: Ready, status: "True"}]}`,
				name, app, strings.Trim(node, "-")), rest))
			if runs {
				o.Pods = append(o.Pods, pod)
			}
		case "volume":
			if volume, matters := placement.NewVolume(parse[corev1.PersistentVolume](t, "metadata: {name: pv}, spec: {claimRef: {namespace: dev, name: "+name+"}}", rest)); matters {
				o.Volumes = append(o.Volumes, volume)
			}
		case "job":
			if next, runs := placement.NewJob(parse[batchv1.Job](t, "metadata: {namespace: dev, name: "+name+"}, spec: {template: {"+job+"}}", rest)); runs {
				o.Jobs = append(o.Jobs, next)
			}
		case "claim":
			o.Claims = append(o.Claims, placement.NewClaim(parse[corev1.PersistentVolumeClaim](t, "metadata: {namespace: dev, name: "+name+"}", rest)))
		case "budget":
			budget, _ := placement.NewBudget(parse[policyv1.PodDisruptionBudget](t, fmt.Sprintf("metadata: {namespace: dev, name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}}", name), rest))
			o.Budgets = append(o.Budgets, budget)
		}
	}
	return placement.NewCluster(o)
}

// guards go by the pods' names: "safe" is protected, "cache" loses data, "asleep" sleeps, and "dns" and "hook" are essentials.
func guards(c *placement.Cluster) placement.Guards {
	g := placement.Guards{Standing: func(pod *placement.Pod) placement.Standing {
		return map[string]placement.Standing{"safe": {Protected: "protected"}, "cache": {LosesData: "all"}, "asleep": {Sleeps: true}}[pod.Labels.Get("app")]
	}}
	for _, app := range []string{"dns", "hook"} {
		g.Essentials = append(g.Essentials, placement.Essential{What: app, Pods: c.Select("", labels.SelectorFromSet(labels.Set{"app": app}).Matches)})
	}
	return g
}

// pool has the nodes with names of one letter.
func pool(c *placement.Cluster) placement.Pool {
	nodes := slices.DeleteFunc(slices.Clone(c.Nodes), func(node placement.Node) bool { return len(node.Name) > 1 })
	return placement.Pool{Nodes: nodes, Machines: int32(len(nodes))}
}

func available(c *placement.Cluster) []placement.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node placement.Node) bool { return !node.TakesPods() })
}

func brief(keeps []placement.Keep) string {
	var words []string
	for _, keep := range keeps {
		words = append(words, fmt.Sprint(keep.Node, ":", keep.Reason))
	}
	return strings.Join(words, " ")
}

func names(nodes []placement.Node) (joined string) {
	for _, node := range nodes {
		joined += node.Name
	}
	return joined
}

const (
	bare      = "metadata: {ownerReferences: null}"
	daemon    = `metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: "", controller: true}]}`
	unready   = "status: {conditions: null}"
	job       = "spec: {restartPolicy: Never}"
	tainted   = "spec: {taints: [{key: host, effect: NoSchedule}]}"
	mounts    = "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"
	zoneOne   = "metadata: {labels: {topology.kubernetes.io/zone: one}}"
	apart     = "spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: safe}}}]}}}"
	together  = "spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}}"
	spread    = "spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: safe}}}]}"
	hostPort  = "spec: {containers: [{name: app, ports: [{containerPort: 80, hostPort: 80}]}]}"
	undisrupt = `annotations: {karpenter.sh/do-not-disrupt: "true"}`
)

func tiedTo(key, value string) string {
	return fmt.Sprintf("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}}", key, value)
}

func TestWhatKeepsANode(t *testing.T) {
	onA := "volume data " + tiedTo("kubernetes.io/hostname", "a")
	for name, test := range map[string]struct {
		objects []string
		want    string
	}{
		"an ordinary pod":                        {[]string{"pod web-0 a"}, ""},
		"no owner":                               {[]string{"pod web-0 a " + bare}, "a:NoOwner"},
		"no owner, but finished":                 {[]string{"pod web-0 a " + bare + ", status: {phase: Succeeded}"}, ""},
		"a static pod":                           {[]string{"pod web-0 a metadata: {ownerReferences: null, annotations: {kubernetes.io/config.mirror: x}}"}, ""},
		"do-not-disrupt":                         {[]string{"pod web-0 a metadata: {" + undisrupt + "}"}, "a:DoNotDisrupt"},
		"do-not-disrupt for a time":              {[]string{"pod web-0 a metadata: {annotations: {karpenter.sh/do-not-disrupt: 30m}}"}, "a:DoNotDisrupt"},
		"do-not-disrupt, but asleep":             {[]string{"pod asleep-0 a metadata: {" + undisrupt + "}"}, ""},
		"do-not-disrupt, but ending":             {[]string{`pod web-0 a metadata: {deletionTimestamp: "2027-01-01T00:00:00Z", ` + undisrupt + "}"}, ""},
		"not safe to evict":                      {[]string{`pod web-0 a metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}`}, "a:DoNotDisrupt"},
		"a pinned node":                          {[]string{"node b metadata: {" + undisrupt + "}"}, "b:DoNotDisrupt"},
		"a Job":                                  {[]string{"pod web-0 a " + job}, "a:RunningJob"},
		"data that a restart loses":              {[]string{"pod cache-0 a", "node other"}, "a:LosesData"},
		"a local volume with no pod":             {[]string{onA}, "a:LocalVolume"},
		"a local CSI driver's volume":            {[]string{`node b metadata: {labels: {topology.topolvm.io/node: b}}`, "volume data " + tiedTo("topology.topolvm.io/node", "b")}, "b:LocalVolume"},
		"a released volume":                      {[]string{onA + ", status: {phase: Released}"}, ""},
		"a volume that goes with a pod":          {[]string{onA, `claim data metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: "", controller: true}]}`}, ""},
		"a host path, by its claim":              {[]string{"volume data spec: {hostPath: {path: /d}}", "claim data metadata: {annotations: {volume.kubernetes.io/selected-node: a}}"}, "a:LocalVolume"},
		"a host path, by its pod":                {[]string{"volume data spec: {hostPath: {path: /d}}", "pod asleep-0 a " + mounts}, "a:LocalVolume"},
		"a host path whose pod has gone":         {[]string{"volume data spec: {hostPath: {path: /d}}"}, "a:LocalVolume"},
		"a host path on another node":            {[]string{"volume data spec: {hostPath: {path: /d}}", "pod web-0 other " + mounts}, ""},
		"a Job between two pods":                 {[]string{"job export"}, "a:RunningJob"},
		"a Job that has other nodes":             {[]string{"job export", "node other"}, ""},
		"a Job that has ended":                   {[]string{`job export status: {conditions: [{type: Complete, status: "True"}]}`}, ""},
		"a node with our own pin":                {[]string{`node b metadata: {annotations: {karpenter.sh/do-not-disrupt: "true", turndown.kubecost.com/pinned: karpenter.sh/do-not-disrupt}}`}, ""},
		"protected, and deaf to cordons":         {[]string{"pod safe-0 a spec: {tolerations: [{operator: Exists}]}", "node other"}, "a:ProtectedPod"},
		"protected, with rules too long to keep": {[]string{"pod safe-0 a spec: {tolerations: [{key: " + strings.Repeat("x", 5000) + "}]}", "node other"}, "a:ProtectedPod"},
		"the only node of a disk's zone":         {[]string{"node b " + zoneOne, "volume data " + tiedTo("topology.kubernetes.io/zone", "one")}, ""},

		"protected, with no other node":      {[]string{"pod safe-0 a"}, "a:ProtectedPod"},
		"protected, with room":               {[]string{"pod safe-0 a", "node other", "pod web-0 other"}, ""},
		"protected, with room for one":       {[]string{"pod safe-0 a", "pod safe-1 a", "node other", "pod web-0 other"}, "a:ProtectedPod"},
		"room that a sleep makes":            {[]string{"pod safe-0 a", "node other", "pod web-0 other", "pod asleep-0 other"}, ""},
		"a protected DaemonSet":              {[]string{"pod safe-0 a " + daemon}, ""},
		"the other node is cordoned":         {[]string{"pod safe-0 a", "node other spec: {unschedulable: true}"}, "a:ProtectedPod"},
		"the other node has no GPU":          {[]string{"node b status: {allocatable: {nvidia.com/gpu: 1}}", "pod safe-0 b spec: {containers: [{name: app, resources: {requests: {nvidia.com/gpu: 1}}}]}", "node other"}, "b:ProtectedPod"},
		"its disk is in another zone":        {[]string{"node b " + zoneOne, "pod safe-0 b " + mounts, "volume data " + tiedTo("topology.kubernetes.io/zone", "one"), "node other"}, "b:ProtectedPod"},
		"anti-affinity":                      {[]string{"pod safe-0 a " + apart, "node other", "pod safe-1 other"}, "a:ProtectedPod"},
		"another's anti-affinity":            {[]string{"pod safe-0 a", "node other", "pod web-0 other " + apart}, "a:ProtectedPod"},
		"affinity to what is not there":      {[]string{"pod safe-0 a " + together, "node other"}, "a:ProtectedPod"},
		"affinity to what is there":          {[]string{"pod safe-0 a " + together, "node other", "pod web-0 other"}, ""},
		"a spread that counts cordoned ones": {[]string{"pod safe-0 a " + spread, "node other", "pod safe-1 other"}, "a:ProtectedPod"},
		"a host port that is taken":          {[]string{"pod safe-0 a " + hostPort, "node other", "pod web-0 other " + hostPort}, "a:ProtectedPod"},

		"an essential with no other node":  {[]string{"pod dns-0 a"}, "a:LastPlace"},
		"an essential with room":           {[]string{"pod dns-0 a", "node other", "pod web-0 other"}, ""},
		"room for one of two essentials":   {[]string{"pod dns-0 a", "pod hook-0 a", "node other", "pod web-0 other"}, "a:LastPlace"},
		"the essential comes first":        {[]string{"pod safe-0 a", "pod dns-0 a", "node other", "pod web-0 other"}, "a:ProtectedPod"},
		"a taint":                          {[]string{"pod dns-0 a", "node other " + tainted}, "a:LastPlace"},
		"a tolerated taint":                {[]string{"pod dns-0 a spec: {tolerations: [{key: host, operator: Exists}]}", "node other " + tainted}, ""},
		"a node selector":                  {[]string{"pod dns-0 a spec: {nodeSelector: {disk: ssd}}", "node other"}, "a:LastPlace"},
		"an essential with no owner":       {[]string{"pod dns-0 a " + bare, "node other"}, "a:LastPlace a:NoOwner"},
		"a Ready replica elsewhere":        {[]string{"pod dns-0 a", "node other " + tainted, "pod dns-1 other"}, ""},
		"a broken replica elsewhere":       {[]string{"pod dns-0 a", "node other " + tainted, "pod dns-1 other " + unready}, "a:LastPlace"},
		"a replica on a node that is gone": {[]string{"pod dns-0 a", "pod dns-1 sleeping"}, "a:LastPlace"},
		"pending behind our cordon":        {[]string{"node b spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}", "pod dns-0 - spec: {nodeSelector: {kubernetes.io/hostname: b}}"}, "b:LastPlace"},
		"pending for other reasons":        {[]string{"pod dns-0 - spec: {nodeSelector: {disk: ssd}}"}, ""},
		"an essential of another pool":     {[]string{"pod dns-0 sleeping"}, ""},

		"a budget that allows nothing": {[]string{"pod web-0 a", "budget web"}, "a:DisruptionBudget"},
		"a budget that allows one":     {[]string{"pod web-0 a", "budget web status: {disruptionsAllowed: 1}"}, ""},
		"a budget on what sleeps":      {[]string{"pod asleep-0 a", "budget asleep"}, ""},
	} {
		g, c := NewWithT(t), cluster(t, append(test.objects, "node a")...)
		shrink := c.Foresee(pool(c), 0, available(c), guards(c))
		g.Expect(brief(shrink.Keeps)).To(Equal(test.want), name)
		g.Expect(shrink.StaysUp).To(Equal(test.want != ""), name)

		forced := guards(c)
		forced.Force = true
		for _, keep := range c.Foresee(pool(c), 0, available(c), forced).Keeps {
			g.Expect(keep.Reason).To(BeElementOf(placement.ReasonLastPlace, placement.ReasonBudget), name)
		}
	}
}

func TestWhichNodesGo(t *testing.T) {
	four := []string{"node a", "node b", "node c " + unready, "node d spec: {unschedulable: true}", "pod dns-0 a"}
	inZone := []string{"node a " + zoneOne, "volume data " + tiedTo("topology.kubernetes.io/zone", "one")}
	for name, test := range map[string]struct {
		objects     []string
		size        int32
		change      func(*placement.Pool)
		want, keeps string
	}{
		"all, even those that the cloud does not count": {objects: four[:4], change: func(p *placement.Pool) { p.Machines = 1 }, want: "abcd"},
		"the useless first":                             {objects: four, size: 2, want: "dc"},
		"an essential's node last":                      {objects: four, size: 1, want: "dcb"},
		"none from a pool that is smaller":              {objects: four, size: 5},
		"the same ones after a crash":                   {objects: four[:4], size: 2, change: func(p *placement.Pool) { p.Machines, p.Cordoned = 3, []string{"a", "b"} }, want: "ab"},
		"a kept node is the one that stays":             {objects: []string{"node a", "node b", "pod web-0 a " + job}, size: 1, want: "b"},
		"the provider might pick the kept one":          {objects: []string{"node a", "node b", "pod web-0 a " + job}, size: 1, change: func(p *placement.Pool) { p.PicksNodes = true }, keeps: "a:RunningJob"},
		"node by node":                                  {objects: []string{"node a", "node b", "pod web-0 a " + job}, change: func(p *placement.Pool) { p.NodeByNode = true }, want: "b", keeps: "a:RunningJob"},
		"a kept node has room for others":               {objects: []string{"node a", "node b", "node c", "pod safe-0 a", "pod safe-1 b", "pod safe-2 c"}, change: func(p *placement.Pool) { p.NodeByNode = true }, want: "b", keeps: "a:ProtectedPod c:ProtectedPod"},
		"a zone that may not come back":                 {objects: inZone, change: func(p *placement.Pool) { p.ZonesAtRandom = true }, keeps: "a:ZonalVolume"},
		"a zone that another pool serves":               {objects: append(inZone, "node other "+zoneOne), change: func(p *placement.Pool) { p.ZonesAtRandom = true }, want: "a"},
	} {
		c := cluster(t, test.objects...)
		p := pool(c)
		if test.change != nil {
			test.change(&p)
		}
		shrink := c.Shrink(p, test.size, available(c), guards(c))
		if shrink.StaysUp {
			shrink.Leaving = nil
		}
		NewWithT(t).Expect([]string{names(shrink.Leaving), brief(shrink.Keeps)}).To(Equal([]string{test.want, test.keeps}), name)
	}
}

// The oracle counts cores: whatever goes, no pinned pod is on it, and each protected pod has a core left on a node that stays.
func TestNoShrinkHarmsAnything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var objects []string
		free, protected, pinned := map[string]int{}, map[string]int{}, map[string]bool{}
		for _, node := range []string{"a", "b", "c", "d", "other"} {
			objects, free[node] = append(objects, "node "+node), 2
			for i, app := range rapid.SliceOfN(rapid.SampledFrom([]string{"web", "safe", "safe", "cache", "asleep"}), 0, 2).Draw(t, node) {
				objects, pinned[node] = append(objects, fmt.Sprintf("pod %s-%s%d %[2]s", app, node, i)), pinned[node] || app == "cache"
				if app != "asleep" {
					free[node]--
				}
				if app == "safe" {
					protected[node]++
				}
			}
		}
		c, shuffled := cluster(t, objects...), cluster(t, rapid.Permutation(objects).Draw(t, "order")...)
		p, size := pool(c), rapid.Int32Range(0, 3).Draw(t, "size")
		p.NodeByNode = rapid.Bool().Draw(t, "node by node")
		shrink := c.Shrink(p, size, available(c), guards(c))
		if again := shuffled.Shrink(p, size, available(c), guards(shuffled)); !slices.Equal(again.Keeps, shrink.Keeps) {
			t.Fatalf("the order of the objects changed %v into %v", shrink.Keeps, again.Keeps)
		}
		room, harmsPinned := 0, false
		for node := range free {
			if placement.Names(shrink.Leaving).Has(node) {
				room, harmsPinned = room-protected[node], harmsPinned || pinned[node]
			} else {
				room += free[node]
			}
		}
		if harms := harmsPinned || room < 0; harms != (shrink.StaysUp && !p.NodeByNode) {
			t.Fatalf("removing %q harms something: %t, but the keeps are %q", names(shrink.Leaving), harms, brief(shrink.Keeps))
		}
	})
}

func TestWhatMustRunMovesFirstAndOneAtATime(t *testing.T) {
	var moves placement.Moves
	for i, step := range []struct {
		pods           []string
		evict, awaited string
	}{
		{[]string{"dns-0 a", "safe-0 a", "safe-1 a", "web-0 a"}, "dns-0", "dns"},
		{[]string{"safe-0 a", "safe-1 a", "web-0 a"}, "", "dns"}, // its successor does not exist yet
		{[]string{"dns-0 other", "safe-0 a", "safe-1 a", "web-0 a"}, "safe-1", "StatefulSet/dev/safe"},
		{[]string{"dns-0 other", "safe-0 a", "web-0 a"}, "", "StatefulSet/dev/safe"},
		{[]string{"dns-0 other", "safe-0 a", "safe-1 other " + unready, "web-0 a"}, "", "StatefulSet/dev/safe"},
		{[]string{"dns-0 other", "safe-0 a", "safe-1 other", "web-0 a"}, "safe-0", "StatefulSet/dev/safe"},
		{[]string{"dns-0 other", "safe-0 -", "safe-1 other", "web-0 a"}, "", "StatefulSet/dev/safe"},
		{[]string{"dns-0 other", "safe-0 other", "safe-1 other", "web-0 a"}, "", ""},
	} {
		objects := []string{"node a", "node other"}
		for _, pod := range step.pods {
			objects = append(objects, "pod "+pod)
		}
		c := cluster(t, objects...)
		pods, awaited := moves.Next(placement.Drain{Cluster: c, Guards: guards(c), Leaving: c.Nodes[:1], Staying: c.Nodes[1:]})
		evict := ""
		for _, pod := range pods {
			evict += pod.Name
		}
		NewWithT(t).Expect([]string{evict, awaited}).To(Equal([]string{step.evict, step.awaited}), "step %d", i)
	}
}

func TestAPodAnchorsItsLocalVolumeUnderAnAutoscaler(t *testing.T) {
	const karpenter = "labels: {karpenter.sh/nodepool: dev}"
	for name, test := range map[string]struct {
		objects []string
		want    bool
	}{
		"no autoscaler":             {[]string{"node a", "pod db-0 a " + mounts}, false},
		"Karpenter":                 {[]string{"node a metadata: {" + karpenter + "}", "pod db-0 a " + mounts}, true},
		"a pod between two nodes":   {[]string{"node a metadata: {" + karpenter + "}", "pod db-0 - " + mounts}, true},
		"a node that is pinned":     {[]string{"node a metadata: {" + karpenter + ", " + undisrupt + "}", "pod db-0 a " + mounts}, false},
		"a pod that does not mount": {[]string{"node a metadata: {" + karpenter + "}", "pod db-0 a"}, false},
		"cluster-autoscaler": {
			[]string{"node a", "pod db-0 a " + mounts, "pod ca-0 a metadata: {labels: {app.kubernetes.io/name: aws-cluster-autoscaler}}"}, true,
		},
	} {
		anchors := cluster(t, append(test.objects, "volume data "+tiedTo("kubernetes.io/hostname", "a"))...).Anchors()
		NewWithT(t).Expect(len(anchors) == 1).To(Equal(test.want), name)
	}
}

func TestAPodsWorkload(t *testing.T) {
	const owner = `ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5f, uid: "", controller: true}]`
	for metadata, want := range map[string]string{
		owner: "ReplicaSet/dev/web-5f",
		owner + ", labels: {pod-template-hash: 5f}":          "Deployment/dev/web",
		owner + ", labels: {rollouts-pod-template-hash: 5f}": "Rollout/dev/web",
		"ownerReferences: null":                              "Pod/dev/web-5f-x",
	} {
		NewWithT(t).Expect(cluster(t, "pod web-5f-x a metadata: {"+metadata+"}").Pods[0].Workload().String()).To(Equal(want))
	}
}

func TestWhatAPoolMayRun(t *testing.T) {
	template := placement.Template{Labels: map[string]string{"pool": "gpu", "topology.kubernetes.io/zone": "one"}}
	for requirement, want := range map[string]bool{
		"key: pool, operator: In, values: [gpu, cpu]":                   true,
		"key: pool, operator: NotIn, values: [gpu]":                     false,
		"key: disk, operator: Exists":                                   false,
		"key: topology.kubernetes.io/zone, operator: In, values: [two]": true,
	} {
		constraints := placement.Constraints{NodeAffinity: parse[corev1.NodeSelector](t, "nodeSelectorTerms: [{matchExpressions: [{"+requirement+"}]}]")}
		NewWithT(t).Expect(template.MayRun(constraints)).To(Equal(want), requirement)
		NewWithT(t).Expect(placement.Template{}.MayRun(constraints)).To(BeTrue(), "a pool of which nothing is known")
	}
}
