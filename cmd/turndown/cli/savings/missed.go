package savings

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// maxMissedRows keeps the text short, since each row takes three lines. Rows by month are never cut.
const maxMissedRows = 30

// WriteMissed writes what was missed for a terminal: each row, and under it its cause and the fix.
func WriteMissed(w io.Writer, table *history.MissedTable) error {
	if table.DryRun {
		fmt.Fprint(w, "Dry runs: none of this slept. It is what they would have missed.\n\n")
	}
	if len(table.Rows) == 0 {
		_, err := fmt.Fprintf(w, "Nothing is counted as missed in %s. A sleep is added when it ends.\n", cmp.Or(table.Month, "any month"))
		return err
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(month, money, hours, words string) {
		if table.Monthly {
			fmt.Fprint(out, month, "\t")
		}
		fmt.Fprintf(out, "%s\t%s\t%s\n", money, hours, text.Plain(words))
	}
	line("MONTH", "MISSED", "NODE-HOURS", strings.ToUpper(string(table.By)))
	hours, shown := map[string]float64{}, map[string]int{}
	for _, r := range table.Rows {
		hours[r.Currency] += r.NodeHours
		if shown[r.Currency]++; shown[r.Currency] > maxMissedRows && !table.Monthly {
			continue
		}
		heading, cause := r.Name, "  Dearest: "+r.Message
		if table.By == history.ByCause {
			heading, cause = fmt.Sprintf("%s, in cluster %s, team %s", r.Reason, r.Cluster, r.Team), "  "+r.Message
		}
		line(r.Month, text.Money(r.Missed, text.Plain(r.Currency)), text.Decimal(r.NodeHours), heading)
		line("", "", "", cause)
		line("", "", "", "  Fix: "+r.Cure)
	}
	for _, total := range table.Totals {
		if count := shown[total.Currency]; count > 0 {
			label := "TOTAL"
			if count > maxMissedRows && !table.Monthly {
				label += fmt.Sprintf(", with %d more rows, which -o csv lists", count-maxMissedRows)
			}
			line("", text.Money(total.Missed, text.Plain(total.Currency)), text.Decimal(hours[total.Currency]), label)
		}
	}
	return out.Flush()
}
