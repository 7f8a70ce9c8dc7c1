package savings_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/savings"
)

var pinned = annotated("karpenter.sh/do-not-disrupt", "true")

// full has ten nodes with four pods of dev on each.
func full(label string) *world {
	return newWorld().addNodes(label, "a", 10).run("dev", "a", 0, 10, 4, 990)
}

// afterABurst has ten nodes, of which dev fills two.
func afterABurst() *world {
	return newWorld().addNodes(karpenters, "a", 10).run("dev", "a", 0, 2, 4, 990)
}

func drains(w *world, removed int32) *world {
	w.Pools = []savings.PoolSleep{{Name: "a", Schedule: "pools", Removed: map[string]int32{"four": removed}}}
	return w
}

func TestSavedIsWhatTheNodesWouldHaveCost(t *testing.T) {
	for name, test := range map[string]struct {
		*world
		saved, missed float64
	}{
		"nothing sleeps":                             {full(karpenters).seen().stop("dev").shrink("a", 2), 0, 0},
		"all nodes go":                               {full(karpenters).seen().sleep("dev", 40, 990).shrink("a", 0), 10, 0},
		"some have yet to":                           {full(karpenters).seen().sleep("dev", 40, 990).shrink("a", 4), 6, 4},
		"a pod keeps each":                           {full(karpenters).run("x", "a", 0, 10, 1, 10, pinned).seen().sleep("dev", 40, 990), 0, 9.9},
		"the same, first seen asleep":                {full(karpenters).run("x", "a", 0, 10, 1, 10, pinned).sleep("dev", 40, 990), 0, 9.9},
		"a person removes them":                      {full(fixed).seen().sleep("dev", 40, 990).shrink("a", 3), 7, 3},
		"a person adds some":                         {full(fixed).seen().sleep("dev", 40, 990).shrink("a", 0).addNodes(fixed, "a", 12), 0, 12},
		"others grow at night":                       {full(karpenters).seen().sleep("dev", 40, 990).run("ci", "a", 0, 3, 4, 990).shrink("a", 3), 10, 0},
		"others shrink at night":                     {newWorld().addNodes(karpenters, "a", 10).run("dev", "a", 5, 10, 4, 990).run("hpa", "a", 0, 5, 4, 990).seen().sleep("dev", 20, 990).stop("hpa").shrink("a", 0), 5, 0},
		"growth gets no node where nothing adds one": {full(fixed).seen().sleep("dev", 40, 990).run("ci", "a", 0, 10, 4, 990), 0, 0},
		"growth fills free room first": {
			newWorld().addNodes(karpenters, "a", 4).run("dev", "a", 0, 4, 1, 990).seen().after(2*time.Hour).seen().
				sleep("dev", 4, 990).run("ci", "a", 0, 2, 4, 990).shrink("a", 2), 2, 0,
		},
		"a preview has always slept":         {full(karpenters).asks("preview", 8, 990), 2, 0},
		"and then the night comes":           {full(karpenters).asks("preview", 8, 990).seen().sleep("dev", 40, 990).shrink("a", 0), 12, 0},
		"pods request more than templates":   {full(karpenters).seen().sleep("dev", 40, 100).shrink("a", 0), 10, 0},
		"an operator's kind has no size":     {full(karpenters).seen().sleep("dev", 0, 0).shrink("a", 0), 10, 0},
		"another pool's slack is not missed": {full(karpenters).addNodes(fixed, "prod", 5).run("shop", "prod", 0, 5, 1, 3100).seen().sleep("dev", 40, 990).shrink("a", 0), 10, 0},
		"turndown removes a pool unseen":     {drains(newWorld(), 3), 3, 0},
		"pods that never had a node":         {full(karpenters).seen().asks("typo", 3, 990), 0, 0},
		"a pod that no node could hold":      {full(karpenters).asks("typo", 1, 500_000), 0, 0},
		"a quota let only some run":          {full(karpenters).seen().sleep("dev", 200, 990).shrink("a", 0), 10, 0},
		"the autoscaler was at work anyway":  {afterABurst().seen().sleep("dev", 8, 990).shrink("a", 0), 2, 0},
		"and turndown is quicker":            {drains(afterABurst().seen().sleep("dev", 8, 990).shrink("a", 0), 10), 2, 0},
		"but it had left them for hours":     {afterABurst().seen().after(2*time.Hour).seen().sleep("dev", 8, 990).shrink("a", 0), 10, 0},
		"first seen as the sleep has begun":  {afterABurst().sleep("dev", 8, 990).seen().shrink("a", 0), 2, 0},
		"first seen with no room for one": {
			newWorld().addNodes(karpenters, "a", 1).run("agent", "a", 0, 1, 1, 50).asks("big", 4, 4000), 4 / 0.85, 0.99,
		},
		"evicted pods get nodes elsewhere": {
			drains(full(fixed).seen().stop("dev").shrink("a", 0), 10).addNodes(karpenters, "b", 4).run("dev", "b", 0, 4, 4, 990), 6, 0,
		},
		"one load ends, and another begins elsewhere": {
			newWorld().addNodes(karpenters, "a", 6).addNodes(fixed, "b", 4).run("dev", "a", 0, 1, 4, 990).run("hpa", "a", 1, 6, 4, 990).
				seen().after(2*time.Hour).seen().sleep("dev", 4, 990).stop("hpa").shrink("a", 0).run("ci", "b", 0, 4, 4, 990), 1, 0,
		},
		"the rest moves into free room": {
			newWorld().addNodes(karpenters, "a", 4).addNodes(fixed, "b", 1).run("dev", "a", 1, 4, 4, 990).run("ci", "a", 0, 1, 4, 990).
				run("dev", "b", 0, 1, 4, 990).seen().sleep("dev", 16, 990).stop("ci").shrink("a", 0).run("ci", "b", 0, 1, 4, 990), 4, 0,
		},
	} {
		g, total := NewWithT(t), test.measure().Total()
		g.Expect(total.Money).To(BeNumerically("~", test.saved, 0.05), name)
		g.Expect(total.NodeHours).To(BeNumerically(">=", total.Money-1e-9), name)
		g.Expect(total.Missed).To(BeNumerically("~", test.missed, 0.05), name)
	}
}

func TestABaselineOutlastsAHolidayAndNotAYear(t *testing.T) {
	g := NewWithT(t)
	w := newWorld().addNodes(fixed, "a", 10).run("dev", "a", 1, 10, 4, 990).run("ci", "a", 0, 1, 4, 990).seen().sleep("dev", 36, 990).shrink("a", 1)
	w.after(17 * 24 * time.Hour)
	g.Expect(w.measure().Total().Money).To(BeNumerically("~", 9, 0.01))
	w.Prices.Policy = &v1alpha1.Prices{NodeHour: map[string]string{"four": "2"}}
	g.Expect(w.measure().Total().Money).To(BeNumerically("~", 18, 0.01), "a new price applies to both sides")
	w.Prices.Policy = &v1alpha1.Prices{Currency: "EUR"}
	g.Expect(w.measure().Total().Rounded()).To(And(HaveField("Money", 0.0), HaveField("NodeHours", 9.0), HaveField("Unpriced", []string{"four"})))
	w.after(30 * 24 * time.Hour)
	g.Expect(w.measure().Total().NodeHours).To(BeZero())
}

func TestEachPoolsSavingGoesToWhatLeftIt(t *testing.T) {
	w := full(karpenters).addNodes(karpenters, "b", 4).run("stuck", "b", 0, 4, 1, 990).run("qa", "b", 0, 4, 3, 990).seen()
	w.sleep("dev", 40, 990).sleep("qa", 12, 990).shrink("a", 0).Team = func(namespace string) string { return "team-" + namespace }
	NewWithT(t).Expect(w.measure().Saved).To(HaveExactElements(
		And(HaveField("Team", "team-dev"), HaveField("Compute", BeNumerically("~", 10, 1e-6))), And(HaveField("Team", "team-qa"), HaveField("Compute", 0.0))))
}

func TestPodsThatAreBilledCountByTheirRequests(t *testing.T) {
	w := newWorld().addNodes("eks.amazonaws.com/compute-type", "fargate", 2).run("dev", "fargate", 0, 2, 1, 500)
	w.Prices.Policy.CPUHour = "2"
	w.seen().sleep("dev", 2, 500).Nodes = nil
	NewWithT(t).Expect(w.measure().Total()).To(And(HaveField("Money", 2.0), HaveField("NodeHours", 0.0), HaveField("Missed", 0.0)))
}

func TestNodesThatAreNotSeenAreNotGuessed(t *testing.T) {
	w := full(karpenters).seen().sleep("dev", 40, 1000).shrink("a", 0)
	w.Unknown = "forbidden"
	NewWithT(t).Expect(w.measure().Total()).To(Equal(savings.Total{CoreHours: 40, UnknownHours: 1, Currency: "USD"}))
}

func TestClusterAutoscalersSettingsAreCauses(t *testing.T) {
	autoscaler := func(arguments ...string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Labels, pod.Spec.Containers[0].Args = map[string]string{"app": "cluster-autoscaler"}, arguments
		}
	}
	daemon := func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "DaemonSet" }
	const (
		today = "time: x\nclusterWide:\n  health: {}\nnodeGroups:\n- name: eks-a-1f2e\n  health:\n    minSize: 2\n    maxSize: 9\n- name: eks-sys-9\n  health:\n    minSize: 1\n"
		older = "NodeGroups:\n  Name:        https://x/instanceGroups/gke-c-a-1f2e-grp\n  Health:      Healthy (ready=2 cloudProviderTarget=2 (minSize=2, maxSize=9))\n"
	)
	for name, test := range map[string]struct {
		arguments []string
		status    string
		milliCPU  int64
		change    func(*corev1.Pod)
		want      placement.Reason
	}{
		"nothing but its pace":   {want: placement.ReasonPace},
		"a minimum":              {status: today, want: placement.ReasonPoolMinimum},
		"in the older format":    {status: older, want: placement.ReasonPoolMinimum},
		"a pool that it lacks":   {status: "nodeGroups:\n- name: eks-sys-9\n", want: placement.ReasonNoAutoscaler},
		"turned off":             {arguments: []string{"--v=4", "--scale-down-enabled=false"}, want: placement.ReasonScaleDownOff},
		"a long wait":            {arguments: []string{"--scale-down-unneeded-time", "12h"}, want: placement.ReasonScaleDownOff},
		"its threshold":          {milliCPU: 2000, want: placement.ReasonThreshold},
		"from a variable":        {arguments: []string{"--scale-down-utilization-threshold=$(T)"}, want: placement.ReasonPace},
		"DaemonSets":             {milliCPU: 2000, change: daemon, want: placement.ReasonDaemonSets},
		"which it ignores":       {arguments: []string{"--ignore-daemonsets-utilization"}, milliCPU: 2000, change: daemon, want: placement.ReasonPace},
		"a pod with no owner":    {change: func(pod *corev1.Pod) { pod.OwnerReferences = nil }, want: placement.ReasonNoOwner},
		"a system pod":           {change: func(pod *corev1.Pod) { pod.Namespace = "kube-system" }, want: placement.ReasonSystemPod},
		"not safe to evict":      {change: annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), want: placement.ReasonDoNotDisrupt},
		"Karpenter's annotation": {change: pinned, want: placement.ReasonPace},
	} {
		w := newWorld().addNodes(fixed, "a", 2).addNodes(fixed, "sys", 1).run("dev", "a", 0, 2, 1, 1000)
		if test.status != "" {
			w.NodeGroups = placement.NewNodeGroups(&corev1.ConfigMap{Data: map[string]string{"status": test.status}})
		}
		if test.change == nil {
			test.change = func(*corev1.Pod) {}
		}
		w.run("ca", "sys", 0, 1, 1, 0, autoscaler(test.arguments...)).run("x", "a", 0, 2, 1, test.milliCPU, test.change).seen().sleep("dev", 2, 1000)
		NewWithT(t).Expect(w.measure().Missed).To(And(Not(BeEmpty()), HaveEach(HaveField("Reason", test.want))), name)
	}
}

func TestAForecastChargesForTheNodesThatDrainedPodsWouldGet(t *testing.T) {
	w := drains(newWorld().addNodes(karpenters, "a", 6).run("dev", "a", 0, 4, 4, 990).run("ci", "a", 4, 6, 4, 990).asks("dev", 16, 990), 6)
	for want, pools := range map[float64][]placement.NodePool{6: {{Name: "a"}}, 4: {{Name: "a"}, {Name: "spill"}}} {
		w.NodePools = pools
		NewWithT(t).Expect(savings.Forecast(w.inputs(), savings.Baseline{}).Total().Money).To(BeNumerically("~", want, 0.01))
	}
}

func TestAWorkloadWithNoPodIsForecastToSaveNothing(t *testing.T) {
	w := full(karpenters).asks("typo", 8, 990)
	w.Sleepers[0].Awake = true
	NewWithT(t).Expect(savings.Forecast(w.inputs(), savings.Baseline{}).Total().Money).To(BeZero())
}

func TestAHoldComesBeforeWhatOnlyItsPodsSetOff(t *testing.T) {
	held := func(w *world) *world {
		w.NodePools = []placement.NodePool{{Name: "a"}}
		w.NodePools[0].Disruption.ConsolidationPolicy = "WhenEmpty"
		w.Hold = func(pod *placement.Pod) *placement.Keep {
			return map[string]*placement.Keep{"dev": {Object: "TurndownOverride/dev/demo", Reason: savings.ReasonHold}}[pod.Namespace]
		}
		return w
	}
	g := NewWithT(t)
	g.Expect(held(full(karpenters)).measure().Missed).To(ConsistOf(And(HaveField("Reason", savings.ReasonHold), HaveField("Money", 10.0))))
	shared := held(newWorld().addNodes(karpenters, "a", 1).run("dev", "a", 0, 1, 1, 990).run("agent", "a", 0, 1, 1, 10))
	g.Expect(savings.Nodes(shared.inputs(), savings.Baseline{})[0].KeptBy).To(HaveExactElements(
		HaveField("Reason", placement.ReasonNoOtherPlace), HaveField("Reason", placement.ReasonOnlyWhenEmpty)))
}

func TestForecast(t *testing.T) {
	for name, test := range map[string]struct {
		*world
		saved, cured float64
		staying      int
	}{
		"all nodes would go":  {full(karpenters).asks("dev", 40, 990), 10, 10, 0},
		"the rest is packed":  {newWorld().addNodes(karpenters, "a", 8).run("dev", "a", 0, 8, 3, 990).run("ci", "a", 0, 8, 1, 990).asks("dev", 24, 990), 6, 6, 2},
		"a pod keeps three":   {full(karpenters).run("x", "a", 0, 3, 1, 10, pinned).asks("dev", 40, 990), 7, 9, 3},
		"eight would anyway":  {afterABurst().asks("dev", 8, 990), 2, 2, 0},
		"no autoscaler":       {full(fixed).asks("dev", 40, 990), 0, 10, 10},
		"the pool sleeps too": {drains(full(fixed).asks("dev", 40, 990), 8), 8, 10, 2},
		"a clock is behind":   {full(karpenters).run("x", "a", 0, 3, 1, 10).asks("dev", 40, 990).after(-time.Hour), 9, 9, 1},
		"it sleeps already":   {full(karpenters).seen().sleep("dev", 40, 990).shrink("a", 0), 10, 10, 0},
	} {
		g, outlook := NewWithT(t), savings.Forecast(test.inputs(), test.baseline)
		g.Expect(outlook.Total().Money).To(BeNumerically("~", test.saved, 0.05), name)
		g.Expect(savings.ForecastCured(test.inputs(), test.baseline).Total().Money).To(BeNumerically("~", test.cured, 0.05), name)
		for _, node := range outlook.Nodes {
			if g.Expect(len(node.KeptBy) > 0).To(Equal(node.StaysUp), name); node.StaysUp {
				test.staying--
			}
		}
		g.Expect(test.staying).To(BeZero(), name)
	}
}

func TestAMonthIsDueOnceItHasEnded(t *testing.T) {
	ledger, due := savings.Ledger{Rate: savings.Rate{Real: savings.Figures{Currency: "USD"}}}, dusk
	ledger.Advance(dusk)
	for _, days := range []int{27, 28} {
		ledger.Advance(dusk.AddDate(0, 0, days))
		NewWithT(t).Expect(ledger.ClosedSince(due)).To(Equal(days == 28))
	}
	NewWithT(t).Expect(ledger.ClosedSince(ledger.Until)).To(BeFalse())
}

func TestALedgerCountsEachSecondOnce(t *testing.T) {
	g, random, now := NewWithT(t), rand.New(rand.NewPCG(1, 2)), time.Date(2027, 1, 30, 7, 0, 30, 0, time.UTC)
	var ledger savings.Ledger
	var want, got, charted float64
	for i := range 1500 {
		ledger.Advance(now)
		rate, lasts := float64(random.IntN(9)), time.Duration(random.IntN(900))*time.Second
		miss := savings.Miss{Reason: placement.ReasonRunningJob, Object: fmt.Sprint("Job/ci/", i), Money: rate}
		ledger.Rate.Real = savings.Figures{Currency: "USD", Saved: []savings.Saving{{Compute: rate}}, Missed: []savings.Miss{miss}}
		now, want = now.Add(lasts), want+rate*lasts.Hours()
	}
	ledger.Advance(now)
	g.Expect(ledger.Tallies).To(HaveExactElements(HaveField("Until", time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)), HaveField("Until", now)))
	for _, tally := range ledger.Tallies {
		got += tally.Total().Money
		g.Expect(tally.Total().Missed).To(BeNumerically("~", tally.Total().Money, 1e-6), "merged causes still add up")
		g.Expect(len(tally.Missed)).To(BeNumerically("<=", 1000))
		for _, hour := range tally.Hours {
			charted += float64(hour.Saved)
		}
	}
	g.Expect([]float64{got, charted}).To(HaveEach(BeNumerically("~", want, 0.01)))
}

// BenchmarkReading is a night in which half of 30,000 pods sleep, and all 1,000 nodes are still there.
func BenchmarkReading(b *testing.B) {
	w := newWorld().addNodes(karpenters, "a", 1000)
	for i := range 1500 {
		w.run(fmt.Sprint("dev-", i), "a", i%50*20, i%50*20+20, 1, int64(100+i%40))
	}
	w.seen()
	b.Run("by day", func(b *testing.B) {
		for b.Loop() {
			w.measure()
		}
	})
	for i := range 750 {
		w.sleep(fmt.Sprint("dev-", i), 20, 100)
	}
	b.Run("at night", func(b *testing.B) {
		for b.Loop() {
			w.measure()
		}
	})
}
