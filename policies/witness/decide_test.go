package witness

import (
	"cmp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheTableOfWitnesses(t *testing.T) {
	const idleAfter, closing = 30 * time.Minute, 10 * time.Minute
	now := time.Date(2027, 1, 12, 14, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) time.Time { return now.Add(-d) }
	type services = []Coverage
	var (
		rejoined = Coverage{Name: "web", RejoinedAt: ago(closing)}
		guarded  = Coverage{Name: "db", NoRejoin: "a policy guards it"}
		headless = Coverage{Name: "peers", Uncovered: true}

		absent, failed = &Report{Absent: "it is absent"}, &Report{Failed: "it is down"}
	)
	saw := func(seen ...Sighting) *Report { return &Report{Since: ago(closing), Through: now, Seen: seen} }
	short := func(service string) Sighting { return Sighting{At: now, By: "short", Service: service} }
	lasting := Sighting{At: now, By: "lasting", Service: "web", Lasting: true}

	// want is "silent", "watching", "used by ..." or a part of why it is unknown.
	for name, test := range map[string]struct {
		Case
		want string
	}{
		"no pod that anyone could use":  {Case{}, "silent"},
		"the waker, for the whole time": {Case{Services: services{rejoined}}, "silent"},
		"the waker, for less":           {Case{Services: services{{RejoinedAt: ago(closing - 1)}}}, "watching"},
		"the waker, not yet":            {Case{Services: services{{}}}, "watching"},
		"nobody":                        {Case{Services: services{guarded}}, "Service db, as a policy guards it, and there is no observer"},
		"nobody for one Service of two": {Case{Services: services{rejoined, guarded}, Observer: absent}, "it is absent"},
		"nobody for an uncovered one":   {Case{Services: services{rejoined, headless}}, "silent"},
		"the observer alone":            {Case{Services: services{guarded}, Observer: saw()}, "silent"},
		"which has not looked":          {Case{Services: services{guarded}, Observer: &Report{}}, "watching"},
		"which has just begun": {
			Case{Services: services{guarded}, Observer: &Report{Since: ago(closing - 1), Through: now}}, "watching",
		},
		"not since it fell idle": {
			Case{Services: services{guarded}, Observer: &Report{Since: ago(idleAfter), Through: ago(2 * time.Second)}}, "watching",
		},
		"not lately": {
			Case{IdleAt: ago(time.Hour), Services: services{guarded}, Observer: &Report{Since: ago(idleAfter), Through: ago(maxAge)}}, "watching",
		},
		"which has a connection open": {
			Case{Services: services{rejoined}, Observer: &Report{Since: ago(closing), Through: now, Open: true}}, "watching",
		},
		"which saw a short one":          {Case{Services: services{rejoined, guarded}, Observer: saw(short("db"))}, "used by short"},
		"to it cannot tell what":         {Case{Services: services{rejoined, guarded}, Observer: saw(short(""))}, "used by short"},
		"to an uncovered Service":        {Case{Services: services{rejoined, headless}, Observer: saw(short("peers"))}, "used by short"},
		"a short one beside the waker":   {Case{Services: services{rejoined, guarded}, Observer: saw(short("web"))}, "silent"},
		"anywhere beside the waker":      {Case{Services: services{rejoined}, Observer: saw(short(""))}, "silent"},
		"a lasting one beside the waker": {Case{Services: services{rejoined}, Observer: saw(lasting)}, "used by lasting"},
		"no observer beside the waker":   {Case{Services: services{rejoined}, Observer: absent}, "silent"},
		"one that sees only a part": {
			Case{Services: services{rejoined}, Observer: &Report{Absent: "a part", Seen: []Sighting{lasting}}}, "used by lasting",
		},
		"one that is down":              {Case{Services: services{rejoined}, Observer: failed}, "it is down"},
		"with no pod to find":           {Case{Observer: failed}, "silent"},
		"Prometheus alone":              {Case{Services: services{guarded}, Prometheus: saw()}, "silent"},
		"which saw a request":           {Case{Services: services{guarded}, Prometheus: saw(short("")), Query: true}, "used by short"},
		"which has no counter":          {Case{Services: services{guarded}, Prometheus: absent}, "it is absent"},
		"but the observer could see":    {Case{Services: services{guarded}, Prometheus: absent, Observer: saw()}, "silent"},
		"which is down":                 {Case{Services: services{guarded}, Prometheus: failed, Observer: saw()}, "it is down"},
		"a call that bypasses a preset": {Case{Services: services{guarded}, Prometheus: saw(), Observer: saw(short("db"))}, "used by short"},
		"one that a query leaves out": {
			Case{Services: services{guarded}, Prometheus: saw(), Observer: saw(short("db")), Query: true}, "silent",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, c := NewWithT(t), test.Case
			c.IdleAfter, c.IdleAt = idleAfter, cmp.Or(c.IdleAt, ago(time.Second))
			finding, got := c.Decide(now), "watching"
			switch {
			case finding.Used.By != "":
				got = "used by " + finding.Used.By
			case finding.Silent:
				got = "silent" + finding.Unknown
			case finding.Unknown != "":
				got = finding.Unknown
			}
			g.Expect(got).To(ContainSubstring(test.want))
			g.Expect(finding.Silent && finding.Unknown != "").To(BeFalse())

			c.IdleAt = time.Time{}
			g.Expect(c.Decide(now).Silent).To(BeFalse(), "before it is idle")
		})
	}
}

func TestTheEndOfAWatchIsAskedFor(t *testing.T) {
	now := time.Date(2027, 1, 12, 14, 0, 0, 0, time.UTC)
	c := Case{IdleAfter: 30 * time.Minute, IdleAt: now, Services: []Coverage{{RejoinedAt: now}}}
	NewWithT(t).Expect(c.Decide(now).Next).To(Equal(now.Add(10 * time.Minute)))
}
