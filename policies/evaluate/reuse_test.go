package evaluate_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// changing is a company in which one thing changes at a time.
type changing struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	// parts has each object as a company of its own, by kind and name.
	parts   map[string]*company
	failing sets.Set[string]
	labels  map[string]string
	use     map[string]decide.Use
	in      evaluate.Inputs
}

var (
	changingNamespaces = []string{"dev-a", "dev-b", "dev-c", "prod", "shared"}
	clusterSpecs       = []string{
		`windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-*, shared]}, nodePools: [{name: "*"}], wakeOrder: [{selector: {matchLabels: {app: db}}, timeout: 20s}]`,
		`windows: [{sleep: "20:01", wake: "20:03"}], workloads: {namespaces: [dev-a, prod]}, ` + needsCache,
		`windows: [{sleep: "19:00", wake: "20:02"}], workloads: {namespaceSelector: {matchLabels: {tier: dev}}}, hooks: [{name: h, at: BeforeSleep, format: slack, url: "https://chat.example"}]`,
		`windows: [{sleep: "19:00", wake: "23:00"}], workloads: {namespaces: [prod, dev-b]}, dryRun: true, nodePools: [{name: "*"}], ` + needsDB,
		`onDemand: {idleAfter: 40s}, workloads: {namespaces: [dev-c]}, ` + needsDB,
	}
	localSpecs = []string{
		lateHours, needsDB, lateHours + ", " + needsDB, onlyDB + ", " + needsCache, `needs: [{namespace: dev-a}]`,
		`keepAwake: [{from: "20:02", until: "20:04"}], needs: [{namespace: shared}]`, `timeZone: Mars, ` + needsDB, `dryRun: true, ` + lateHours,
	}
	policySpecs   = []string{`protect: {namespaces: [dev-b]}`, `maxOverride: 1m`, `localSchedules: {mayNeed: [dev-*]}`, `requireAwake: [{from: "20:03", until: "20:05", namespaces: [dev-a]}]`}
	overrideSpecs = []string{"state: Awake", "state: Asleep", "state: Awake, workloads: {names: [web]}", "state: Asleep, workloads: {names: [db]}"}
)

func (c *changing) one(of ...string) string { return of[c.random.IntN(len(of))] }

// put adds or replaces an object. Now and then it deletes it instead.
func (c *changing) put(key, line string) *company {
	part := (&company{}).add(c.t, line)
	if c.parts[key] = part; c.random.IntN(4) == 0 {
		delete(c.parts, key)
	}
	return part
}

func (c *changing) putWorkload(name string) {
	object := c.put(name, c.one("up ", "down ")+name).objects[0]
	if c.random.IntN(3) == 0 {
		object.Ready, object.Pods.Running = false, 1
	}
	if c.failing.Delete(object.String()); c.random.IntN(8) == 0 {
		c.failing.Insert(object.String())
	}
}

func (c *changing) putOverride(name, spec string) {
	override := c.put("override "+name, "override "+name+" {"+spec+"}").inputs.Overrides[0]
	override.CreationTimestamp.Time = c.now
	override.Spec.Until = c.now.Add(time.Duration(c.random.IntN(200)) * time.Second).Format(time.RFC3339)
}

func (c *changing) change() {
	namespace := c.one(changingNamespaces...)
	switch c.random.IntN(20) {
	case 0, 1:
		name := c.one("s1", "s2", "s3")
		c.put(name, "schedule "+name+" {"+c.one(clusterSpecs...)+"}")
	case 2, 3:
		c.put("local "+namespace, "local "+namespace+"/h {"+c.one(localSpecs...)+"}")
	case 4:
		c.put("policy", "policy p {"+c.one(policySpecs...)+"}")
	case 5, 6:
		c.putOverride(namespace+"/o", c.one(overrideSpecs...))
	case 7:
		c.putOverride("turndown/o", c.one("state: Asleep, schedule: s1", "state: Awake, schedule: s2", `state: Awake, schedule: "*"`, "state: Asleep, schedule: dev-a/h"))
	case 8:
		c.labels[namespace] = c.one("dev", "other", "terminating")
	case 9:
		c.use = map[string]decide.Use{"dev-c": {Last: c.now, Unknown: c.one("", "", "no answer")}}
	case 10:
		c.in.Wakers = &evaluate.Wakers{Cleared: sets.New(target.Ref{Kind: sleeprule.Builtin()[0].Kind, Namespace: "dev-c", Name: c.one("web", "db")})}
	case 11:
		if c.in.Listing = nil; c.random.IntN(4) == 0 {
			c.in.Listing = append(c.in.Listing, sleeprule.StatefulSet)
		}
	case 12, 13, 14, 15:
		c.putWorkload(namespace + "/" + c.one("web", "db", "cache"))
	}
	c.now = c.now.Add(time.Duration(c.random.IntN(8)) * time.Second)
}

var refused = &v1alpha1.Problem{Object: "Deployment/some/where", Message: "refused"}

func (c *changing) inputs() (cfg decide.Inputs, in evaluate.Inputs) {
	cfg, in = decide.Inputs{SystemNamespace: "turndown", Use: c.use}, c.in
	for _, name := range changingNamespaces {
		cfg.Namespaces = append(cfg.Namespaces, target.Namespace{Name: name, Labels: map[string]string{"tier": c.labels[name]}, Terminating: c.labels[name] == "terminating"})
	}
	for _, key := range slices.Sorted(maps.Keys(c.parts)) {
		part := c.parts[key]
		cfg.Schedules, cfg.Policies = append(cfg.Schedules, part.inputs.Schedules...), append(cfg.Policies, part.inputs.Policies...)
		cfg.Overrides = append(cfg.Overrides, part.inputs.Overrides...)
		for _, object := range part.objects {
			w := evaluate.Workload{Object: object}
			if c.failing.Has(object.String()) {
				w.Failure = refused
			}
			in.Workloads = append(in.Workloads, w)
		}
	}
	return cfg, in
}

// told is all that controllers can learn from an evaluation.
func told(s *evaluate.Evaluation) (lines []string) {
	add := func(values ...any) { lines = append(lines, fmt.Sprintf("%+v", values)) }
	add("next", s.Next, "settled", s.Settled())
	for _, due := range s.Due {
		add("due", due.Ref, due.Action, due.HeldBack)
	}
	for _, w := range s.Workloads {
		plan := s.Plan(w, s.Time)
		add(w.Ref, plan.Verdict.Message, plan.Verdict.Until, plan.Step.Action, plan.Waiting, s.Recovering(w.Object))
	}
	for _, schedule := range s.Config.Schedules {
		t, verdict := s.ScheduleProgress(schedule.Name), s.Schedule(schedule)
		add(schedule.Name, verdict.Asleep, verdict.Message, t.Counts, t.Asleep, t.AsleepIn, t.KeptAwake, t.Pools, t.Problems, t.WakeStartedAt, t.LastWake, fmt.Sprint(t.TimedWake()))
	}
	pool := s.Pool("gke", "general")
	add("pool", pool.Asleep, pool.Blocked, pool.Message)
	for _, w := range s.OnDemand()["dev-c"] {
		add("on demand", w.Ref, w.Verdict.Message)
	}
	summarizer := s.Summarizer()
	for _, namespace := range changingNamespaces {
		add(summaryOf(summarizer, namespace))
	}
	for _, hook := range s.Config.MessageHooks() {
		for _, n := range s.Audience(hook, s.Time).Namespaces {
			add("audience", n.Name, n.Awake, n.Asleep, n.Unready, n.Sleeps, n.Wake, n.Causes())
		}
	}
	return lines
}

func summaryOf(summarizer *evaluate.Summarizer, namespace string) string {
	summary, wanted := summarizer.Of(namespace)
	text, err := json.Marshal(summary)
	return fmt.Sprint(string(text), wanted, err)
}

// What a config key stands for must be the same whenever the config key is.
func answersOf(cfg *decide.Config, schedule *decide.Schedule, at time.Time) string {
	verdict := cfg.Schedule(schedule, at)
	return fmt.Sprint(verdict.Asleep, verdict.Message, verdict.Until, cfg.PolicyConflicts(schedule, at))
}

func TestReusingResultsChangesNothing(t *testing.T) {
	heldBack := 0
	for seed := range uint64(8) {
		c := &changing{
			t: t, random: rand.New(rand.NewPCG(seed, 0)), now: wednesday(20).Add(-time.Minute),
			parts: map[string]*company{}, failing: sets.New[string](), labels: map[string]string{},
		}
		c.in.Pools = &evaluate.Pools{Pools: []evaluate.Pool{{Status: v1alpha1.NodePoolStatus{Name: "general", Provider: "gke", Phase: v1alpha1.PhaseAwake}}}}
		c.parts["s1"] = (&company{}).add(t, "schedule s1 {"+clusterSpecs[0]+"}")
		for _, namespace := range changingNamespaces {
			c.putWorkload(namespace + "/web")
			c.putWorkload(namespace + "/db")
		}
		cfg := decide.NewConfig(decide.Inputs{})
		var reusing, fresh *evaluate.Evaluation
		for step := range 150 {
			c.change()
			inputs, in := c.inputs()
			before, last := cfg, reusing
			cfg = cfg.Next(inputs)
			in.Config, in.Previous = cfg, reusing
			reusing = evaluate.Evaluate(in, c.now)
			// A config that is made from nothing has new config keys, so its evaluation can reuse nothing.
			in.Config, in.Previous = decide.NewConfig(inputs), fresh
			fresh = evaluate.Evaluate(in, c.now)
			if diff := cmp.Diff(told(fresh), told(reusing)); diff != "" {
				t.Fatalf("seed %d, step %d:\n%s", seed, step, diff)
			}
			for _, due := range reusing.Due {
				waiting := reusing.Plan(*due.Workload, c.now).Waiting
				if due.HeldBack && waiting == "" || !due.HeldBack && strings.HasPrefix(waiting, "its need of") {
					t.Fatalf("seed %d, step %d: %s waits for %q, and HeldBack is %t", seed, step, due.Ref, waiting, due.HeldBack)
				} else if due.HeldBack {
					heldBack++
				}
			}
			if own, exact := reusing.Pool("gke", "general").Until, fresh.Pool("gke", "general").Until; !exact.IsZero() && (own.After(exact) || !own.After(c.now)) {
				t.Fatalf("seed %d, step %d: the pool's verdict holds until %s, not %s", seed, step, exact, own)
			}
			if namespace := c.one(changingNamespaces...); last != nil {
				if a, b := last.Summarizer(), reusing.Summarizer(); a.Basis(namespace).Equal(b.Basis(namespace)) && summaryOf(a, namespace) != summaryOf(b, namespace) {
					t.Fatalf("seed %d, step %d: the summary of %s has changed, and its basis has not", seed, step, namespace)
				}
			}
			for _, schedule := range cfg.Schedules {
				if cfg.ScheduleConfigKey(schedule) == before.ScheduleConfigKey(schedule) && answersOf(cfg, schedule, c.now) != answersOf(before, schedule, c.now) {
					t.Fatalf("seed %d, step %d: %s has changed, and its key has not", seed, step, schedule.Name)
				}
			}
		}
	}
	if heldBack == 0 {
		t.Error("no wake was ever held back")
	}
}

// fleet has a local schedule in each namespace, which needs the namespace before it in chains of ten.
func fleet(t testing.TB, namespaces, each int) (decide.Inputs, []evaluate.Workload) {
	c := (&company{}).add(t, nights, "down dev-0/sample")
	sample := c.objects[0]
	c.inputs.Namespaces, c.inputs.SystemNamespace = nil, "turndown"
	var workloads []evaluate.Workload
	for i := range namespaces {
		name, spec := fmt.Sprintf("dev-%05d", i), lateHours
		if i%10 > 0 {
			spec += fmt.Sprintf(", needs: [{namespace: dev-%05d}]", i-1)
		}
		c.add(t, "local "+name+"/h {"+spec+"}")
		for j := range each {
			object := *sample
			object.Namespace, object.Name = name, fmt.Sprintf("app-%03d", j)
			workloads = append(workloads, evaluate.Workload{Object: &object})
		}
	}
	return c.inputs, workloads
}

func TestAChangeCostsWhatItTouches(t *testing.T) {
	// Allocations count the work, whatever else the machine is doing.
	costOfAHold := func(each int) float64 {
		inputs, workloads := fleet(t, 200, each)
		in := evaluate.Inputs{Config: decide.NewConfig(inputs), Workloads: workloads}
		in.Previous = evaluate.Evaluate(in, wednesday(2))
		inputs.Overrides = (&company{}).add(t, "override dev-00001/o {state: Awake}").inputs.Overrides
		return testing.AllocsPerRun(1, func() {
			in.Config = in.Previous.Config.Next(inputs)
			s := evaluate.Evaluate(in, wednesday(2))
			if awake := slices.DeleteFunc(slices.Clone(s.Due), func(due evaluate.Due) bool { return due.Action != sleeprule.Wake }); len(awake) != 2*each || !strings.HasSuffix(awake[0].Namespace, "00000") {
				t.Fatalf("%d wakes are due, not those of the hold and its need", len(awake))
			}
		})
	}
	if small, large := costOfAHold(1), costOfAHold(50); large > 2*small {
		t.Errorf("a hold costs %.0f allocations among 200 workloads, and %.0f among 10,000", small, large)
	}
}

func BenchmarkEvaluationOf100000(b *testing.B) {
	inputs, workloads := fleet(b, 5000, 20)
	in := evaluate.Inputs{Config: decide.NewConfig(inputs), Workloads: workloads}
	b.Run("whole", func(b *testing.B) {
		for b.Loop() {
			evaluate.Evaluate(in, wednesday(2))
		}
	})
	b.Run("after a hold", func(b *testing.B) {
		next := in
		next.Previous = evaluate.Evaluate(in, wednesday(2))
		inputs.Overrides = (&company{}).add(b, "override dev-00009/o {state: Awake}").inputs.Overrides
		for b.Loop() {
			next.Config = in.Config.Next(inputs)
			evaluate.Evaluate(next, wednesday(2))
		}
	})
}
