package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const (
	chartMonths = 12
	// chartTeams have a colour each. The others share one.
	chartTeams = 6
	maxTeams   = 500
)

// Savings is the page of savings.
type Savings struct {
	// Month is the one that the table is of, or empty for all.
	Month, MonthName string
	Months           []Month
	// Measure is what is counted: a currency, or processor time where there are no prices.
	Measure string
	Priced  bool
	Rows    []Saved
	Total   Saved
	// Until is the end of the last sleep that is counted.
	Until                         Moment
	Whole                         bool
	HasDatabases, HasUnattributed bool
	// LacksPrices is true if something that slept has none. Unpriced names it, for those who see the Whole.
	LacksPrices bool
	Unpriced    string
	// OtherCurrencies are those of earlier money, which is left out.
	OtherCurrencies string
	// LeftOut names the reader's teams whose deleted namespaces are not counted.
	LeftOut string

	// Estimated is true if any of it is an older release's estimate. Sources are those of the prices.
	Estimated             bool
	Sources, UnknownHours string
	// Share, Missed and Costs are of the whole cluster, for those who see that.
	Share, Missed string
	Costs         *Costs
	Causes        []Cause

	MoreCauses int
	MoreMonths string
	MoreRows   int
}

// Month is one bar of the chart.
type Month struct {
	Month, Name, Amount string
	Slices              []Slice
}

// Slice is a team's part of a bar. Its place is in percent.
type Slice struct {
	Team, Amount string
	Colour       int
	X, Width     float64
}

// Saved is one row of the tables. Amount is in the page's measure.
type Saved struct {
	Team                                                  string
	Colour                                                int
	Amount, CoreHours, GiBHours, NodeHours, DatabaseHours string
}

// Account returns the part of the savings that the reader may see, and their teams of which some is left out.
// A deleted namespace takes its RoleBindings with it. So that a closed month stays as it was, its savings then
// count for those who see all that its team still has.
func (c *Cluster) Account(r Rights, account *history.Account) (own *history.Account, leftOut []string) {
	if r.SeesAllSavings() {
		return account, nil
	}
	var present map[string]*namespace
	if c.Only == "" {
		present = c.byName
	}
	asked := map[string]bool{}
	for _, month := range account.Months {
		for _, share := range month.Namespaces {
			asked[share.Name] = true
		}
	}
	for name, n := range present {
		asked[name] = asked[name] || n.team != ""
	}
	maps.DeleteFunc(asked, func(name string, wanted bool) bool { return !wanted || name == savings.Unattributed })
	r.Load(slices.Collect(maps.Keys(asked)))
	seen, hidden, partial := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for name, n := range present {
		if n.team != "" && r.Sees(name) {
			seen[n.team] = true
		} else {
			hidden[n.team] = true
		}
	}
	own = &history.Account{Until: account.Until}
	for _, month := range account.Months {
		var shares []history.Share
		for _, share := range month.Namespaces {
			switch orphan := present[share.Name] == nil && seen[share.Team]; {
			case !asked[share.Name]:
			case r.Sees(share.Name), orphan && !hidden[share.Team]:
				shares = append(shares, share)
			case orphan:
				partial[share.Team] = true
			}
		}
		own.Months = append(own.Months, history.Month{Name: month.Name, Namespaces: shares})
	}
	return own, slices.Sorted(maps.Keys(partial))
}

// Savings draws the months, and lists the teams of one of them or of all.
func (c *Cluster) Savings(r Reader, account *history.Account, month string) Savings {
	page := Savings{Month: month, MonthName: monthName(month, "January 2006"), Measure: "processor hours", Whole: r.SeesAllSavings()}
	own, leftOut := c.Account(r, account)
	overall := history.Tabulate(history.Query{By: history.ByTeam}, own)
	if page.listCauses(r, account); len(overall.Rows) == 0 {
		return page
	}
	page.HasDatabases, page.Until, page.LeftOut = overall.HasDatabases(), r.At(account.Until), plain(listed(leftOut))
	// One cluster has one set of prices, and so one total.
	if currency := overall.Totals[len(overall.Totals)-1].Currency; currency != "" {
		page.Priced, page.Measure = true, plain(currency)
	}
	var whole savings.Total
	for _, counted := range account.Months {
		if month == "" || month == counted.Name {
			whole = whole.Plus(counted.Total)
		}
	}
	page.LacksPrices, page.OtherCurrencies = len(whole.Unpriced) > 0, plain(strings.Join(whole.OtherCurrencies, ", "))
	page.Estimated, page.Sources = whole.Estimated, plain(strings.Join(whole.PriceSources, "; "))
	if whole.UnknownHours > 0 {
		page.UnknownHours = text.Hours(time.Duration(whole.UnknownHours * float64(time.Hour)).Round(time.Minute))
	}
	if page.Whole {
		page.Unpriced, page.Costs = plain(strings.Join(whole.Unpriced, ", ")), costsOf(r, account.Chart)
	}
	if page.Whole && whole.Cost+whole.Compute > 0 {
		page.Share, page.Missed = text.Percent(whole.Share()), text.Grouped(whole.Missed)
	}
	colours, legend := map[string]int{}, []Slice{}
	for i, row := range overall.Rows[:min(len(overall.Rows), chartTeams)] {
		colours[row.Name], legend = i+1, append(legend, Slice{Team: plain(row.Name), Colour: i + 1})
	}
	monthly := history.Tabulate(history.Query{By: history.ByTeam, Monthly: true}, own)
	page.draw(monthly.Rows, colours, append(legend, Slice{Team: "Other teams"}))
	chosen := history.Tabulate(history.Query{By: history.ByTeam, Month: month}, own)
	rows, more := first(chosen.Rows, maxTeams)
	for _, row := range rows {
		page.Rows = append(page.Rows, page.saved(row.Name, colours[row.Name], row.Total))
		page.HasUnattributed = page.HasUnattributed || row.Name == savings.Unattributed
	}
	var total savings.Total
	for _, part := range chosen.Totals {
		total = total.Plus(part)
	}
	page.Total, page.MoreRows = page.saved("Total", 0, total), more
	return page
}

func (page *Savings) amount(total savings.Total) float64 {
	if page.Priced {
		return total.Money
	}
	return total.CoreHours
}

// draw puts the latest month first.
func (page *Savings) draw(rows []history.Row, colours map[string]int, legend []Slice) {
	amounts, totals := map[string][]float64{}, map[string]float64{}
	for _, row := range rows {
		if amounts[row.Month] == nil {
			amounts[row.Month] = make([]float64, chartTeams+1)
		}
		amounts[row.Month][colours[row.Name]] += page.amount(row.Total)
		totals[row.Month] += page.amount(row.Total)
	}
	months, more := first(slices.SortedFunc(maps.Keys(amounts), func(a, b string) int { return cmp.Compare(b, a) }), chartMonths)
	if more > 0 {
		page.MoreMonths = text.Count(more, "month")
	}
	longest := 0.0
	for _, month := range months {
		longest = max(longest, totals[month])
	}
	for _, month := range months {
		bar, x := Month{Month: month, Name: monthName(month, "Jan 2006"), Amount: text.Grouped(totals[month])}, 0.0
		for _, slice := range legend {
			if amount := amounts[month][slice.Colour]; amount > 0 {
				slice.X, slice.Width, slice.Amount = x, round(100*amount/cmp.Or(longest, 1)), text.Grouped(amount)
				x, bar.Slices = round(x+slice.Width), append(bar.Slices, slice)
			}
		}
		page.Months = append(page.Months, bar)
	}
}

func (page *Savings) saved(team string, colour int, total savings.Total) Saved {
	return Saved{
		Team: plain(team), Colour: colour, Amount: text.Grouped(page.amount(total)),
		CoreHours: text.Grouped(total.CoreHours), GiBHours: text.Grouped(total.GiBHours),
		NodeHours: text.Grouped(total.NodeHours), DatabaseHours: text.Grouped(total.DatabaseHours),
	}
}

func monthName(month, layout string) string {
	start, err := time.Parse(history.MonthLayout, month)
	if err != nil {
		return ""
	}
	return start.Format(layout)
}
