package plan

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatAChangeOfPoliciesLifts(t *testing.T) {
	office := func(until, more string) string {
		return "requireAwake: [{from: Mon-Fri 09:00, until: Mon-Fri " + until + ", " + more + "}]"
	}
	for _, test := range []struct{ before, after, want string }{
		{"protect: {namespaces: [prod-*, vault]}", "protect: {namespaces: [vault]}", `protect.namespaces: prod-\* is taken out.* left: vault$`},
		{"protect: {namespaces: [prod-*]}", "protect: {namespaces: [prod-eu]}", `prod-\* is taken out`},
		{"protect: {nodePools: [system]}", "", "protect.nodePools: system .* left: nothing"},
		{"protect: {databases: [orders]}", "protect: {namespaces: [orders]}", "protect.databases: orders"},
		{"protect: {namespaces: [prod-eu]}", "protect: {namespaces: [prod-*]}", ""},
		{"protect: {namespaces: [a, b]}", "protect: {namespaces: [b]} | protect: {namespaces: [a]}", ""},

		{office("17:00", ""), office("16:00", ""), "whole cluster .* 16:00 UTC, in place of .* 17:00 UTC.* Thu 7 Jan 2027 16:00"},
		{office("17:00", ""), office("17:00", "timeZone: Europe/Berlin"), "Europe/Berlin, in place of"},
		{office("17:00", ""), office("17:00", "namespaces: ['*']"), "the whole cluster must be awake at no time"},
		{office("17:00", "namespaces: [qa, dev]"), office("17:00", "namespaces: [dev]"), "requireAwake: qa must be awake at no time"},
		{office("17:00", "namespaces: [qa]"), office("18:00", "reason: longer"), ""},
		{"requireAwake: [{from: '2028-06-01T00:00:00Z', until: '2028-06-02T00:00:00Z'}]", "", "1 Jun 2028"},
		{"requireAwake: [{from: '2026-06-01T00:00:00Z', until: '2026-06-02T00:00:00Z'}]", "", ""},

		{"maxOverride: 12h", "maxOverride: 48h", "may last 48h, in place of 12h"},
		{"maxOverride: 12h", "", "may last for ever, in place of 12h"},
		{"maxOverride: 12h", "maxOverride: 48h | maxOverride: 8h", ""},
		{"localSchedules: {namespaces: [dev, qa]}", "localSchedules: {namespaces: [dev]}", "localSchedules.namespaces: qa is taken out"},
		{"localSchedules: {namespaces: []}", "localSchedules: {namespaces: [prod]}", "prod is added"},
		{"localSchedules: {mayNeed: []}", "", "mayNeed: it is any namespace, in place of nothing"},
		{"", "localSchedules: {mayNeed: [shared]}", "it is shared, in place of any namespace"},
		{"", "fluxHold: false", "fluxHold: it is false"},
		{"hookHosts: [a.example.com]", "hookHosts: [b.example.com]", "hookHosts: b.example.com is added"},
		{"prometheusURL: 'http://a'", "prometheusURL: 'http://b'", "http://b .* http://a"},
		{"", "kinds: [{group: example.com, kind: Queue, set: {/spec/paused: true}}]", `"/spec/paused":true} on any Queue.example.com`},
		{"teamLabel: team", "teamLabel: owner, prices: {cpuHour: '1'}, protect: {namespaces: [prod]}", ""},
	} {
		revision := func(specs string) Revision {
			return Revision{Config: cfg(t, strings.Split("policy: "+strings.ReplaceAll(specs, " | ", "|policy: "), "|")...)}
		}
		p := week(wednesdayNight)
		p.Add(".", revision(test.before), revision(test.after))
		var lines []string
		for _, lifted := range p.Lifted {
			lines = append(lines, lifted.Field+": "+lifted.Message)
		}
		if test.want == "" {
			NewWithT(t).Expect(lines).To(BeEmpty(), "from %s to %s", test.before, test.after)
		} else {
			NewWithT(t).Expect(lines).To(HaveExactElements(MatchRegexp(test.want)), "from %s to %s", test.before, test.after)
		}
	}
}
