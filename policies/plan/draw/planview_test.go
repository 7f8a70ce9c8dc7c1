package draw_test

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	ics "github.com/arran4/golang-ical"
	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/plan/draw"
	"github.com/turndown-gitops/turndown/policies/window"
)

const hostile = "</code></text><script>a|b</script> [x](y) `@all` \x1b[2J\r\nEND:VEVENT\n/close"

// span takes MM-DD HH:MM in 2027 and in UTC.
func span(t *testing.T, from, until string) window.Span {
	t.Helper()
	parse := func(s string) time.Time {
		parsed, err := time.Parse("2006-01-02 15:04", "2027-"+s)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return parsed
	}
	return window.Span{From: parse(from), Until: parse(until)}
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	loaded, err := window.LoadZone(name)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return loaded
}

func TestGrid(t *testing.T) {
	week := draw.Week{
		Zone: zone(t, "Europe/Berlin"), Range: span(t, "03-26 11:00", "03-29 10:00"),
		Asleep:   window.Merge(span(t, "03-26 18:55", "03-27 06:10"), span(t, "03-27 19:00", "03-28 05:00")),
		Gained:   window.Merge(span(t, "03-26 18:55", "03-26 19:00")),
		Lost:     window.Merge(span(t, "03-28 05:00", "03-28 06:00")),
		Holidays: []window.Holiday{{Name: "2027-03-29", Span: span(t, "03-28 22:00", "03-29 22:00")}},
	}
	NewWithT(t).Expect("\n" + draw.Grid(week, draw.Diff)).To(Equal(`
              00    03    06    09    12    15    18    21    24
+ Fri 26 Mar                          ···············+████████
  Sat 27 Mar  ██████████████··························████████
- Sun 28 Mar  ██████████████--································  clocks go forward
  Mon 29 Mar  ························                          day off
`))
}

func TestGridWhereMidnightIsSkippedOrRepeated(t *testing.T) {
	for _, test := range []struct{ from, until, want string }{
		{"09-04 04:00", "09-06 03:00", "  Sat 04 Sep  " + strings.Repeat("█", 48) + "\n  Sun 05 Sep    " + strings.Repeat("█", 46) + "  clocks go forward\n"},
		{"04-03 03:00", "04-05 04:00", "  Sat 03 Apr  " + strings.Repeat("█", 48) + "  clocks go back\n  Sun 04 Apr  " + strings.Repeat("█", 48) + "\n"},
	} {
		all := span(t, test.from, test.until)
		grid := draw.Grid(draw.Week{Zone: zone(t, "America/Santiago"), Range: all, Asleep: window.Merge(all)}, draw.Plain)
		NewWithT(t).Expect(grid).To(HaveSuffix("24\n" + test.want))
	}
}

func TestMarkdownEscapes(t *testing.T) {
	for text, want := range map[string]string{
		"dev-* at 07:00 (+3 h)": `dev-\* at 07:00 (+3 h)`,
		"2027-01-06, 1.5 h":     "2027-01-06, 1.5 h",
		"a|b\n# c":              `a\|b \# c`,
		"<img src=x> &amp;":     "&lt;img src=x&gt; &amp;amp;",
		"![a](b) `c` \\":        "\\!\\[a\\](b) \\`c\\` \\\\",
		"@team #12 :tada:":      "@\u2060team \\#\u206012 :\u2060tada:",
		"https://a.io www.a.io": "https:\u2060//a.io w\u2060ww.a.io",
		" /close":               `\/close`,
		"- item":                `\- item`,
		"1. item":               `1\. item`,
	} {
		NewWithT(t).Expect(draw.Markdown(text)).To(Equal(want))
	}
}

// hostilePlan has users' text in every place that takes any.
func hostilePlan(t *testing.T, size int, text string) *plan.Plan {
	t.Helper()
	p := plan.New(span(t, "01-04 00:00", "01-11 00:00"), text)
	p.Live = &plan.Live{}
	p.Live.Savings.Currency = text
	for i := range size {
		night := window.Merge(span(t, "01-04 20:00", "01-05 07:00"))
		p.Schedules = append(p.Schedules,
			plan.Schedule{
				Name: fmt.Sprint(i, text), Path: text, Change: plan.Renamed, PreviousName: text, Fields: []string{text}, Zone: time.UTC,
				Targets: plan.Targets{Summary: text, Before: text}, Asleep: night, Gained: night, SleepsOnMerge: i == size-1,
			},
			plan.Schedule{Name: text, Change: plan.Unchanged, Zone: time.UTC})
		p.Objects, p.Warnings = append(p.Objects, plan.Object{Name: text, Change: plan.Added}), append(p.Warnings, text)
		p.Live.Workloads = append(p.Live.Workloads, plan.Target{Name: text, Evicts: []string{text}})
	}
	return p
}

func TestTextStaysText(t *testing.T) {
	g := NewWithT(t)
	p := hostilePlan(t, 1, hostile)
	var terminal, markdown, svg, calendar strings.Builder
	g.Expect(draw.PlanText(&terminal, p, draw.Plain)).To(Succeed())
	g.Expect(draw.PlanMarkdown(&markdown, p)).To(Succeed())
	g.Expect(draw.SVG(&svg, draw.Weeks(p))).To(Succeed())
	g.Expect(draw.Calendar(&calendar, p)).To(Succeed())
	for _, out := range []string{terminal.String(), markdown.String(), svg.String(), calendar.String()} {
		g.Expect(out).To(And(ContainSubstring("script"), Not(ContainSubstring("\x1b")), Not(ContainSubstring("\n/close"))))
	}

	outsideCode := regexp.MustCompile(`<code>[^<]*</code>`).ReplaceAllString(markdown.String(), "")
	g.Expect(outsideCode).NotTo(MatchRegexp(`<script|</code>|a\|b|\[x\]\(|@all`))

	var drawing struct {
		Texts  []string `xml:"text"`
		Script *string  `xml:"script"`
	}
	g.Expect(xml.Unmarshal([]byte(svg.String()), &drawing)).To(Succeed())
	g.Expect(drawing.Script).To(BeNil())
	g.Expect(drawing.Texts).To(ContainElement(HavePrefix("0</code></text><script>a|b")))

	parsed, err := ics.ParseCalendar(strings.NewReader(calendar.String()))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parsed.Events()).To(HaveLen(1))
	g.Expect(parsed.Events()[0].GetStartAt()).To(BeTemporally("==", p.Schedules[0].Asleep[0].From))
	g.Expect(parsed.Events()[0].GetEndAt()).To(BeTemporally("==", p.Schedules[0].Asleep[0].Until))
	g.Expect(calendar.String()).To(HaveSuffix("END:VCALENDAR\r\n"))
}

func TestCommentFitsGitHub(t *testing.T) {
	for _, text := range []string{"a", strings.Repeat("&", 5000)} {
		g := NewWithT(t)
		var out strings.Builder
		g.Expect(draw.PlanMarkdown(&out, hostilePlan(t, 1000, text))).To(Succeed())
		g.Expect(out.Len()).To(BeNumerically("<", 65536))
		g.Expect(out.String()).To(And(HavePrefix("<!-- turndown plan -->"), ContainSubstring("did not fit"), ContainSubstring("| 999"), ContainSubstring("#### Warnings")))
		g.Expect(strings.Count(out.String(), "<details")).To(Equal(strings.Count(out.String(), "</details>")))
	}
}
