package pools_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/plan"
)

// TestSafety has the cases in which a pool must stay up, on one cluster.
func TestSafety(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Pods: true})
	env.Install(t, "node-pools")
	env.Delete(t, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}})
	env.Create(t, harness.Namespace("dev"))
	run := func(name string, provider v1alpha1.Provider, test func(*testing.T, *world)) {
		t.Run(name+"/"+string(provider), func(t *testing.T) { test(t, newWorld(t, env, provider)) })
	}
	for _, provider := range []v1alpha1.Provider{gke, eks, aks, karpenter, capi} {
		run("control plane", provider, func(t *testing.T, w *world) {
			w.StartController(t, w.cloud.Flags()...)
			refusedAs("master", 0, `metadata: {labels: {node-role.kubernetes.io/master: ""}}`)(t, w)
		})
	}
	run("control plane", asg, testControlPlane)
	run("unknown instances", asg, testUnknownInstances)
	run("shared", gke, testShared)
	run("host template", eks, testHostTemplate)
	run("host model", eks, testHostModel)
	run("host refusals", eks, testHostRefusals)
	run("konnectivity", gke, testKonnectivity) // last, as its webhook stays
}

// wantRefusal waits for a problem, by when the pool must be as it was.
func (p *pool) wantRefusal(t *testing.T, reason, message string) {
	t.Helper()
	schedule := p.object()
	p.Await(t, schedule, func() error {
		for _, pool := range schedule.Status.NodePools {
			if pool.Phase == v1alpha1.PhaseAsleep {
				t.Fatalf("pool %s sleeps, want %s with %q", p.name, reason, message)
			}
		}
		for _, problem := range schedule.Status.Problems {
			if problem.Reason == reason && strings.Contains(problem.Message, message) {
				return nil
			}
		}
		return fmt.Errorf("want %s with %q, have %+v", reason, message, schedule.Status)
	})
	p.awaitRestored(t)
	if cordoned := p.cordoned(t); len(cordoned) > 0 {
		t.Errorf("%v are cordoned", cordoned)
	}
}

// refusedAs gives one node of a pool a role, by a patch.
func refusedAs(role string, size int32, patch string) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		p := w.add(t, autoscaled(strings.ToLower(t.Name()[strings.LastIndex(t.Name(), "/")+1:])))
		node := p.nodes(t)[1]
		w.Patch(t, &node, patch)
		p.schedule(t, size)
		p.wantRefusal(t, "PoolRefused", node.Name+" has the role "+role)
	}
}

func livePlan(t *testing.T, w *world) (result plan.Plan) {
	dir := t.TempDir()
	harness.WriteFiles(t, dir, harness.Files{"other.yaml": harness.YAML(t, harness.Schedule("other", harness.Closed(), "other"))})
	harness.Check(t, json.Unmarshal([]byte(w.Turndown(t, append([]string{"plan", dir, "--live", "-o", "json"}, w.cloud.Flags()...)...).Want(t, 0).Stdout), &result))
	return result
}

func testControlPlane(t *testing.T, w *world) {
	w.StartController(t, w.cloud.Flags()...)
	const controlPlane = `metadata: {labels: {node-role.kubernetes.io/control-plane: "true"}}`
	together(t, w, map[string]func(*testing.T, *world){
		"kubeadm":     refusedAs("control-plane", 0, `metadata: {labels: {node-role.kubernetes.io/control-plane: ""}}`),
		"rke":         refusedAs("controlplane", 0, `metadata: {labels: {node-role.kubernetes.io/controlplane: "true"}}`),
		"rke2":        refusedAs("etcd", 0, `metadata: {labels: {node-role.kubernetes.io/etcd: "true"}}`),
		"kops":        refusedAs("master", 0, `metadata: {labels: {kubernetes.io/role: master}}`),
		"taint-alone": refusedAs("etcd", 0, `spec: {taints: [{key: node-role.kubernetes.io/etcd, effect: NoExecute}]}`),
		"one-stays":   refusedAs("control-plane", 1, controlPlane),
		"worker": func(t *testing.T, w *world) {
			p := w.add(t, autoscaled("worker"))
			w.Patch(t, &p.nodes(t)[0], `metadata: {labels: {node-role.kubernetes.io/worker: "true", kubernetes.io/role: node}}`)
			p.sleep(t)
			p.wake(t)
		},
		"during the drain": func(t *testing.T, w *world) {
			p := w.add(t, autoscaled("draining"))
			app, _ := p.unevictable(t)
			p.schedule(t, 0)
			p.awaitPool(t, v1alpha1.PhaseFallingAsleep, "cannot be evicted")
			w.Patch(t, &p.nodes(t)[0], controlPlane)
			w.Delete(t, app)
			p.wantRefusal(t, "PoolRefused", "has the role control-plane")
		},
		"with a record": func(t *testing.T, w *world) {
			p := w.add(t, autoscaled("recorded"))
			p.schedule(t, 1)
			p.awaitPool(t, v1alpha1.PhaseAsleep, "")
			p.awaitNodes(t, 1)
			w.Patch(t, &p.nodes(t)[0], controlPlane)
			p.wake(t)
		},
	})
	if warnings := strings.Join(livePlan(t, w).Warnings, "\n"); !strings.Contains(warnings, "asg/rke2 cannot sleep: its node") {
		t.Errorf("the plan warns of\n%s", warnings)
	}
}

// testUnknownInstances has k3s's Nodes, whose provider IDs name no instance.
func testUnknownInstances(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "servers", Size: 1, Min: 1, Max: 1})
	w.Delete(t, &p.nodes(t)[0])
	server := cluster.NewNode("ip-10-0-0-1", map[string]string{poolLabel: p.name, "node-role.kubernetes.io/control-plane": "true"})
	server.Spec.ProviderID = "k3s://" + server.Name
	w.Create(t, server)
	w.StartController(t, w.cloud.Flags()...)
	p.schedule(t, 0)
	p.wantRefusal(t, "PoolRefused", "ip-10-0-0-1 has no AWS provider ID")
}

func (w *world) setWindow(t *testing.T, schedule string, window v1alpha1.Window) {
	t.Helper()
	w.Patch(t, &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: schedule}}, fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", window.Sleep, window.Wake))
}

// share creates a schedule for a namespace that names the pool, and returns the pool as that schedule sees it.
func (p *pool) share(t *testing.T, name, namespace string, window v1alpha1.Window) *pool {
	schedule := harness.Schedule(name, window, namespace)
	schedule.Spec.NodePools = []v1alpha1.NodePool{{Name: p.name}}
	p.Create(t, schedule)
	return &pool{scheduled: scheduled{p.world, name}}
}

func testShared(t *testing.T, w *world) {
	w.StartController(t, w.cloud.Flags()...)
	together(t, w, map[string]func(*testing.T, *world){"two offices": testTwoOffices, "nights and weekends": testNightsAndWeekends})
}

func testTwoOffices(t *testing.T, w *world) {
	p := w.add(t, autoscaled("offices"))
	early, late := p.pinned("berlin", "web"), p.pinned("new-york", "web")
	w.Create(t, harness.Namespace("berlin"), harness.Namespace("new-york"), early, late)
	pod := w.awaitPod(t, late)

	evening, dawn := harness.In(30*time.Minute), harness.In(time.Hour)
	newYork := p.share(t, "new-york", "new-york", harness.Between(evening, harness.In(2*time.Hour)))
	berlin := p.share(t, "berlin", "berlin", harness.Between(harness.In(-time.Hour), dawn))
	w.AwaitPhase(t, "berlin", v1alpha1.PhaseAsleep)
	if harness.Check(t, p.restored(t)); w.awaitPod(t, late).UID != pod.UID {
		t.Fatal("Berlin's night evicted New York's pod")
	}
	const why = "workloads of schedule new-york are in their waking hours"
	berlin.awaitPool(t, v1alpha1.PhaseAwake, "stays up: "+why)
	newYork.awaitPool(t, v1alpha1.PhaseAwake, "stays up: "+why)
	w.Turndown(t, "status").Want(t, 0, why)
	w.Turndown(t, "explain", "nodepool/offices", "-o", "json").Want(t, 0,
		`"wanted": "Awake"`, why, "TurndownSchedule/new-york", `"until": "`+harness.Moment(evening))
	planned := "nothing"
	for _, target := range livePlan(t, w).Live.NodePools {
		if target.Name == "gke/offices" && len(target.Asleep) == 1 {
			planned = harness.Moment(target.Asleep[0].From) + " to " + harness.Moment(target.Asleep[0].Until)
		}
	}
	if want := harness.Moment(evening) + " to " + harness.Moment(dawn); planned != want {
		t.Errorf("the plan has the pool asleep from %s, want %s", planned, want)
	}

	// A third schedule, which names no pool, has the last word on New York's.
	w.Create(t, harness.Schedule("lunch", harness.Open(), "new-york"))
	berlin.awaitPool(t, v1alpha1.PhaseAsleep, "")
	newYork.awaitPool(t, v1alpha1.PhaseAsleep, "")
	p.awaitNodes(t, 0)

	w.cloud.Occupy(p.name, true)
	w.setWindow(t, "lunch", harness.Between(harness.In(-time.Hour), harness.In(-time.Minute)))
	newYork.awaitPool(t, v1alpha1.PhaseWaking, "")
	w.Consistently(t, aMoment, func() error { return w.HasReplicas(t, late, 0) })
	w.cloud.Occupy(p.name, false)
	w.awaitPod(t, late)
	w.AwaitPhase(t, "new-york", v1alpha1.PhaseAwake)
	w.AwaitPhase(t, "berlin", v1alpha1.PhaseAsleep)
	harness.Check(t, w.HasReplicas(t, early, 0))
	p.awaitRestored(t)
	w.Delete(t, harness.Namespace("berlin"), harness.Namespace("new-york"), berlin.object())
}

func testNightsAndWeekends(t *testing.T, w *world) {
	p := w.add(t, autoscaled("week"))
	web := p.pinned("dev", "week")
	w.Create(t, web)
	for _, schedule := range []*pool{p.share(t, "nights", "dev", harness.Closed()), p.share(t, "weekends", "dev", harness.Closed())} {
		w.awaitPod(t, web)
		w.setWindow(t, schedule.name, harness.Open())
		schedule.awaitPool(t, v1alpha1.PhaseAsleep, "")
		harness.Check(t, p.hasNodes(t, 0))
		schedule.morning(t)
		p.awaitRestored(t)
	}
}

// hosted runs DNS on the pool alone, and then lets it move.
func (p *pool) hosted(t *testing.T) *appsv1.Deployment {
	coreDNS := dns(harness.Deployment("kube-system", "coredns", 1))
	coreDNS.Spec.Template.Spec.Tolerations = append(coreDNS.Spec.Template.Spec.Tolerations, corev1.Toleration{Key: "dedicated", Value: p.name})
	p.Create(t, coreDNS)
	p.awaitPod(t, coreDNS)
	return coreDNS
}

func (p *pool) wantHost(t *testing.T, coreDNS *appsv1.Deployment, want fakecloud.NodeGroup) {
	t.Helper()
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	if host, _ := p.cloud.Pool("turndown-host"); host.NodeGroup != want {
		t.Errorf("the host pool is %+v, want %+v", host.NodeGroup, want)
	}
	if node := p.awaitPod(t, coreDNS).Spec.NodeName; !strings.Contains(node, "turndown-host") {
		t.Errorf("DNS runs on %s", node)
	}
	p.wake(t)
}

func group(name string, launch fakecloud.NodeGroup) fakecloud.Pool {
	return fakecloud.Pool{Name: name, Size: 1, Max: 2, NodeGroup: launch}
}

func testHostTemplate(t *testing.T, w *world) {
	p := w.add(t, group("gpu", fakecloud.NodeGroup{AMIType: "AL2023_ARM_64_NVIDIA", LaunchTemplate: "lt-gpu"}))
	coreDNS := p.hosted(t)
	w.StartController(t, append(w.cloud.Flags(), "--host-pool=t4g.small")...)
	p.schedule(t, 0)
	p.wantHost(t, coreDNS, fakecloud.NodeGroup{AMIType: "AL2023_ARM_64_STANDARD", LaunchTemplate: "lt-gpu"})
}

// testHostModel has a last pool with a taint, which may come from its template.
func testHostModel(t *testing.T, w *world) {
	p := w.add(t, group("tainted", fakecloud.NodeGroup{LaunchTemplate: "lt-tainted"}))
	coreDNS := p.hosted(t)
	w.Patch(t, &p.nodes(t)[0], "spec: {taints: [{key: dedicated, value: tainted, effect: NoSchedule}]}")
	custom := w.add(t, group("custom", fakecloud.NodeGroup{AMIType: "CUSTOM", LaunchTemplate: "lt-custom"}))
	plain := w.add(t, group("plain", fakecloud.NodeGroup{AMIType: "BOTTLEROCKET_x86_64", LaunchTemplate: "lt-plain"}))
	for _, other := range []*pool{custom, plain} { // no place for DNS
		w.Patch(t, &other.nodes(t)[0], "spec: {unschedulable: true}")
	}
	w.StartController(t, append(w.cloud.Flags(), "--host-pool=t3.small")...)
	p.schedule(t, 0)
	p.wantHost(t, coreDNS, plain.before.NodeGroup)
}

func testHostRefusals(t *testing.T, w *world) {
	w.StartController(t, append(w.cloud.Flags(), "--host-pool=t3.small")...)
	for _, c := range []struct {
		name, why string
		launch    fakecloud.NodeGroup
	}{
		{"custom", "it has a custom AMI", fakecloud.NodeGroup{AMIType: "CUSTOM", LaunchTemplate: "lt-custom"}},
		{"arm", "its AMI type AL2_ARM_64 does not run on t3.small", fakecloud.NodeGroup{AMIType: "AL2_ARM_64"}},
		{"typed", "Cannot specify instance types in launch template", fakecloud.NodeGroup{LaunchTemplate: "lt-typed", TemplateSetsType: true}},
	} {
		p := w.add(t, group(c.name, c.launch))
		coreDNS := p.hosted(t)
		p.schedule(t, 0)
		p.wantRefusal(t, "LastPlace", "last place for DNS, and there is no host pool, as node group "+c.name+" cannot be copied: "+c.why)
		w.Delete(t, p.object(), coreDNS)
		w.AwaitPods(t, "kube-system", 0)
		harness.Check(t, w.cloud.DeletePool(t.Context(), p.name))
		p.awaitNodes(t, 0)
	}
}

func testKonnectivity(t *testing.T, w *world) {
	w.Apply(t, webhook)
	w.StartController(t, w.cloud.Flags()...)
	for name, label := range map[string]string{"gke": "k8s-app", "aks": "app"} {
		p := w.add(t, fakecloud.Pool{Name: name, Size: 1, Max: 2})
		agent := p.pinned("kube-system", "agent-"+name)
		agent.Spec.Template.Labels = map[string]string{label: "konnectivity-agent"}
		agent.Spec.Selector.MatchLabels = agent.Spec.Template.Labels
		w.Create(t, agent)
		w.awaitPod(t, agent)
		p.schedule(t, 0)
		p.wantRefusal(t, "LastPlace", "last place for konnectivity-agent")
		w.Delete(t, p.object(), agent)
		w.AwaitPods(t, "kube-system", 0)
	}
}
