package decide

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/window"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	return *decode[time.Time](t, text)
}

type windowCase struct {
	Name   string
	Spec   v1alpha1.ScheduleSpec
	From   time.Time
	Days   int
	Asleep window.Spans
}

const moreCases = `
- name: Kubecost's daily form, anchored in the past
  spec: {start: "2020-03-12T00:00:00Z", end: "2020-03-12T12:00:00Z", repeat: daily}
  from: "2027-01-04T06:00:00Z"
  days: 1
  asleep:
    - {from: "2027-01-04T06:00:00Z", until: "2027-01-04T12:00:00Z"}
    - {from: "2027-01-05T00:00:00Z", until: "2027-01-05T06:00:00Z"}
- name: repeats keep the wall clock of timeZone
  spec: {timeZone: Europe/Berlin, start: "2027-03-19T20:00:00+01:00", end: "2027-03-22T07:00:00+01:00", repeat: weekly}
  from: "2027-03-23T00:00:00Z"
  days: 8
  asleep: [{from: "2027-03-26T19:00:00Z", until: "2027-03-29T05:00:00Z"}]
- name: nothing repeats before start, and a window may fill its period
  spec: {start: "2027-01-05T10:00:00Z", end: "2027-01-06T10:00:00Z", repeat: daily}
  from: "2027-01-04T00:00:00Z"
  days: 4
  asleep: [{from: "2027-01-05T10:00:00Z", until: "2027-01-08T00:00:00Z"}]
- name: an empty repeat is none
  spec: {start: "2027-01-04T10:00:00Z", end: "2027-01-04T10:00:05Z"}
  from: "2027-01-04T00:00:00Z"
  days: 3
  asleep: [{from: "2027-01-04T10:00:00Z", until: "2027-01-04T10:00:05Z"}]
- name: keepAwake cuts a hole
  spec: {windows: [{sleep: "20:00", wake: "07:00"}], keepAwake: [{from: "2027-01-04 22:00", until: "23:30"}]}
  from: "2027-01-04T12:00:00Z"
  days: 1
  asleep:
    - {from: "2027-01-04T20:00:00Z", until: "2027-01-04T22:00:00Z"}
    - {from: "2027-01-04T23:30:00Z", until: "2027-01-05T07:00:00Z"}
- name: dates as kustomize rewrites them, less an exception
  spec: {timeZone: America/New_York, holidays: {dates: ["2027-01-04T00:00:00Z", "2027-01-06 .. 2027-01-08"], except: ["2027-01-07"]}}
  from: "2027-01-04T00:00:00Z"
  days: 4
  asleep:
    - {from: "2027-01-04T05:00:00Z", until: "2027-01-05T05:00:00Z"}
    - {from: "2027-01-06T05:00:00Z", until: "2027-01-07T05:00:00Z"}
- name: a window that never wakes
  spec: {windows: [{sleep: "2027-01-04 20:00", wake: Never}]}
  from: "2027-01-04T00:00:00Z"
  days: 3
  asleep: [{from: "2027-01-04T20:00:00Z", until: "2027-01-07T00:00:00Z"}]
`

func TestWindowCases(t *testing.T) {
	worked, err := os.ReadFile("testdata/windows.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range *decode[[]windowCase](t, string(worked)+moreCases) {
		if c.Spec.Start == "" {
			c.Spec.Workloads = &v1alpha1.Workloads{Namespaces: []string{"dev"}}
		}
		schedule, errs := CompileSchedule(&v1alpha1.TurndownSchedule{Spec: c.Spec})
		if schedule == nil {
			t.Errorf("%s: %v", c.Name, errs)
		} else if got := schedule.Asleep(c.From, c.From.AddDate(0, 0, c.Days)); !slices.Equal(got, c.Asleep) {
			t.Errorf("%s:\n got %v\nwant %v", c.Name, got, c.Asleep)
		}
	}
}

func TestInvalidSchedulesNameEachField(t *testing.T) {
	const nights, dev = `windows: [{sleep: "20:00", wake: "07:00"}], `, `workloads: {namespaces: [dev]}, `
	const kubecost = `start: "2027-01-04T10:00:00Z", end: "2027-01-05T11:00:00Z", `
	for spec, fields := range map[string]string{
		``:                                            "windows workloads",
		nights + `workloads: {}`:                      "workloads.namespaces",
		nights + dev + `timeZone: Mars`:               "timeZone",
		nights + dev + `wakeAhead: 10`:                "wakeAhead",
		kubecost + `repeat: daily`:                    "end",
		kubecost + `repeat: monthly`:                  "repeat",
		kubecost + nights + dev:                       "windows workloads",
		`repeat: daily`:                               "start end",
		dev + `holidays: {dates: [24.12.]}`:           "holidays.dates[0]",
		nights + `workloads: {namespaceSelector: {}}`: "workloads.namespaces",
		nights + `workloads: {namespaces: ["dev, qa", "a["], kinds: [apps/v1], exclude: [{}]}`:      "workloads.namespaces[0] workloads.namespaces[1] workloads.kinds[0] workloads.exclude[0]",
		nights + `workloads: {namespaces: [dev], replicas: -1, missedJobs: skip, gracePeriod: -1m}`: "workloads.replicas workloads.missedJobs workloads.gracePeriod",
		nights + `nodePools: [{name: "", size: -1, provider: gce}]`:                                 "nodePools[0].name nodePools[0].size nodePools[0].provider",
		dev + `windows: [{sleep: never, wake: "25:00"}], keepAwake: [{from: "9:00", until: never}]`: "windows[0].sleep windows[0].wake keepAwake[0].until",
	} {
		schedule, errs := CompileSchedule(decode[v1alpha1.TurndownSchedule](t, "spec: {"+spec+"}"))
		var got []string
		for _, err := range errs {
			got = append(got, strings.TrimPrefix(err.Field, "spec."))
		}
		if schedule != nil || strings.Join(got, " ") != fields {
			t.Errorf("{%s}: got %v, want errors in %s", spec, errs, fields)
		}
	}
}

func TestInvalidPoliciesNameEachField(t *testing.T) {
	for spec, field := range map[string]string{
		`maxOverride: 0s`:                                                  "maxOverride",
		`prices: {cpuHour: "0,03"}`:                                        "prices.cpuHour",
		`requireAwake: [{from: "9:00", until: "9:00"}]`:                    "requireAwake[0].until",
		`kinds: [{group: apps, kind: Deployment, set: {/spec/a: 1}}]`:      "kinds[0].kind",
		`kinds: [{group: a.io, kind: Q, set: {/status/a: 1}}]`:             "kinds[0].set[/status/a]",
		`kinds: [{group: a.io, kind: Q, set: {/spec/a/0/b: 1}}]`:           "kinds[0].set[/spec/a/0/b]",
		`kinds: [{group: a.io, kind: Q, set: {/spec/a: {b: 1}}}]`:          "kinds[0].set[/spec/a]",
		`kinds: [{group: a.io, kind: Q, set: {/metadata/labels/a: true}}]`: "kinds[0].set[/metadata/labels/a]",
	} {
		if _, errs := CompilePolicy(decode[v1alpha1.TurndownPolicy](t, "spec: {"+spec+"}")); len(errs) != 1 || errs[0].Field != "spec."+field {
			t.Errorf("{%s}: got %v, want an error in %s", spec, errs, field)
		}
	}
}
