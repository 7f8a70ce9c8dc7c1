package draw

import (
	"fmt"
	"io"
	"strings"

	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/text"
)

type terminal struct {
	strings.Builder
	style Style
}

// PlanText writes a plan for a terminal.
func PlanText(w io.Writer, p *plan.Plan, style Style) error {
	p = forPeople(p)
	t, name := &terminal{style: style}, namer(p)
	if len(p.Lifted) > 0 {
		t.section(liftedHeading, liftedLines(p))
		t.line("")
	}
	t.line(scope(p))
	touched, untouched := shown(p)
	var weeks []Week
	for _, s := range touched {
		week := weekOf(p, s)
		weeks = append(weeks, week)
		t.heading(strings.TrimSuffix(name(s.Path, s.Name)+": "+stateOf(s), ": "))
		t.facts(summary(p, s))
		t.WriteString("\n" + Grid(week, style))
		if below := details(s); len(below) > 0 {
			t.line("")
			t.facts(below)
		}
	}
	if len(touched) > 0 {
		t.WriteString("\n  " + Legend(style, weeks...) + "\n")
	} else if p.Base == "" {
		t.heading("No schedules")
	} else {
		t.heading("No schedule changes")
	}
	var lines []string
	for _, s := range untouched {
		lines = append(lines, fmt.Sprintf("%s: asleep %s", name(s.Path, s.Name), sleepOf(s)))
	}
	t.section("Unchanged", lines)
	t.section("Other objects", objectLines(p))
	if p.Live != nil {
		t.heading("In the cluster")
		t.facts(liveTotals(p.Live))
		t.section("Gained, lost and changed", liveLines(p.Live))
		t.section(hazardsHeading, hazardLines(p.Live))
	}
	t.section("Errors", p.Errors)
	t.section("Warnings", p.Warnings)
	_, err := io.WriteString(w, t.String())
	return err
}

func (t *terminal) line(s string) { t.WriteString(text.Plain(s) + "\n") }

func (t *terminal) heading(s string) {
	if s = text.Plain(s); t.style == Colour {
		s = "\x1b[1m" + s + "\x1b[0m"
	}
	if t.Len() > 0 {
		t.WriteString("\n")
	}
	t.WriteString(s + "\n")
}

func (t *terminal) facts(all facts) {
	for _, f := range all {
		for _, line := range f.lines {
			t.line(fmt.Sprintf("  %-15s%s", f.label, line))
			f.label = ""
		}
	}
}

func (t *terminal) section(heading string, lines []string) {
	if len(lines) > 0 {
		t.heading(heading)
	}
	for _, line := range lines {
		t.line("  " + line)
	}
}
