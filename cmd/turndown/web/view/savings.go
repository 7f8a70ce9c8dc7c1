package view

import (
	"cmp"
	"maps"
	"slices"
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
	Months           []Column
	// Measure is what the chart shows: a currency, or core-hours where there are no prices.
	Measure string
	Priced  bool
	Legend  []Slice
	Rows    []Saved
	Total   Saved
	// Until is the end of the last sleep that is counted.
	Until Moment
	Whole bool
	// HasDatabases is true if any database has slept.
	HasDatabases bool
	// Unpriced lists the instance types and database classes that have no price.
	Unpriced []string
}

// Column is one month of the chart.
type Column struct {
	Month, Name, Amount string
	// Top is where the column ends, in percent from the chart's top, as are the places of its slices.
	Top    float64
	Slices []Slice
}

// Slice is a team's part of a column.
type Slice struct {
	Team, Amount string
	Colour       int
	Y, Height    float64
}

// Saved is one row of the table.
type Saved struct {
	Team                                                 string
	Colour                                               int
	CoreHours, GiBHours, NodeHours, DatabaseHours, Money string
}

// SavingsTable returns the report's figures by month and team, from the namespaces that the reader may see.
func SavingsTable(r Rights, account *history.Account, query history.Query) *history.Table {
	query.By = history.ByTeam
	if r.SeesAll() {
		return history.Tabulate(query, account)
	}
	names := map[string]bool{}
	for _, month := range account.Months {
		for _, share := range month.Namespaces {
			names[share.Name] = true
		}
	}
	delete(names, savings.Unattributed)
	r.Load(slices.Collect(maps.Keys(names)))
	own := &history.Account{}
	for _, month := range account.Months {
		shares := slices.DeleteFunc(slices.Clone(month.Namespaces), func(s history.Share) bool { return !names[s.Name] || !r.Sees(s.Name) })
		own.Months = append(own.Months, history.Month{Name: month.Name, Namespaces: shares})
	}
	return history.Tabulate(query, own)
}

// NewSavings draws the months, and lists the teams of one of them or of all.
func NewSavings(r Reader, account *history.Account, month string) Savings {
	page := Savings{Month: month, MonthName: monthName(month, "January 2006"), Measure: "core-hours", Whole: r.SeesAll()}
	overall := SavingsTable(r, account, history.Query{})
	if len(overall.Rows) == 0 {
		return page
	}
	page.HasDatabases = overall.HasDatabases()
	if page.Whole {
		page.Until, page.Unpriced = r.At(account.Until), overall.Totals[0].Unpriced
	}
	// One cluster has one set of prices, and so one total.
	if currency := overall.Totals[len(overall.Totals)-1].Currency; currency != "" {
		page.Priced, page.Measure = true, plain(currency)
	}
	colours := map[string]int{}
	for i, row := range overall.Rows[:min(len(overall.Rows), chartTeams)] {
		colours[row.Name], page.Legend = i+1, append(page.Legend, Slice{Team: plain(row.Name), Colour: i + 1})
	}
	if len(overall.Rows) > chartTeams {
		page.Legend = append(page.Legend, Slice{Team: "Other teams"})
	}
	page.draw(SavingsTable(r, account, history.Query{Monthly: true}).Rows, colours)
	chosen := SavingsTable(r, account, history.Query{Month: month})
	for _, row := range chosen.Rows[:min(len(chosen.Rows), maxTeams)] {
		page.Rows = append(page.Rows, saved(row.Name, colours[row.Name], row.Total))
	}
	var total savings.Total
	for _, part := range chosen.Totals {
		total = total.Plus(part)
	}
	page.Total = saved("Total", 0, total)
	return page
}

func (page *Savings) draw(rows []history.Row, colours map[string]int) {
	amounts, totals := map[string][]float64{}, map[string]float64{}
	for _, row := range rows {
		amount := row.CoreHours
		if page.Priced {
			amount = row.Money
		}
		if amounts[row.Month] == nil {
			amounts[row.Month] = make([]float64, chartTeams+1)
		}
		amounts[row.Month][colours[row.Name]] += amount
		totals[row.Month] += amount
	}
	months := slices.Sorted(maps.Keys(amounts))
	months = months[max(0, len(months)-chartMonths):]
	tallest := 0.0
	for _, month := range months {
		tallest = max(tallest, totals[month])
	}
	for _, month := range months {
		column := Column{Month: month, Name: monthName(month, "Jan 2006"), Amount: text.Grouped(totals[month]), Top: 100}
		for _, slice := range page.Legend {
			if amount := amounts[month][slice.Colour]; amount > 0 {
				slice.Height, slice.Amount = round(100*amount/cmp.Or(tallest, 1)), text.Grouped(amount)
				slice.Y = max(0, round(column.Top-slice.Height))
				column.Top, column.Slices = slice.Y, append(column.Slices, slice)
			}
		}
		page.Months = append(page.Months, column)
	}
}

func saved(team string, colour int, total savings.Total) Saved {
	return Saved{
		Team: plain(team), Colour: colour, Money: text.Grouped(total.Money),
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
