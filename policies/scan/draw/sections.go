package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/usage"
)

const moment = "Mon 2 Jan 15:04"

func sections(r *scan.Result) []section {
	unseen := section{Title: "Not seen"}
	for _, line := range r.Unseen {
		unseen.Items = append(unseen.Items, item{Text: line})
	}
	return slices.Concat(
		[]section{namespaces(r), teams(r), fixes(r), nodes(r), schedules(r), replay(r), breaks(r), needs(r)},
		review(r), []section{leftOut(r), unseen},
	)
}

// moneyColumns has no third where the nodes, and so the fixes, were not seen.
func moneyColumns(r *scan.Result) []column {
	return []column{{"Cost", true}, {"Saving", true}, {"With fixes", true}}[:len(figures(r))]
}

func amounts(r *scan.Result, s scan.Share) []string {
	return []string{text.Grouped(s.MonthlyCost), text.Grouped(s.MonthlySaving), text.Grouped(s.MonthlySavingIfCured)}[:len(figures(r))]
}

func sleeps(n scan.Namespace) bool { return n.Proposed || len(n.CoveredBy) > 0 }

func namespaces(r *scan.Result) section {
	s := section{
		Title: "By namespace", Intro: r.Currency + " a month. The cost goes by what each requests.",
		Columns: slices.Concat([]column{{Name: "Namespace"}}, moneyColumns(r), []column{{Name: "Schedule"}}),
	}
	for _, n := range r.Namespaces {
		if sleeps(n) {
			s.Rows = append(s.Rows, slices.Concat([]string{n.Name}, amounts(r, n.Share), []string{cmp.Or(n.Schedule, text.Some(n.CoveredBy))}))
		}
	}
	return s
}

func teams(r *scan.Result) section {
	s := section{Title: "By team", Columns: append([]column{{Name: "Team"}}, moneyColumns(r)...)}
	if !slices.ContainsFunc(r.Teams, func(t scan.Team) bool { return t.Name != "" }) {
		return s
	}
	for _, team := range r.Teams {
		s.Rows = append(s.Rows, append([]string{teamName(team.Name)}, amounts(r, team.Share)...))
	}
	return s
}

func fixes(r *scan.Result) section {
	s := section{Title: "Fixes", Intro: "What each keeps up beyond what the running pods need."}
	if r.Monthly.SavingIfCured == r.Monthly.Saving {
		s.Intro += " Even so, the fixes would not free another node."
	}
	for _, fix := range r.Fixes {
		message := strings.Replace(fix.Message, fix.Object+" ", "it ", 1)
		s.Items = append(s.Items, item{fix.Object, money(r, fix.MonthlyMissed) + " a month: " + message, fix.Cure})
	}
	return s
}

func nodes(r *scan.Result) section {
	s := section{Title: "Nodes that would stay"}
	all := staying(r)
	idlePool := func(n scan.Node) int { return strings.Count(n.KeptBy[0].Reason, scan.NothingSleeps) }
	slices.SortStableFunc(all, func(a, b scan.Node) int { return cmp.Or(idlePool(a)-idlePool(b), cmp.Compare(b.Hourly, a.Hourly)) })
	for _, node := range all {
		why := node.KeptBy[0].Message
		if more := len(node.KeptBy) - 1; more > 0 {
			why += ", and " + text.Count(more, "other cause")
		}
		s.Items = append(s.Items, item{Name: node.Name, Text: fmt.Sprintf("%.3f %s an hour: %s", node.Hourly, r.Currency, why)})
	}
	return s
}

func schedules(r *scan.Result) section {
	intro := "Times are in " + r.TimeZone + ". Check that none of these namespaces is production."
	s, shapes := section{Title: "Proposed schedules", Intro: intro, Whole: true}, map[string]*scan.Use{}
	for _, n := range r.Namespaces {
		shapes[n.Name] = n.Use
	}
	for _, schedule := range r.Schedules {
		use := shapes[schedule.Namespaces[0]]
		basis, of := "That is from history", ": "
		if len(schedule.Namespaces) > 1 {
			of = ". For " + schedule.Namespaces[0] + ", say, "
		}
		switch {
		case use.Shape == usage.TooLittle && use.Days == 0:
			basis = "That is assumed, for lack of history"
		case use.Shape == usage.TooLittle:
			basis = "That is assumed" + of + use.Message
		case use.Shape != usage.Regular && schedule.OnDemand == nil:
			basis = "That is assumed" + of + use.Message + ", but it has no Service by which a request could wake it"
		case use.Shape != usage.Regular:
			basis += of + use.Message
		}
		s.Items = append(s.Items, item{
			Name: schedule.Name, Text: hoursOf(schedule.Hours) + ". " + basis + ". It covers " + strings.Join(schedule.Namespaces, ", "),
		})
	}
	return s
}

func replay(r *scan.Result) section {
	s := section{Title: "When it would have been in the way", Intro: "Somebody would have had to run turndown wake."}
	for _, n := range r.Namespaces {
		if !n.Proposed || len(n.Use.InTheWay) == 0 {
			continue
		}
		var when []string
		for _, span := range n.Use.InTheWay {
			when = append(when, span.From.In(r.Zone).Format(moment)+"-"+span.Until.In(r.Zone).Format("15:04"))
		}
		s.Items = append(s.Items, item{Name: n.Name, Text: times(len(when)) + " in " + text.Count(n.Use.Days, "day") + ": " + text.Some(when)})
	}
	return s
}

func breaks(r *scan.Result) section {
	s := section{Title: "What would break, or stay awake"}
	for _, h := range hazards(r) {
		s.Items = append(s.Items, item{h.Object, h.Message, h.Cure})
	}
	return s
}

func needs(r *scan.Result) section {
	s := section{Title: "Needs", Columns: []column{{Name: "Namespace"}, {Name: "Calls"}, {Name: "From"}}}
	for _, n := range r.Namespaces {
		for _, need := range n.Needs {
			if sleeps(n) {
				from := strings.ReplaceAll(text.Some(need.Callers), "/"+n.Name+"/", "/")
				s.Rows = append(s.Rows, []string{n.Name, need.Service + "." + need.Namespace, from})
			}
		}
	}
	return s
}

func leftOut(r *scan.Result) section {
	s := section{Title: "Left awake", Columns: []column{{Name: "Namespace"}, {"Cost", true}, {Name: "Why"}}}
	for _, n := range r.Namespaces {
		if !sleeps(n) {
			s.Rows = append(s.Rows, []string{n.Name, text.Grouped(n.MonthlyCost), n.Why})
		}
	}
	return s
}
