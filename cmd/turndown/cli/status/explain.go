package status

import (
	"io"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
)

// WriteExplanation writes an explanation for people.
func WriteExplanation(out io.Writer, e *inspect.Explanation) error {
	var rows fields
	add := rows.add
	add("Object", e.Object)
	add("State", string(e.State))
	if e.Wanted != e.State {
		add("Should be", string(e.Wanted))
	}
	add("Reason", string(e.Reason))
	add("Why", e.Message)
	add("Decided by", e.DecidedBy)
	add("File", e.File)
	add("Commit", e.Commit)
	if !e.Until.IsZero() {
		add("Until", inspect.When(e.Until))
	}
	add("Wake ahead", e.WakeAhead)
	if use := e.Use; use != nil {
		add("Last used", lastUse(*use))
		add("Idle from", whenOrNever(use.IdleAt))
		add("Wakes on", strings.Join(use.WakesOn, ", "))
	}
	add("Schedules", strings.Join(e.Schedules, ", "))
	add("Saved size", optional(e.SavedSize))
	for _, link := range e.NeededBy {
		add("Needed by", link)
	}
	add("Needs", strings.Join(e.Needs, "; "))
	if dry := e.DryRun; dry != nil {
		until := ""
		if !dry.Until.IsZero() {
			until = " until " + inspect.When(dry.Until)
		}
		add("Dry run", "it would be "+string(dry.Wanted)+until+": "+dry.Message)
	}
	for _, note := range e.Notes {
		add("Note", note)
	}
	if c := e.Cause; c != nil {
		add("Cause", c.Summary)
		if !slices.Contains(e.Notes, c.Detail.Text) {
			add("Details", c.Detail.Text)
		}
		add("What to do", c.Advice)
	}
	_, err := io.WriteString(out, columns(rows))
	return err
}
