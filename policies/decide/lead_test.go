package decide

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

func storedWakes(t *testing.T) *v1alpha1.TurndownSchedule {
	t.Helper()
	text, err := os.ReadFile("testdata/wakes-v1alpha1/schedule.yaml")
	if err != nil {
		t.Fatal(err)
	}
	source := &v1alpha1.TurndownSchedule{}
	if err := yaml.UnmarshalStrict(text, source); err != nil {
		t.Fatal(err)
	}
	return source
}

func onWednesday(hour, minute int) time.Time {
	return time.Date(2027, time.January, 6, hour, minute, 0, 0, time.UTC)
}

func TestStoredWakesGiveTheStoredLead(t *testing.T) {
	source := storedWakes(t)
	cfg := NewConfig(Inputs{Schedules: []*v1alpha1.TurndownSchedule{source}, Namespaces: []target.Namespace{{Name: "dev"}}})
	if wakes, lead := cfg.Named("nights").Learn(source.Status.Wakes, nil, onWednesday(12, 0)); len(wakes) != 3 || lead != "18m5s" {
		t.Errorf("%d wakes give %s", len(wakes), lead)
	}
	summary := &v1alpha1.TurndownSummary{ObjectMeta: metav1.ObjectMeta{Namespace: "dev"}, Inputs: cfg.Narrow("dev", onWednesday(3, 0))}
	for reader, w := range map[string]*Config{"the controller": cfg, "a team": NewConfig(InputsOf(summary))} {
		if got := w.Namespace("dev", onWednesday(3, 0)).Until.Format(time.TimeOnly); got != "06:41:55" {
			t.Errorf("for %s, the wake starts at %s", reader, got)
		}
	}
}

func TestTheLeadInForce(t *testing.T) {
	for _, c := range []struct{ spec, status, want string }{
		{"auto", "", "10m0s"},
		{"Auto ", "90s", "1m30s"},
		{"auto", "9h", "1h0m0s"},
		{"auto", "-1m", "10m0s"},
		{"auto", "soon", "10m0s"},
		{"2m", "90s", "2m0s"},
		{"", "90s", "0s"},
		{"automatic", "", "neither auto nor a duration"},
		{"-1m", "", "neither auto nor a duration"},
	} {
		source := storedWakes(t)
		source.Spec.WakeAhead, source.Status.WakeAhead = c.spec, c.status
		if s, errs := CompileSchedule(source); s == nil && !strings.Contains(errs[0].Error(), c.want) {
			t.Errorf("%+v: %v", c, errs)
		} else if s != nil && s.Lead().String() != c.want {
			t.Errorf("%+v: the lead is %s", c, s.Lead())
		}
	}
}

func TestWhatIsLearnt(t *testing.T) {
	// wake takes pairs of a step's name and when it was over.
	wake := func(took string, steps ...string) []v1alpha1.Wake {
		w := v1alpha1.Wake{Took: took}
		for pair := range slices.Chunk(steps, 2) {
			w.Steps = append(w.Steps, v1alpha1.WakeStepTime{Name: pair[0], ReadyAfter: pair[1]})
		}
		return []v1alpha1.Wake{w}
	}
	usual := func(count int) []v1alpha1.Wake { return slices.Repeat(wake("4m"), count) }
	schedule, _ := CompileSchedule(storedWakes(t))
	for _, c := range []struct {
		name  string
		wakes []v1alpha1.Wake
		want  string
	}{
		{"none", nil, "10m0s"},
		{"one", usual(1), "7m5s"},
		{"twenty", usual(20), "5m10s"},
		{"a slow one among few", slices.Concat(wake("8m"), usual(4)), "10m50s"},
		{"a slow one among many", slices.Concat(wake("30m"), usual(19)), "5m10s"},
		{"two slow ones", slices.Concat(wake("8m"), wake("8m"), usual(18)), "10m15s"},
		{"the latest is slow", slices.Concat(usual(19), wake("8m")), "10m15s"},
		{"slow ones long ago", slices.Concat(wake("8m"), wake("8m"), usual(20)), "5m10s"},
		{"past the cap", wake("90m"), "1h0m0s"},
		{"one that was given up", append(usual(1), v1alpha1.Wake{Took: "2h", GivenUp: true}), "7m5s"},
		{"unreadable ones", slices.Concat(wake("soon"), wake("-1m"), usual(1)), "7m5s"},
		{"each found the other's step done", slices.Concat(wake("4m", "nodePools", "4m"), wake("2m", "workloads", "2m")), "9m5s"},
		{"pools and databases start together", slices.Concat(wake("4m", "nodePools", "4m"), wake("2m", "databases", "2m")), "6m5s"},
	} {
		if _, got := schedule.Learn(c.wakes, nil, onWednesday(12, 0)); got != c.want {
			t.Errorf("%s: the lead is %s, want %s", c.name, got, c.want)
		}
	}
	if _, got := schedule.Learn(usual(20), nil, onWednesday(6, 59)); got != "18m5s" {
		t.Errorf("ahead of the wake time, the lead has become %s", got)
	}
}
