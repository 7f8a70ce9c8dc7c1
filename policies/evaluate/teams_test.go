package evaluate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// company is a cluster written in short: one YAML mapping for each object.
type company struct {
	inputs  decide.Inputs
	objects []*sleeprule.Object
	running *placement.Cluster
}

func parse[T any](t testing.TB, text string) (parsed T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// add takes "KIND NAME SPEC", with the name as NAMESPACE/NAME for a namespaced kind.
func (c *company) add(t testing.TB, lines ...string) *company {
	t.Helper()
	for i, line := range lines {
		parts := strings.SplitN(line+" ", " ", 3)
		name := metav1.ObjectMeta{Name: parts[1], CreationTimestamp: metav1.NewTime(wednesday(0).Add(time.Duration(i) * time.Second))}
		if namespace, rest, ok := strings.Cut(parts[1], "/"); ok {
			name.Namespace, name.Name = namespace, rest
			c.inputs.Namespaces = append(c.inputs.Namespaces, target.Namespace{Name: namespace})
		}
		switch parts[0] {
		case "schedule":
			c.inputs.Schedules = append(c.inputs.Schedules, &v1alpha1.TurndownSchedule{ObjectMeta: name, Spec: parse[v1alpha1.ScheduleSpec](t, parts[2])})
		case "local":
			local := &v1alpha1.TurndownLocalSchedule{ObjectMeta: name, Spec: parse[v1alpha1.LocalScheduleSpec](t, parts[2])}
			c.inputs.Schedules = append(c.inputs.Schedules, local.AsSchedule())
		case "policy":
			c.inputs.Policies = append(c.inputs.Policies, &v1alpha1.TurndownPolicy{ObjectMeta: name, Spec: parse[v1alpha1.PolicySpec](t, parts[2])})
		case "override":
			override := &v1alpha1.TurndownOverride{ObjectMeta: name, Spec: parse[v1alpha1.OverrideSpec](t, parts[2])}
			override.Spec.Until = wednesday(48).Format(time.RFC3339)
			c.inputs.Overrides = append(c.inputs.Overrides, override)
		default: // "up" or "down", with more of the pod's spec
			name.Labels = map[string]string{"app": name.Name}
			deployment := &appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}}
			deployment.Spec.Template.Spec = parse[corev1.PodSpec](t, parts[2])
			deployment.Spec.Template.Spec.Containers = []corev1.Container{parse[corev1.Container](t, "{name: app, resources: {requests: {cpu: 100m}}}")}
			deployment.Status = appsv1.DeploymentStatus{Replicas: 2, ReadyReplicas: 2}
			if parts[0] == "down" {
				deployment.Spec.Replicas, deployment.Status = new(int32(0)), appsv1.DeploymentStatus{}
				deployment.Annotations = map[string]string{v1alpha1.SavedAnnotation: `{"version":1,"kind":"Deployment.apps","fields":[{"path":"/spec/replicas","was":2,"set":0}]}`}
			}
			object, err := sleeprule.Read(sleeprule.Builtin()[0], deployment)
			if err != nil || object.RecordErr != nil {
				t.Fatal(err, object.RecordErr)
			}
			object.Created = time.Time{}
			c.objects = append(c.objects, object)
		}
	}
	return c
}

func wednesday(hour int) time.Time { return time.Date(2027, time.January, 6, hour, 0, 0, 0, time.UTC) }

func (c *company) at(now time.Time, pools ...evaluate.Pool) *evaluate.Evaluation {
	c.inputs.SystemNamespace = "turndown"
	in := evaluate.Inputs{Config: decide.NewConfig(c.inputs), Pools: &evaluate.Pools{Pools: pools}, Cluster: c.running}
	for _, object := range c.objects {
		in.Workloads = append(in.Workloads, evaluate.Workload{Object: object})
	}
	return evaluate.Evaluate(in, now)
}

// those names the workloads for which a condition holds.
func those(s *evaluate.Evaluation, holds func(evaluate.Plan) bool) string {
	var names []string
	for _, w := range s.Workloads {
		if holds(s.Plan(w, s.Time)) {
			names = append(names, w.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func isAwake(plan evaluate.Plan) bool { return !plan.Verdict.Asleep }

const (
	nights     = `schedule nights {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-*, shared]}}`
	lateHours  = `windows: [{sleep: "23:00", wake: "10:00"}]`
	needsDB    = `needs: [{namespace: shared, selector: {matchLabels: {app: db}}}]`
	needsCache = `needs: [{namespace: shared, selector: {matchLabels: {app: cache}}}]`
	onlyDB     = `workloads: {names: [db]}`
)

func TestWhoIsAwake(t *testing.T) {
	for name, test := range map[string]struct {
		objects []string
		hour    int
		want    string
	}{
		"by the cluster's hours":               {nil, 22, "live"},
		"local hours keep a team up":           {[]string{"local dev-a/h {" + lateHours + "}"}, 22, "api live web"},
		"and let it sleep in":                  {[]string{"local dev-a/h {" + lateHours + "}"}, 8, "cache db live other"},
		"for what they select":                 {[]string{"local dev-a/h {workloads: {names: [web]}, " + lateHours + "}"}, 22, "live web"},
		"but not where no schedule selects":    {[]string{`local prod/h {windows: [{sleep: "20:00", wake: "07:00"}]}`}, 22, "live"},
		"unless a policy names the namespace":  {[]string{"policy p {localSchedules: {namespaces: [prod]}}", `local prod/h {windows: [{sleep: "20:00", wake: "07:00"}]}`}, 22, ""},
		"in place of the default":              {[]string{"policy p {localSchedules: {namespaces: [prod]}}", "local dev-a/h {" + lateHours + "}"}, 22, "live"},
		"an empty list allows none":            {[]string{"policy p {localSchedules: {namespaces: []}}", "local dev-a/h {" + lateHours + "}"}, 22, "live"},
		"the cluster's keepAwake still holds":  {[]string{`schedule k {keepAwake: [{from: "08:00", until: "09:00"}], workloads: {namespaces: [dev-a], names: [web]}}`, "local dev-a/h {" + lateHours + "}"}, 8, "cache db live other web"},
		"so does its exclude":                  {[]string{`schedule k {keepAwake: [{from: "12:00", until: "13:00"}], workloads: {namespaces: [dev-a], exclude: [{name: web}]}}`, "local dev-a/h {" + lateHours + "}"}, 8, "cache db live other web"},
		"and a protection":                     {[]string{"policy p {protect: {namespaces: [dev-a]}}", "local dev-a/h {" + lateHours + ", " + needsDB + "}"}, 2, "api live web"},
		"one without hours only adds":          {[]string{`local dev-a/h {keepAwake: [{from: "01:00", until: "03:00"}], ` + needsDB + "}"}, 2, "api db live web"},
		"and otherwise changes nothing":        {[]string{"local dev-a/h {" + needsDB + "}"}, 22, "live"},
		"an invalid one keeps all of it awake": {[]string{`local dev-a/h {timeZone: Mars, workloads: {names: [web]}, ` + needsDB + "}"}, 2, "api db live web"},
		"a need follows the team":              {[]string{"local dev-a/h {" + lateHours + ", " + needsDB + "}"}, 22, "api db live web"},
		"and what that needs":                  {[]string{"local dev-a/h {" + lateHours + ", " + needsDB + "}", "local shared/h {" + onlyDB + ", " + needsCache + "}"}, 22, "api cache db live web"},
		"if the policy allows it":              {[]string{"policy p {localSchedules: {mayNeed: [tools]}}", "local dev-a/h {" + lateHours + ", " + needsDB + "}"}, 22, "api live web"},
		"a cycle keeps nothing awake":          {[]string{"local dev-a/h {" + needsDB + "}", "local shared/h {needs: [{namespace: dev-a}]}"}, 22, "live"},
		"a hold wakes what is needed":          {[]string{"local dev-a/h {" + needsDB + "}", "override dev-a/o {state: Awake, workloads: {names: [web]}}"}, 22, "db live web"},
		"sleep does not reach another's need":  {[]string{"local dev-a/h {" + needsDB + "}", "override shared/o {state: Asleep}"}, 12, "api db live other web"},
		"but reaches the namespace's own":      {[]string{"local dev-a/h {needs: [{namespace: dev-a}]}", "override dev-a/o {state: Asleep, workloads: {names: [api]}}"}, 12, "cache db live other web"},
		"the newest that reaches it wins":      {[]string{"override dev-a/1 {state: Awake}", "override dev-a/2 {state: Asleep, workloads: {selector: {matchLabels: {app: api}}}}"}, 22, "live web"},
		"the brake outlasts all else":          {[]string{`override turndown/1 {state: Awake, schedule: "*"}`, "override dev-a/2 {state: Asleep}", "policy p {maxOverride: 1h}"}, 22, "api cache db live other web"},
		"only from the controller's namespace": {[]string{`override dev-a/1 {state: Awake, schedule: "*"}`}, 22, "live"},
		"a dry run neither sleeps":             {[]string{`schedule d {dryRun: true, windows: [{sleep: "11:00", wake: "13:00"}], workloads: {namespaces: ["*"]}}`}, 12, "api cache db live other web"},
		"nor keeps awake":                      {[]string{"local dev-a/h {dryRun: true, " + lateHours + ", " + needsDB + "}"}, 22, "live"},
		"nor makes room for local schedules":   {[]string{`schedule d {dryRun: true, ` + lateHours + `, workloads: {namespaces: [prod]}}`, "local prod/h {" + lateHours + "}"}, 2, "live"},
	} {
		c := new(company).add(t, nights, "up dev-a/web", "up dev-a/api", "up dev-b/other", "up shared/db", "up shared/cache", "up prod/live").add(t, test.objects...)
		if got := those(c.at(wednesday(test.hour)), isAwake); got != test.want {
			t.Errorf("%s: awake are %q, want %q", name, got, test.want)
		}
	}
}

func TestWhatIsNeededWakesFirstAndSleepsLast(t *testing.T) {
	chain := []string{nights, "local dev-a/h {" + needsDB + "}", "local shared/h {" + onlyDB + ", " + needsCache + "}"}
	cycle := []string{nights, "local dev-a/h {" + needsDB + "}", "local shared/h {" + needsDB + ", workloads: {names: [cache]}}", "local shared/i {" + onlyDB + ", " + needsCache + "}"}
	for name, test := range map[string]struct {
		schedules      []string
		web, db, cache string
		hour           int
		want           string
	}{
		"the end of the chain wakes": {chain, "down", "down", "down", 7, "cache"},
		"then the next":              {chain, "down", "down", "up", 7, "db"},
		"then the app":               {chain, "down", "up", "up", 7, "web"},
		"the app sleeps":             {chain, "up", "up", "up", 20, "web"},
		"then what it needs":         {chain, "down", "up", "up", 20, "db"},
		"a cycle wakes together":     {cycle, "down", "down", "down", 7, "cache db"},
	} {
		c := new(company).add(t, test.schedules...).add(t, test.web+" dev-a/web", test.db+" shared/db", test.cache+" shared/cache")
		going := func(plan evaluate.Plan) bool { return plan.Step.Action != sleeprule.None && plan.Waiting == "" }
		if got := those(c.at(wednesday(test.hour)), going); got != test.want {
			t.Errorf("%s: %q are written, want %q", name, got, test.want)
		}
	}
}

func TestAWaitForANeedRunsOut(t *testing.T) {
	g := gomega.NewWithT(t)
	first := new(company).add(t, nights, "local dev-a/h {needs: [{namespace: shared, timeout: 2m}]}", "down dev-a/web", "down shared/db").at(wednesday(7))
	g.Expect(first.Plan(first.Workloads[0], first.Time).Waiting).To(gomega.Equal("its need of namespace shared to be ready"))
	g.Expect(first.Next).To(gomega.Equal(wednesday(7).Add(2 * time.Minute)))
	later := evaluate.Evaluate(evaluate.Inputs{Config: first.Config, Workloads: first.Workloads, Previous: first}, first.Next)
	g.Expect(later.Plan(later.Workloads[0], later.Time).Waiting).To(gomega.BeEmpty())
}

// Namespace i has one workload. It is awake exactly if a path of needs leads to it from one that is held.
func TestNeedsAreReachability(t *testing.T) {
	for seed := range uint64(200) {
		random, c := rand.New(rand.NewPCG(seed, 0)), new(company).add(t, nights)
		const size = 8
		var edges [size][]int
		var want []string
		var visit func(int)
		visit = func(i int) {
			if name := strconv.Itoa(i); !slices.Contains(want, name) {
				want = append(want, name)
				for _, next := range edges[i] {
					visit(next)
				}
			}
		}
		for i := range size {
			edges[i] = random.Perm(size)[:1+random.IntN(2)]
			c.add(t, fmt.Sprintf("down dev-%d/%[1]d", i), fmt.Sprintf("local dev-%d/h {needs: [{namespace: dev-%d}, {namespace: dev-%d}]}", i, edges[i][0], edges[i][len(edges[i])-1]))
		}
		for _, held := range random.Perm(size)[:random.IntN(3)] {
			c.add(t, fmt.Sprintf("override dev-%d/o {state: Awake}", held))
			visit(held)
		}
		slices.Sort(want)
		s := c.at(wednesday(22))
		if got := those(s, isAwake); got != strings.Join(want, " ") {
			t.Fatalf("seed %d: awake are %q, want %q", seed, got, want)
		}
		if len(want) > 0 && those(s, func(plan evaluate.Plan) bool { return plan.Step.Action == sleeprule.Wake && plan.Waiting == "" }) == "" {
			t.Fatalf("seed %d: every wake waits for another", seed)
		}
	}
}

func TestAPoolStaysUpForWhatCouldRunOnIt(t *testing.T) {
	pool := evaluate.Pool{
		Status:   v1alpha1.NodePoolStatus{Name: "gpu", Provider: v1alpha1.ProviderGKE, Phase: v1alpha1.PhaseAwake},
		Template: placement.Template{Labels: map[string]string{"pool": "gpu"}, Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}},
	}
	const tolerates = "tolerations: [{key: gpu, operator: Exists}]"
	for pod, wantUp := range map[string]bool{
		"{}":                  false,
		"{" + tolerates + "}": true,
		"{nodeSelector: {pool: cpu}, " + tolerates + "}":                      false,
		"{nodeSelector: {disk: ssd}, " + tolerates + "}":                      false,
		"{nodeSelector: {topology.kubernetes.io/zone: a}, " + tolerates + "}": true,
	} {
		c := new(company).add(t, nights, `schedule pools {windows: [{sleep: "20:00", wake: "07:00"}], nodePools: [{name: gpu}]}`, "local dev-a/h {"+lateHours+"}", "up dev-a/web "+pod)
		if verdict := c.at(wednesday(22), pool).Pool(v1alpha1.ProviderGKE, "gpu"); verdict.Asleep == wantUp {
			t.Errorf("with the pod %s the pool's verdict is %s: %s", pod, verdict.Reason, verdict.Message)
		}
	}
}

func TestADryRunCountsOnlyWhatItWouldAdd(t *testing.T) {
	g := gomega.NewWithT(t)
	s := new(company).add(t, nights, "down dev-a/web", "up qa/web", "up vault/keys", "policy p {protect: {namespaces: [vault]}}",
		`schedule trial {dryRun: true, windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: ["*"]}, nodePools: [{name: qa, size: 1}]}`,
	).at(wednesday(22), evaluate.Pool{Status: v1alpha1.NodePoolStatus{Name: "qa", Phase: v1alpha1.PhaseAwake}, DryRun: &evaluate.Forecast{Nodes: map[string]int32{"large": 2}}})
	trial := s.ScheduleProgress("trial")
	g.Expect(trial.Counts).To(gomega.Equal(v1alpha1.WorkloadCounts{Selected: 2, Asleep: 2, Protected: 1}))
	g.Expect(trial.Asleep).To(gomega.Equal(v1alpha1.Capacity{Workloads: 1, MilliCPU: 200, Nodes: map[string]int32{"large": 2}}))
	g.Expect(trial.AsleepIn).To(gomega.Equal(map[string]v1alpha1.Capacity{"qa": {Workloads: 1, MilliCPU: 200}}))
	g.Expect(s.Pool("", "qa").Asleep).To(gomega.BeFalse())
	g.Expect(those(s, func(plan evaluate.Plan) bool { return plan.Step.Action == sleeprule.Sleep })).To(gomega.BeEmpty())
}

func TestANamespaceHasRoomForTwentyLocalSchedules(t *testing.T) {
	c := new(company).add(t, nights, "up dev-a/web", "up dev-b/other")
	for i := range 21 {
		c.add(t, fmt.Sprintf("local dev-a/%02d {%s}", i, lateHours))
	}
	g, s := gomega.NewWithT(t), c.at(wednesday(2))
	g.Expect(s.Config.Invalid).To(gomega.And(gomega.HaveLen(1), gomega.HaveKey("dev-a/20")))
	g.Expect(those(s, isAwake)).To(gomega.Equal("web"))
}

func TestWhatIsNeededIsAwaitedSinceTheLatestHold(t *testing.T) {
	c := new(company).add(t,
		"override dev-a/first {state: Awake}", "override dev-b/second {state: Awake}", "override dev-c/early {state: Asleep}",
		nights, "local dev-a/h {"+needsDB+"}", "local dev-b/h {"+needsDB+"}", "local shared/h {needs: [{namespace: shared}]}")
	first, second := wednesday(0), wednesday(0).Add(time.Second)
	g, cfg := gomega.NewWithT(t), c.at(wednesday(22)).Config
	g.Expect(cfg.Prioritized(wednesday(22))).To(gomega.Equal(map[string]time.Time{"dev-a": first, "dev-b": second, "shared": second}))
	g.Expect(cfg.Prioritized(wednesday(48))).To(gomega.BeEmpty(), "the holds have ended")
}
