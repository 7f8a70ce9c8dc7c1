package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const (
	// chainLength counts a namespace and the ten that it needs, one after the other.
	chainLength = 11
	// heldEvery is the share of the teams that have a standing hold on one workload, which none of them runs.
	heldEvery = 20
	// churnRate is how many namespaces are created, and as many deleted, in a second.
	churnRate = 5
	churnTime = 30 * time.Second
)

const companyPolicy = `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: teams},
  spec: {localSchedules: {namespaces: [team-*]}}}`

func teamOf(i int) string { return fmt.Sprintf("team-%d", i) }

// lateOf names a namespace that sleeps through the morning, so that a hold is the one cause of its wake.
// It sorts after the teams, or it would be first in line by its name alone.
func lateOf(round int) string { return fmt.Sprintf("weekend-%d", round) }

// runCompany measures a cluster in which each namespace has a schedule of its own. The first
// b.teams are local schedules in chains of needs, and the other b.schedules are cluster schedules.
func (b *bench) runCompany() {
	if b.teams < b.rounds*chainLength {
		b.t.Fatalf("%d rounds take at least %d teams", b.rounds, b.rounds*chainLength)
	}
	b.startCluster()
	night := harness.Between(harness.In(-time.Hour), harness.In(24*time.Hour))
	b.populateCompany(night)

	started := time.Now()
	b.controller = b.env.StartController(b.t, append([]string{"--leader-elect"}, b.controllerFlags...)...)
	defer b.controller.Stop()
	readMemory := b.watchMemory(b.controller.PID())
	b.say("Waiting for the sleep, and for status and summaries")
	b.awaitProgress(started, func() bool { return len(b.resizes(started)) == b.objects+b.rounds })
	b.awaitQuietFor(quietWithSummaries, started)
	atRest := b.measureRest()
	churn := b.measureChurn()

	b.say("Holding the heads of %d chains", b.rounds)
	var holds, holdsInWake []float64
	firstHold := time.Now()
	for round := range b.rounds {
		// What is needed wakes first, so the first write is at the far end of the chain.
		held := b.hold(teamOf(round * chainLength))
		holds = append(holds, b.firstWriteIn(teamOf((round+1)*chainLength-1), held))
		b.awaitProgress(held, func() bool { return slices.ContainsFunc(b.resizes(held), isIn(teamOf(round*chainLength))) })
		b.awaitQuiet(held)
	}

	dawn := harness.In(5*time.Second + time.Duration(b.teams)*10*time.Millisecond + time.Duration(b.schedules)*30*time.Millisecond)
	b.moveWakes(night, dawn)
	b.say("Waiting for the wake")
	harness.Pause(b.t, time.Until(dawn))
	var heldAt []time.Time
	for round := range b.rounds {
		harness.Pause(b.t, max(300*time.Millisecond, time.Duration(b.objects)*100*time.Microsecond))
		heldAt = append(heldAt, b.hold(lateOf(round)))
	}
	for round, held := range heldAt {
		holdsInWake = append(holdsInWake, b.firstWriteIn(lateOf(round), held))
	}
	b.awaitProgress(dawn, func() bool { return len(b.resizes(firstHold)) == b.objects+b.rounds })
	wakes := b.resizes(dawn)
	first := slices.MinFunc(wakes, func(a, b cluster.Request) int { return a.Received.Compare(b.Received) })
	last := slices.MaxFunc(wakes, func(a, b cluster.Request) int { return a.Answered.Compare(b.Answered) })
	if last.Answered.Before(heldAt[len(heldAt)-1]) {
		b.t.Fatalf("the wake was over before the last hold: use more Deployments")
	}

	fmt.Printf("\n%d Deployments under %d local and %d cluster schedules. Median and range of %d holds.\n\n",
		b.objects, b.teams, b.schedules, b.rounds)
	fmt.Printf("From a hold to the first write, with needs ten deep, s: %s\n", medianAndRange(3, holds))
	fmt.Printf("From a hold to its first write during the wake, s: %s\n", medianAndRange(3, holdsInWake))
	fmt.Printf("From the edge to the first write, s: %.3f\nUntil the last size is set, s: %.1f\n",
		first.Received.Sub(dawn).Seconds(), last.Answered.Sub(dawn).Seconds())
	fmt.Printf("CPU while %d namespaces a second come and go, %% of a core: %.1f\n", churnRate, 100*churn)
	fmt.Printf("Peak anonymous memory, MiB: %.1f\nAt rest for %s, leases aside: %s\n", readMemory().peakAnonymous, b.rest, breakdown(atRest))
}

func (b *bench) populateCompany(night v1alpha1.Window) {
	all := b.teams + b.schedules
	b.say("Creating %d Deployments in %d namespaces, with a schedule each", b.objects, all)
	b.create(all, func(i int) client.Object { return harness.Namespace(teamOf(i)) })
	b.create(b.objects, func(i int) client.Object { return harness.Deployment(teamOf(i%all), nameOf(i), awake(i)) })
	b.create(all, func(i int) client.Object { return b.scheduleOf(i, night) })
	b.create(all/heldEvery, func(i int) client.Object {
		hold := harness.Override(teamOf(i*heldEvery), "standing", v1alpha1.OverrideAwake, harness.In(12*time.Hour))
		hold.Spec.Workloads = &v1alpha1.OverrideWorkloads{Names: []string{"nightly"}}
		return hold
	})
	for round := range b.rounds {
		b.env.Create(b.t, harness.Namespace(lateOf(round)), harness.Deployment(lateOf(round), lateOf(round), 1))
	}
	b.env.Create(b.t, harness.Schedule("others", night, "weekend-*", "preview-*"))
	b.env.Apply(b.t, companyPolicy)
}

func (b *bench) scheduleOf(i int, window v1alpha1.Window) client.Object {
	if i >= b.teams {
		return harness.Schedule(teamOf(i), window, teamOf(i))
	}
	local := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: teamOf(i), Name: "hours"}}
	if local.Spec.Windows = []v1alpha1.Window{window}; (i+1)%chainLength != 0 && i+1 < b.teams {
		// No pod ever becomes ready here, so each wait for a need runs out.
		local.Spec.Needs = []v1alpha1.Need{{Namespace: teamOf(i + 1), Timeout: "1s"}}
	}
	return local
}

func (b *bench) moveWakes(night v1alpha1.Window, dawn time.Time) {
	b.say("Moving every schedule's wake to %s", harness.Moment(dawn))
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"spec":{"windows":[{"sleep":%q,"wake":%q}]}}`, night.Sleep, harness.Moment(dawn)))
	b.each(b.teams+b.schedules, func(ctx context.Context, i int) error { return b.env.Client.Patch(ctx, b.scheduleOf(i, night), patch) })
	if time.Until(dawn) <= 0 {
		b.t.Fatalf("the wake began before every schedule had it: is the machine busy?")
	}
}

func isIn(namespace string) func(cluster.Request) bool {
	return func(r cluster.Request) bool { return r.Namespace == namespace }
}

// hold returns the time just before the request that creates it.
func (b *bench) hold(namespace string) time.Time {
	asked := time.Now()
	b.env.Create(b.t, harness.Override(namespace, "hold", v1alpha1.OverrideAwake, harness.In(time.Hour)))
	return asked
}

// firstWriteIn returns the seconds from a time until the server received the next accepted write of a Deployment in a namespace.
func (b *bench) firstWriteIn(namespace string, since time.Time) (seconds float64) {
	harness.Pause(b.t, time.Until(since.Add(time.Second))) // reading the audit log would slow what is measured
	b.awaitProgress(since, func() bool {
		writes := slices.DeleteFunc(b.env.ControllerWrites(b.t, since), func(r cluster.Request) bool {
			return r.Namespace != namespace || r.Resource != "deployments" || r.Code != http.StatusOK
		})
		if len(writes) > 0 {
			seconds = slices.MinFunc(writes, func(a, b cluster.Request) int { return a.Received.Compare(b.Received) }).Received.Sub(since).Seconds()
		}
		return len(writes) > 0
	})
	return seconds
}

// measureChurn returns the controller's share of a core while namespaces come and go.
func (b *bench) measureChurn() float64 {
	b.say("Creating and deleting namespaces for %s", churnTime)
	preview := func(i int) *corev1.Namespace { return harness.Namespace(fmt.Sprintf("preview-%d", i)) }
	start, before := time.Now(), b.readCPU(b.controller.PID())
	for i, tick := 0, time.Tick(time.Second/churnRate); time.Since(start) < churnTime; i++ {
		<-tick
		if b.env.Create(b.t, preview(i)); i < churnRate {
			continue
		}
		// No controller manager runs, so the benchmark lets go of each namespace itself.
		old := preview(i - churnRate)
		b.env.Delete(b.t, old)
		b.env.Get(b.t, old)
		old.Spec.Finalizers = nil
		harness.Check(b.t, b.env.Client.SubResource("finalize").Update(b.t.Context(), old))
	}
	share := b.readCPU(b.controller.PID()).since(before).client.Seconds() / time.Since(start).Seconds()
	b.awaitQuiet(start)
	return share
}
