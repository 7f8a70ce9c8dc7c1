package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer/ics"
	"github.com/turndown-gitops/turndown/policies/window"
)

func newImportHolidaysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "holidays FILE.ics",
		Short: "Convert a company's or a country's calendar into a schedule's holidays",
		Long: `Print the days off in an iCalendar file (- is standard input) as holidays.dates, to go under a schedule's spec.

Events that last whole days count. Those that are cancelled, or marked as observances, regional, optional, tentative
or half days, are left out and named on standard error. If any field sorts the events into kinds, it names those, and
takes only the kinds that are known to be days off. WORDS are whole words of an event's name or categories, in any
letter case. The flags that take WORDS, a kind or a region can be repeated.`,
		Example: `  turndown import holidays company.ics --exclude "All hands"
  turndown import holidays germany.ics --region Bavaria --include "Christmas Eve"`,
		Args: cobra.ExactArgs(1),
	}
	var options ics.Options
	flags := cmd.Flags()
	from := flags.String("from", "", "first `DAY`, such as 2027-01-01 (default: 1 January of this year)")
	until := flags.String("until", "",
		"last `DAY` (default: the end of the third year after that of --from, or after this one if that is later)")
	zone := flags.String("time-zone", "",
		"the `ZONE` in which the calendar's days start, such as Asia/Kolkata (default: the one that it names)")
	flags.StringArrayVar(&options.Regions, "region", nil, "also take the regional holidays of `NAME`, as the calendar writes it")
	flags.StringArrayVar(&options.Kinds, "kind", nil, "take the events of the kind `LABEL`, where the calendar has several")
	flags.StringArrayVar(&options.Include, "include", nil, "take the whole-day events with these `WORDS`, however they are marked")
	flags.StringArrayVar(&options.Exclude, "exclude", nil, "leave out the events with these `WORDS`")
	flags.StringArrayVar(&options.Only, "only", nil, "leave out the events without these `WORDS`, unless --include names them")
	output := addOutputFlag(cmd, "yaml", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.From, options.Until, err = holidayRange(*from, *until, time.Now().Year()); err != nil {
			return err
		}
		if *zone != "" {
			if options.Zone, err = window.LoadZone(*zone); err != nil {
				return usagef("--time-zone %q: %w", *zone, err)
			}
		}
		result, err := importHolidays(cmd, args[0], options)
		if err != nil {
			return err
		}
		cmd.PrintErr(result.Notes())
		found := len(result.Holidays.Dates) > 0
		if output.isJSON() {
			err = writeJSON(cmd.OutOrStdout(), result)
		} else if found {
			err = result.WriteYAML(cmd.OutOrStdout())
		}
		if err == nil && !found {
			return fmt.Errorf("the calendar has no day off from %s to %s", result.From, result.Until)
		}
		return err
	}
	return cmd
}

func holidayRange(fromFlag, untilFlag string, year int) (from, until time.Time, err error) {
	parse := func(name, value string, otherwise time.Time) time.Time {
		if value == "" {
			return otherwise
		}
		date, parseErr := time.Parse(time.DateOnly, value)
		if parseErr != nil {
			err = usagef("--%s %q is not a day: write it as 2027-01-15", name, value)
		}
		return date
	}
	// Whole years, so that importing a calendar again changes only what the calendar changed.
	from = parse("from", fromFlag, time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC))
	until = parse("until", untilFlag, time.Date(min(max(year, from.Year())+3, 9999), time.December, 31, 0, 0, 0, 0, time.UTC))
	if err == nil && until.Before(from) {
		err = usagef("--until is before the first day, %s", from.Format(time.DateOnly))
	}
	return from, until, err
}

func importHolidays(cmd *cobra.Command, name string, options ics.Options) (*ics.Result, error) {
	in := cmd.InOrStdin()
	switch {
	case name == "-":
		name = "standard input"
	case strings.Contains(name, "://"):
		return nil, errors.New("the calendar must be a file: download it first")
	default:
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	result, err := ics.Import(in, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return result, nil
}
