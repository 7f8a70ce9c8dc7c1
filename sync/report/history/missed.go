package history

import (
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"slices"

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
	var rows []MissedRow
	for _, account := range accounts {
		for _, month := range account.Months {
			if !q.covers(month) {
				continue
			}
			for _, m := range month.Missed {
				row := MissedRow{
					Name: m.Object, NodeHours: m.NodeHours, Missed: m.Money, Currency: month.Total.Currency, Cluster: account.Cluster,
					Namespace: m.Namespace, Team: m.Team, Reason: m.Reason, Object: m.Object, Message: m.Message, Cure: m.Cure,
				}
				if q.Monthly {
					row.Month = month.Name
				}
				rows = append(rows, row)
			}
		}
	}
	rows = mergeMissed(rows, func(r MissedRow) MissedRow {
		return MissedRow{Cluster: r.Cluster, Namespace: r.Namespace, Team: r.Team, Reason: r.Reason}
	})
	if q.By != ByCause {
		for i, row := range rows {
			rows[i].Name = map[Grouping]string{ByTeam: row.Team, ByNamespace: row.Namespace, ByCluster: row.Cluster}[q.By]
		}
		rows = mergeMissed(rows, func(MissedRow) MissedRow { return MissedRow{} })
	}
	return &MissedTable{Query: q, Rows: rows, Totals: Tabulate(Query{By: ByCluster, Month: q.Month, DryRun: q.DryRun}, accounts...).Totals}
}

// mergeMissed adds up the rows that agree in month, name, currency and key. The first gives the words.
func mergeMissed(rows []MissedRow, key func(MissedRow) MissedRow) []MissedRow {
	merged, index := []MissedRow{}, map[MissedRow]int{}
	cents := func(amount float64) float64 { return math.Round(amount*100) / 100 }
	for _, row := range rows {
		k := key(row)
		k.Month, k.Name, k.Currency = row.Month, row.Name, row.Currency
		if i, known := index[k]; known {
			merged[i].NodeHours, merged[i].Missed = cents(merged[i].NodeHours+row.NodeHours), cents(merged[i].Missed+row.Missed)
		} else {
			index[k], merged = len(merged), append(merged, row)
		}
	}
	slices.SortStableFunc(merged, func(a, b MissedRow) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Currency, b.Currency),
			cmp.Compare(b.Missed, a.Missed), cmp.Compare(b.NodeHours, a.NodeHours), cmp.Compare(a.Name, b.Name))
	})
	return merged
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
