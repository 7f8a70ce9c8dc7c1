// Package savings is the command that adds up a clone of the status branch.
package savings

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// Read answers a query from the clone in dir.
func Read(dir string, query history.Query) (*history.Table, error) {
	const hint = "give the root of a clone of the status branch, as made by `git clone --depth 1 --branch turndown/status URL`"
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is no folder that can be read: %s", dir, hint)
	}
	branch, err := history.ReadBranch(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if len(branch) == 0 {
		return nil, fmt.Errorf("%s has no cluster's folder: %s", dir, hint)
	}
	return branch.Savings(query), nil
}

// WriteText writes a table for a terminal.
func WriteText(w io.Writer, table *history.Table) error {
	if table.DryRun {
		fmt.Fprint(w, "Dry runs: none of this slept, and none of it was saved.\n\n")
	}
	if len(table.Rows) == 0 {
		_, err := fmt.Fprintf(w, "Nothing is counted in %s. A sleep is added when it ends.\n", cmp.Or(table.Month, "any month"))
		return err
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		if !table.HasDatabases() {
			cells = slices.Delete(cells, len(cells)-2, len(cells)-1)
		}
		if !table.Monthly {
			cells = cells[1:]
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	row := func(r history.Row) {
		money := "-"
		if r.Currency != "" {
			money = text.Money(r.Money, text.Plain(r.Currency))
		}
		line(r.Month, text.Plain(r.Name), text.Decimal(r.CoreHours), text.Decimal(r.GiBHours),
			text.Decimal(r.NodeHours), text.Decimal(r.DatabaseHours), money)
	}
	line("MONTH", strings.ToUpper(string(table.By)), "CORE-HOURS", "GIB-HOURS", "NODE-HOURS", "DATABASE-HOURS", "MONEY")
	for _, r := range table.Rows {
		row(r)
	}
	for _, total := range table.Totals {
		row(history.Row{Name: "TOTAL", Total: total})
	}
	return out.Flush()
}

// Note says what the money leaves out, or nothing.
func Note(table *history.Table) string {
	if len(table.Unpriced) == 0 {
		return ""
	}
	return "Note: the money leaves out what has no price: " + text.Plain(strings.Join(table.Unpriced, ", ")) + ".\n"
}
