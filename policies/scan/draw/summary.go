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
)

// document is a result in words.
type document struct {
	Title, Date string
	Figures     []figure
	Facts       []fact
	Sections    []section
}

// figure is one of the three.
type figure struct{ Label, Money, Note string }

// fact is one line of the first screen.
type fact struct{ Label, Text string }

// section has a table or a list.
type section struct {
	Title, Intro string
	Columns      []column
	Rows         [][]string
	Items        []item
	// Whole is true if it may not be cut short.
	Whole bool
}

type column struct {
	Name   string
	Number bool
}

// item is something, what is the matter with it, and what to do.
type item struct{ Name, Text, Fix string }

func newDocument(r *scan.Result) document {
	d := document{Title: "turndown scan of " + r.Cluster, Date: r.Time.In(r.Zone).Format("2 January 2006"), Figures: figures(r)}
	d.Facts = facts(r)
	d.Sections = slices.DeleteFunc(sections(r), func(s section) bool { return len(s.Rows)+len(s.Items) == 0 })
	return d
}

func money(r *scan.Result, amount float64) string { return text.Rounded(amount) + " " + r.Currency }

func figures(r *scan.Result) []figure {
	of := func(label string, amount float64) figure {
		f := figure{Label: label, Money: money(r, amount)}
		if r.Monthly.Cost > 0 {
			f.Note = text.Percent(amount / r.Monthly.Cost)
		}
		return f
	}
	all := []figure{
		of("The nodes cost", r.Monthly.Cost), of("The schedules would save", r.Monthly.Saving),
		of("With the fixes, they would save", r.Monthly.SavingIfCured),
	}
	all[0].Note = text.Count(len(r.Nodes), "node")
	if r.ByRequests {
		all[0].Label, all[0].Note, all[1].Label = "The workloads' requests cost", "the nodes were not seen", "The schedules would free"
		return all[:2]
	}
	return all
}

func times(n int) string {
	return cmp.Or(map[int]string{1: "once", 2: "twice"}[n], fmt.Sprint(n, " times"))
}

func hoursOf(h scan.Hours) string {
	var parts []string
	if h.OnDemand != nil {
		parts = append(parts, "asleep until a request or a deploy")
	}
	for _, w := range h.Windows {
		parts = append(parts, "asleep from "+w.Sleep+" until "+w.Wake)
	}
	lead := "but awake from "
	for _, keep := range h.KeepAwake {
		parts, lead = append(parts, lead+keep.From+" until "+keep.Until), "and from "
	}
	return strings.Join(parts, ", ")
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

func teamName(name string) string { return cmp.Or(name, "(no team)") }
