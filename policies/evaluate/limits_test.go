package evaluate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

func times(n int, entry string) string { return "[" + strings.Repeat(entry+", ", n-1) + entry + "]" }

func TestALocalSchedulePastALimitKeepsAllAwake(t *testing.T) {
	const once, hourly = `{sleep: "2027-02-01 20:00", wake: "2027-02-02 07:00"}`, `{from: "0 * * * *", until: "10 * * * *"}`
	// Each has the fields of an older and a newer schedule. The newer is refused.
	for want, specs := range map[string][2]string{
		"30 openings a day of recurring windows and keepAwake in all, and this makes 720": {"", `windows: [{sleep: "*/2 * * * *", wake: "1-59/2 * * * *"}]`},
		"and this makes 48":                    {"keepAwake: [" + hourly + "]", "keepAwake: [" + hourly + "]"},
		"100 entries of windows and keepAwake": {"windows: " + times(100, once), "windows: [" + once + "]"},
		"6h at most":                           {"", "wakeAhead: 8784h"},
		"spec.timeZone: Forbidden: is longer":  {"", "timeZone: " + strings.Repeat("x", 321)},
		"10 regions":                           {"holidays: {regions: [US]}", "holidays: {regions: " + times(10, "DE") + "}"},
		"300 dates":                            {"", "holidays: {except: " + times(301, `"2027-05-01"`) + "}"},
		"50 needs":                             {"needs: " + times(50, "{namespace: dev-a}"), ""},
		"50 steps":                             {"", "wakeOrder: " + times(51, "{}")},
		"40 kinds":                             {"", "workloads: {kinds: " + times(41, "Job") + "}"},
		"200 names, patterns and terms":        {"", "workloads: {selector: {matchExpressions: [{key: a, operator: In, values: " + times(200, "b") + "}]}}"},
		"100 characters in globs":              {"", "workloads: {exclude: " + times(26, `{name: "abc*"}`) + "}"},
		"100000 bytes of text":                 {"", "keepAwake: " + times(99, `{from: "2027-02-01 20:00", until: "21:00", reason: `+strings.Repeat("r", 1024)+"}")},
	} {
		for _, trimmed := range []bool{false, true} {
			c := new(company).add(t, nights, "up dev-a/web", "up dev-b/other", "up shared/db", "up shared/cache",
				"local dev-a/new {"+strings.TrimPrefix(specs[1]+", "+needsDB, ", ")+"}")
			if specs[0] != "" {
				c.add(t, "local dev-a/old {"+specs[0]+"}")
			}
			if trimmed {
				decide.TrimLocal(c.inputs.Schedules[1])
			}
			g, s := gomega.NewWithT(t), c.at(wednesday(2))
			g.Expect(s.Config.Invalid).To(gomega.HaveLen(1), want)
			g.Expect(s.Config.Invalid["dev-a/new"].ToAggregate()).To(gomega.MatchError(gomega.ContainSubstring(want)))
			g.Expect(those(s, isAwake)).To(gomega.Equal("db web"), want)
		}
	}
}

func TestRefusedSchedulesKeepAllTheirNeeds(t *testing.T) {
	c := new(company).add(t, nights, "up dev-a/web", "up dev-b/other", "up shared/db")
	for i := range 60 {
		c.add(t, fmt.Sprintf("local dev-a/%02d {timeZone: Mars, needs: [{namespace: gone-%[1]d}]}", i))
	}
	s := c.add(t, "local dev-a/last {timeZone: Mars, "+needsDB+"}").at(wednesday(2))
	g := gomega.NewWithT(t)
	g.Expect(those(s, isAwake)).To(gomega.Equal("db web"))
	g.Expect(s.Config.InvalidNeeds()).To(gomega.HaveLen(51))
}

func TestAnInvalidScheduleNeedsOnlyWhatAWorkloadCould(t *testing.T) {
	for want, objects := range map[string][]string{
		"":       nil,
		"db web": {"up dev-a/web"},
		"web":    {"up dev-a/web", "policy p {protect: {namespaces: [dev-a]}}"},
	} {
		c := new(company).add(t, nights, "up shared/db", "local dev-a/h {timeZone: Mars, "+needsDB+"}").add(t, objects...)
		gomega.NewWithT(t).Expect(those(c.at(wednesday(2)), isAwake)).To(gomega.Equal(want))
	}
}

func TestARefusedOverridePutsNothingToSleep(t *testing.T) {
	const holdsWeb = "{state: Awake, workloads: {names: [web]}}"
	full := func(namespace string, more ...string) (lines []string) {
		for i := range 100 {
			lines = append(lines, fmt.Sprintf("override %s/%03d {state: Asleep}", namespace, i))
		}
		return append(lines, more...)
	}
	for name, test := range map[string]struct {
		objects []string
		refused int
		want    string
	}{
		"one too many":       {full("dev-a", "override dev-a/late "+holdsWeb), 1, "api web"},
		"a sleep too many":   {full("dev-a", "override dev-a/late {state: Asleep}"), 1, ""},
		"too large":          {[]string{"override dev-a/o {state: Awake, workloads: {names: " + times(201, "web") + "}}", "override dev-a/p {state: Asleep}"}, 1, "api web"},
		"nor is it a brake":  {[]string{`override turndown/o {state: Awake, schedule: "*", workloads: {names: ` + times(201, "web") + "}}"}, 1, ""},
		"which always works": {full("turndown", `override turndown/z {state: Awake, schedule: "*"}`), 0, "api other web"},
	} {
		for _, trimmed := range []bool{false, true} {
			c := new(company).add(t, nights, "up dev-a/web", "up dev-a/api", "up dev-b/other").add(t, test.objects...)
			if trimmed {
				decide.TrimOverride(c.inputs.Overrides[0])
			}
			g, s := gomega.NewWithT(t), c.at(wednesday(22))
			g.Expect(s.Config.Refused).To(gomega.HaveLen(test.refused), name)
			g.Expect(those(s, isAwake)).To(gomega.Equal(test.want), name)
			g.Expect(those(c.at(wednesday(48)), isAwake)).To(gomega.BeEmpty(), "once they have ended")
		}
	}
}

func TestTheBrakeWaitsForNothing(t *testing.T) {
	const order = "wakeOrder: [{selector: {matchLabels: {app: api}}, timeout: 168h}]"
	going := func(plan evaluate.Plan) bool { return plan.Step.Action == sleeprule.Wake && plan.Waiting == "" }
	g, c := gomega.NewWithT(t), new(company).add(t, nights, "down dev-a/web", "down dev-a/api", "down shared/db",
		"local dev-a/h {needs: [{namespace: shared, timeout: 168h}], "+lateHours+", "+order+"}")
	g.Expect(those(c.at(wednesday(12)), going)).To(gomega.Equal("db"))
	s := c.add(t, `override turndown/brake {state: Awake, schedule: "*"}`).at(wednesday(12))
	g.Expect(those(s, going)).To(gomega.Equal("api db web"))
	g.Expect(s.Due).To(gomega.HaveEach(gomega.HaveField("HeldBack", false)))
}
