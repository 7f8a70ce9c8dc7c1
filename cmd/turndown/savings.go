package main

import (
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/savings"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

func newSavingsCommand(*kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "savings [PATH]",
		Short: "Add up what all clusters have saved, from a clone of the status branch",
		Long: `Add up the history of every cluster in PATH, a clone of the status branch (default: the current folder).

Money is what the nodes would have cost with nothing asleep, less what they cost. --missed ranks what kept nodes up.

The rows add up to the total, and each currency has a total of its own. What cannot be traced to a namespace is
in the row (unattributed). The command reads only files, and needs no cluster.`,
		Example: `  git clone --depth 1 --branch turndown/status https://git.example.com/platform/turndown.git status
  turndown savings status --by team --month 2027-01 -o csv
  turndown savings status --missed`,
		Args: cobra.MaximumNArgs(1),
	}
	var query history.Query
	flags := cmd.Flags()
	flags.StringVar((*string)(&query.By), "by", string(history.ByCluster),
		"what the rows are: cluster, schedule, namespace or team; with --missed, cause (its default), team, namespace or cluster")
	missed := flags.Bool("missed", false, "show what the nodes that stayed up cost, with each cause and its fix")
	flags.StringVar(&query.Month, "month", "", "count only this `MONTH` (UTC), such as 2027-01")
	flags.BoolVar(&query.Monthly, "monthly", false, "give each month rows of its own")
	flags.BoolVar(&query.DryRun, "dry-runs", false, "show what dry runs would have saved, in place of what was saved")
	output := addOutputFlag(cmd, "text", "csv", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *missed && !flags.Changed("by") {
			query.By = history.ByCause
		}
		if *missed && !slices.Contains(history.MissedGroupings, query.By) {
			return usagef("--by %q: with --missed, use cause, team, namespace or cluster", query.By)
		}
		if !*missed && !slices.Contains(history.Groupings, query.By) {
			return usagef("--by %q: use cluster, schedule, namespace or team", query.By)
		}
		if _, err := time.Parse(history.MonthLayout, query.Month); err != nil && flags.Changed("month") {
			return usagef("--month %q is not a month: write it as 2027-01", query.Month)
		}
		branch, err := savings.Read(append(args, ".")[0])
		if err != nil {
			return err
		}
		unfinished := branch.Unfinished(query.Month)
		if *missed {
			table := branch.Missed(query)
			return writeTable(cmd, output.format, table, savings.WriteMissed, savings.Notes(table.Totals, unfinished))
		}
		table := branch.Savings(query)
		return writeTable(cmd, output.format, table, savings.WriteText, savings.Notes(table.Totals, unfinished))
	}
	return cmd
}

// writeTable puts the notes on standard error, so that the output is the table alone.
func writeTable[T interface{ WriteCSV(io.Writer) error }](
	cmd *cobra.Command, format string, table T, writeText func(io.Writer, T) error, notes string,
) error {
	defer cmd.PrintErr(notes)
	switch format {
	case "json":
		return writeJSON(cmd.OutOrStdout(), table)
	case "csv":
		return table.WriteCSV(cmd.OutOrStdout())
	}
	return writeText(cmd.OutOrStdout(), table)
}
