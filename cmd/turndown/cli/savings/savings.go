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

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// Read reads the clone in dir.
func Read(dir string) (history.Branch, error) {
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
	return branch, nil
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
		if r.Estimated && r.Currency != "" {
			money += " (estimate)"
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

// Notes say what the totals are made of, and what they leave out.
func Notes(totals []savings.Total, unfinished []string) string {
	var notes strings.Builder
	var all savings.Total
	note := func(words string) { notes.WriteString(text.Plain(words) + "\n") }
	for _, total := range totals {
		if all = all.Plus(total); total.Cost+total.Compute > 0 {
			note(fmt.Sprintf("The nodes cost %s, and sleep saved %s of what they would have cost. Another %s was missed.",
				text.Money(total.Cost, total.Currency), text.Percent(total.Share()), text.Money(total.Missed, total.Currency)))
		}
	}
	if len(all.PriceSources) > 0 {
		note("Prices are from " + strings.Join(all.PriceSources, "; ") + ".")
	}
	if len(unfinished) > 0 {
		note("Note: this month is not counted to its end in " + strings.Join(unfinished, ", ") + ".")
	}
	if all.Estimated {
		note("Note: this has estimates from an older release, which did not measure.")
	}
	if all.UnknownHours > 0 {
		note("Note: for " + text.Decimal(all.UnknownHours) + " hours no controller saw the nodes, so their money is unknown and left out.")
	}
	if len(all.Unpriced) > 0 {
		note("Note: the money leaves out what has no price: " + strings.Join(all.Unpriced, ", ") + ".")
	}
	return notes.String()
}
