package evaluate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

const withDatabase = `schedule nights {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev]}, databases: [{provider: rds, location: eu-west-1, name: Dev-*}]`

var orders = v1alpha1.DatabaseRef{Name: "dev-orders", Provider: v1alpha1.ProviderRDS, Location: "eu-west-1"}

// ordersIn takes ten minutes to stop, and five to start.
func ordersIn(phase v1alpha1.Phase) evaluate.Database {
	return evaluate.Database{
		Status:  v1alpha1.DatabaseStatus{DatabaseRef: orders, Phase: phase, LastStopDuration: "10m0s", LastStartDuration: "5m0s"},
		Running: map[string]int32{"db.small": 1},
	}
}

func (c *company) with(database evaluate.Database, now time.Time, previous *evaluate.Evaluation) *evaluate.Evaluation {
	s := c.at(now)
	return evaluate.Evaluate(evaluate.Inputs{Config: s.Config, Workloads: s.Workloads, Previous: previous, Databases: &evaluate.Databases{Databases: []evaluate.Database{database}}}, now)
}

func TestWhenADatabaseIsUp(t *testing.T) {
	const awake, asleep = v1alpha1.PhaseAwake, v1alpha1.PhaseAsleep
	night, nearlyMorning := wednesday(22), wednesday(31).Add(-10*time.Minute)
	for name, c := range map[string]struct {
		more  string
		lines []string
		phase v1alpha1.Phase
		at    time.Time
		want  decide.Reason
	}{
		"by day":                    {"", nil, asleep, wednesday(12), decide.ReasonOutsideWindow},
		"at night":                  {"", nil, awake, night, decide.ReasonWindow},
		"with wakeAhead":            {", wakeAhead: 15m", nil, asleep, nearlyMorning, decide.ReasonOutsideWindow},
		"under a hold":              {"", []string{"override dev/late {state: Awake}"}, asleep, night, evaluate.ReasonWorkloadsAwake},
		"under another's hold":      {"", []string{"override qa/late {state: Awake}", "up qa/web"}, asleep, night, decide.ReasonWindow},
		"under the brake":           {"", []string{`override turndown/all {state: Awake, schedule: "*"}`}, asleep, night, decide.ReasonBrake},
		"in a team's own hours":     {"", []string{"local dev/hours {" + lateHours + "}"}, asleep, night, evaluate.ReasonWorkloadsAwake},
		"when its apps are needed":  {"", []string{"schedule qa {workloads: {namespaces: [qa]}, needs: [{namespace: dev}]}", "up qa/tests"}, asleep, night, evaluate.ReasonWorkloadsAwake},
		"when protected":            {"", []string{"policy p {protect: {databases: [DEV-ord*]}}"}, asleep, night, decide.ReasonPolicy},
		"in a dry run":              {", dryRun: true", nil, awake, night, decide.ReasonNotSelected},
		"too soon before its wake":  {"", nil, awake, nearlyMorning, evaluate.ReasonShortSleep},
		"asleep before its wake":    {"", nil, asleep, nearlyMorning, decide.ReasonWindow},
		"too soon before a team's":  {"", []string{`local dev/hours {windows: [{sleep: "20:00", wake: "22:10"}]}`}, awake, night, evaluate.ReasonShortSleep},
		"before an edge of no wake": {"", []string{`schedule more {windows: [{sleep: "22:05", wake: "23:00"}], workloads: {namespaces: [dev]}}`}, awake, night, decide.ReasonWindow},
		"long enough before a wake": {"", nil, awake, nearlyMorning.Add(-6 * time.Minute), decide.ReasonWindow},
	} {
		s := new(company).add(t, append(c.lines, withDatabase+c.more+"}", "down dev/web")...).with(ordersIn(c.phase), c.at, nil)
		if verdict := s.Database(orders); verdict.Reason != c.want || verdict.Asleep != (c.want == decide.ReasonWindow) || verdict.Blocked != "" {
			t.Errorf("%s: have %+v, want %s", name, verdict, c.want)
		}
	}
}

func TestADatabaseOutwaitsAShortIdleSpell(t *testing.T) {
	const (
		database = `databases: [{provider: rds, location: eu-west-1, name: dev-*}]`
		own      = `schedule s {onDemand: {}, workloads: {namespaces: [dev]}, ` + database + `}`
	)
	type list = []string
	now, running, stopped, untimed := wednesday(22), ordersIn(v1alpha1.PhaseAwake), ordersIn(v1alpha1.PhaseAsleep), ordersIn(v1alpha1.PhaseAwake)
	untimed.Status.LastStopDuration, untimed.Status.LastStartDuration = "", ""
	team := list{withDatabase + "}", "local dev/h {onDemand: {}}"}
	needed := list{withDatabase + "}", "schedule qa {onDemand: {}, workloads: {namespaces: [qa]}, needs: [{namespace: dev}]}", "down qa/tests"}
	for name, c := range map[string]struct {
		lines    []string
		database evaluate.Database
		// used had its last use some minutes ago, and left is how many more a short sleep keeps the database up.
		used      string
		ago, left int
		want      decide.Reason
	}{
		"a request wakes it":            {list{own}, stopped, "dev", 0, 0, evaluate.ReasonWorkloadsAwake},
		"as does one under local hours": {team, stopped, "dev", 0, 0, evaluate.ReasonWorkloadsAwake},
		"and one for what needs it":     {needed, stopped, "qa", 0, 0, evaluate.ReasonWorkloadsAwake},
		"just idle":                     {list{own}, running, "dev", 30, 15, evaluate.ReasonShortSleep},
		"idle in mid-start":             {list{own}, ordersIn(v1alpha1.PhaseWaking), "dev", 31, 14, evaluate.ReasonShortSleep},
		"idle under local hours":        {team, running, "dev", 40, 5, evaluate.ReasonShortSleep},
		"what needs it is idle":         {needed, running, "qa", 40, 5, evaluate.ReasonShortSleep},
		"idle for its cycle":            {list{own}, running, "dev", 45, 0, decide.ReasonIdle},
		"never timed":                   {list{own}, untimed, "dev", 45, 15, evaluate.ReasonShortSleep},
		"stopped already":               {list{own}, stopped, "dev", 31, 0, decide.ReasonIdle},
		"another namespace is idle":     {list{own, "schedule qa {onDemand: {}, workloads: {namespaces: [qa]}}", "down qa/tests"}, running, "qa", 31, 0, decide.ReasonIdle},
		"put to sleep by a person":      {list{own, "override dev/o {state: Asleep}"}, running, "dev", 31, 0, decide.ReasonIdle},
	} {
		company := new(company).add(t, append(c.lines, "down dev/web")...)
		company.inputs.Use = map[string]decide.Use{c.used: {Last: now.Add(-time.Duration(c.ago) * time.Minute)}}
		s := company.with(c.database, now, nil)
		if verdict := s.Database(orders); verdict.Reason != c.want || verdict.Asleep != (c.want == decide.ReasonIdle) {
			t.Errorf("%s: have %+v, want %s", name, verdict, c.want)
		}
		if want, until := now.Add(time.Duration(c.left)*time.Minute), s.Database(orders).Until; c.left > 0 && (!until.Equal(want) || s.Next.IsZero() || s.Next.After(want)) {
			t.Errorf("%s: it stays up until %s, and the next evaluation is at %s; want %s", name, until, s.Next, want)
		}
	}
}

func TestTheLeadIsLearntFromADatabasesStart(t *testing.T) {
	g, c := gomega.NewWithT(t), new(company).add(t, withDatabase+", wakeAhead: auto}", "down dev/web")
	start := wednesday(31).Add(-20 * time.Minute)
	s := c.with(ordersIn(v1alpha1.PhaseAsleep), start.Add(-time.Second), nil)
	g.Expect(s.Database(orders).Asleep).To(gomega.BeTrue())
	s = c.with(ordersIn(v1alpha1.PhaseAsleep), start, s)
	g.Expect(s.Database(orders).Asleep).To(gomega.BeFalse(), "the first lead has room for a database")
	s = c.with(ordersIn(v1alpha1.PhaseAwake), start.Add(22*time.Minute), s)
	c.objects = new(company).add(t, "up dev/web").objects
	s = c.with(ordersIn(v1alpha1.PhaseAwake), start.Add(24*time.Minute), s)

	wake := s.ScheduleProgress("nights").TimedWake()
	g.Expect(wake.Steps).To(gomega.ContainElement(v1alpha1.WakeStepTime{Name: v1alpha1.WakeStepDatabases, ReadyAfter: "22m0s"}))
	_, lead := s.Config.Named("nights").Learn(nil, wake, s.Time)
	g.Expect(lead).To(gomega.Equal("42m5s"), "24 minutes, and three quarters more")
}

func TestADatabaseStopsAfterTheLastPod(t *testing.T) {
	g, c := gomega.NewWithT(t), new(company).add(t, withDatabase+"}", "up dev/web")
	blocked := func() string {
		return c.with(ordersIn(v1alpha1.PhaseAwake), wednesday(22), nil).Database(orders).Blocked
	}
	g.Expect(blocked()).NotTo(gomega.BeEmpty())
	pods := c.objects[0].Pods
	c.objects = new(company).add(t, "down dev/web").objects
	g.Expect(blocked()).To(gomega.BeEmpty())
	c.objects[0].Pods = pods
	g.Expect(blocked()).NotTo(gomega.BeEmpty(), "it was written, but its pods still run")
}

func TestWorkloadsWaitForTheirDatabase(t *testing.T) {
	g, morning := gomega.NewWithT(t), wednesday(31)
	c := new(company).add(t, withDatabase+", wakeOrder: [{selector: {matchLabels: {app: api}}, timeout: 2m}]}", "down dev/api", "down dev/web",
		`schedule qa {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [qa]}, needs: [{namespace: dev}]}`, "down qa/tests")
	waitFor := func(s *evaluate.Evaluation, what string) string {
		return those(s, func(plan evaluate.Plan) bool { return plan.Waiting != "" && strings.Contains(plan.Waiting, what) })
	}
	starting := ordersIn(v1alpha1.PhaseWaking)
	first := c.with(starting, morning, nil)
	g.Expect(waitFor(first, "database dev-orders")).To(gomega.Equal("api web"))

	later := c.with(starting, morning.Add(12*time.Minute), first)
	g.Expect(waitFor(later, "")).To(gomega.Equal("api tests web"), "a need's timeout does not run meanwhile")
	available := c.with(ordersIn(v1alpha1.PhaseAwake), morning.Add(15*time.Minute), later)
	g.Expect(waitFor(available, "")).To(gomega.Equal("tests web"), "nor does that of wakeOrder")
	g.Expect(available.ScheduleProgress("nights").WakeStartedAt).To(gomega.Equal(morning))
	g.Expect(waitFor(c.with(ordersIn(v1alpha1.PhaseAwake), morning.Add(20*time.Minute), available), "")).To(gomega.BeEmpty())

	g.Expect(waitFor(c.with(starting, morning.Add(30*time.Minute), later), "database")).To(gomega.BeEmpty(), "the time is up")
	starting.Problem = &v1alpha1.Problem{}
	g.Expect(waitFor(c.with(starting, morning.Add(time.Minute), first), "database")).To(gomega.BeEmpty(), "its start has failed")

	c.inputs.Schedules[0].Status.Databases = []v1alpha1.DatabaseStatus{ordersIn(v1alpha1.PhaseAsleep).Status}
	g.Expect(waitFor(c.at(morning), "database")).To(gomega.Equal("api web"), "after a restart, status stands in for the records")
}

func TestADryRunCountsItsDatabases(t *testing.T) {
	g := gomega.NewWithT(t)
	scheduleProgress := new(company).add(t, withDatabase+", dryRun: true}", "up dev/web").with(ordersIn(v1alpha1.PhaseAwake), wednesday(22), nil).ScheduleProgress("nights")
	g.Expect(scheduleProgress.Databases).To(gomega.Equal([]v1alpha1.DatabaseStatus{{DatabaseRef: orders, Phase: v1alpha1.PhaseAsleep}}))
	g.Expect(scheduleProgress.Asleep.Databases).To(gomega.Equal(map[string]int32{"db.small": 1}))
}
