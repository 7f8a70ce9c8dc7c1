package report

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// saved is an account as status.yaml has it.
type saved struct {
	From   time.Time            `json:"from"`
	Until  time.Time            `json:"until"`
	Total  savings.Total        `json:"total"`
	Months []history.MonthTotal `json:"months"`
}

// savedOf returns nil until something has slept for some time.
func savedOf(account *history.Account) *saved {
	if len(account.Months) == 0 {
		return nil
	}
	s := &saved{From: account.From, Until: account.Until, Total: account.Total()}
	for _, month := range account.Months {
		s.Months = append(s.Months, history.MonthTotal{Month: month.Name, Total: month.Total})
	}
	return s
}

// sumMonths makes the total that of the months. An older controller rounds it apart from them, and may be a cent off.
func (s *saved) sumMonths() {
	if s == nil || len(s.Months) == 0 {
		return
	}
	s.Total = savings.Total{}
	for _, month := range s.Months {
		s.Total = s.Total.Plus(month.Total).Rounded()
	}
}

func rowsBy(by history.Grouping, account *history.Account) []history.Row {
	return history.Tabulate(history.Query{By: by}, account).Rows
}

// teamRows has all of a cluster's savings, also if its controller is too old to know of teams.
func (s *status) teamRows() []history.Row {
	if len(s.Teams) == 0 && s.Savings != nil && !s.Savings.Total.Empty() {
		return []history.Row{{Name: savings.Unattributed, Total: s.Savings.Total}}
	}
	return s.Teams
}

// savingsView is a table on a page.
type savingsView struct {
	Heading string
	*history.Table
}

const (
	maxSavingsRows = 50
	othersRow      = "(others)"
)

// viewSavings returns nil for no rows. It merges the smallest, so that the page stays short and still adds up.
func viewSavings(heading string, rows []history.Row) *savingsView {
	if len(rows) == 0 {
		return nil
	}
	table, count := history.NewTable(history.Query{}, rows), map[string]int{}
	var listed, others []history.Row
	for _, row := range table.Rows {
		if count[row.Currency]++; count[row.Currency] <= maxSavingsRows || row.Name == savings.Unattributed {
			listed = append(listed, row)
		} else {
			others = append(others, history.Row{Name: othersRow, Total: row.Total})
		}
	}
	table.Rows = append(listed, history.NewTable(history.Query{}, others).Rows...)
	return &savingsView{heading, table}
}

// viewTeams returns nil where no namespace has a team.
func viewTeams(rows []history.Row) *savingsView {
	if !slices.ContainsFunc(rows, func(r history.Row) bool { return r.Name != savings.NoTeam && r.Name != savings.Unattributed }) {
		return nil
	}
	return viewSavings("Team", rows)
}
