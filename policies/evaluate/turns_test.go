package evaluate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

const dbFirst = `schedule s {onDemand: {}, windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-*, shared]},` +
	` wakeOrder: [{selector: {matchLabels: {app: db}}, timeout: 2m}]}`

// withReadyPods says how many of a workload's two pods are ready.
func (c *company) withReadyPods(name string, ready int64) *company {
	o := c.objects[slices.IndexFunc(c.objects, func(o *sleeprule.Object) bool { return o.Namespace+"/"+o.Name == name })]
	o.Ready, o.Pods.Ready = ready == 2, ready
	return c
}

// after is the evaluation that follows another, which may be nil.
func (c *company) after(previous *evaluate.Evaluation, now time.Time) *evaluate.Evaluation {
	fresh := c.at(now)
	return evaluate.Evaluate(evaluate.Inputs{Config: fresh.Config, Workloads: fresh.Workloads, Previous: previous}, now)
}

func waitOfFirst(s *evaluate.Evaluation) string { return s.Plan(s.Workloads[0], s.Time).Waiting }

func TestAWakeWaitsOnlyForWhatIsItsOwn(t *testing.T) {
	const hold, others, own = "override dev-a/o {state: Awake}", "Deployment/dev-b/db to be ready", "Deployment/dev-a/db to be ready"
	for name, test := range map[string]struct {
		objects []string
		used    bool
		hour    int
		want    string
	}{
		"a hold":                 {objects: []string{hold}, hour: 22},
		"a request":              {used: true, hour: 22},
		"a team's keepAwake":     {objects: []string{`local dev-a/h {keepAwake: [{from: "22:00", until: "23:00"}]}`}, hour: 22},
		"a need":                 {objects: []string{"local dev-b/h {needs: [{namespace: dev-a}]}"}, hour: 22},
		"a hold's need at dawn":  {objects: []string{"local dev-b/h {needs: [{namespace: dev-a}]}"}, hour: 7},
		"a hold with a step":     {objects: []string{hold, "down dev-a/db"}, hour: 22, want: own},
		"a request with a step":  {objects: []string{"down dev-a/db"}, used: true, hour: 22, want: own},
		"the schedule's morning": {hour: 7, want: others},
		"a hold of the schedule": {objects: []string{"override turndown/o {state: Awake, schedule: s}"}, hour: 22, want: others},
	} {
		c := new(company).add(t, dbFirst, "down dev-a/web").add(t, test.objects...).add(t, "up dev-b/db", "override dev-b/o {state: Awake}")
		c.withReadyPods("dev-b/db", 0)
		if test.used {
			c.inputs.Use = map[string]decide.Use{"dev-a": {Last: wednesday(test.hour)}}
		}
		s := c.at(wednesday(test.hour))
		if plan := s.Plan(s.Workloads[0], s.Time); plan.Step.Action != sleeprule.Wake || plan.Waiting != test.want {
			t.Errorf("%s: action %d waits for %q, want a wake that waits for %q", name, plan.Step.Action, plan.Waiting, test.want)
		}
	}
}

func TestATimeoutCountsFromItsOwnNamespacesFirstRequest(t *testing.T) {
	for name, objects := range map[string][]string{
		"a step": {"up dev-a/db"},
		"a need": {"up dev-a/cache", "local dev-a/h {needs: [{namespace: shared, timeout: 2m}]}", "up shared/cache"},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			c := new(company).add(t, dbFirst, "down dev-a/web").add(t, objects...)
			last := c.objects[len(c.objects)-1]
			c.withReadyPods(last.Namespace+"/"+last.Name, 0)
			// Another team's wake began long ago, and has never ended.
			c.add(t, "down dev-b/web", "override dev-b/o {state: Awake}")
			s, first := c.at(wednesday(21)), wednesday(22)
			for elapsed := time.Duration(0); elapsed <= 2*time.Minute; elapsed += 30 * time.Second {
				c.inputs.Use = map[string]decide.Use{"dev-a": {Last: first.Add(elapsed)}}
				if s = c.after(s, first.Add(elapsed)); elapsed < 2*time.Minute {
					g.Expect(waitOfFirst(s)).NotTo(gomega.BeEmpty(), "after %s", elapsed)
					g.Expect(s.Next).To(gomega.Equal(first.Add(2 * time.Minute)))
				}
			}
			g.Expect(waitOfFirst(s)).To(gomega.BeEmpty())
			c.inputs.Schedules[0].Status.WakeStartedAt = &metav1.Time{Time: first}
			g.Expect(waitOfFirst(c.after(nil, s.Time))).To(gomega.BeEmpty(), "after a restart")
		})
	}
}

func TestANeedIsMetByOneReadyPodOfEachWorkload(t *testing.T) {
	for _, test := range []struct {
		db, cache int64
		met       bool
	}{{2, 2, true}, {1, 1, true}, {2, 0, false}, {0, 1, false}} {
		c := new(company).add(t, nights, "local dev-a/h {needs: [{namespace: shared}]}", "override dev-a/o {state: Awake}").
			add(t, "down dev-a/web", "up shared/db", "up shared/cache")
		s := c.withReadyPods("shared/db", test.db).withReadyPods("shared/cache", test.cache).at(wednesday(22))
		pending := slices.ContainsFunc(s.Tracker().Progress(s.Config.Overrides[0]).Needs, func(step evaluate.Step) bool {
			return step.Cause != ""
		})
		if waiting := waitOfFirst(s); (waiting == "") != test.met || pending == test.met {
			t.Errorf("%+v: it waits for %q, and the hold counts a need as pending: %t", test, waiting, pending)
		}
	}
}

func TestNoWarningBeforeUseCouldHaveBeenSeen(t *testing.T) {
	for onDemand, want := range map[string]time.Duration{
		"":                            25 * time.Minute,
		"activity: {preset: traefik}": 15 * time.Minute,
		"activity: {preset: none}":    10 * time.Minute,
		"wakeOn: [Deploy]":            10 * time.Minute,
	} {
		c := new(company).add(t, "up dev-a/web", `schedule s {onDemand: {`+onDemand+`}, workloads: {namespaces: [dev-a]},`+
			` hooks: [{name: h, at: BeforeSleep, before: 20m, url: "http://h"}]}`)
		used := wednesday(12)
		c.inputs.Use = map[string]decide.Use{"dev-a": {Last: used}}
		round := func(now time.Time) (r *hooks.Round) {
			s := c.at(now)
			for _, hook := range s.Config.MessageHooks() {
				r = hooks.Messages(hook.Hook, nil, s.Audience(hook, now), "", now)
			}
			return r
		}
		early, due := round(used.Add(want-time.Second)), round(used.Add(want))
		if len(early.Due) != 0 || !early.Next.Equal(used.Add(want)) || len(due.Due) != 1 {
			t.Errorf("{%s}: %d warnings just before %s, with a next look at %s, and %d then",
				onDemand, len(early.Due), want, early.Next, len(due.Due))
		}
	}
}
