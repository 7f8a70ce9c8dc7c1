package view

import (
	"cmp"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// State is how something stands, as a name for links and style sheets.
type State string

// The states.
const (
	Awake         State = "awake"
	Waking        State = "waking"
	PartlyAsleep  State = "partly-asleep"
	FallingAsleep State = "falling-asleep"
	Asleep        State = "asleep"
	Trouble       State = "trouble"
	Unscheduled   State = "unscheduled"
	Disabled      State = "disabled"
	Unknown       State = "unknown"
	// OnDemand is only for hours to come, which use will decide.
	OnDemand State = "on-demand"
)

var labels = map[State]string{
	Awake: "Awake", Waking: "Waking", PartlyAsleep: "Partly asleep", FallingAsleep: "Falling asleep", Asleep: "Asleep",
	Trouble: "In trouble", Unscheduled: "Left alone", Disabled: "Disabled", Unknown: "No status yet", OnDemand: "On demand",
}

// Label is the state in words.
func (s State) Label() string { return labels[s] }

// filed is the one of the list's four filters that takes the state.
func (s State) filed() State {
	return cmp.Or(map[State]State{PartlyAsleep: Awake, FallingAsleep: Asleep}[s], s)
}

func stateOfPhase(phase v1alpha1.Phase) State {
	states := map[v1alpha1.Phase]State{v1alpha1.PhaseAwake: Awake, v1alpha1.PhaseWaking: Waking, v1alpha1.PhaseFallingAsleep: FallingAsleep, v1alpha1.PhaseAsleep: Asleep}
	return cmp.Or(states[phase], Unknown)
}

// why puts a verdict in a sentence.
func (c *Cluster) why(r Reader, n *namespace, v decide.Verdict) string {
	switch {
	case v.Override != nil:
		return r.held(v.Override)
	case v.Reason == decide.ReasonNeeded:
		if by := v.NeededBy; by != nil && !by.Elsewhere() && r.Sees(by.Namespace) {
			return "Namespace " + by.Namespace + " needs it, and is awake."
		}
		return "Something in another namespace needs it."
	case v.Reason == decide.ReasonInUse:
		return "It is in use: " + c.lastUse(r, n) + "."
	case v.Idle && v.Asleep:
		return "Nobody is using it. " + Sentence(wakers(v.OnDemand)+" wakes it")
	case v.Reason == decide.ReasonNoWaker, v.Reason == decide.ReasonUseUnknown:
		return Sentence("it stays awake, to be safe. The cause: " + r.Tell(v.Message, "its use is not known"))
	case v.Reason == decide.ReasonWindow:
		return "Schedule " + v.Schedule + " has it asleep at this hour."
	case v.Reason == decide.ReasonOutsideWindow:
		return "Schedule " + v.Schedule + " has it awake at this hour."
	case v.Reason == decide.ReasonHoliday:
		if schedule := c.View.Config.Named(v.Schedule); schedule != nil {
			for _, holiday := range schedule.Holidays(c.View.Time, c.View.Time.Add(time.Second)) {
				return "It is a holiday in schedule " + v.Schedule + ": " + plain(holiday.Name) + "."
			}
		}
	case v.Reason == decide.ReasonKeepAwake, v.Reason == decide.ReasonRequireAwake:
		return Sentence("it is kept awake by " + r.Tell(v.Message, "a schedule or a policy"))
	}
	return Sentence(r.Tell(v.Message, "the cause is in another namespace"))
}

func (r Reader) held(o *decide.Override) string {
	who, holds, reason := r.holder(o), " holds", ""
	if decide.Holder(o.Source) == r.Name {
		holds = " hold"
	}
	if o.Source.Spec.Reason != "" {
		reason = ": “" + plain(o.Source.Spec.Reason) + "”"
	}
	what := " it"
	switch {
	case o.IsBrake():
		what = " the whole cluster"
	case o.Scope().Schedule != "":
		what = " all of schedule " + o.Scope().Schedule
	case !o.Reaches(nil):
		what = " part of it"
	}
	return who + holds + what + map[bool]string{true: " asleep", false: " awake"}[o.Asleep] + reason + "."
}

func (r Reader) holder(o *decide.Override) string {
	if decide.Holder(o.Source) == r.Name {
		return "You"
	}
	return cmp.Or(plain(decide.Holder(o.Source)), "Override "+o.Source.Name)
}

// Next is the change that comes next. Verb is empty if none does, and At if it has no set time.
type Next struct {
	Verb string
	At   Moment
}

func (r Reader) next(sleep, wake time.Time) Next {
	switch {
	case !sleep.IsZero() && (wake.IsZero() || sleep.Before(wake)):
		return Next{"Sleeps", r.At(sleep)}
	case !wake.IsZero():
		return Next{"Wakes", r.At(wake)}
	}
	return Next{}
}
