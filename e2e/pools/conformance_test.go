package pools_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// testConformance is what every provider of pools must do. Each case has its own pool and schedule.
func testConformance(t *testing.T, w *world) {
	proxy := w.StartProxy(t)
	controller := proxy.StartController(t, w.cloud.Flags()...)
	cases := sharedCases(w.newPool)
	maps.Copy(cases, map[string]func(*testing.T, *world){
		"round trip":                  testRoundTrip,
		"a size above zero":           testPartial,
		"raised in the night":         testRaised,
		"a wake in mid-drain":         testWakeInMidDrain,
		"a node joins in mid-drain":   testJoinInMidDrain,
		"a record of the 1st release": testFixture,
		"pools that must not sleep":   testRefusals,
	})
	together(t, w, cases)
	t.Run("throttling, then rest", func(t *testing.T) { testThrottling(t, w, w.newPool, proxy) })
	t.Run("a kill after every step", func(t *testing.T) { testKills(t, w, w.newPool, proxy, controller) })
}

func testRoundTrip(t *testing.T, w *world) {
	spec := autoscaled("round-trip")
	if w.provider == eks || w.provider == asg {
		spec.Suspended = []string{"ScheduledActions"} // not ours to resume
	}
	p := w.add(t, spec)
	app := p.pinned("dev", "round-trip")
	w.Create(t, app)
	w.awaitPod(t, app)

	object, delivered := p.deliverByFlux(t)

	p.sleep(t)
	if delivered {
		if w.Get(t, object); object.GetAnnotations()[fluxHold] != "disabled" {
			t.Error("the pool is not held from Flux")
		}
	}
	if saved := w.AwaitPhase(t, p.name, v1alpha1.PhaseAsleep).Status.NodePools[0].SavedSize; saved == nil || *saved != 2 {
		t.Errorf("the saved size in status is %v, want 2", saved)
	}
	w.Consistently(t, aMoment, func() error {
		harness.Check(t, w.cloud.Autoscale(t.Context(), p.name))
		return p.hasNodes(t, 0)
	})

	p.wake(t)
	w.awaitPod(t, app)
	if delivered {
		w.Get(t, object)
		claimed := slices.ContainsFunc(object.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == v1alpha1.FieldManager })
		if claimed || object.GetAnnotations()[fluxHold] != "" {
			t.Errorf("our claim or our hold is left: %v", object.Object["metadata"])
		}
	}
	harness.Check(t, w.cloud.Autoscale(t.Context(), p.name))
	p.awaitNodes(t, 3)
}

const fluxHold = "kustomize.toolkit.fluxcd.io/reconcile"

// deliverByFlux labels the pool's object as Flux does, if the pool is an object.
func (p *pool) deliverByFlux(t *testing.T) (*unstructured.Unstructured, bool) {
	text, ok := map[v1alpha1.Provider]string{
		karpenter: "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}}",
		capi:      "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {namespace: default, name: %s}}",
	}[p.provider]
	if !ok {
		return nil, false
	}
	object := harness.Objects(t, "---\n"+fmt.Sprintf(text, p.name))[0]
	p.Patch(t, object, "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: infra}}")
	return object, true
}

func testPartial(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "partial", Size: 3, Min: 2, Max: 5})
	// Left to itself, each fake removes its oldest machines.
	theirs := p.nodes(t)[2]
	theirs.Name = w.cloud.Nodes(p.name)[2]
	w.Patch(t, &theirs, "spec: {unschedulable: true}")

	p.schedule(t, 1)
	p.awaitPool(t, v1alpha1.PhaseAsleep, "")
	harness.Check(t, p.hasNodes(t, 1))
	if picksItself := w.provider == gke || w.provider == aks || w.provider == capi; !picksItself && len(p.cordoned(t)) > 0 {
		t.Errorf("the drained node %s stayed, and another went", p.cordoned(t))
	}
	harness.Check(t, w.cloud.Autoscale(t.Context(), p.name))
	w.Consistently(t, aMoment, func() error { return p.hasNodes(t, 1) })
	p.wake(t)
}

func testRaised(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "raised", Size: 1, Min: 1, Max: 2})
	p.sleep(t)
	harness.Check(t, w.cloud.Resize(t.Context(), p.name, 3))
	if problem := w.awaitProblem(t, p.name, "PoolRaised", "3 nodes"); !problem.Warning {
		t.Errorf("%+v is not a warning", problem)
	}
	p.before.Size = 3
	if w.provider != gke && w.provider != capi { // whose maximum lowers nothing
		p.before.Max = 3
	}
	p.wake(t)
}

func testWakeInMidDrain(t *testing.T, w *world) {
	p := w.add(t, autoscaled("mid-drain"))
	app, pod := p.unevictable(t)
	nodes := p.nodes(t)
	theirs := nodes[slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name != pod.Spec.NodeName })]
	w.Patch(t, &theirs, "spec: {unschedulable: true}")

	p.schedule(t, 0)
	p.awaitPool(t, v1alpha1.PhaseFallingAsleep, "mid-drain-budget")
	if cordoned := p.cordoned(t); len(cordoned) != 2 {
		t.Errorf("only %v is cordoned", cordoned)
	}
	p.wake(t) // long before the drain's five minutes are up
	if cordoned := p.cordoned(t); !slices.Equal(cordoned, []string{theirs.Name}) {
		t.Errorf("cordoned after the wake: %v, want only %s", cordoned, theirs.Name)
	}
	if w.awaitPod(t, app).UID != pod.UID {
		t.Error("the pod was evicted against its budget")
	}
}

// testJoinInMidDrain has a Job start on a node that came after the others were cordoned, as one does that was already booting.
func testJoinInMidDrain(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "joined", Size: 1, Max: 2})
	app, _ := p.unevictable(t)
	p.schedule(t, 0)
	p.awaitPool(t, v1alpha1.PhaseFallingAsleep, "joined-budget")
	harness.Check(t, w.cloud.Resize(t.Context(), p.name, 2))
	job := harness.RunningJob("dev", "latecomer")
	job.Spec.Template.Spec.NodeSelector = app.Spec.Template.Spec.NodeSelector
	w.Create(t, job)
	remove := func() {
		err := w.Client.Delete(context.Background(), job, client.PropagationPolicy(metav1.DeletePropagationBackground))
		harness.Check(t, client.IgnoreNotFound(err))
	}
	defer remove()
	pod := w.awaitPod(t, harness.Deployment("dev", job.Name, 1))

	w.Delete(t, app)
	schedule := p.object()
	w.Await(t, schedule, func() error {
		if !slices.ContainsFunc(p.nodes(t), func(n corev1.Node) bool { return n.Name == pod.Spec.NodeName && n.DeletionTimestamp == nil }) {
			t.Fatal("the Job's node was removed")
		}
		if !strings.Contains(fmt.Sprint(schedule.Status.Problems), "Job/dev/"+job.Name) {
			return fmt.Errorf("no problem names the Job: %+v", schedule.Status)
		}
		return nil
	})
	remove()
	p.awaitNodes(t, 0)
	p.morning(t)
	p.awaitPool(t, v1alpha1.PhaseAwake, "")
}

func testFixture(t *testing.T, w *world) {
	p := w.add(t, fakecloud.Pool{Name: "fixture", Size: 1, Max: 1})
	p.sleep(t)
	fixture, err := os.ReadFile(filepath.Join(harness.Root(t), "reconcile/nodepool/testdata/v1", string(w.provider)+".yaml"))
	harness.Check(t, err)
	w.Apply(t, string(fixture))
	p.before.Size, p.before.Min, p.before.Max = 3, 2, 6
	switch w.provider {
	case asg:
		p.before.Suspended = []string{"ScheduledActions"}
	case karpenter: // where demand decides the size
		p.before.Size, p.before.Min = 1, 0
	}
	p.wake(t)
}

func testRefusals(t *testing.T, w *world) {
	type refusal struct {
		spec            fakecloud.Pool
		reason, message string
	}
	protected := refusal{fakecloud.Pool{Name: "protected", Size: 1, Max: 1, Protected: true}, "PoolRefused", "protected from scale-in"}
	foreign := refusal{fakecloud.Pool{Name: "foreign", Size: 1, Max: 1, Foreign: true}, "NoSuchPool", "foreign"}
	refusals := map[v1alpha1.Provider][]refusal{
		eks:  {protected},
		asg:  {protected, foreign, {fakecloud.Pool{Name: "masters", Size: 1, Max: 1, System: true}, "PoolRefused", "kops control-plane"}},
		aks:  {{fakecloud.Pool{Name: "system", Size: 1, System: true}, "PoolRefused", "AKS system pool"}},
		capi: {foreign},
	}[w.provider]
	for _, r := range refusals {
		p := w.add(t, r.spec)
		p.schedule(t, 0)
		if problem := w.awaitProblem(t, p.name, r.reason, r.message); problem.Warning {
			t.Errorf("%+v is only a warning", problem)
		}
		if now, _ := w.cloud.Pool(p.name); now.Size != 1 || p.record(t) != nil || len(p.cordoned(t)) > 0 {
			t.Errorf("pool %s was touched: %+v", p.name, now)
		}
		w.Delete(t, p.object())
	}
	shielded := w.add(t, fakecloud.Pool{Name: "shielded", Size: 1, Max: 1})
	policy := &v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{Protect: &v1alpha1.Protect{NodePools: []string{"shielded"}}}}
	policy.Name = "shield-" + string(w.provider)
	w.Create(t, policy)
	shielded.schedule(t, 0)
	shielded.awaitPool(t, v1alpha1.PhaseAwake, "stays up")
	shielded.awaitRestored(t)
}

// isProviderRequest tells the requests to Karpenter and Cluster API.
func isProviderRequest(r cluster.Request) bool {
	return slices.Contains([]string{"nodepools", "nodeclaims", "machinedeployments", "machinepools", "machines"}, r.Resource)
}

// newPool is the maker of pools for the shared cases.
func (w *world) newPool(t *testing.T, name string) resource {
	spec := fakecloud.Pool{Name: name, Size: 1, Max: 3}
	switch {
	case name == "killed":
		spec.Min = 1
	case name == "stock-out":
		if spec.Static = true; w.provider == karpenter {
			spec.Max = 0
		}
	case name == "orphan" && (w.provider == eks || w.provider == asg):
		spec.Min, spec.Max = 1, 1
	case name == "orphan":
		spec.Max = 0 // without autoscaling or a limit, which must stay so
	}
	return w.add(t, spec)
}

func (p *pool) traits() traits {
	own := traits{kind: "Pool", sleepWrites: 5, wakeWrites: 4, shortage: "InsufficientInstanceCapacity", shortageIsSilent: p.provider == capi}
	own.shortage = cmp.Or(map[v1alpha1.Provider]string{gke: "GCE_STOCKOUT", aks: "AllocationFailed"}[p.provider], own.shortage)
	return own
}

func (p *pool) night(t *testing.T)         { p.schedule(t, 0) }
func (p *pool) isUp(t *testing.T) error    { return p.hasNodes(t, int(p.before.Size)) }
func (p *pool) isDown(t *testing.T) error  { return p.hasNodes(t, 0) }
func (p *pool) recorded(t *testing.T) bool { return p.record(t) != nil }
func (p *pool) occupy(on bool)             { p.cloud.Occupy(p.name, on) }
func (p *pool) stockOut(on bool)           { p.cloud.StockOut(p.name, on) }
func (p *pool) remove(t *testing.T)        { harness.Check(t, p.cloud.DeletePool(t.Context(), p.name)) }
