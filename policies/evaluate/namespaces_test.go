package evaluate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

const warningNights = `schedule nights {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-*, shared]}, hooks: [{name: h, at: BeforeSleep, url: "http://h"}]}`

// warnings plays the hours from 18:00 to midnight, and looks only when an evaluation or a round asks for it.
func warnings(c *company) string {
	var sent []string
	sentBy := map[string]hooks.SentMessages{}
	for now := wednesday(18); now.Before(wednesday(24)); {
		s := c.at(now)
		next := wednesday(24)
		ask := func(at time.Time) {
			if !at.IsZero() && at.Before(next) {
				next = at
			}
		}
		ask(s.Next)
		for key, hook := range s.Config.MessageHooks() {
			round := hooks.Messages(hook.Hook, sentBy[key], s.Audience(hook, now), "", now)
			for _, m := range round.Due {
				round.Claim(m)
				sent = append(sent, fmt.Sprintf("%s %s:%d", now.Format("15:04"), m.Namespace, m.Workloads))
			}
			sentBy[key] = round.SentMessages
			ask(round.Next)
		}
		now = next
	}
	return strings.Join(sent, ", ")
}

func TestWarningsFollowTheTrueSleep(t *testing.T) {
	for name, test := range map[string]struct {
		more     []string
		holdEnds int
		want     string
	}{
		"the cluster's hours": {want: "19:45 dev-a:2"},
		"local hours":         {more: []string{`local dev-a/hours {` + lateHours + `}`}, want: "22:45 dev-a:2"},
		"local hours for a part": {
			more: []string{`local dev-a/hours {` + lateHours + `, workloads: {selector: {matchLabels: {app: web}}}}`}, want: "19:45 dev-a:1, 22:45 dev-a:1"},
		"a need": {
			more: []string{`local dev-a/hours {` + lateHours + `, ` + needsDB + `}`, "up shared/db"}, want: "22:45 dev-a:2, 22:45 shared:1"},
		"keepAwake":           {more: []string{`local dev-a/tests {keepAwake: [{from: "19:50", until: "20:05"}]}`}, want: "19:50 dev-a:2"},
		"the end of a hold":   {more: []string{`override dev-a/late {state: Awake}`}, holdEnds: 22, want: "21:45 dev-a:2"},
		"a hold until noon":   {more: []string{`override dev-a/late {state: Awake}`}},
		"the brake":           {more: []string{`override turndown/all {state: Awake, schedule: "*"}`}},
		"asleep by hand":      {more: []string{`override dev-a/early {state: Asleep}`}},
		"protected":           {more: []string{`policy p {protect: {namespaces: [dev-a]}}`}},
		"an invalid local":    {more: []string{`local dev-a/hours {windows: [{sleep: soon, wake: later}]}`}},
		"a local dry run":     {more: []string{`local dev-a/hours {dryRun: true, windows: [{sleep: "19:00", wake: "07:00"}]}`}, want: "19:45 dev-a:2"},
		"nothing to stop":     {more: []string{"down dev-b/web"}, want: "19:45 dev-a:2"},
		"the same hook twice": {more: []string{strings.Replace(warningNights, "nights", "weekends", 1)}, want: "19:45 dev-a:2"},
		"another schedule's earlier sleep": {
			more: []string{`schedule early {windows: [{sleep: "19:00", wake: "07:00"}], workloads: {namespaces: [dev-a, other]}}`, "up other/web"}, want: "18:45 dev-a:2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := new(company).add(t, warningNights, "up dev-a/web", "up dev-a/api").add(t, test.more...)
			if test.holdEnds > 0 {
				c.inputs.Overrides[0].Spec.Until = wednesday(test.holdEnds).Format(time.RFC3339)
			}
			gomega.NewWithT(t).Expect(warnings(c)).To(gomega.Equal(test.want))
		})
	}
}

func TestABlockedSleepIsNotAnnounced(t *testing.T) {
	g := gomega.NewWithT(t)
	c := new(company).add(t, warningNights, "up dev-a/web")
	due := func() (due []hooks.Message) {
		s := c.at(wednesday(20).Add(-time.Minute))
		for _, hook := range s.Config.MessageHooks() {
			due = hooks.Messages(hook.Hook, nil, s.Audience(hook, s.Time), "", s.Time).Due
		}
		return due
	}
	g.Expect(due()).To(gomega.HaveLen(1))
	c.inputs.Unknown = "overrides cannot be listed"
	g.Expect(due()).To(gomega.BeEmpty())
}

func TestALateWakeNamesItsCauses(t *testing.T) {
	g := gomega.NewWithT(t)
	late := strings.Replace(warningNights, "BeforeSleep", "WakeLate", 1)
	c := new(company).add(t, late, `local dev-a/hours {`+needsDB+`}`, "down dev-a/web", "down dev-a/api", "down shared/db", "up dev-b/web")
	first := c.at(wednesday(7))
	in := evaluate.Inputs{Config: first.Config, Workloads: slices.Clone(first.Workloads), Previous: first}
	in.Workloads[1].Failure = &v1alpha1.Problem{Message: "a quota refuses it"}
	s := evaluate.Evaluate(in, wednesday(7).Add(time.Minute))
	g.Expect(s.Config.MessageHooks()).To(gomega.HaveLen(1))
	for _, hook := range s.Config.MessageHooks() {
		namespaces := s.Audience(hook, s.Time).Namespaces
		g.Expect(namespaces[0].Wake).To(gomega.Equal(hooks.Wake{Started: wednesday(7)}))
		g.Expect(namespaces[0].Causes()).To(gomega.HaveExactElements(
			"Deployment/api: a quota refuses it", "it waits for its need of app=db in namespace shared to be ready",
		))
		g.Expect(namespaces[1].Wake).To(gomega.BeZero(), "dev-b never slept")
	}
}

func BenchmarkWarningsFor1000Namespaces(b *testing.B) {
	c := new(company).add(&testing.T{}, warningNights)
	for i := range 5000 {
		c.add(&testing.T{}, fmt.Sprintf("up dev-%d/web-%d", i%1000, i))
	}
	s := c.at(wednesday(20).Add(-time.Minute))
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			evaluate.Evaluate(evaluate.Inputs{Config: s.Config, Workloads: s.Workloads, Previous: s}, s.Time)
		}
	})
	b.Run("round", func(b *testing.B) {
		for b.Loop() {
			for _, hook := range s.Config.MessageHooks() {
				hooks.Messages(hook.Hook, nil, s.Audience(hook, s.Time), "", s.Time)
			}
		}
	})
}
