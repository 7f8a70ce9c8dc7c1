package draw

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
)

func review(r *scan.Result) []section {
	if r.Review == nil {
		return nil
	}
	months := section{Title: "Measured so far", Columns: []column{{Name: "Month"}, {"Saved", true}, {"Missed", true}}}
	for _, m := range r.Review.Months {
		months.Rows = append(months.Rows, []string{m.Month, text.Money(m.Saved, m.Currency), text.Money(m.Missed, m.Currency)})
	}
	optOuts := section{Title: "What opting out costs", Intro: "Each by its share of all requests."}
	for _, o := range r.Review.OptOuts {
		said := fmt.Sprintf("%s a month, for %.0f h: %s", money(r, o.MonthlyCost), o.Hours, o.Message)
		if o.Team != "" {
			said += " (team " + o.Team + ")"
		}
		optOuts.Items = append(optOuts.Items, item{Name: o.Object, Text: said})
	}
	habits := section{Title: "Hours that people override every week", Intro: "Times are in " + r.TimeZone + "."}
	for _, habit := range r.Review.Habits {
		var entries []string
		for _, keep := range habit.KeepAwake {
			entries = append(entries, fmt.Sprintf("{from: %q, until: %q}", keep.From, keep.Until))
		}
		habits.Items = append(habits.Items, item{
			text.Some(habit.Namespaces), "held awake at the same hours in three of the last four weeks, or in all",
			"give it keepAwake: [" + strings.Join(entries, ", ") + "], as --write does",
		})
	}
	abandoned := section{Title: "Not used or deployed to for three weeks", Intro: "Ask their teams. Disks cost money asleep too."}
	for _, a := range r.Review.Abandoned {
		var disks []string
		for _, disk := range a.Disks {
			disks = append(disks, disk.Name+" ("+text.Rounded(disk.GiB)+" GiB)")
		}
		abandoned.Items = append(abandoned.Items, item{Name: a.Namespace, Text: fmt.Sprintf("last deploy on %s, %s a month awake, %s. Disks: %s",
			a.LastDeploy.In(r.Zone).Format("2 Jan 2006"), money(r, a.MonthlyCost), teamName(a.Team), cmp.Or(text.Some(disks), "none"))})
	}
	nights := section{Title: "Nights that went wrong"}
	for _, line := range r.Review.Nights {
		nights.Items = append(nights.Items, item{Text: line})
	}
	return []section{months, optOuts, habits, abandoned, nights}
}
