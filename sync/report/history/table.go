package history

import (
	"cmp"
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Grouping is what a table's rows are.
type Grouping string

// The groupings. Clusters' schedules, namespaces or teams that have the same name share a row.
const (
	ByCluster   Grouping = "cluster"
	BySchedule  Grouping = "schedule"
	ByNamespace Grouping = "namespace"
	ByTeam      Grouping = "team"
)

// Groupings lists them all.
var Groupings = []Grouping{ByCluster, BySchedule, ByNamespace, ByTeam}

// Query says what a table shows.
type Query struct {
	By Grouping `json:"by"`
	// Month, as MonthLayout has it, leaves out the other months.
	Month string `json:"month,omitempty"`
	// Monthly gives each month rows of its own.
	Monthly bool `json:"-"`
	// DryRun shows what dry runs would have saved, in place of what was saved.
	DryRun bool `json:"dryRun,omitempty"`
}

func (q Query) covers(month Month) bool { return q.Month == "" || q.Month == month.Name }

// Table is savings in rows, with the largest first. Amounts in different currencies never share a row or a total.
type Table struct {
	Query
	Rows []Row `json:"rows"`
	// Totals has the sum of the rows for each currency. Clusters without prices have the empty one.
	Totals []savings.Total `json:"totals"`
	// Unpriced lists the instance types and database classes that slept and have no price, so that the money is too little.
	Unpriced []string `json:"unpriced,omitempty"`
}

// Row is what counts for one name.
type Row struct {
	Month string `json:"month,omitempty"`
	Name  string `json:"name"`
	savings.Total
}

// Tabulate answers a query from accounts.
func Tabulate(q Query, accounts ...*Account) *Table {
	var rows []Row
	var all savings.Total
	wholes := map[string]savings.Total{}
	for _, account := range accounts {
		for _, month := range account.Months {
			if !q.covers(month) {
				continue
			}
			all, wholes[month.Total.Currency] = all.Plus(month.Total), wholes[month.Total.Currency].Plus(month.Total).Rounded()
			for _, row := range month.rows(q.By, account.Cluster) {
				if q.Monthly {
					row.Month = month.Name
				}
				row.Estimated = month.Total.Estimated
				rows = append(rows, row)
			}
		}
	}
	table := NewTable(q, rows)
	table.Unpriced = all.Unpriced
	// The rows add up to the whole, which also has what no row has. An account that is only some teams' has no whole.
	for _, currency := range slices.Sorted(maps.Keys(wholes)) {
		i := slices.IndexFunc(table.Totals, func(t savings.Total) bool { return t.Currency == currency })
		switch whole := wholes[currency]; {
		case i >= 0 && !whole.Empty():
			table.Totals[i] = whole
		case i < 0 && whole.Missed > 0:
			table.Totals = append(table.Totals, whole)
		}
	}
	return table
}

func (m *Month) rows(by Grouping, cluster string) (rows []Row) {
	shares := m.Namespaces
	switch by {
	case ByCluster:
		return []Row{{Name: cluster, Total: m.Total}}
	case BySchedule:
		shares = m.Schedules
	}
	for _, share := range shares {
		row := Row{Name: share.Name, Total: share.Total}
		if by == ByTeam {
			row.Name = share.Team
		}
		rows = append(rows, row)
	}
	return rows
}

// NewTable merges the rows that have the same month, name and currency.
func NewTable(q Query, rows []Row) *Table {
	type key struct{ month, name, currency string }
	merged, totals := map[key]savings.Total{}, map[string]savings.Total{}
	for _, row := range rows {
		k := key{row.Month, row.Name, row.Currency}
		merged[k], totals[row.Currency] = merged[k].Plus(row.Total).Rounded(), totals[row.Currency].Plus(row.Total).Rounded()
	}
	t := &Table{Query: q, Rows: []Row{}, Totals: []savings.Total{}}
	for k, total := range merged {
		t.Rows = append(t.Rows, Row{k.month, k.name, total})
	}
	slices.SortFunc(t.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Currency, b.Currency),
			cmp.Compare(b.Money, a.Money), cmp.Compare(b.CoreHours, a.CoreHours), cmp.Compare(a.Name, b.Name))
	})
	for _, currency := range slices.Sorted(maps.Keys(totals)) {
		t.Totals = append(t.Totals, totals[currency])
	}
	return t
}

// HasDatabases reports whether any database slept. Only then does a table have a column for them.
func (t *Table) HasDatabases() bool {
	return slices.ContainsFunc(t.Totals, func(total savings.Total) bool { return total.DatabaseHours > 0 })
}

// WriteCSV writes a header and the rows. It leaves out the totals, so that a column can be added up.
func (t *Table) WriteCSV(w io.Writer) error {
	columns := []struct {
		name  string
		shown bool
		cell  func(Row) string
	}{
		{"month", t.Monthly, func(r Row) string { return r.Month }},
		{string(t.By), true, func(r Row) string { return cell(r.Name) }},
		{"coreHours", true, func(r Row) string { return text.Decimal(r.CoreHours) }},
		{"gibHours", true, func(r Row) string { return text.Decimal(r.GiBHours) }},
		{"nodeHours", true, func(r Row) string { return text.Decimal(r.NodeHours) }},
		{"money", true, func(r Row) string {
			if r.Currency == "" {
				return ""
			}
			return text.Decimal(r.Money)
		}},
		{"currency", true, func(r Row) string { return cell(r.Currency) }},
		{"dryRun", t.DryRun, func(Row) string { return "true" }},
		{"databaseHours", t.HasDatabases(), func(r Row) string { return text.Decimal(r.DatabaseHours) }},
		{"estimated", slices.ContainsFunc(t.Rows, func(r Row) bool { return r.Estimated }), func(r Row) string {
			return strconv.FormatBool(r.Estimated)
		}},
	}
	records := make([][]string, 1+len(t.Rows))
	for _, column := range columns {
		if column.shown {
			records[0] = append(records[0], column.name)
			for i, row := range t.Rows {
				records[1+i] = append(records[1+i], column.cell(row))
			}
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// formulaSigns make a spreadsheet run a cell that starts with one.
const formulaSigns = "=+-@＝＋－＠"

// cell puts an apostrophe before what a spreadsheet would take for a formula.
// Where the list separator is a semicolon, a cell also starts after each of those.
func cell(value string) string {
	pieces := strings.Split(text.Plain(value), ";")
	for i, piece := range pieces {
		start := strings.TrimLeftFunc(piece, func(r rune) bool { return unicode.IsSpace(r) || r == '"' })
		if strings.IndexAny(start, formulaSigns) == 0 {
			pieces[i] = "'" + piece
		}
	}
	return strings.Join(pieces, ";")
}
