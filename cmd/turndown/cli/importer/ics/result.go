package ics

import (
	"fmt"
	"io"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

// maxListed is how many events the notes name for each reason.
const maxListed = 100

// Result is a calendar's days off, and what was left out.
type Result struct {
	From     string            `json:"from"`
	Until    string            `json:"until"`
	Holidays v1alpha1.Holidays `json:"holidays"`
	// Names gives the events behind each of the dates.
	Names   map[string][]string `json:"names"`
	LeftOut []LeftOut           `json:"leftOut"`
	// Kinds are those that the calendar sorts its events into, if it does.
	Kinds []Kind `json:"kinds,omitempty"`
	// OutOfRange counts the events that have no day from From to Until.
	OutOfRange int `json:"outOfRange"`
	// Unmarked counts the events that were taken only because they last whole days.
	Unmarked int `json:"unmarked"`
	// Continues is true if some of the holidays recur after Until.
	Continues bool `json:"continues"`
}

// LeftOut is the events of one name that are not days off for one reason.
type LeftOut struct {
	Name   string   `json:"name"`
	Reason string   `json:"reason"`
	Dates  []string `json:"dates,omitempty"`
}

// WriteYAML writes the field holidays of a schedule's spec, with the events' names as comments.
func (r *Result) WriteYAML(w io.Writer) error {
	var out strings.Builder
	out.WriteString("holidays:\n  dates:\n")
	for _, date := range r.Holidays.Dates {
		fmt.Fprintf(&out, "    - %q # %s\n", date, oneLine(strings.Join(r.Names[date], "; "), 200))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// Notes says what was left out and why, and what to look at in a review.
func (r *Result) Notes() string {
	var out strings.Builder
	if len(r.Kinds) > 0 {
		out.WriteString("The calendar has events of several kinds:\n")
	}
	for _, kind := range r.Kinds[:min(len(r.Kinds), maxListed)] {
		fmt.Fprintf(&out, "  %s %q: %s", kind.Field, kind.Label, text.Count(kind.Events, "event"))
		if kind.DayOff {
			out.WriteString(", days off")
		}
		out.WriteString("\n")
	}
	listed := map[string]int{}
	for _, event := range r.LeftOut {
		listed[event.Reason]++
		if listed[event.Reason] == 1 {
			fmt.Fprintf(&out, "Left out %s:\n", headings[reason(event.Reason)])
		}
		switch n := listed[event.Reason]; {
		case n == maxListed+1:
			out.WriteString("  and more, which -o json lists\n")
		case n > maxListed:
		case len(event.Dates) == 0:
			fmt.Fprintf(&out, "  %s\n", event.Name)
		case len(event.Dates) > 4:
			fmt.Fprintf(&out, "  %s: %s and %d more\n", event.Name, strings.Join(event.Dates[:3], ", "), len(event.Dates)-3)
		default:
			fmt.Fprintf(&out, "  %s: %s\n", event.Name, strings.Join(event.Dates, ", "))
		}
	}
	if r.OutOfRange > 0 {
		fmt.Fprintf(&out, "Left out %s with no day from %s to %s (see --from and --until).\n", text.Count(r.OutOfRange, "event"), r.From, r.Until)
	}
	if r.Continues {
		fmt.Fprintf(&out, "Some holidays recur after %s, where the list ends. Import the calendar again before then.\n", r.Until)
	}
	if r.Unmarked > 0 {
		fmt.Fprintf(&out, "Took %s that the calendar does not mark as a public holiday. "+
			"Read the list, and --exclude any on which people work.\n", text.Count(r.Unmarked, "event"))
	}
	return out.String()
}
