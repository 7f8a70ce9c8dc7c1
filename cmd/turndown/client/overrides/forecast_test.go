package overrides_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

var now = time.Date(2027, time.January, 6, 22, 0, 0, 0, time.UTC)

const schedules = `
- metadata: {name: nights}
  spec: {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev, shared]}}
- metadata: {name: shop}
  spec:
    windows: [{sleep: "20:00", wake: "07:00"}]
    workloads: {namespaces: [shop]}
    needs: [{namespace: shared}, {namespace: dev, selector: {matchLabels: {app: db}}}]
`

// night is a cluster at 22:00, with wakes given as "NAMESPACE HOLDER HOURS [SCHEDULE]".
func night(t *testing.T, access inspect.Access, wakes ...string) inspect.View {
	in := decide.Inputs{SystemNamespace: "turndown"}
	harness.Check(t, yaml.UnmarshalStrict([]byte(schedules), &in.Schedules))
	var objects []*sleeprule.Object
	for _, namespace := range []string{"dev", "shared", "shop"} {
		in.Namespaces = append(in.Namespaces, target.Namespace{Name: namespace})
		for _, name := range []string{"db", "web"} {
			object, err := sleeprule.Read(sleeprule.Builtin()[0], harness.Deployment(namespace, name, 1))
			harness.Check(t, err)
			objects = append(objects, object)
		}
	}
	for _, wake := range wakes {
		fields := append(strings.Fields(wake), "")
		length, err := time.ParseDuration(fields[2])
		harness.Check(t, err)
		o := harness.Override(fields[0], fields[1], v1alpha1.OverrideAwake, now.Add(length))
		o.Spec.By, o.Spec.Schedule, o.Labels = fields[1], fields[3], map[string]string{"app.kubernetes.io/managed-by": "turndown-cli"}
		in.Overrides = append(in.Overrides, o)
	}
	return inspect.View{Evaluation: evaluate.EvaluateOnce(decide.NewConfig(in), objects, now), Access: access}
}

func TestASleepSaysWhatWillHappen(t *testing.T) {
	const nothing = "nothing goes to sleep for now "
	const needed = "what schedule shop needs here stays awake while namespace shop is (held by bob)"
	dev, shared := decide.Scope{Namespace: "dev"}, decide.Scope{Namespace: "shared"}
	for name, test := range map[string]struct {
		scope                  decide.Scope
		wake, notes, overrules string
	}{
		"all of it is needed":       {shared, "shop bob 1h", nothing + needed, ""},
		"some of it is needed":      {dev, "shop bob 1h", needed, ""},
		"its schedule is held":      {dev, "turndown bob 1h nights", "", "bob"},
		"another schedule is":       {decide.Scope{Namespace: "shop"}, "turndown bob 1h nights", "", ""},
		"the brake is on":           {dev, "turndown bob 1h *", nothing + "it stays awake for now", ""},
		"a schedule, under a hold":  {decide.Scope{Namespace: "turndown", Schedule: "nights"}, "dev bob 1h", "namespace dev follows", ""},
		"a schedule that is needed": {decide.Scope{Namespace: "turndown", Schedule: "nights"}, "shop bob 1h", needed, ""},
		"a colleague holds it here": {dev, "dev bob 1h", "", "bob"},
	} {
		request := overrides.Request{Scope: test.scope, State: v1alpha1.OverrideAsleep, Until: now.Add(time.Hour), By: "alice"}
		forecast, err := request.Foresee(night(t, inspect.Full, test.wake))
		harness.Check(t, err)
		notes, overrules := strings.Trim(fmt.Sprint(forecast.Notes), "[]"), ""
		for _, o := range forecast.Overrules {
			overrules += o.Holder
		}
		if !strings.HasPrefix(notes, test.notes) || strings.Contains(notes, "bob") != (test.notes != "") || overrules != test.overrules {
			t.Errorf("%s: the notes are %q, and it overrules %q", name, notes, overrules)
		}
	}
}

func TestASchedulesSleepNamesNoNeedThatSleepsWithIt(t *testing.T) {
	view := night(t, inspect.Full)
	for _, test := range []struct {
		namespaces []string
		notes      int
	}{{[]string{"shared"}, 2}, {[]string{"shared", "shop"}, 0}} {
		in := view.Config.Inputs
		in.Schedules[0].Spec.Workloads.Namespaces = test.namespaces
		in.Schedules[1].Spec.Windows[0].Sleep = "23:00"
		var objects []*sleeprule.Object
		for _, workload := range view.Workloads {
			objects = append(objects, workload.Object)
		}
		request := overrides.Request{Scope: decide.Scope{Namespace: "turndown", Schedule: "nights"}, State: v1alpha1.OverrideAsleep}
		request.Until = now.Add(time.Hour)
		forecast, err := request.Foresee(inspect.View{Evaluation: evaluate.EvaluateOnce(decide.NewConfig(in), objects, now)})
		if err != nil || len(forecast.Notes) != test.notes {
			t.Errorf("with %v in the schedule, the notes are %q: %v", test.namespaces, forecast.Notes, err)
		}
	}
}

func TestAWakeShortensNoneOfItsHoldersUnasked(t *testing.T) {
	for name, test := range map[string]struct {
		access      inspect.Access
		wake        string
		request     overrides.Request
		asked, want time.Duration
	}{
		"a shorter one":            {wake: "dev alice 8h", asked: 2 * time.Hour, want: 8 * time.Hour},
		"a longer one":             {wake: "dev alice 1h", asked: 2 * time.Hour, want: 2 * time.Hour},
		"until the morning":        {wake: "dev alice 20h", want: 20 * time.Hour},
		"from a summary":           {access: inspect.Summarized, wake: "dev alice 20h", want: 20 * time.Hour},
		"with nothing to go by":    {access: inspect.NoSummary, wake: "dev alice 20h", want: 20 * time.Hour},
		"asked to":                 {wake: "dev alice 8h", request: overrides.Request{Shorten: true}, asked: time.Hour, want: time.Hour},
		"a job's, which is beside": {wake: "dev alice 8h", request: overrides.Request{Job: true}, asked: time.Hour, want: time.Hour},
		"a colleague's":            {wake: "dev bob 8h", asked: time.Hour, want: time.Hour},
	} {
		request := test.request
		request.Scope, request.State, request.By = decide.Scope{Namespace: "dev"}, v1alpha1.OverrideAwake, "alice"
		if test.asked > 0 {
			request.Until = now.Add(test.asked)
		}
		forecast, err := request.Foresee(night(t, test.access, test.wake))
		if got := forecast.Until.Sub(now); err != nil || got != test.want || (len(forecast.Notes) > 0) != (test.want != test.asked) {
			t.Errorf("%s: it lasts %s, want %s: %v, %v", name, got, test.want, forecast.Notes, err)
		}
	}
}
