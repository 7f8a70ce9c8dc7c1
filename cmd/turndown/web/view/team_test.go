package view_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// teamSize is how many workloads the team has, in the figures that docs/limits.md gives.
const teamSize = 20

var now = time.Date(2027, time.March, 24, 22, 10, 0, 0, time.UTC)

// company has the namespaces team, shared and other, which sleep at night.
type company struct {
	inputs  decide.Inputs
	objects []*sleeprule.Object
}

func newCompany(t testing.TB) *company {
	c := &company{inputs: decide.Inputs{
		SystemNamespace: "turndown",
		Schedules: []*v1alpha1.TurndownSchedule{{ObjectMeta: metav1.ObjectMeta{Name: "nights"}, Spec: v1alpha1.ScheduleSpec{
			Windows: []v1alpha1.Window{{Sleep: "20:00", Wake: "07:00"}}, Workloads: &v1alpha1.Workloads{Namespaces: []string{"*"}},
		}}},
		Policies: []*v1alpha1.TurndownPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "office"}, Spec: v1alpha1.PolicySpec{
			RequireAwake: []v1alpha1.RequireAwake{{From: "Mon 10:00", Until: "Mon 11:00"}},
		}}},
	}}
	for namespace, size := range map[string]int{"team": teamSize, "shared": 2, "other": 2} {
		c.inputs.Namespaces = append(c.inputs.Namespaces, target.Namespace{Name: namespace})
		for i := range size {
			meta := metav1.ObjectMeta{Namespace: namespace, Name: workloadName(i), Labels: map[string]string{"app": workloadName(i)}}
			rule := sleeprule.Find(sleeprule.Builtin(), appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind())
			object, err := sleeprule.Read(rule, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(1))}})
			if err != nil {
				t.Fatal(err)
			}
			c.objects = append(c.objects, object)
		}
	}
	return c
}

func workloadName(i int) string { return fmt.Sprintf("%s-%02d", strings.Repeat("a", 27), i) }

func teamMeta(kind string, i int) metav1.ObjectMeta {
	name := fmt.Sprintf("%s-%04d", kind, i)
	return metav1.ObjectMeta{
		Namespace: "team", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(now.Add(time.Duration(i-10_000) * time.Second)),
	}
}

// filler writes what is dear to evaluate, up to the limits in docs/limits.md.
type filler struct{ *rand.Rand }

func pick[T any](f filler, choices ...T) T { return choices[f.IntN(len(choices))] }

func (f filler) moment(within time.Duration) time.Time {
	return now.Add(time.Duration(f.Int64N(int64(within)))).Truncate(time.Minute)
}

// recurring returns windows that open 30 times a day in all.
func (f filler) recurring() (windows []v1alpha1.Window) {
	shape := f.IntN(5)
	for i := 0; i < 30; i++ {
		from, until := i*48, i*48+20
		clock := func(minutes int) string { return fmt.Sprintf("%d %d", minutes%60, minutes/60%24) }
		days := "* * *"
		switch shape {
		case 0: // each hides the edges of the next, for ever
			until = from + 50
		case 1: // so do these, two by two
			from, until = i*12*60+i, i*12*60+13*60
		case 2:
			days = "29 2 *"
		case 3:
			if i == 0 {
				windows, i = append(windows, v1alpha1.Window{Sleep: "5 * * * *", Wake: "35 * * * *"}), 24
			}
		}
		windows = append(windows, v1alpha1.Window{Sleep: clock(from) + " " + days, Wake: clock(until) + " " + days})
	}
	return windows
}

func (f filler) addSchedules(c *company) {
	locals := make([]v1alpha1.TurndownLocalSchedule, pick(f, 1, 2, 5, 20, 20))
	apart, dryRuns, lead := f.IntN(2) == 0, f.IntN(4) == 0, pick(f, "", "auto", "25m", "6h")
	for i := range locals {
		locals[i].ObjectMeta = teamMeta("hours", i)
		locals[i].Spec = v1alpha1.LocalScheduleSpec{
			TimeZone: pick(f, "Europe/Berlin", "Australia/Lord_Howe"), WakeAhead: lead, DryRun: dryRuns && i == 0,
			Holidays: &v1alpha1.Holidays{}, Workloads: &v1alpha1.LocalWorkloads{},
		}
		if apart { // so that no two workloads have the same verdicts
			locals[i].Spec.Workloads.Exclude = []v1alpha1.Exclusion{{Name: workloadName(i)}}
		}
	}
	spec := func(i int) *v1alpha1.LocalScheduleSpec { return &locals[i%len(locals)].Spec }
	entries, reach := f.recurring(), pick(f, 8*24*time.Hour, 10*365*24*time.Hour)
	for len(entries) < 100 {
		from := f.moment(reach)
		entries = append(entries, v1alpha1.Window{Sleep: from.Format(time.RFC3339), Wake: from.Add(reach / 100).Format(time.RFC3339)})
	}
	keptAwake := pick(f, 0, 10, 50, 100)
	for i, entry := range entries {
		if s := spec(i / 2); f.IntN(100) < keptAwake {
			s.KeepAwake = append(s.KeepAwake, v1alpha1.KeepAwake{From: entry.Sleep, Until: entry.Wake, Reason: strings.Repeat("é", 300)})
		} else {
			s.Windows = append(s.Windows, entry)
		}
	}
	for i := range 10 {
		spec(i).Holidays.Regions = append(spec(i).Holidays.Regions, pick(f, "TH", "DE-BY", "JP", "US"))
	}
	for i := range 150 {
		h := spec(i).Holidays
		h.Dates, h.Except = append(h.Dates, f.moment(20*reach).Format(time.DateOnly)), append(h.Except, f.moment(reach).Format(time.DateOnly))
	}
	for i := range 50 {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": workloadName(i % teamSize)}}
		spec(i).Needs = append(spec(i).Needs, v1alpha1.Need{Namespace: pick(f, "shared", "team"), Selector: selector, Timeout: "168h"})
		spec(i).WakeOrder = append(spec(i).WakeOrder, v1alpha1.WakeStep{Selector: selector})
	}
	for i := range 20 {
		spec(i).Workloads.Kinds = append(spec(i).Workloads.Kinds, fmt.Sprint("NoSuchKind", i), "Deployment")
	}
	for i := range 10 {
		spec(i).Workloads.Exclude = append(spec(i).Workloads.Exclude, v1alpha1.Exclusion{Name: "*aaaaaaa?b"})
	}
	for i := range locals {
		c.inputs.Schedules = append(c.inputs.Schedules, locals[i].AsSchedule())
	}
}

func (f filler) addOverrides(c *company) {
	reach, awake, whole := pick(f, time.Hour, 8*24*time.Hour, 10*365*24*time.Hour), pick(f, 0, 50, 100), pick(f, 0, 10, 100)
	for i := range pick(f, 0, 100, 100) {
		o := &v1alpha1.TurndownOverride{ObjectMeta: teamMeta("hold", i), Spec: v1alpha1.OverrideSpec{
			State: v1alpha1.OverrideAsleep, Reason: strings.Repeat("é", 512) + strings.Repeat("r", 512), By: strings.Repeat("b", 320),
			// The older lasts longer, so that each has its turn.
			Until: now.Add(reach * time.Duration(100-i) / 100).Format(time.RFC3339),
		}}
		if f.IntN(100) < awake {
			o.Spec.State = v1alpha1.OverrideAwake
		}
		if f.IntN(100) >= whole {
			o.Spec.Workloads = &v1alpha1.OverrideWorkloads{Kinds: []string{"Deployment.apps"}, Names: []string{workloadName(i % teamSize)}}
			if i < 10 {
				o.Spec.Workloads.Names = append(o.Spec.Workloads.Names, "*aaaaaaa?b")
			}
		}
		c.inputs.Overrides = append(c.inputs.Overrides, o)
	}
}

func atTheLimits(t testing.TB, seed uint64) *company {
	c, f := newCompany(t), filler{rand.New(rand.NewPCG(seed, 0))}
	f.addSchedules(c)
	f.addOverrides(c)
	if cfg := decide.NewConfig(c.inputs); len(cfg.Invalid)+len(cfg.Refused) > 0 {
		t.Fatalf("seed %d is past the limits: %v %v", seed, cfg.Invalid, cfg.Refused)
	}
	return c
}

// pastTheLimits has ten times the objects that there is room for, with what a release before the limits could store.
func pastTheLimits(t testing.TB, seed uint64) *company {
	c, f := newCompany(t), filler{rand.New(rand.NewPCG(seed, 0))}
	long := strings.Repeat("x", 2000)
	for i := range 200 {
		local := v1alpha1.TurndownLocalSchedule{ObjectMeta: teamMeta("hours", i)}
		local.Spec.Needs = []v1alpha1.Need{
			{Namespace: "shared", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"n": local.Name}}},
		}
		for range pick(f, 1, 100) {
			local.Spec.Windows = append(local.Spec.Windows, v1alpha1.Window{Sleep: "*/2 * * * *", Wake: "1-59/2 * * * *"})
		}
		local.Spec.WakeAhead, local.Spec.TimeZone = pick(f, "8784h", ""), pick(f, "", "Europe/Berln", long)
		c.inputs.Schedules = append(c.inputs.Schedules, local.AsSchedule())
	}
	for i := range 1000 {
		c.inputs.Overrides = append(c.inputs.Overrides, &v1alpha1.TurndownOverride{ObjectMeta: teamMeta("hold", i), Spec: v1alpha1.OverrideSpec{
			State: pick(f, v1alpha1.OverrideAwake, v1alpha1.OverrideAsleep), Until: "9999-12-31T23:59:59-05:00",
			Workloads: &v1alpha1.OverrideWorkloads{Names: []string{pick(f, workloadName(0), long)}},
		}})
	}
	return c
}
