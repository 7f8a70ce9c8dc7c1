package view_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// rights are for the named namespaces or, with none, for all.
type rights []string

func (r rights) SeesAll() bool              { return len(r) == 0 }
func (r rights) SeesAllSavings() bool       { return r.SeesAll() }
func (r rights) Sees(namespace string) bool { return r.SeesAll() || slices.Contains(r, namespace) }
func (rights) MayHold(string) bool          { return true }
func (rights) MayEnd(string) bool           { return true }
func (rights) Load([]string)                {}
func (rights) LoadHolds([]string)           {}

// ann is a reader at 22:10 on a Wednesday.
func ann(sees ...string) view.Reader { return view.Reader{Rights: rights(sees), Name: "ann", Now: now} }

func (c *company) cluster() *view.Cluster {
	evaluation := c.evaluation()
	// What is due has only just become so.
	answers := answer.New(evaluation, answer.Facts{Schedules: c.inputs.Schedules}, now, &answer.Answers{})
	return view.NewCluster(view.Inputs{View: inspect.Of(evaluation), Answers: answers, Schedules: c.inputs.Schedules})
}

func (c *company) hold(namespace, by string, state v1alpha1.OverrideState, length time.Duration) *v1alpha1.TurndownOverride {
	o := &v1alpha1.TurndownOverride{
		ObjectMeta: teamMeta("hold", 9000+len(c.inputs.Overrides)),
		Spec:       v1alpha1.OverrideSpec{State: state, By: by, Until: now.Add(length).Format(time.RFC3339)},
	}
	o.Namespace, o.Labels = namespace, map[string]string{"app.kubernetes.io/managed-by": "turndown-cli"}
	c.inputs.Overrides = append(c.inputs.Overrides, o)
	return o
}

func (c *company) local(namespace string, spec v1alpha1.LocalScheduleSpec) {
	local := v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "own"}, Spec: spec}
	c.inputs.Schedules = append(c.inputs.Schedules, local.AsSchedule())
}

func (c *company) page(r view.Reader, namespace string) view.Namespace {
	page, _ := c.cluster().Namespace(r, namespace)
	return page
}

func TestAReaderLearnsNothingOfOtherNamespaces(t *testing.T) {
	g, c := NewWithT(t), newCompany(t)
	g.Expect(c.cluster().Namespaces(ann(), view.Filter{}).Rows).To(HaveLen(3))
	list := c.cluster().Namespaces(ann("shared"), view.Filter{Keep: "other"})
	g.Expect(list.Rows).To(ConsistOf(HaveField("Name", "shared")))
	g.Expect([]int{list.Visible, list.Chips[0].Count, list.Paging.Total}).To(HaveEach(1))

	nights := c.inputs.Schedules[0]
	nights.Spec.Hooks = []v1alpha1.Hook{{Name: "chat", At: v1alpha1.HookAtBeforeSleep, URL: "https://chat.test/T0KEN"}}
	// secret is a word of the problem, which each reader is shown or not.
	for _, test := range []struct {
		object, reason, message, secret string
		toMember, toAdmin               bool
	}{
		{"Deployment/shared/web", "WakeFailed", "it waits for Deployment/shared/queue", "queue", true, true},
		{"Deployment/other/queue", "WakeFailed", "its quota is used up", "quota", false, true},
		{"NodePool/gke/dev", "DrainBlocked", "a pod of payroll will not move", "payroll", false, true},
		{"Hook/chat", "HookFailed", "POST https://chat.test/T0KEN failed", "T0KEN", false, false},
		{"TurndownSchedule/nights", "InvalidSpec", "spec.hooks[0].url: T0KEN is not a URL", "T0KEN", false, false},
	} {
		nights.Status.Problems = []v1alpha1.Problem{{Object: test.object, Reason: test.reason, Message: test.message}}
		nights.Status.Nights = []v1alpha1.Night{{From: metav1.NewTime(now), Problems: nights.Status.Problems}}
		for want, r := range map[*bool]view.Reader{&test.toMember: ann("shared"), &test.toAdmin: ann()} {
			schedule, _ := c.cluster().Schedule(r, "nights")
			shown := ContainSubstring(test.secret)
			if !*want {
				shown = Not(shown)
			}
			g.Expect(fmt.Sprint(schedule, c.page(r, "shared"))).To(shown, "%q, for %v", test.message, r.Rights)
		}
	}
}

func TestEachActionSaysWhatItWillDo(t *testing.T) {
	const awake, asleep = v1alpha1.OverrideAwake, v1alpha1.OverrideAsleep
	needShared := func(c *company) {
		c.local("other", v1alpha1.LocalScheduleSpec{Needs: []v1alpha1.Need{{Namespace: "shared"}}})
		c.hold("other", "olga", awake, time.Hour)
	}
	for name, test := range map[string]struct {
		given  func(*company)
		reader view.Reader
		want   map[string]any
	}{
		"at night": {func(*company) {}, ann(), map[string]any{
			"Why": "Outside working hours", "Wake.Label": "Wake until 00:10", "Stop.Action": "", "Sleep.Label": "Keep asleep",
		}},
		"my own wake": {func(c *company) { c.hold("shared", "ann", awake, time.Hour) }, ann(), map[string]any{
			"Why": "Kept awake by you until 23:10", "Wake.Label": "Extend to 01:10", "Wake.From": "2027-03-24T23:10:00Z",
			"Stop.Effect": "It then goes to sleep at once, for everyone.", "Sleep.Effect": ContainSubstring("ends your own time"),
		}},
		"a colleague's too": {func(c *company) {
			c.hold("shared", "bob", awake, 3*time.Hour)
			c.hold("shared", "ann", awake, time.Hour)
		}, ann(), map[string]any{
			"Stop.Effect": "It is then awake until 01:10, as bob asked.", "Sleep.Effect": ContainSubstring("overrules bob (awake until 01:10)"),
		}},
		"my longer wake, overruled": {func(c *company) {
			c.hold("shared", "ann", awake, 8*time.Hour)
			c.hold("shared", "bob", asleep, time.Hour)
		}, ann(), map[string]any{"Wake.Label": "Wake until 06:10", "Wake.Others": ContainSubstring("overrules bob"), "OwnHolds": ""}},
		"a holder of the whole schedule": {func(c *company) { c.hold("turndown", "ops", awake, time.Hour).Spec.Schedule = "nights" },
			ann("shared"), map[string]any{"Sleep.Effect": ContainSubstring("overrules ops"), "Sleep.Useless": false}},
		"needed": {needShared, ann(), map[string]any{
			"Why": "Kept awake for other, which needs it", "Sleep.Useless": true, "Sleep.Effect": ContainSubstring("kept awake by olga"),
		}},
		"needed by what I may not see": {needShared, ann("shared"), map[string]any{
			"Sleep.Useless": true, "Sleep.Effect": "Nothing here can sleep for now. What another environment needs here stays awake.",
		}},
		"a limit": {func(c *company) { c.inputs.Policies[0].Spec.MaxOverride = "90m" }, ann(), map[string]any{
			"Wake.Label": "Wake until 23:40", "Wake.Choices": HaveExactElements(
				HaveField("Until", "22:40"), HaveField("Until", "23:10"), view.Choice{Value: "2h0m0s", Until: "23:40", Length: "The most allowed"}),
		}},
	} {
		c := newCompany(t)
		test.given(c)
		page := c.page(test.reader, "shared")
		for field, want := range test.want {
			NewWithT(t).Expect(page).To(HaveField(field, want), name)
		}
	}
}

func TestTheFilterForWhatIKeepAwake(t *testing.T) {
	g, c := NewWithT(t), newCompany(t)
	c.hold("shared", "ann", v1alpha1.OverrideAwake, time.Hour)
	c.hold("team", "ann", v1alpha1.OverrideAsleep, time.Hour)
	c.hold("other", "bob", v1alpha1.OverrideAwake, time.Hour)
	g.Expect(c.cluster().Namespaces(ann(), view.Filter{State: view.Mine}).Rows).To(ConsistOf(HaveField("Name", "shared")))
	g.Expect(c.cluster().Namespaces(ann(), view.Filter{State: view.Mine, Keep: "other"}).Rows).To(HaveLen(2))
}

func TestATeamSeesItsOwnStateAndWeek(t *testing.T) {
	for name, given := range map[string]func(*company){
		"its own hours": func(c *company) {
			c.local("shared", v1alpha1.LocalScheduleSpec{Windows: []v1alpha1.Window{{Sleep: "02:00", Wake: "04:00"}}})
		},
		"a dry run": func(c *company) { c.inputs.Schedules[0].Spec.DryRun = true },
		"requireAwake": func(c *company) {
			c.inputs.Policies[0].Spec.RequireAwake = []v1alpha1.RequireAwake{{From: "Wed 21:00", Until: "Thu 01:00", Namespaces: []string{"shared"}}}
		},
	} {
		g, c := NewWithT(t), newCompany(t)
		c.inputs.Schedules[0].Status.Phase = v1alpha1.PhaseAsleep
		given(c)
		own, whole := c.cluster().Schedules(ann("shared"), 1).Rows[0], c.cluster().Schedules(ann(), 1).Rows[0]
		g.Expect(own.State).To(BeElementOf(view.Awake, view.Waking, view.NotReady), name)
		g.Expect(own.Week.Days[0].Text).To(Equal("Awake"), name)
		g.Expect(whole.Week.Days[0].Text).To(BeElementOf("Asleep 22:10 to 24:00", "Would sleep 22:10 to 24:00"), name)
	}
}

func TestAScheduleHidesNothing(t *testing.T) {
	g, c := NewWithT(t), newCompany(t)
	s := c.inputs.Schedules[0]
	s.Spec.TimeZone, s.Spec.Holidays = "Asia/Tokyo", &v1alpha1.Holidays{Dates: []string{"2027-04-01..2027-04-05"}}
	s.Spec.Windows = append(s.Spec.Windows, v1alpha1.Window{Sleep: "2027-05-01T10:00:00Z", Wake: "2027-05-02T10:00:00Z"})
	s.Status.ProblemCount = 25
	for i := range 20 {
		s.Status.Problems = append(s.Status.Problems, v1alpha1.Problem{Object: fmt.Sprint("Deployment/other/web-", i), Warning: true})
	}
	dusk, dawn := metav1.NewTime(now.Add(-26*time.Hour)), metav1.NewTime(now.Add(-15*time.Hour))
	s.Status.Nights = []v1alpha1.Night{
		{From: dusk, Until: &dawn, Wake: &v1alpha1.Wake{Took: "9m0s", Late: "4m2s"}, ProblemCount: 7,
			Problems: []v1alpha1.Problem{{Object: "Deployment/other/web", Reason: "SleepFailed", Message: "the webhook said no"}}},
		{From: metav1.NewTime(now.Add(-time.Hour))},
	}
	page, _ := c.cluster().Schedule(ann(), "nights")
	g.Expect(page.Holidays).To(ConsistOf(HaveField("Days", "Thu 1 Apr to Mon 5 Apr")))
	g.Expect(page.Hours).To(ContainElement("Sleeps Sat 1 May 2027 19:00, wakes Sun 2 May 2027 19:00"))
	g.Expect(page.Flags).To(HaveExactElements(HaveField("Text", "20 warnings"), HaveField("Text", "and 5 others"),
		HaveField("Kind", view.Failed)))
	g.Expect(page.Nights).To(HaveExactElements(HaveField("Outcome", "Not over yet"), And(
		HaveField("Outcome", "Ready 4 minutes late, with problems"), HaveField("Problems.More", 6),
		HaveField("Problems.Shown", ConsistOf(HaveField("Detail", "the webhook said no"))))))

	s.Status.Nights[1].Problems = s.Status.Nights[0].Problems
	page, _ = c.cluster().Schedule(ann(), "nights")
	g.Expect(page.Flags).To(ContainElement(HaveField("Text", "Last night: ready 4 minutes late, with problems")), "tonight is not last night")
}

func TestAScheduleThatIsKeptAwakeAtNightSleepsNext(t *testing.T) {
	c := newCompany(t)
	c.inputs.Schedules[0].Spec.Workloads.Namespaces, c.inputs.Schedules[0].Status.Phase = []string{"shared"}, v1alpha1.PhaseAwake
	c.local("shared", v1alpha1.LocalScheduleSpec{Windows: []v1alpha1.Window{{Sleep: "23:00", Wake: "08:00"}}})
	page, _ := c.cluster().Schedule(ann(), "nights")
	NewWithT(t).Expect(page.Next).To(And(HaveField("Verb", "Sleeps"), HaveField("At.Text", "today at 23:00")))
}

func TestAScheduleGivesTheCauseOfWhatWasNotReady(t *testing.T) {
	c := newCompany(t)
	status := &c.inputs.Schedules[0].Status
	status.Problems = []v1alpha1.Problem{{Object: "Deployment/shared/web", Reason: "NotReady", Root: "NoNodeFits"}}
	status.Nights = []v1alpha1.Night{{From: metav1.NewTime(now), Problems: status.Problems}}
	page, _ := c.cluster().Schedule(ann("shared"), "nights")
	NewWithT(t).Expect([]view.Problems{page.Problems, page.Nights[0].Problems}).
		To(HaveEach(HaveField("Shown", ConsistOf(HaveField("Summary", "No machine can take it.")))))
}

func TestAClosedMonthStays(t *testing.T) {
	share := func(namespace, team string, money float64) history.Share {
		return history.Share{Owner: history.Owner{Name: namespace, Team: team}, Total: savings.Total{Money: money, Currency: "USD"}}
	}
	g, c := NewWithT(t), newCompany(t)
	c.inputs.Policies[0].Spec.TeamLabel = "team"
	for i, namespace := range c.inputs.Namespaces {
		c.inputs.Namespaces[i].Labels = map[string]string{
			"team": map[string]string{"team": "shop", "shared": "ops", "other": "ops"}[namespace.Name],
		}
	}
	account := &history.Account{Months: []history.Month{{
		Name: "2026-12", Total: savings.Total{Unpriced: []string{"m5.large"}},
		Namespaces: []history.Share{
			share("team", "shop", 1), share("gone-preview", "shop", 2), share("shared", "ops", 10),
			share("other", "ops", 20), share("gone", "ops", 40),
		},
	}}}
	g.Expect(c.cluster().Savings(ann("team"), account, "2026-12")).To(And(
		HaveField("Total.Amount", "3.00"), HaveField("LeftOut", ""), HaveField("LacksPrices", true), HaveField("Unpriced", "")))
	g.Expect(c.cluster().Savings(ann("shared"), account, "2026-12")).To(And(HaveField("Total.Amount", "10.00"), HaveField("LeftOut", "ops")))
	g.Expect(c.cluster().Savings(ann(), account, "2026-12")).To(And(HaveField("Total.Amount", "73.00"), HaveField("Unpriced", "m5.large")))
}
