package hooks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	// suggestedHold is the length of the hold in a warning's command. Without one, the hold would end where the sleep begins.
	suggestedHold = 2 * time.Hour
	maxDetails    = 3
	maxDetail     = 300
)

// A note is what a ready-made message says of one namespace or schedule, in no service's format.
type note struct {
	// headline holds only our own words and the names of objects.
	headline string
	// at is shown after the headline, in the reader's time zone. It may be zero.
	at time.Time
	// details may hold anyone's text.
	details []string
	// command keeps the namespace awake.
	command string
	// link opens the namespace's page, which can do the same.
	link string
}

const (
	commandLabel = "To stay up: "
	linkLabel    = "Keep it awake in the browser"
)

func sleepNote(n Namespace, sleep Sleep, audience Audience, now time.Time) note {
	hold := min(suggestedHold, cmp.Or(audience.MaxOverride, suggestedHold))
	made := note{
		headline: n.Name + " sleeps in " + inWords(sleep.At.Sub(now)), at: sleep.At,
		command: "turndown wake -n " + n.Name + " --for " + asFlag(hold),
	}
	if audience.PageURL != "" {
		made.link = audience.PageURL + "/namespaces/" + n.Name
	}
	if sleep.Reached < n.Awake {
		made.headline = "Part of " + made.headline
		made.addDetail("Going to sleep: " + strings.Join(slices.Sorted(slices.Values(sleep.Workloads)), ", "))
	}
	if by := sleep.Hold.By; by != "" || sleep.Hold.Reason != "" {
		if by != "" {
			by = " by " + text.Cut(by, 100)
		}
		made.addDetail(strings.TrimSuffix("A hold"+by+" ends then: "+sleep.Hold.Reason, ": "))
	}
	return made
}

func readyNote(n Namespace) note {
	made := note{headline: n.Name + " is awake and ready"}
	if n.Excused > 0 {
		made.headline = n.Name + " is awake"
		made.addDetail("Not ready, as before the sleep: " + text.Count(n.Excused, "workload"))
	}
	if n.Asleep > 0 {
		made.headline = "Part of " + made.headline
	}
	return made
}

func lateNote(n Namespace, taken time.Duration) note {
	made := note{headline: "The wake of " + n.Name + " is late: it is not ready after " + inWords(taken)}
	causes := n.Causes()
	for _, cause := range causes[:min(len(causes), maxDetails)] {
		made.addDetail(cause)
	}
	if more := len(causes) - maxDetails; more > 0 {
		made.addDetail(fmt.Sprintf("And %d more: see turndown status -n %s", more, n.Name))
	}
	return made
}

// asNote returns the note on the namespace or, for a Sleep or Wake hook, one on the schedule.
func (v Values) asNote() note {
	switch {
	case v.Namespace != "":
		return v.note
	case v.Event == v1alpha1.HookAtWake:
		return note{headline: "Schedule " + v.Schedule + " is waking " + text.Count(v.Workloads, "workload")}
	}
	made := note{headline: "Schedule " + v.Schedule + " is putting " + text.Count(v.Workloads, "workload") + " to sleep"}
	if !v.Until.IsZero() {
		made.addDetail("The next wake is on " + v.Until.UTC().Format("Monday 2 January at 15:04 MST"))
	}
	return made
}

func (n *note) addDetail(detail string) {
	n.details = append(n.details, text.Cut(text.Plain(detail), maxDetail))
}

// plain is the note as one line of text.
func (n note) plain() string {
	sentences := append([]string{n.headline}, n.details...)
	if !n.at.IsZero() {
		sentences[0] += ", at " + inUTC(n.at)
	}
	if n.command != "" {
		sentences = append(sentences, commandLabel+n.command)
	}
	return strings.Join(sentences, ". ")
}

func inUTC(t time.Time) string { return t.UTC().Format("15:04 MST") }

func inWords(d time.Duration) string {
	if d = d.Round(time.Second); d < time.Minute {
		return text.Count(max(1, int(d.Seconds())), "second")
	}
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case minutes < 60:
		return text.Count(minutes, "minute")
	case minutes%60 == 0:
		return text.Count(minutes/60, "hour")
	default:
		return text.Count(minutes/60, "hour") + " " + text.Count(minutes%60, "minute")
	}
}

func asFlag(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
