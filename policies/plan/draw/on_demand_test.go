package draw_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/plan/draw"
	"github.com/turndown-gitops/turndown/policies/window"
)

func TestHoursOnDemandLookDifferent(t *testing.T) {
	g, p := NewWithT(t), plan.New(span(t, "01-04 00:00", "01-05 00:00"), "")
	p.Schedules = []plan.Schedule{{
		Name: "previews", Zone: time.UTC, IdleAfter: "30m0s", WakeOn: []string{"Request", "Deploy"}, OnDemand: window.Merge(span(t, "01-04 00:00", "01-04 06:00")),
	}}
	var text, svg, calendar strings.Builder
	g.Expect(draw.PlanText(&text, p, draw.Plain)).To(Succeed())
	g.Expect(draw.SVG(&svg, draw.Weeks(p))).To(Succeed())
	g.Expect(draw.Calendar(&calendar, p)).To(Succeed())
	g.Expect(text.String()).To(And(
		ContainSubstring("on demand for 6 h of 24 h"), ContainSubstring("a request or a deploy wakes it, and use keeps it awake for 30 min"),
		ContainSubstring("  "+strings.Repeat("▒", 12)+"·"), ContainSubstring("▒ on demand"),
	))
	g.Expect(svg.String()).To(And(ContainSubstring("0 h asleep, 6 h on demand"), ContainSubstring(`class="demand"`)))
	g.Expect(calendar.String()).To(ContainSubstring("previews is asleep unless it is used"))
}
