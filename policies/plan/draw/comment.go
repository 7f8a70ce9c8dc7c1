package draw

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	// marker lets a workflow find its earlier comment.
	marker = "<!-- turndown plan -->\n"
	// commentBytes is under GitHub's limit of 65,536 characters. GitLab's is a million.
	commentBytes = 64_000
	// sectionBytes is the share of each of the seven lists. Pictures get what is left.
	sectionBytes = 7_700
	maxCell      = 300
	// openPictures is how many are shown unfolded.
	openPictures = 3
)

// PlanMarkdown writes a plan as a comment for a pull request, shortened to fit if need be.
func PlanMarkdown(w io.Writer, p *plan.Plan) error {
	p = forPeople(p)
	touched, untouched := shown(p)
	// What acts at once is the last to be left out.
	slices.SortStableFunc(touched, func(a, b plan.Schedule) int {
		return cmp.Compare(len(onMerge(b.SleepsOnMerge, b.WakesOnMerge)), len(onMerge(a.SleepsOnMerge, a.WakesOnMerge)))
	})
	head := marker + "### turndown plan\n\n" + bullets(liftedHeading, liftedLines(p)) +
		cell(scope(p)) + ".\n\n" + bullets("Errors", p.Errors) + overview(p, touched)
	tail := bullets("Other objects", objectLines(p))
	if p.Live != nil {
		tail += "#### In the cluster\n\n" + factList(liveTotals(p.Live)) + bullets("Gained, lost and changed", liveLines(p.Live))
		tail += bullets(hazardsHeading, hazardLines(p.Live))
	}
	tail += bullets("Warnings", p.Warnings)
	if len(untouched) > 0 {
		tail += fmt.Sprintf("<details><summary>Unchanged schedules: %d</summary>\n\n%s</details>\n", len(untouched), table(p, untouched))
	}
	name := namer(p)
	pictures := fit(len(touched), commentBytes-len(head)-len(tail), func(i int) string {
		return drawing(p, touched[i], name(touched[i].Path, touched[i].Name), len(touched) <= openPictures)
	})
	_, err := io.WriteString(w, head+pictures+tail)
	return err
}

// ErrorsMarkdown writes the comment for a revision that the controller would refuse.
func ErrorsMarkdown(w io.Writer, errors []string) error {
	_, err := io.WriteString(w,
		marker+"### turndown plan\n\n**The controller would refuse this revision**, and keep the last good one.\n\n"+bullets("Errors", errors))
	return err
}

func cell(s string) string { return Markdown(text.Cut(s, maxCell)) }

// fit joins as many of the parts as there is room for, and says how many it left out.
func fit(count, room int, part func(int) string) string {
	var out strings.Builder
	for i := range count {
		next := part(i)
		if out.Len()+len(next) > room {
			fmt.Fprintf(&out, "\n_%d more did not fit in this comment: run `turndown plan` to see all._\n", count-i)
			break
		}
		out.WriteString(next)
	}
	return out.String() + "\n"
}

func overview(p *plan.Plan, touched []plan.Schedule) string {
	switch {
	case len(touched) > 0:
		return table(p, touched)
	case p.Base == "":
		return "There are no schedules.\n\n"
	}
	return "No schedule changes.\n\n"
}

func table(p *plan.Plan, schedules []plan.Schedule) string {
	name := namer(p)
	return "| Schedule | Change | Asleep | On merge |\n|---|---|---|---|\n" + fit(len(schedules), sectionBytes, func(i int) string {
		s := schedules[i]
		change, now := stateOf(s), "no change"
		if s.Targets.Change != "" && s.Targets.Change != plan.Unchanged {
			change += ", targets " + string(s.Targets.Change)
		}
		if words := mergeOf(p, s); words != "" {
			now = "**" + words + "**"
		}
		return fmt.Sprintf("| %s | %s | %s | %s |\n", cell(name(s.Path, s.Name)), cell(cmp.Or(change, "no base")), cell(sleepOf(s)), now)
	})
}

func drawing(p *plan.Plan, s plan.Schedule, name string, open bool) string {
	const maxDays = 62
	week, attribute := weekOf(p, s), ""
	if open {
		attribute = " open"
	}
	grid := "The range is too long to draw here: `-o svg` does.\n\n"
	if len(week.days()) <= maxDays {
		grid = "```diff\n" + Grid(week, Diff) + "\n  " + Legend(Diff, week) + "\n```\n\n"
	}
	// Markdown's escapes mean nothing inside a summary, and a code element is safe from links and mentions.
	title := html.EscapeString(text.Cut(text.Plain(name), maxCell))
	return fmt.Sprintf("<details%s><summary><code>%s</code></summary>\n\n%s%s%s</details>\n\n",
		attribute, title, factList(summary(p, s)), grid, factList(details(s)))
}

func factList(all facts) string {
	var out strings.Builder
	for _, f := range all {
		fmt.Fprintf(&out, "- **%s:**", f.label)
		for _, line := range f.lines {
			if len(f.lines) > 1 {
				out.WriteString("\n  -")
			}
			out.WriteString(" " + cell(line))
		}
		out.WriteString("\n")
	}
	return out.String() + "\n"
}

func bullets(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "#### " + heading + "\n\n" + fit(len(lines), sectionBytes, func(i int) string { return "- " + cell(lines[i]) + "\n" })
}
