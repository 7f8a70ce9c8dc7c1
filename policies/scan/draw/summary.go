// Package draw writes a scan's result for people. The text, the Markdown and the HTML say the same in the same words.
package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/usage"
)

// document is a result in words.
type document struct {
	Title, Date string
	Figures     []figure
	Facts       []fact
	Sections    []section
}

// figure is one of the three.
type figure struct {
	Label, Money, Note string
	// Percent is of the cost.
	Percent float64
}

// fact is one line of the first screen.
type fact struct{ Label, Text string }

// section has a table or a list.
type section struct {
	Title, Intro string
	Columns      []column
	Rows         [][]string
	Items        []item
}

type column struct {
	Name   string
	Number bool
}

// item is something, what is the matter with it, and what to do.
type item struct{ Name, Text, Fix string }

func newDocument(r *scan.Result) document {
	d := document{Title: "turndown scan of " + r.Cluster, Date: r.Time.In(r.Zone).Format("2 January 2006"), Figures: figures(r)}
	d.Facts = slices.DeleteFunc(facts(r), func(f fact) bool { return f.Text == "" })
	d.Sections = slices.DeleteFunc(sections(r), func(s section) bool { return len(s.Rows)+len(s.Items) == 0 })
	return d
}

func money(r *scan.Result, amount float64) string { return text.Rounded(amount) + " " + r.Currency }

func figures(r *scan.Result) []figure {
	of := func(label string, amount float64) figure {
		f := figure{Label: label, Money: money(r, amount)}
		if r.Monthly.Cost > 0 {
			f.Percent = 100 * amount / r.Monthly.Cost
			f.Note = fmt.Sprintf("%.0f%%", f.Percent)
		}
		return f
	}
	all := []figure{
		of("The nodes cost", r.Monthly.Cost), of("The schedules would save", r.Monthly.Saving),
		of("With the fixes, they would save", r.Monthly.SavingIfCured),
	}
	all[0].Note = text.Count(len(r.Nodes), "node")
	if r.ByRequests {
		all[0].Label, all[0].Note, all[1].Label = "The workloads' requests cost", "the nodes were not seen", "The schedules would save at most"
		return all[:2]
	}
	return all
}

func facts(r *scan.Result) []fact {
	proposed, covered, assumed, clashes, days := 0, 0, 0, 0, 0
	for _, n := range r.Namespaces {
		if len(n.CoveredBy) > 0 {
			covered++
		}
		if !n.Proposed {
			continue
		}
		if proposed++; n.Use.Shape == usage.TooLittle {
			assumed++
		}
		if n.OnDemand == nil {
			clashes, days = clashes+len(n.Use.InTheWay), max(days, n.Use.Days)
		}
	}
	proposal := fmt.Sprintf("%s for %d of %s, in %s",
		text.Count(len(r.Schedules), "schedule"), proposed, text.Count(len(r.Namespaces), "namespace"), r.TimeZone)
	switch {
	case proposed == 0 && covered > 0:
		proposal = "no new schedule"
	case proposed == 0:
		proposal = "nothing, as no namespace may sleep: choose some with --namespaces"
	case len(r.Schedules) == 1:
		proposal += ": " + hoursOf(r.Schedules[0].Hours)
	}
	history := r.History
	if assumed > 0 {
		history += ". The hours of " + text.Count(assumed, "namespace") + " are assumed"
	}
	all := []fact{{"Proposed", proposal}, {"History", history}}
	if days > 0 {
		all = append(all, fact{"Replay", fmt.Sprintf("this would have been in somebody's way %s in %s", times(clashes), text.Count(days, "day"))})
	}
	return append(all, fact{"Nodes", nodesFact(r)}, fact{"Hazards", hazardsFact(r)}, fact{"Review", reviewFact(r)},
		fact{"Prices", strings.Join(r.Prices, "; ")}, fact{"Not seen", unseenFact(r)})
}

func times(n int) string {
	if n < 3 {
		return []string{"not once", "once", "twice"}[n]
	}
	return fmt.Sprint(n, " times")
}

func hoursOf(h scan.Hours) string {
	var parts []string
	if h.OnDemand != nil {
		parts = append(parts, "asleep until a request or a deploy")
	}
	for _, w := range h.Windows {
		parts = append(parts, "asleep from "+w.Sleep+" until "+w.Wake)
	}
	for _, keep := range h.KeepAwake {
		parts = append(parts, "but awake from "+keep.From+" until "+keep.Until)
	}
	return strings.Join(parts, ", ")
}

func nodesFact(r *scan.Result) string {
	if len(r.Nodes) == 0 {
		return ""
	}
	said := fmt.Sprintf("%d of %d would stay up at night", len(staying(r)), len(r.Nodes))
	if len(r.Fixes) > 0 {
		said += ". The dearest cause is " + r.Fixes[0].Object
	}
	return said
}

func staying(r *scan.Result) []scan.Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n scan.Node) bool { return !n.StaysUp })
}

// hazards lists each once, though an Application's is with each of its namespaces.
func hazards(r *scan.Result) []hazard.Hazard {
	all := slices.Clone(r.Hazards)
	for _, n := range r.Namespaces {
		all = append(all, n.Hazards...)
	}
	slices.SortFunc(all, hazard.Compare)
	return hazard.Distinct(all)
}

func hazardsFact(r *scan.Result) string {
	var reasons []string
	for _, h := range hazards(r) {
		reasons = append(reasons, string(h.Reason))
	}
	if len(reasons) == 0 {
		return "none found"
	}
	slices.Sort(reasons)
	return fmt.Sprintf("%d to look at first: %s", len(reasons), text.Some(slices.Compact(reasons)))
}

func reviewFact(r *scan.Result) string {
	if r.Review == nil {
		return ""
	}
	optOuts := 0.0
	for _, o := range r.Review.OptOuts {
		optOuts += o.MonthlyCost
	}
	return fmt.Sprintf("no schedule covers %s a month, of which %s could sleep. Opting out costs %s. %s, %s",
		money(r, r.Review.Uncovered), money(r, r.Review.UncoveredProposed), money(r, optOuts),
		text.Count(len(r.Review.Habits), "weekly override"), text.Count(len(r.Review.Abandoned), "abandoned namespace"))
}

func unseenFact(r *scan.Result) string {
	if len(r.Unseen) == 0 {
		return ""
	}
	return text.Count(len(r.Unseen), "thing") + ", listed at the end"
}

func teamName(name string) string { return cmp.Or(name, "(no team)") }
