package history

import (
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
)

// ByCause gives a table of what was missed a row for each thing that kept nodes up.
const ByCause Grouping = "cause"

// MissedGroupings lists the groupings of such a table.
var MissedGroupings = []Grouping{ByCause, ByTeam, ByNamespace, ByCluster}

// MissedTable is what was missed, with the dearest first. Its rows add up to Missed in its totals.
type MissedTable struct {
	Query
	Rows []MissedRow `json:"rows"`
	// Totals are those of the savings, for each currency.
	Totals []savings.Total `json:"totals"`
}

// MissedRow is one cause, or all of a team's, a namespace's or a cluster's with the dearest of them.
type MissedRow struct {
	Month string `json:"month,omitempty"`
	// Name is the cause's object, or the team, namespace or cluster.
	Name      string           `json:"name"`
	NodeHours float64          `json:"nodeHours"`
	Missed    float64          `json:"missed"`
	Currency  string           `json:"currency"`
	Cluster   string           `json:"cluster"`
	Namespace string           `json:"namespace"`
	Team      string           `json:"team"`
	Reason    placement.Reason `json:"reason"`
	Object    string           `json:"object"`
	Message   string           `json:"message"`
	Cure      string           `json:"cure"`
}

// TabulateMissed answers a query about what was missed.
func TabulateMissed(q Query, accounts ...*Account) *MissedTable {
	byAccount := make([][]*MissedRow, len(accounts))
	inParallel(len(accounts), func(i int) { byAccount[i] = accounts[i].causes(q) })
	rows := rankMissed(slices.Concat(byAccount...))
	if q.By != ByCause {
		for _, row := range rows {
			row.Name = map[Grouping]string{ByTeam: row.Team, ByNamespace: row.Namespace, ByCluster: row.Cluster}[q.By]
		}
		rows = rankMissed(mergeMissed(rows, func(r *MissedRow) [3]string { return [3]string{r.Month, r.Currency, r.Name} }))
	}
	table := &MissedTable{Query: q, Rows: make([]MissedRow, len(rows))}
	for i, row := range rows {
		table.Rows[i] = *row
	}
	table.Totals = Tabulate(Query{By: ByCluster, Month: q.Month, DryRun: q.DryRun}, accounts...).Totals
	return table
}

// causes has a row for each.
func (a *Account) causes(q Query) (rows []*MissedRow) {
	for _, month := range a.Months {
		if !q.covers(month) {
			continue
		}
		for _, m := range month.Missed {
			row := &MissedRow{
				Name: m.Object, NodeHours: m.NodeHours, Missed: m.Money, Currency: month.Total.Currency, Cluster: a.Cluster,
				Namespace: m.Namespace, Team: m.Team, Reason: m.Reason, Object: m.Object, Message: m.Message, Cure: m.Cure,
			}
			if q.Monthly {
				row.Month = month.Name
			}
			rows = append(rows, row)
		}
	}
	return mergeMissed(rows, func(r *MissedRow) [6]string {
		return [6]string{r.Month, r.Currency, r.Name, r.Namespace, r.Team, string(r.Reason)}
	})
}

// mergeMissed adds each row to the first with its key, which gives the words.
func mergeMissed[Key comparable](rows []*MissedRow, key func(*MissedRow) Key) (merged []*MissedRow) {
	first := map[Key]*MissedRow{}
	cents := func(amount float64) float64 { return math.Round(amount*100) / 100 }
	for _, row := range rows {
		if sum := first[key(row)]; sum != nil {
			sum.NodeHours, sum.Missed = cents(sum.NodeHours+row.NodeHours), cents(sum.Missed+row.Missed)
		} else {
			first[key(row)], merged = row, append(merged, row)
		}
	}
	return merged
}

func rankMissed(rows []*MissedRow) []*MissedRow {
	slices.SortFunc(rows, func(a, b *MissedRow) int {
		order := cmp.Or(strings.Compare(a.Month, b.Month), strings.Compare(a.Currency, b.Currency), cmp.Compare(b.Missed, a.Missed))
		if order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(b.NodeHours, a.NodeHours), strings.Compare(a.Name, b.Name), strings.Compare(a.Cluster, b.Cluster))
	})
	return rows
}

// WriteCSV writes a header and the rows, with no totals.
func (t *MissedTable) WriteCSV(w io.Writer) error {
	records := [][]string{{"month", string(t.By), "nodeHours", "missed", "currency", "reason", "message", "cure", "cluster", "team"}}
	for _, r := range t.Rows {
		records = append(records, []string{
			r.Month, cell(r.Name), text.Decimal(r.NodeHours), text.Decimal(r.Missed), cell(r.Currency),
			cell(string(r.Reason)), cell(r.Message), cell(r.Cure), cell(r.Cluster), cell(r.Team),
		})
	}
	for i := range records {
		if t.By != ByCause {
			records[i] = records[i][:len(records[i])-2]
		}
		if !t.Monthly {
			records[i] = records[i][1:]
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}
