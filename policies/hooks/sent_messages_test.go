package hooks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

func TestValidateMessages(t *testing.T) {
	for hook, want := range map[string]string{
		`at: BeforeSleep, before: 1h, format: slack, urlSecret: s`:                      "",
		`at: Sleep, format: teams, urlSecret: s`:                                        "",
		`at: Ready, url: "http://h/{{ .Team }}", body: '"{{.Namespace}} {{.Message}}"'`: "",
		`at: Ready`: "give url or urlSecret",
		`at: Ready, url: "http://h", urlSecret: s`:              "cannot be used with url",
		`at: Ready, urlSecret: "https://h/private"`:             "must be the name of a Secret",
		`at: Ready, urlSecret: s, format: slack, body: "{}"`:    "cannot be used with body",
		`at: Ready, urlSecret: s, format: irc`:                  "Unsupported value",
		`at: Ready, urlSecret: s, format: slack, method: GET`:   "sent with POST",
		`at: Ready, urlSecret: s, before: 5m`:                   "goes only with at: BeforeSleep",
		`at: WakeLate, urlSecret: s, after: "10"`:               "such as 15m",
		`at: BeforeSleep, urlSecret: s, before: -5m`:            "from 1s to 24h",
		`at: Ready, url: "http://h", capture: {id: "{.id}"}`:    "goes only with at: Sleep or Wake",
		`at: Sleep, urlSecret: s, capture: {id: "{.id}"}`:       "may repeat the URL",
		`at: Sleep, urlSecret: s, body: '"{{ .Namespace }}"'`:   "unknown placeholder .Namespace",
		`at: BeforeSleep, urlSecret: s, body: '"{{ .Until }}"'`: "unknown placeholder .Until",
	} {
		g, errs := gomega.NewWithT(t), hooks.Validate(parse(t, "{name: a, "+hook+"}"), field.NewPath("hooks"))
		if want == "" {
			g.Expect(errs).To(gomega.BeEmpty(), hook)
			continue
		}
		g.Expect(errs).To(gomega.ConsistOf(gomega.MatchError(gomega.ContainSubstring(want))), hook)
		g.Expect(errs.ToAggregate().Error()).NotTo(gomega.ContainSubstring("private"))
	}
}

func minute(n int) time.Time { return time.Date(2027, 1, 4, 0, n, 0, 0, time.UTC) }

// sentAt shows a hook one namespace each minute for two hours, and returns the minutes at which it sends.
func sentAt(event v1alpha1.HookEvent, at func(now int, n *hooks.Namespace)) (sent []int) {
	var sentMessages hooks.SentMessages
	for now := range 120 {
		n := hooks.Namespace{Name: "dev", Awake: 1, Causes: func() []string { return nil }}
		at(now, &n)
		round := hooks.Messages(v1alpha1.Hook{At: event}, sentMessages, hooks.Audience{Namespaces: []hooks.Namespace{n}}, "", minute(now))
		for _, message := range round.Due {
			round.Claim(message)
			sent = append(sent, now)
		}
		if round.Changed {
			sentMessages = round.SentMessages
		}
	}
	return sent
}

func TestAMovedSleepIsAnnouncedAgainButARenewedHoldIsNot(t *testing.T) {
	type sleep struct {
		at   int
		hold string
	}
	from := func(start int, before, after sleep) func(int) sleep {
		return func(now int) sleep { return map[bool]sleep{false: before, true: after}[now >= start] }
	}
	for name, test := range map[string]struct {
		sleep func(now int) sleep
		want  []int
	}{
		"left alone":          {from(0, sleep{}, sleep{30, ""}), []int{15}},
		"held":                {from(20, sleep{30, ""}, sleep{90, "ada"}), []int{15, 75}},
		"held a little":       {from(20, sleep{30, ""}, sleep{31, "ada"}), []int{15, 20}},
		"extended":            {from(20, sleep{30, "ada"}, sleep{34, "ada"}), []int{15, 20}},
		"cut short":           {from(20, sleep{30, "ada"}, sleep{29, "ada"}), []int{15, 20}},
		"renewed each minute": {func(now int) sleep { return sleep{now + 5, "job"} }, []int{0}},
		"held and let go": {func(now int) sleep {
			return map[bool]sleep{false: {30, ""}, true: {33, "ada"}}[now == 20]
		}, []int{15, 20}},
	} {
		got := sentAt(v1alpha1.HookAtBeforeSleep, func(now int, n *hooks.Namespace) {
			if s := test.sleep(now); s.at > now && s.at <= now+15 {
				n.Sleeps = []hooks.Sleep{{At: minute(s.at), Reached: 1, Workloads: []string{"web"}, Hold: hooks.Hold{Name: s.hold}}}
			}
		})
		gomega.NewWithT(t).Expect(got).To(gomega.Equal(test.want), name)
	}
}

func TestEachWakeIsToldOnce(t *testing.T) {
	wake := func(started, ended int) func(int, *hooks.Namespace) {
		return func(now int, n *hooks.Namespace) {
			if now >= started {
				n.Wake.Started = minute(started)
			}
			if now >= ended {
				n.Wake.Ended = minute(ended)
			}
		}
	}
	then := func(at int, first, second func(int, *hooks.Namespace)) func(int, *hooks.Namespace) {
		return func(now int, n *hooks.Namespace) {
			map[bool]func(int, *hooks.Namespace){false: first, true: second}[now >= at](now, n)
		}
	}
	resumed := func(started, ended int) func(int, *hooks.Namespace) {
		return func(now int, n *hooks.Namespace) { wake(started, ended)(now, n); n.Wake.Resumed = true }
	}
	for name, test := range map[string]struct {
		at          func(int, *hooks.Namespace)
		ready, late []int
	}{
		"no wake":                  {at: wake(999, 999)},
		"in time":                  {wake(5, 8), []int{8}, nil},
		"between two looks":        {wake(5, 5), []int{5}, nil},
		"late":                     {wake(5, 40), []int{40}, []int{15}},
		"twice":                    {then(50, wake(5, 20), wake(50, 70)), []int{20, 70}, []int{15, 60}},
		"a restart renews nothing": {then(10, wake(5, 999), resumed(10, 30)), []int{30}, []int{15}},
		"ended during a restart":   {then(10, wake(5, 999), wake(999, 999)), []int{10}, nil},
		"unready after a restart":  {then(20, wake(5, 8), resumed(20, 60)), []int{8}, nil},
		"forgotten by a restart": {then(10, wake(5, 999), func(now int, n *hooks.Namespace) {
			n.Unready = max(0, 30-now)
		}), []int{30}, []int{15}},
		"a kind cannot be listed": {func(now int, n *hooks.Namespace) {
			wake(5, 40)(now, n)
			n.Unknown = now < 40
		}, []int{40}, []int{15}},
		"ended by a sleep": {at: then(10, wake(5, 999), func(now int, n *hooks.Namespace) {
			wake(5, 10)(now, n)
			n.Wake.Abandoned = true
		})},
	} {
		g := gomega.NewWithT(t)
		g.Expect(sentAt(v1alpha1.HookAtReady, test.at)).To(gomega.Equal(test.ready), name)
		g.Expect(sentAt(v1alpha1.HookAtWakeLate, test.at)).To(gomega.Equal(test.late), name)
	}
}

func TestABundleFitsWhateverItsTexts(t *testing.T) {
	g := gomega.NewWithT(t)
	long := strings.Repeat("<&", 1000)
	var audience hooks.Audience
	for i := range 30 {
		audience.Namespaces = append(audience.Namespaces, hooks.Namespace{
			Name: strings.Repeat("n", i+30), Wake: hooks.Wake{Started: minute(0)}, Causes: func() []string { return []string{long, long, long, long} },
		})
	}
	due := hooks.Messages(v1alpha1.Hook{At: v1alpha1.HookAtWakeLate}, nil, audience, long, minute(10)).Due
	g.Expect(due).To(gomega.HaveLen(30))
	for _, format := range []v1alpha1.HookFormat{v1alpha1.HookFormatSlack, v1alpha1.HookFormatTeams} {
		body, count := hooks.Bundle(format, due)
		g.Expect(len(body)).To(gomega.BeNumerically("<", 28_000))
		g.Expect(body).To(gomega.ContainSubstring(" " + due[count-1].Namespace + " is late"))
		g.Expect(body).NotTo(gomega.ContainSubstring(" " + due[count].Namespace + " is late"))
	}
}

func TestAnErrorGoesOnceItsReceiverHasTakenAMessage(t *testing.T) {
	g := gomega.NewWithT(t)
	sentMessages := hooks.SentMessages{"dev-a": {{For: minute(0), Done: true, Attempts: 1, Error: "404"}}}
	audience := hooks.Audience{Namespaces: []hooks.Namespace{{Name: "dev-a", Team: "a"}}}
	round := hooks.Messages(v1alpha1.Hook{At: v1alpha1.HookAtReady}, sentMessages, audience, "", minute(1))
	problem := func() string {
		status, _ := round.SentMessages.Status("h")
		return status.Error
	}
	g.Expect(round.Succeeded(func(team string) bool { return team == "b" })).To(gomega.BeFalse())
	g.Expect(problem()).To(gomega.ContainSubstring("404"), "another team's channel says nothing of this one")
	g.Expect(round.Succeeded(func(team string) bool { return team == "a" })).To(gomega.BeTrue())
	g.Expect(problem()).To(gomega.BeEmpty())
}
