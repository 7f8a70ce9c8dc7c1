package view

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
)

// The actions, as the last part of a form's path.
const (
	ActionWake   = "wake"
	ActionExtend = "extend"
	ActionSleep  = "sleep"
	ActionLetGo  = "let-go"
	ActionUndo   = "undo"
)

const (
	// DefaultLength is that of one click.
	DefaultLength = 2 * time.Hour
	// UntilChange is the length that lasts until the next wake.
	UntilChange = "change"
)

var lengths = []time.Duration{30 * time.Minute, time.Hour, DefaultLength, 4 * time.Hour, 8 * time.Hour, 24 * time.Hour}

// An Offer is an action, with what it would do. The zero Offer is none.
type Offer struct {
	Namespace, Action string
	// Label is on its button. Effect says what it does, and Others the part of that which concerns other people.
	Label, Effect, Others string
	// From is what a length counts from, if not from the click. A form that is sent twice then asks for the same end.
	From string
	// Useless is true if it would change nothing.
	Useless bool

	// The rest is for its dialog. Group names that, whether it wakes or extends.
	Group, Title, Submit string
	Choices              []Choice
	Default              string
	// OwnUntil is the end of the reader's own wake, which only a tick shortens.
	OwnUntil string
}

// Choice is one length, with the time that it leads to.
type Choice struct{ Value, Until, Length string }

// AwakeUntil returns when a namespace next starts to sleep, if it is awake and will.
func (c *Cluster) AwakeUntil(name string) time.Time {
	if n := c.byName[name]; n != nil && n.WantedAwake == n.Scheduled {
		return n.NextSleep
	}
	return time.Time{}
}

// NextWake returns when a namespace next wakes, or zero.
func (c *Cluster) NextWake(name string) time.Time {
	if n := c.byName[name]; n != nil {
		return n.NextWake
	}
	return time.Time{}
}

func (c *Cluster) foresee(r Reader, n *namespace, state v1alpha1.OverrideState, until time.Time) (overrides.Forecast, error) {
	return overrides.Request{Scope: decide.Scope{Namespace: n.Namespace}, By: r.Name, State: state, Until: until}.Foresee(c.View)
}

// wakeOffer wakes what is wanted asleep, or extends what will be. There is none where it could add no time.
func (c *Cluster) wakeOffer(r Reader, n *namespace) Offer {
	offer, from := Offer{Namespace: n.Namespace, Action: ActionWake, Label: "Wake until "}, r.Now
	if n.WantedAwake == n.Scheduled {
		from = n.NextSleep
		offer.Action, offer.Label, offer.From = ActionExtend, "Extend to ", from.UTC().Format(time.RFC3339)
	}
	forecast, err := c.foresee(r, n, v1alpha1.OverrideAwake, from.Add(DefaultLength))
	if from.IsZero() || err != nil || forecast.Until.Sub(from) < time.Minute {
		return Offer{}
	}
	offer.Label += r.Clock(forecast.Until)
	offer.Effect = "It wakes for everyone who uses it."
	if offer.Action == ActionExtend {
		offer.Effect = "It stays awake for everyone, past " + r.Clock(from) + "."
	}
	offer.Others = r.Overruling(forecast.Overrules)
	if needs := slices.DeleteFunc(slices.Clone(n.needs), func(name string) bool { return !r.Sees(name) }); len(needs) > 0 {
		offer.Others = Sentences(offer.Others, "Also affects "+listed(needs)+", which it needs.")
	} else if len(n.needs) > 0 {
		offer.Others = Sentences(offer.Others, "Also affects what it needs elsewhere.")
	}
	offer.Effect = Sentences(offer.Effect, offer.Others)
	return offer
}

// wakeDialog is wakeOffer with its choices.
func (c *Cluster) wakeDialog(r Reader, n *namespace) Offer {
	offer := c.wakeOffer(r, n)
	switch offer.Action {
	case ActionWake:
		offer.Title, offer.Submit = "Wake "+n.Namespace, "Wake it"
		offer.addChoices(c, r, r.Now, "", n.NextWake)
	case ActionExtend:
		offer.Title, offer.Submit = "Keep "+n.Namespace+" awake for longer", "Keep it awake"
		offer.addChoices(c, r, n.NextSleep, " more", time.Time{})
	default:
		return offer
	}
	offer.Group = ActionWake
	if own := c.ownWake(r, n.Namespace); own != nil {
		offer.OwnUntil = r.Clock(own.Until)
	}
	return offer
}

// addChoices offers no length that a policy would cut, but for the first, which it shows as cut.
func (o *Offer) addChoices(c *Cluster, r Reader, from time.Time, suffix string, nextWake time.Time) {
	var limit time.Time
	if maxOverride := c.View.Config.Limits.MaxOverride; maxOverride > 0 {
		limit = r.Now.Add(maxOverride)
	}
	for _, d := range lengths {
		choice, until := Choice{Value: d.String(), Length: Length(d) + suffix}, window.Soonest(from.Add(d), limit)
		choice.Until = r.Clock(until)
		if until.Equal(limit) {
			choice.Length = "The most allowed"
		}
		if d <= DefaultLength {
			o.Default = choice.Value
		}
		o.Choices = append(o.Choices, choice)
		if until.Equal(limit) {
			break
		}
	}
	if nextWake.After(from) && window.Soonest(nextWake, limit).Equal(nextWake) {
		o.Choices = append(o.Choices, Choice{UntilChange, r.Clock(nextWake), "Its next wake"})
	}
}

func (c *Cluster) sleepDialog(r Reader, n *namespace) Offer {
	forecast, err := c.foresee(r, n, v1alpha1.OverrideAsleep, r.Now.Add(DefaultLength))
	if err != nil {
		return Offer{}
	}
	offer := Offer{
		Namespace: n.Namespace, Action: ActionSleep, Group: ActionSleep, Label: "Sleep now", Title: "Put " + n.Namespace + " to sleep",
		Submit: "Put it to sleep", Effect: "It stops for everyone who uses it.", Useless: NothingSleeps(forecast.Notes),
	}
	if n.WantedAwake == 0 {
		offer.Label, offer.Title, offer.Submit = "Keep asleep", "Keep "+n.Namespace+" asleep", "Keep it asleep"
		offer.Effect = "It stays asleep for everyone until the time that you choose, unless someone wakes it."
	}
	others := r.Overruling(forecast.Overrules)
	if own := c.ownWake(r, n.Namespace); own != nil {
		others = Sentences(others, "That ends your own time, which runs until "+r.Clock(own.Until)+".")
	}
	if offer.Useless {
		offer.Effect, others = "", ""
	}
	// The length is still to be chosen, and the choices show the limit.
	notes := slices.DeleteFunc(forecast.Notes, func(note overrides.Note) bool { return note.Kind == overrides.NoteCapped })
	offer.Effect = Sentences(offer.Effect, others, r.Notes(notes))
	offer.addChoices(c, r, r.Now, "", n.NextWake)
	return offer
}

// stopOffer ends the reader's own holds.
func (c *Cluster) stopOffer(r Reader, n *namespace) Offer {
	own := c.find(n.Namespace, r.owns)
	if own == nil {
		return Offer{}
	}
	offer := Offer{Namespace: n.Namespace, Action: ActionLetGo, Label: "Stop keeping awake", Effect: n.without(r, decide.Holder(own.Source))}
	if own.Asleep {
		offer.Label = "Stop keeping asleep"
	}
	return offer
}

// Overruling says whose holds give way, if any do.
func (r Reader) Overruling(held []inspect.OverrideStatus) string {
	if len(held) == 0 {
		return ""
	}
	return "That overrules " + r.Holders(held) + "."
}

// Holders is like "dana (awake until 22:00) and erik (awake until 23:00)".
func (r Reader) Holders(held []inspect.OverrideStatus) string {
	var names []string
	for _, o := range held {
		names = append(names, r.Who(o.Holder)+" ("+strings.ToLower(string(o.State))+" until "+r.Clock(o.Until)+")")
	}
	slices.Sort(names)
	return listed(slices.Compact(names))
}

// NothingSleeps reports whether the notes on a sleep say that all stays awake.
func NothingSleeps(notes []overrides.Note) bool {
	return slices.ContainsFunc(notes, func(note overrides.Note) bool { return note.Kind == overrides.NoteNothingSleeps })
}

// Notes says where an action does less than was asked.
func (r Reader) Notes(notes []overrides.Note) string {
	var said []string
	for _, note := range notes {
		if sentence := r.note(note); !slices.Contains(said, sentence) {
			said = append(said, sentence)
		}
	}
	return Sentences(said...)
}

func (r Reader) note(note overrides.Note) string {
	switch note.Kind {
	case overrides.NoteNothingSleeps:
		return "Nothing here can sleep for now."
	case overrides.NoteRequired:
		return "A rule of the platform team keeps it awake at this hour."
	case overrides.NoteBrake:
		return "Everything is kept awake by " + r.Who(note.Holder) + "."
	case overrides.NoteNeeded:
		if note.Namespace == "" || !r.Sees(note.Namespace) {
			return "What another environment needs here stays awake."
		} else if note.Holder != "" {
			return "What " + note.Namespace + " needs here stays awake, since that is kept awake by " + r.Who(note.Holder) + "."
		}
		return "What " + note.Namespace + " needs here stays awake."
	case overrides.NoteCapped:
		return "The platform team allows " + Length(note.Limit) + " at a time."
	case overrides.NoteKeptLonger:
		return "You already kept it awake for longer, so that time stays."
	case overrides.NoteEndPending:
		return "The time may still move to the schedule’s next change."
	case overrides.NoteMayBeCapped:
		return "A limit of the platform team may end it sooner."
	default:
		return ""
	}
}

// Refusal puts a request that cannot be met in the page's words. It returns nothing for any other error.
func Refusal(err error) string {
	refusal, is := errors.AsType[*overrides.Refusal](err)
	if !is {
		return ""
	}
	switch refusal.Kind {
	case overrides.RefusedNoEffect:
		return "Nothing in this environment can sleep, so that would change nothing."
	case overrides.RefusedNoEnd:
		return "Its schedule has no change ahead. Choose a time."
	case overrides.RefusedNoRoom:
		return "Too many people and jobs have asked for a time here. End some of those first."
	case overrides.RefusedOwnedByGit:
		return "That is set in the configuration, and can be ended only there. Ask the platform team."
	default:
		return "The cluster is not set up for that. Ask the platform team to run turndown doctor."
	}
}
