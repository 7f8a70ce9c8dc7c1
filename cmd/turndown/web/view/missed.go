package view

import (
	"slices"

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const maxCauses = 10

// Costs is the chart of the last nights.
type Costs struct {
	savings.Shapes
	Hours    int
	TopLabel string
	// Ticks have their places in percent.
	Ticks []savings.Tick
	// These are the sums of its areas.
	NeededSum, MissedSum, SavedSum string
}

// Cause is one thing that kept machines up. Detail is empty for a reader who may not see its object.
type Cause struct{ Title, Detail, Fix, Team, Amount string }

// costsOf returns nil if there is nothing to draw.
func costsOf(r Reader, chart savings.Chart) *Costs {
	costs := &Costs{Shapes: chart.Shapes(), Hours: len(chart.Hours), Ticks: chart.Ticks(r.Now.Location())}
	if costs.Top == 0 {
		return nil
	}
	for i := range costs.Ticks {
		costs.Ticks[i].At = round(100 * costs.Ticks[i].At)
	}
	var sum savings.Hour
	for _, hour := range chart.Hours {
		sum = sum.Plus(hour, 1)
	}
	costs.TopLabel, costs.NeededSum = text.Grouped(costs.Top), text.Grouped(float64(max(0, sum.Cost-sum.Missed)))
	costs.MissedSum, costs.SavedSum = text.Grouped(float64(sum.Missed)), text.Grouped(float64(sum.Saved))
	return costs
}

// listCauses gives a team the causes in its own namespaces. Finance gets them all, without the names of objects.
func (page *Savings) listCauses(r Reader, account *history.Account) {
	rows := history.TabulateMissed(history.Query{By: history.ByCause, Month: page.Month}, account).Rows
	inNamespace := func(row history.MissedRow) bool { return row.Namespace != savings.Unattributed }
	if !page.Whole {
		rows = slices.DeleteFunc(rows, func(row history.MissedRow) bool { return !inNamespace(row) })
		var namespaces []string
		for _, row := range rows {
			namespaces = append(namespaces, row.Namespace)
		}
		r.Load(slices.Compact(slices.Sorted(slices.Values(namespaces))))
		rows = slices.DeleteFunc(rows, func(row history.MissedRow) bool { return !r.Sees(row.Namespace) })
	}
	rows, page.MoreCauses = first(rows, maxCauses)
	for _, row := range rows {
		cause := Cause{Title: plain(savings.Title(row.Reason)), Fix: plain(capital(row.Cure)), Amount: text.Grouped(row.Missed)}
		if row.Team != savings.Unattributed && row.Team != savings.NoTeam {
			cause.Team = plain(row.Team)
		}
		if r.SeesAll() || inNamespace(row) && r.Sees(row.Namespace) {
			cause.Detail = plain(row.Message)
		}
		page.Causes = append(page.Causes, cause)
	}
}
