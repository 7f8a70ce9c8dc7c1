package scan_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// nights is the share of the week that the usual window sleeps.
const nights = 103.0 / 168

func nightsOf(namespaces ...string) *v1alpha1.TurndownSchedule {
	s := proposal.NewSchedule(proposal.UsualName, "UTC")
	s.Spec.DryRun, s.Spec.Windows, s.Spec.Workloads.Namespaces = false, []v1alpha1.Window{proposal.UsualWindow}, namespaces
	return s
}

func TestAnUnknownInstanceTypeIsPricedBySize(t *testing.T) {
	g, r := NewWithT(t), scan.Scan(clusterOf(t, 10, "acme.huge", "dev", "tools"), options, monday)
	g.Expect(r.Prices).To(ConsistOf(And(ContainSubstring("rates fitted"), ContainSubstring("acme.huge"))))
	g.Expect(r.Monthly.Saving).To(And(BeNumerically(">", 0), BeNumerically("~", r.Monthly.Cost/2*nights, 0.01)))
}

func TestNothingToSleepStillHasACost(t *testing.T) {
	g, r := NewWithT(t), scan.Scan(clusterOf(t, 10, "m5.2xlarge", "shop"), options, monday)
	g.Expect(r.Monthly).To(Equal(scan.Monthly{Cost: 280.32}))
	g.Expect(r.Nodes).To(ConsistOf(HaveField("StaysUp", true)))
	g.Expect(json.Marshal(r)).NotTo(ContainSubstring("null"))
}

// In this cluster nodes are as full as can be, so the saving follows from the hours, however few stages are played.
func TestALargeClustersSavingFollowsItsHours(t *testing.T) {
	g, r := NewWithT(t), scan.Scan(variedCluster(t, 2000), options, monday)
	g.Expect(len(r.Schedules)).To(And(BeNumerically(">", 5), BeNumerically("<=", 10)))
	asleep, proposed, sum := 0.0, 0.0, 0.0
	for _, hour := range r.Week {
		asleep += hour.Asleep / 168
	}
	for _, n := range r.Namespaces {
		if sum += n.MonthlySaving; n.Proposed {
			proposed += n.MonthlyCost
		}
	}
	g.Expect(r.Monthly.Saving).To(BeNumerically("~", asleep*proposed, r.Monthly.Cost/100))
	g.Expect(sum).To(BeNumerically("~", r.Monthly.Saving, 0.001))
}

func TestWhatIsNeededSavesOnlyWhileItsCallerSleeps(t *testing.T) {
	g, c := NewWithT(t), clusterOf(t, 10, "m5.2xlarge", "dev-late", "dev-db")
	work(c, "dev-late", 7, 23)
	work(c, "dev-db", 9, 17)
	c.Calls = []decide.Call{{Caller: "Deployment/dev-late/app-0", Service: "Service/dev-db/postgres"}}
	r := scan.Scan(c, options, monday)
	g.Expect(r.Monthly.Saving).To(BeNumerically("~", r.Monthly.Cost*(168-5*16)/168, 0.01))
	g.Expect(r.Schedules).To(ConsistOf(HaveField("Name", "awake-07-to-23"), HaveField("Name", "awake-09-to-17")))
	g.Expect(r.Namespaces).To(HaveEach(HaveField("Hazards", BeEmpty())))
}

func TestGlobsAreWrittenOnlyWhereTheyTakeNoMore(t *testing.T) {
	for _, test := range []struct {
		glob, want string
		namespaces []string
	}{
		{"dev-*", "dev-*", []string{"dev-a"}},
		{"pr-*", "pr-*", []string{"pr-1"}},
		{"dev-*", "dev-a", []string{"dev-a", "dev-prod-copy"}},
		{"payments-*", "payments-dev", []string{"payments-dev"}},
		{"*", "dev-a", []string{"dev-a"}},
	} {
		g, chosen := NewWithT(t), options
		chosen.Namespaces = target.Globs{test.glob}
		r := scan.Scan(clusterOf(t, 1, "m5.large", test.namespaces...), chosen, monday)
		g.Expect(r.Proposal.Schedules).To(ConsistOf(HaveField("Spec.Workloads.Namespaces", []string{test.want})))
		g.Expect(target.Globs(r.Proposal.Policy.Spec.Protect.Namespaces).Match("dev-shop-prod")).To(BeTrue())
	}
}

func TestAWorkloadsLabelProtectsItsNamespace(t *testing.T) {
	g, c := NewWithT(t), clusterOf(t, 1, "m5.large", "dev-portal", "dev-shop")
	c.Workloads[0].PodLabels = map[string]string{"env": "production"}
	r := scan.Scan(c, options, monday)
	g.Expect(r.Schedules).To(ConsistOf(HaveField("Namespaces", []string{"dev-shop"})))
	g.Expect(r.Proposal.Policy.Spec.Protect.Namespaces).To(ContainElement("dev-portal"))
}

func TestAChangeOfTheClocksChangesNoFigure(t *testing.T) {
	g, berlin, c := NewWithT(t), options, clusterOf(t, 10, "m5.2xlarge", "dev")
	var err error
	berlin.Zone, err = time.LoadLocation("Europe/Berlin")
	g.Expect(err).NotTo(HaveOccurred())
	for day := range 10 {
		r := scan.Scan(c, berlin, time.Date(2027, 3, 20+day, 12, 0, 0, 0, time.UTC))
		g.Expect(r.Monthly.Saving).To(BeNumerically("~", r.Monthly.Cost*nights, 0.01))
	}
}

func TestAWeeklyHoldOnAScheduleIsOneHabit(t *testing.T) {
	g, c := NewWithT(t), clusterOf(t, 1, "m5.large", "dev-a", "dev-b", "staging")
	c.HasSchedules, c.Inputs.Schedules = true, []*v1alpha1.TurndownSchedule{nightsOf("dev-*")}
	for week := range 3 {
		tuesday := monday.AddDate(0, 0, -6-7*week)
		evening := window.Span{From: tuesday.Add(19 * time.Hour), Until: tuesday.Add(22 * time.Hour)}
		c.Holds = append(c.Holds, scan.Hold{Namespace: "turndown", Schedule: proposal.UsualName, Span: evening})
	}
	r := scan.Scan(c, options, monday)
	g.Expect(r.Review.Habits).To(ConsistOf(And(HaveField("Namespaces", []string{"dev-a", "dev-b"}),
		HaveField("KeepAwake", ConsistOf(And(HaveField("From", "Tue 19:45"), HaveField("Until", "Tue 22:00")))))))

	c.Inputs.Schedules = append(c.Inputs.Schedules, r.Proposal.Schedules...)
	g.Expect(scan.Scan(c, options, monday).Review.Habits).To(BeEmpty())
}

func TestReviewPricesEachWayOfOptingOut(t *testing.T) {
	g, c := NewWithT(t), clusterOf(t, 10, "m5.2xlarge", "dev-late", "dev-marked", "dev-held", "staging")
	late := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: "dev-late", Name: "ours"}}
	late.Spec.Windows = []v1alpha1.Window{{Sleep: "Mon-Fri 22:00", Wake: "Mon-Fri 07:00"}}
	c.Inputs.Schedules, c.Inputs.Namespaces[1].Excluded = []*v1alpha1.TurndownSchedule{nightsOf("dev-*"), late.AsSchedule()}, true
	c.HasSchedules = true
	saturday := window.Span{From: monday.Add(-40 * time.Hour), Until: monday.Add(-30 * time.Hour)}
	c.Holds = []scan.Hold{
		{Namespace: "dev-held", By: "ana", Span: saturday, Workloads: &v1alpha1.OverrideWorkloads{Names: []string{"app-0"}}},
		{Namespace: "dev-held", By: "bo", Span: saturday},
		{Namespace: "dev-held", By: "by day", Span: window.Span{From: monday.Add(-62 * time.Hour), Until: monday.Add(-60 * time.Hour)}},
	}
	r := scan.Scan(c, options, monday)
	const hourly = 0.384 // of each namespace
	costs := func(object string, hours float64) OmegaMatcher {
		return And(HaveField("Object", object), HaveField("MonthlyCost", BeNumerically("~", hours*hourly, 0.01)))
	}
	g.Expect(r.Review.OptOuts).To(ConsistOf(costs("Namespace/dev-marked", 730*nights), costs("TurndownLocalSchedule/dev-late/ours", 730.0*10/168),
		costs("Namespace/dev-held", 1), costs("Namespace/dev-held", 9)))
	g.Expect(r.Review.UncoveredProposed).To(BeNumerically("~", 730*hourly, 0.01))
	g.Expect(r.Review.Habits).To(BeEmpty())
	g.Expect(r.Schedules).To(ConsistOf(And(HaveField("Name", "nights-and-weekends-2"), HaveField("Namespaces", []string{"staging"}))))
}

func TestAbandonedNeedsThreeWeeksOfEvidence(t *testing.T) {
	names := []string{"dev-gone", "dev-used", "dev-deployed", "dev-held", "dev-unseen", "dev-young-history", "prod"}
	g, c := NewWithT(t), clusterOf(t, 1, "m5.large", names...)
	c.HasSchedules, c.Inputs.Schedules, c.Deployed = true, []*v1alpha1.TurndownSchedule{nightsOf("dev-*")}, map[string]time.Time{}
	for _, name := range names {
		c.Deployed[name] = monday.AddDate(0, -2, 0)
		cpu := work(c, name, 0, 0).CPU
		for hour := range cpu {
			asleep := name != "prod" && (hour/24%7 > 4 || hour%24 < 7 || hour%24 >= 20)
			if asleep || name == "dev-unseen" || name == "dev-young-history" && hour < 7*24 {
				cpu[hour] = float32(math.NaN())
			}
		}
	}
	c.History.Namespaces["dev-used"].CPU[10] = 0.2
	c.Deployed["dev-deployed"] = monday.AddDate(0, 0, -20)
	c.Holds = []scan.Hold{{Namespace: "dev-held", Span: window.Span{From: monday.AddDate(0, 0, -9), Until: monday.AddDate(0, 0, -8)}}}
	c.Disks = map[string][]scan.Disk{"dev-gone": {{Name: "data", GiB: 50}}}
	g.Expect(scan.Scan(c, options, monday).Review.Abandoned).To(ConsistOf(And(HaveField("Namespace", "dev-gone"), HaveField("Disks", HaveLen(1)))))

	// On demand, the record of use stands in for a Prometheus.
	c.History, c.Inputs.Schedules[0].Spec.Windows, c.Inputs.Schedules[0].Spec.OnDemand = nil, nil, &v1alpha1.OnDemand{}
	c.Inputs.Use = map[string]decide.Use{"dev-gone": {Last: monday.AddDate(0, 0, -22)}, "dev-used": {Last: monday.AddDate(0, 0, -20)}}
	r := scan.Scan(c, options, monday)
	g.Expect(r.Review.Abandoned).To(ConsistOf(HaveField("Namespace", "dev-gone")))
	g.Expect(r.Unseen).To(ConsistOf(ContainSubstring("without three weeks of history")))
}

func TestReplicasThatDoNotRunSaveNothing(t *testing.T) {
	for _, nodesSeen := range []bool{true, false} {
		c := clusterOf(t, 10, "m5.2xlarge", "dev", "tools")
		if !nodesSeen {
			c.Running = nil
		}
		want := scan.Scan(c, options, monday).Monthly
		blocked := clusterOf(t, 30, "m5.2xlarge", "dev-blocked")
		c.Workloads, c.Inputs.Namespaces = append(c.Workloads, blocked.Workloads...), append(c.Inputs.Namespaces, blocked.Inputs.Namespaces...)
		NewWithT(t).Expect(scan.Scan(c, options, monday).Monthly).To(Equal(want))
	}
}

func TestNodesThatAreSpareByDayAreNoSaving(t *testing.T) {
	g, snug := NewWithT(t), clusterOf(t, 10, "m5.2xlarge", "dev", "tools")
	roomy := clusterOf(t, 10, "m5.2xlarge", "dev", "tools")
	nodes := clusterOf(t, 50, "m5.2xlarge", "any").Running.Nodes
	roomy.Running = placement.NewCluster(placement.Objects{Nodes: nodes, Pods: roomy.Pods})
	want, got := scan.Scan(snug, options, monday), scan.Scan(roomy, options, monday)
	g.Expect(got.Monthly.Saving).To(And(BeNumerically(">", 0), Equal(want.Monthly.Saving)))
	g.Expect([]int{want.SpareNodes, got.SpareNodes}).To(Equal([]int{0, 3}))
}

func TestANightsScanHasTheDaysFigures(t *testing.T) {
	g, day := NewWithT(t), clusterOf(t, 10, "m5.2xlarge", "dev-a", "dev-b", "tools")
	night := clusterOf(t, 10, "m5.2xlarge", "tools")
	night.Inputs, night.Workloads = day.Inputs, slices.Concat(asleep(t, day.Workloads[:20]), night.Workloads)
	night.Baseline.Measure(savings.Inputs{Now: monday, Cluster: day.Running})
	want, got := scan.Scan(day, options, monday), scan.Scan(night, options, monday)
	g.Expect(got.AsleepNow).To(Equal(20))
	g.Expect(got.Monthly).To(Equal(want.Monthly))
	g.Expect(got.Teams).To(Equal(want.Teams))
}

func TestACallThatTheObserverSawIsANeed(t *testing.T) {
	g, c := NewWithT(t), clusterOf(t, 1, "m5.large", "dev-web", "dev-db")
	seen := decide.Calls("").With([]decide.Call{{Caller: "Deployment/dev-web/app-0", Service: "Service/dev-db/postgres"}}, monday)
	c.Inputs.Use = map[string]decide.Use{"dev-db": {Calls: seen}}
	r := scan.Scan(c, options, monday)
	g.Expect(r.Namespaces).To(ContainElement(And(HaveField("Name", "dev-web"), HaveField("Needs", ConsistOf(HaveField("Service", "postgres"))))))
	g.Expect(r.Proposal.Schedules).To(ConsistOf(HaveField("Spec.Needs", ConsistOf(HaveField("Namespace", "dev-db")))))
}
