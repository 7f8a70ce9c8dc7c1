package draw

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	ics "github.com/arran4/golang-ical"

	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Calendar writes an iCalendar file with an event for each sleep.
func Calendar(w io.Writer, p *plan.Plan) error {
	calendar, name := ics.NewCalendarFor("turndown"), namer(p)
	calendar.SetXWRCalName("turndown")
	for _, s := range entries(p) {
		description := s.Targets.Summary
		if len(s.GivesWayIn) > 0 {
			description += "; other hours apply in " + list(s.GivesWayIn, maxNames)
		}
		for i, span := range slices.Concat(s.Asleep, s.OnDemand) {
			state := " is asleep"
			if s.DryRun {
				state = " would be asleep (dry run)"
			}
			if i >= len(s.Asleep) {
				state += " unless it is used"
			}
			// By its end, so that a later plan, which starts in mid-sleep, updates the event and adds no second one.
			id := sha256.Sum256(fmt.Append(nil, s.Path, "/", s.Name, "/", span.Until.Unix()))
			event := calendar.AddEvent(fmt.Sprintf("%x@turndown", id[:16]))
			event.SetDtStampTime(p.From)
			event.SetStartAt(span.From)
			event.SetEndAt(span.Until)
			event.SetSummary(text.Plain(name(s.Path, s.Name)) + state)
			event.SetDescription(text.Plain(description))
			event.SetTimeTransparency(ics.TransparencyTransparent) // it books nobody's time
		}
	}
	return calendar.SerializeTo(w, ics.WithNewLineWindows)
}
