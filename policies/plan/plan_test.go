package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// wednesdayNight is in mid-sleep for nights.
var wednesdayNight = time.Date(2027, time.January, 6, 22, 0, 0, 0, time.UTC)

const (
	nights = "windows: [{sleep: '20:00', wake: '07:00'}]"
	later  = "windows: [{sleep: '23:00', wake: '07:00'}]"
	dev    = "workloads: {namespaces: [dev]}"
)

// cfg takes "NAME: FIELDS" for each schedule, and "policy: FIELDS" for a policy.
func cfg(t rapid.TB, objects ...string) *decide.Config {
	t.Helper()
	in := decide.Inputs{SystemNamespace: "turndown", Namespaces: []target.Namespace{{Name: "dev"}, {Name: "qa"}}}
	for _, object := range objects {
		name, fields, _ := strings.Cut(object, ": ")
		var into any
		if name == "policy" {
			in.Policies = append(in.Policies, &v1alpha1.TurndownPolicy{})
			into = in.Policies[len(in.Policies)-1]
		} else {
			in.Schedules = append(in.Schedules, &v1alpha1.TurndownSchedule{})
			into = in.Schedules[len(in.Schedules)-1]
		}
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {name: %s}, spec: {%s}}", name, fields), into); err != nil {
			t.Fatal(err)
		}
	}
	w := decide.NewConfig(in)
	if len(w.Invalid) > 0 || w.Blocked != "" {
		t.Fatal(w.Invalid, w.Blocked)
	}
	return w
}

func week(from time.Time) *Plan {
	return New(window.Span{From: from, Until: from.AddDate(0, 0, 7)}, "main")
}

func TestChanges(t *testing.T) {
	const a = "a: " + nights + ", " + dev
	const keep = "keepAwake: [{from: Wed 21:00, until: Wed 23:00}]"
	for name, test := range map[string]struct {
		before, after, want []string
	}{
		"nothing":      {[]string{a}, []string{a}, []string{"a unchanged 77h +0 -0"}},
		"added":        {nil, []string{a}, []string{"a added 77h +77 -0 sleeps"}},
		"removed":      {[]string{a}, nil, []string{"a removed 0h +0 -77 wakes"}},
		"renamed":      {[]string{a}, []string{"b" + a[1:]}, []string{"b renamed 77h +0 -0"}},
		"disabled":     {[]string{a}, []string{a + ", disabled: true"}, []string{"a changed 0h +0 -77 wakes"}},
		"later":        {[]string{a}, []string{"a: " + later + ", " + dev}, []string{"a changed 56h +0 -21 wakes"}},
		"earlier":      {[]string{"a: " + later + ", " + dev}, []string{a}, []string{"a changed 77h +21 -0 sleeps"}},
		"widened":      {[]string{a}, []string{"a: " + nights + ", workloads: {namespaces: [d*]}"}, []string{"a changed 77h +0 -0 sleeps"}},
		"moved":        {[]string{a}, []string{"a: " + nights + ", workloads: {namespaces: [qa]}"}, []string{"a changed 77h +0 -0 sleeps wakes"}},
		"still asleep": {[]string{a, "b: " + nights + ", workloads: {namespaces: ['*']}"}, []string{"b: " + nights + ", workloads: {namespaces: ['*']}"}, []string{"a removed 0h +0 -77", "b unchanged 77h +0 -0"}},
		"kept awake":   {[]string{a}, []string{a, "b: " + keep + ", " + dev}, []string{"a unchanged 77h +0 -0 wakes", "b added 0h +0 -0 wakes"}},
		"let go":       {[]string{a + ", " + keep}, []string{a}, []string{"a changed 77h +2 -0 sleeps"}},
		"protected":    {[]string{a}, []string{a, "policy: protect: {namespaces: [dev]}"}, []string{"a unchanged 77h +0 -0 wakes"}},
		"required":     {nil, []string{a, "policy: requireAwake: [{from: '21:00', until: '23:00', namespaces: [d*]}]"}, []string{"a added 77h +77 -0"}},
		"a pool":       {[]string{a}, []string{a + ", nodePools: [{name: dev}]"}, []string{"a changed 77h +0 -0 sleeps"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := week(wednesdayNight)
			p.Add(".", Revision{Config: cfg(t, test.before...)}, Revision{Config: cfg(t, test.after...)})
			var got []string
			for _, s := range p.Schedules {
				line := fmt.Sprintf("%s %s %vh +%v -%v", s.Name, s.Change, s.HoursAsleep, s.HoursGained, s.HoursLost)
				got = append(got, line+map[bool]string{true: " sleeps"}[s.SleepsOnMerge]+map[bool]string{true: " wakes"}[s.WakesOnMerge])
			}
			NewWithT(t).Expect(got).To(Equal(test.want))
		})
	}
}

func TestHolidaysClocksAndLaterDifferences(t *testing.T) {
	g := NewWithT(t)
	const berlin = "a: timeZone: Europe/Berlin, " + nights + ", " + dev
	p := week(time.Date(2027, time.March, 25, 0, 0, 0, 0, time.UTC))
	p.Add(".", Revision{Config: cfg(t, berlin+", holidays: {regions: [DE]}")}, Revision{Config: cfg(t, berlin+", holidays: {regions: [DE-BY]}")})
	s := p.Schedules[0]
	g.Expect(s.Holidays).To(HaveExactElements(HaveField("Name", "Karfreitag"), HaveField("Name", "Ostermontag")))
	g.Expect(s.Holidays[0]).To(And(HaveField("First", "2027-03-26"), HaveField("Last", "2027-03-26")))
	g.Expect(s.ClockChanges).To(Equal([]ClockChange{{time.Date(2027, time.March, 28, 1, 0, 0, 0, time.UTC), 60}}))
	g.Expect(s.Fields).To(Equal([]string{"holidays.regions"}))
	g.Expect(s.LaterDifference).To(Equal(time.Date(2027, time.May, 27, 5, 0, 0, 0, time.UTC)), "Corpus Christi, at 07:00")

	start := time.Date(2036, time.January, 1, 0, 0, 0, 0, time.UTC)
	g.Expect(clockChanges(window.Span{From: start, Until: start.AddDate(10, 0, 0)}, s.Zone)).To(HaveLen(20))
}

func TestTargets(t *testing.T) {
	for _, test := range []struct {
		before, after string
		want          Change
	}{
		{"namespaces: [a, b]", "namespaces: [b, a]", Unchanged},
		{"namespaces: [a]", "namespaces: [a], kinds: [deployment, StatefulSet, Rollout, CronJob.batch]", Unchanged},
		{"namespaces: [dev-a]", "namespaces: [dev-*]", Widened},
		{"namespaces: [dev-*]", "namespaces: ['dev-?']", Narrowed},
		{"namespaces: ['*']", "namespaces: ['*', argocd]", Widened},
		{"namespaces: [a]", "namespaces: [b]", Changed},
		{"namespaces: [a]", "namespaces: [a], kinds: [Deployment]", Narrowed},
		{"namespaces: [a]", "namespaces: [a], selector: {matchLabels: {a: b}}", Narrowed},
		{"namespaceSelector: {matchLabels: {a: b}}", "namespaceSelector: {matchExpressions: [{key: a, operator: In, values: [b, c]}]}", Widened},
		{"namespaces: [a], exclude: [{name: web-*}]", "namespaces: [a], exclude: [{name: web-1}]", Widened},
	} {
		w := cfg(t, "a: "+nights+", workloads: {"+test.before+"}", "b: "+nights+", workloads: {"+test.after+"}")
		NewWithT(t).Expect(compareTargets(w.Named("a"), w.Named("b"))).To(Equal(test.want), "%s to %s", test.before, test.after)
	}
}

// "Widened" promises that nothing is lost, whatever the cluster holds.
func TestCoversAgreesWithTheSelector(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
		selector := func() string {
			return pick("null", "null", "null", "{matchLabels: {k: a}}", "{matchExpressions: [{key: k, operator: In, values: [a, b]}]}",
				"{matchExpressions: [{key: k, operator: NotIn, values: [b]}]}", "{matchExpressions: [{key: k, operator: Exists}]}")
		}
		glob := func() string { return pick("'*'", "'*'", "a", "ab", "a*", "'*b'", "'a?'", "'?'", "'[ab]'") }
		schedule := func(name string) string {
			return fmt.Sprintf("%s: %s, workloads: {namespaces: [%s], kinds: [%s], selector: %s, exclude: [%s]}",
				name, nights, glob(), pick("", "", "Deployment", "CronJob.batch"), selector(), pick("", "{name: "+glob()+"}"))
		}
		w := cfg(t, schedule("wide"), schedule("narrow"))
		wide, narrow := w.Named("wide"), w.Named("narrow")
		if !covers(narrow, narrow) {
			t.Fatal("a schedule does not cover itself")
		}
		if !covers(wide, narrow) {
			return
		}
		names := []string{"a", "b", "ab", "abb"}
		for i := range 4 * 4 * 4 * 2 {
			namespace := target.Namespace{Name: names[i%4]}
			kind := schema.ParseGroupKind([]string{"Deployment.apps", "CronJob.batch"}[i/64])
			object := &target.Object{Ref: target.Ref{Kind: kind, Name: names[i/4%4]}, Labels: []map[string]string{nil, {"k": "a"}, {"k": "b"}, {"k": "c"}}[i/16%4]}
			selects := func(s *decide.Schedule) bool {
				return s.Workloads.InNamespace(namespace) && s.Workloads.Matches(object, namespace)
			}
			if selects(narrow) && !selects(wide) {
				t.Fatalf("%v in %s is lost", object, namespace.Name)
			}
		}
	})
}

func TestObjects(t *testing.T) {
	spec := func(value string) map[string]any {
		return map[string]any{"spec": map[string]any{"a": value, "b": "same"}}
	}
	NewWithT(t).Expect(compareManifests(".",
		[]Manifest{{Name: "Role/a"}, {Name: "Namespace/a", Kept: true}, {Name: "Policy/a", Content: spec("1")}, {Name: "Role/same"}},
		[]Manifest{{Name: "Role/b"}, {Name: "Policy/a", Content: spec("2")}, {Name: "Role/same"}},
	)).To(Equal([]Object{
		{Name: "Namespace/a", Path: ".", Change: Removed},
		{Name: "Policy/a", Path: ".", Change: Changed, Fields: []string{"spec.a"}},
		{Name: "Role/a", Path: ".", Change: Removed, Pruned: true},
		{Name: "Role/b", Path: ".", Change: Added},
	}))
}
