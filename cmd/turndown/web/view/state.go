package view

import (
	"cmp"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// State is how something stands, as a name for links and style sheets.
type State string

// The states of an answer.
const (
	Awake         State = "awake"
	Waking        State = "waking"
	NotReady      State = "not-ready"
	PartlyAsleep  State = "partly-asleep"
	FallingAsleep State = "falling-asleep"
	Asleep        State = "asleep"
	Unscheduled   State = "unscheduled"
)

// The states that only a schedule, a filter or an hour to come can have.
const (
	Trouble  State = "trouble"
	Mine     State = "mine"
	Disabled State = "disabled"
	Unknown  State = "unknown"
	Trial    State = "trial"
	OnDemand State = "on-demand"
)

var (
	states = map[answer.State]State{
		answer.Awake: Awake, answer.Waking: Waking, answer.NotReady: NotReady, answer.PartlyAsleep: PartlyAsleep,
		answer.FallingAsleep: FallingAsleep, answer.Asleep: Asleep, answer.Unscheduled: Unscheduled,
	}
	labels = map[State]string{
		"": "All", Trouble: "Needs attention", Mine: "Kept awake by me", Disabled: "Switched off", Unknown: "Not known",
		Trial: "Would sleep", OnDemand: "Asleep unless used",
	}
)

func init() {
	for answered, state := range states {
		labels[state] = answered.Label()
	}
}

// Label is the state in words.
func (s State) Label() string { return labels[s] }

// shownPhase is the state of a schedule, a pool or a database, whose phases have the names of an answer's states.
func shownPhase(phase v1alpha1.Phase) State { return cmp.Or(states[answer.State(phase)], Unknown) }

// why is the answer's own sentence, with the names and times that only the reader's rights and zone can add.
func (c *Cluster) why(r Reader, n *namespace) string {
	v := n.Verdict
	switch by := v.NeededBy; {
	case v.Override != nil:
		return r.held(v.Override)
	case v.Reason == decide.ReasonNeeded && by != nil && !by.Elsewhere() && r.Sees(by.Namespace):
		return "Kept awake for " + by.Namespace + ", which needs it"
	case v.Idle && v.Asleep:
		return "Nobody is using it, and " + wakers(v.OnDemand) + " wakes it"
	case v.Reason == decide.ReasonWindow:
		return "Outside working hours"
	case v.Reason == decide.ReasonOutsideWindow:
		return "Within working hours"
	case v.Reason == decide.ReasonHoliday && c.View.Config.Named(v.Schedule) != nil:
		for _, holiday := range c.View.Config.Named(v.Schedule).Holidays(c.View.Time, c.View.Time.Add(time.Second)) {
			return "A day off: " + holidayName(holiday)
		}
	}
	return phrase(n.Why)
}

// Next is the change that comes next. Verb is empty if none does, and At if it has no set time.
type Next struct {
	Verb string
	At   Moment
}

func (r Reader) next(sleep, wake time.Time) Next {
	// A change that is further away is not worth telling of.
	horizon := r.Now.AddDate(1, 0, 0)
	switch {
	case !sleep.IsZero() && sleep.Before(horizon) && (wake.IsZero() || sleep.Before(wake)):
		return Next{"Sleeps", r.At(sleep)}
	case !wake.IsZero() && wake.Before(horizon):
		return Next{"Wakes", r.At(wake)}
	}
	return Next{}
}
