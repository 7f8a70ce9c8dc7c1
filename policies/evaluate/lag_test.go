package evaluate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

const savedThree = `annotations: {turndown.kubecost.com/saved: '{"version":1,"kind":"Deployment.apps","fields":[{"path":"/spec/replicas","was":3,"set":0}]}'}`

// fromYAML reads a workload named dev/x. rest follows its metadata.
func fromYAML(t *testing.T, apiVersion, kind, metadata, rest string) Workload {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {namespace: dev, name: x, generation: 2, %s}, %s}", apiVersion, kind, metadata, rest), obj); err != nil {
		t.Fatal(err)
	}
	object, err := sleeprule.Read(sleeprule.Find(sleeprule.Builtin(), obj.GroupVersionKind().GroupKind()), obj)
	if err != nil {
		t.Fatal(err)
	}
	return Workload{Object: object}
}

// summary has what is on its way, what is asleep, and each problem's reason, with a ? for a warning.
func summary(t *ScheduleProgress) string {
	text := fmt.Sprintf("pending %d, asleep %d", t.Counts.Pending, t.Counts.Asleep)
	for _, problem := range t.Problems {
		text += ", " + problem.Reason + map[bool]string{true: "?"}[problem.Warning]
	}
	return text
}

func TestPodsThatDoNotGoAreNamedInTime(t *testing.T) {
	const named = `problems: [{object: Deployment/dev/x, reason: StillRunning, message: m}]`
	for _, c := range []struct {
		name, status, scheduleStatus string
		after                        time.Duration
		want                         string
	}{
		{"no status", "", "", 0, "pending 0, asleep 1"},
		{"stopping", "observedGeneration: 2, replicas: 3", "", time.Minute, "pending 1, asleep 0"},
		{"never stopping", "observedGeneration: 2, replicas: 3", "", stopTimeout, "pending 0, asleep 0, StillRunning"},
		{"not seen yet", "observedGeneration: 1, replicas: 3", "", time.Second, "pending 1, asleep 0"},
		{"ignored", "observedGeneration: 1, replicas: 3", "", reactionTime, "pending 1, asleep 0, StillRunning?"},
		{"named before a restart", "observedGeneration: 2, replicas: 3", named, 0, "pending 0, asleep 0, StillRunning"},
	} {
		web := fromYAML(t, "apps/v1", "Deployment", savedThree, "spec: {replicas: 0}, status: {"+c.status+"}")
		in := Inputs{Config: cfg(t, "}, status: {"+c.scheduleStatus+"}"), Workloads: []Workload{web}}
		in.Previous = Evaluate(in, night)
		later := Evaluate(in, night.Add(c.after))
		if got := summary(later.ScheduleProgress("nights")); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		if strings.HasPrefix(c.want, "pending 1") && later.Next.After(night.Add(stopTimeout)) {
			t.Errorf("%s: the next look is at %s", c.name, later.Next)
		}
	}
}

func TestPodsThatDoNotComeBackAreNamedInTime(t *testing.T) {
	const order = ", wakeOrder: [{kinds: [Deployment], timeout: 1m}]}, status: {%s}"
	unready := fromYAML(t, "apps/v1", "Deployment", "", "spec: {replicas: 3}, status: {observedGeneration: 2, replicas: 3}")
	for _, c := range []struct {
		name, record, status string
		after                time.Duration
		want                 string
	}{
		{"on its way", savedThree, "", time.Second, "pending 1, asleep 0"},
		{"past its step's timeout", savedThree, "", time.Minute, "pending 1, asleep 0, NotReady"},
		{"past every timeout", savedThree, "", time.Hour, "pending 0, asleep 0, NotReady"},
		{"unready at dusk", strings.Replace(savedThree, `"fields"`, `"unready":true,"fields"`, 1), "", time.Second, "pending 0, asleep 0, NotReady?"},
		{"never put to sleep", "", "phase: Awake", time.Hour, "pending 0, asleep 0"},
		{"a restart in the wake", "", `phase: Waking, wakeStartedAt: "2027-01-05T06:58:00Z"`, 0, "pending 1, asleep 0, NotReady"},
		{"a restart before status told of the wake", "", "phase: Asleep", time.Second, "pending 1, asleep 0"},
		{"a restart after the wake", "", "phase: Awake, problems: [{object: Deployment/dev/x, reason: NotReady, message: m}]", 0, "pending 0, asleep 0, NotReady"},
	} {
		in := Inputs{Config: cfg(t, fmt.Sprintf(order, c.status)), Workloads: []Workload{unready}}
		if c.record != "" {
			in.Workloads = []Workload{fromYAML(t, "apps/v1", "Deployment", c.record, "spec: {replicas: 0}")}
		}
		in.Previous, in.Workloads = Evaluate(in, morning), []Workload{unready}
		if got := summary(Evaluate(in, morning.Add(c.after)).ScheduleProgress("nights")); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNoOperatorSleepsWhileStatefulSetsAreUnknown(t *testing.T) {
	db := fromYAML(t, "acid.zalan.do/v1", "postgresql", "", "spec: {numberOfInstances: 2}")
	w := cfg(t, "}")
	w.Schedules[0].Workloads.Kinds = []string{"postgresql"}
	in := Inputs{Config: w, Workloads: []Workload{db}}
	if action := Evaluate(in, night).Plan(db, night).Step.Action; action != sleeprule.Sleep {
		t.Fatalf("with every kind listed, the action is %d", action)
	}
	in.KindProblems = []KindProblem{{Rule: sleeprule.Find(sleeprule.Builtin(), sleeprule.StatefulSet), Message: "forbidden"}}
	s := Evaluate(in, night)
	if action, got := s.Plan(db, night).Step.Action, summary(s.ScheduleProgress("nights")); action != sleeprule.None || got != "pending 0, asleep 0, SleepBlocked" {
		t.Errorf("the action is %d, with %s", action, got)
	}
}
