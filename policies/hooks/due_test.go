package hooks_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

func TestRecords(t *testing.T) {
	start := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	hour := func(h int) metav1.Time { return metav1.NewTime(start.Add(time.Duration(h) * time.Hour)) }
	type records = []v1alpha1.HookStatus
	for name, test := range map[string]struct {
		phases  string // one an hour, from hour 0
		late    time.Duration
		records records
		want    string
	}{
		"no status yet":           {},
		"new and awake":           {phases: "Awake"},
		"new and asleep":          {phases: "FallingAsleep Asleep", want: "night@0 open"},
		"straight to asleep":      {phases: "Awake Asleep", want: "night@1 open"},
		"straight to awake":       {phases: "Asleep Awake", want: "morning@1 open"},
		"added in mid-sleep":      {phases: "Awake Asleep", late: 5 * time.Hour, want: "night@1 open"},
		"added in the afternoon":  {phases: "Asleep Awake", late: 5 * time.Hour},
		"restless night":          {phases: "Awake Asleep FallingAsleep Asleep", records: records{{Name: "night", For: hour(1), Done: true}}, want: "night@1 done"},
		"start dropped from list": {phases: "Asleep Asleep", records: records{{Name: "night", For: hour(-3), Done: true}}, want: "night@-3 done"},
		"next night":              {phases: "Asleep Awake Asleep", records: records{{Name: "night", For: hour(0), Done: true}}, want: "night@2 open"},
		"late after a restart":    {phases: "Asleep Waking Awake", late: 5 * time.Hour, records: records{{Name: "morning", For: hour(-9), Done: true}}, want: "morning@1 open"},
		"a wake ends the retries": {phases: "Asleep Waking", records: records{{Name: "night", For: hour(0), Attempts: 2}}, want: "night@0 done, morning@1 open"},
		"hook removed":            {phases: "Awake", records: records{{Name: "old", Error: "failed"}}},
	} {
		t.Run(name, func(t *testing.T) {
			schedule := &v1alpha1.TurndownSchedule{}
			schedule.Spec.Hooks = []v1alpha1.Hook{{Name: "night", At: v1alpha1.HookAtSleep, URL: "http://h"}, {Name: "morning", At: v1alpha1.HookAtWake, URL: "http://h"}}
			schedule.Status.Hooks = test.records
			now := start
			for i, phase := range strings.Fields(test.phases) {
				schedule.Status.Transitions = append(schedule.Status.Transitions, v1alpha1.Transition{Time: hour(i), Phase: v1alpha1.Phase(phase)})
				now = hour(i).Add(test.late)
			}
			var got []string
			for _, r := range hooks.Next(schedule, "", []string{"h"}, now).Records {
				got = append(got, fmt.Sprintf("%s@%v %s", r.Name, r.For.Sub(start).Hours(), map[bool]string{true: "done", false: "open"}[r.Done]))
			}
			gomega.NewWithT(t).Expect(strings.Join(got, ", ")).To(gomega.Equal(test.want))
		})
	}
}

func TestAFailingHookHoldsUpOnlyThoseThatNeedIt(t *testing.T) {
	g := gomega.NewWithT(t)
	start := time.Date(2027, 1, 4, 20, 0, 0, 0, time.UTC)
	schedule := &v1alpha1.TurndownSchedule{}
	schedule.Status.Transitions = []v1alpha1.Transition{{Time: metav1.NewTime(start), Phase: v1alpha1.PhaseAsleep}}
	schedule.Spec.Hooks = parse(t, `
		{name: failing, at: Sleep, url: "http://h", capture: {id: "{.id}"}},
		{name: dependent, at: Sleep, url: "http://h/{{ .Captured.id }}"},
		{name: refused, at: Sleep, url: "http://elsewhere"},
		{name: independent, at: Sleep, url: "http://h"}`)

	var calls []string
	for now := start; !now.IsZero(); {
		step := hooks.Next(schedule, "", []string{"h"}, now)
		if step.Call == nil {
			now = step.RetryAt
		} else {
			calls = append(calls, fmt.Sprintf("%s+%.0f", step.Call.Hook.Name, now.Sub(start).Seconds()))
			if step.Call.Hook.Name == "failing" {
				step.Call.Failed("down", false, now)
			} else {
				step.Call.Succeeded(nil)
			}
		}
		schedule.Status.Hooks = step.Records
	}
	g.Expect(strings.Join(calls, " ")).To(gomega.Equal(
		"failing+0 independent+0 failing+1 failing+3 failing+7 failing+15 failing+31 failing+63 failing+127 failing+255 failing+511"))
	g.Expect(schedule.Status.Hooks).To(gomega.HaveExactElements(
		gomega.HaveField("Error", "down"),
		gomega.HaveField("Error", "not called: url: {{ .Captured.id }} has no value"),
		gomega.HaveField("Error", "not called: elsewhere is in no policy's hookHosts"),
		gomega.HaveField("Error", ""),
	))
}
