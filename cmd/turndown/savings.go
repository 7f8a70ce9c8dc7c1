package main

import (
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

The rows add up to the total, and each currency has a total of its own. What cannot be traced to a namespace is
in the row (unattributed). The command reads only files, and needs no cluster.`,
		Example: `  git clone --depth 1 --branch turndown/status https://git.example.com/platform/turndown.git status
  turndown savings status --by team --month 2027-01 -o csv`,
		Args: cobra.MaximumNArgs(1),
	}
	var query history.Query
	flags := cmd.Flags()
	flags.StringVar((*string)(&query.By), "by", string(history.ByCluster), "what the rows are: cluster, schedule, namespace or team")
	flags.StringVar(&query.Month, "month", "", "count only this `MONTH` (UTC), such as 2027-01")
	flags.BoolVar(&query.Monthly, "monthly", false, "give each month rows of its own")
	flags.BoolVar(&query.DryRun, "dry-runs", false, "show what dry runs would have saved, in place of what was saved")
	output := addOutputFlag(cmd, "text", "csv", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !slices.Contains(history.Groupings, query.By) {
			return usagef("--by %q: use cluster, schedule, namespace or team", query.By)
		}
		if _, err := time.Parse(history.MonthLayout, query.Month); err != nil && flags.Changed("month") {
			return usagef("--month %q is not a month: write it as 2027-01", query.Month)
		}
		table, err := savings.Read(append(args, ".")[0], query)
		if err != nil {
			return err
		}
		defer cmd.PrintErr(savings.Note(table))
		switch output.format {
		case "json":
			return writeJSON(cmd.OutOrStdout(), table)
		case "csv":
			return table.WriteCSV(cmd.OutOrStdout())
		}
		return savings.WriteText(cmd.OutOrStdout(), table)
	}
	return cmd
}
