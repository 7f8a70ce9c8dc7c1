package evaluate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

var (
	night   = time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC)
	morning = time.Date(2027, 1, 5, 7, 0, 0, 0, time.UTC)
)

func cfg(t testing.TB, schedule string, overrides ...*v1alpha1.TurndownOverride) *decide.Config {
	source := &v1alpha1.TurndownSchedule{}
	text := `{metadata: {name: nights}, spec: {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev]}, nodePools: [{name: "*"}]` + schedule + "}"
	if err := yaml.UnmarshalStrict([]byte(text), source); err != nil {
		t.Fatal(err)
	}
	return decide.NewConfig(decide.Inputs{Schedules: []*v1alpha1.TurndownSchedule{source}, Overrides: overrides, Namespaces: []target.Namespace{{Name: "dev"}}})
}

// workload is at one replica that is not ready, or asleep.
func workload(t testing.TB, kind string, asleep bool, nodeSelector string) Workload {
	obj := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {namespace: dev, name: x}, spec: {replicas: 1, template: {spec: {nodeSelector: {%s}}}}}", kind, nodeSelector)
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	rule := sleeprule.Find(sleeprule.Builtin(), obj.GroupVersionKind().GroupKind())
	if asleep {
		obj.Object["spec"].(map[string]any)["replicas"] = int64(0)
		obj.SetAnnotations(map[string]string{v1alpha1.SavedAnnotation: sleeprule.Adopt(rule, "1")})
	}
	object, err := sleeprule.Read(rule, obj)
	if err != nil {
		t.Fatal(err)
	}
	return Workload{Object: object}
}

func pool(name string, phase v1alpha1.Phase, problem *v1alpha1.Problem) Pool {
	return Pool{Status: v1alpha1.NodePoolStatus{Name: name, Provider: "gke", Phase: phase}, Template: placement.Template{Labels: map[string]string{"pool": name}}, Problem: problem}
}

func TestAWorkloadWaitsOnlyForAPoolThatItNeeds(t *testing.T) {
	slow, fast := pool("slow", v1alpha1.PhaseWaking, nil), pool("fast", v1alpha1.PhaseAwake, nil)
	for _, c := range []struct {
		name, nodeSelector string
		pools              []Pool
		after              time.Duration
		want               string
	}{
		{"its only pool", "", []Pool{slow}, 0, "node pool slow"},
		{"a pool whose wake has not begun", "", []Pool{pool("slow", v1alpha1.PhaseAsleep, nil)}, 0, "node pool slow"},
		{"another pool is up", "", []Pool{slow, fast}, 0, ""},
		{"it is pinned to the slow one", "pool: slow", []Pool{slow, fast}, 0, "node pool slow"},
		{"it is pinned elsewhere", "pool: system", []Pool{slow}, 0, ""},
		{"the pool has failed", "", []Pool{pool("slow", v1alpha1.PhaseWaking, &v1alpha1.Problem{})}, 0, ""},
		{"the time is up", "", []Pool{slow}, poolTimeout, ""},
	} {
		web := workload(t, "Deployment", true, c.nodeSelector)
		in := Inputs{Config: cfg(t, "}"), Workloads: []Workload{web}, Pools: &Pools{Pools: c.pools}}
		in.Previous = Evaluate(in, morning)
		if got := Evaluate(in, morning.Add(c.after)).Plan(web, morning).Waiting; got != c.want {
			t.Errorf("%s: it waits for %q, want %q", c.name, got, c.want)
		}
	}
}

func TestARestartDoesNotRenewATimeout(t *testing.T) {
	w := cfg(t, `, wakeOrder: [{kinds: [StatefulSet], timeout: 2m}]}, status: {wakeStartedAt: "2027-01-05T07:00:00Z"}`)
	web := workload(t, "Deployment", true, "")
	in := Inputs{Config: w, Workloads: []Workload{workload(t, "StatefulSet", false, ""), web}}
	early := Evaluate(in, morning.Add(time.Minute))
	if early.Plan(web, morning).Waiting == "" || !early.Next.Equal(morning.Add(2*time.Minute)) {
		t.Errorf("after a minute, the write may start or the next look is at %s", early.Next)
	}
	if waiting := Evaluate(in, morning.Add(2*time.Minute)).Plan(web, morning).Waiting; waiting != "" {
		t.Errorf("after the timeout, it waits for %s", waiting)
	}
}

func TestPoolsSleepLastAndStayUpForHeldWorkloads(t *testing.T) {
	late := &v1alpha1.TurndownOverride{Spec: v1alpha1.OverrideSpec{State: v1alpha1.OverrideAwake, Until: "2027-01-04T23:00:00Z"}}
	late.Namespace = "dev"
	failing := workload(t, "Deployment", false, "")
	failing.Failure = &v1alpha1.Problem{}
	for _, c := range []struct {
		name            string
		cfg             *decide.Config
		workload        Workload
		asleep, blocked bool
	}{
		{"workloads are asleep", cfg(t, "}"), workload(t, "Deployment", true, ""), true, false},
		{"one is on its way", cfg(t, "}"), workload(t, "Deployment", false, ""), true, true},
		{"one cannot sleep", cfg(t, "}"), failing, true, false},
		{"one is held awake", cfg(t, "}", late), workload(t, "Deployment", false, ""), false, false},
	} {
		got := Evaluate(Inputs{Config: c.cfg, Workloads: []Workload{c.workload}}, night).Pool("gke", "general")
		if got.Asleep != c.asleep || (got.Blocked != "") != c.blocked {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func BenchmarkEvaluate20000(b *testing.B) {
	in := Inputs{Config: cfg(b, "}"), Workloads: slices.Repeat([]Workload{workload(b, "Deployment", true, "")}, 20_000)}
	for b.Loop() {
		Evaluate(in, night)
	}
}
