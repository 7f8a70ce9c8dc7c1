// Package answer gives each namespace one answer: its state, the cause, the next change, and what to do.
// The command line and the page only print it.
package answer

import (
	"fmt"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
)

// State is how a namespace or a workload stands.
type State string

// The states. Only a namespace can be partly asleep.
const (
	Awake         State = "Awake"
	Waking        State = "Waking"
	NotReady      State = "NotReady"
	PartlyAsleep  State = "PartlyAsleep"
	FallingAsleep State = "FallingAsleep"
	Asleep        State = "Asleep"
	// Unscheduled never sleeps.
	Unscheduled State = "Unscheduled"
)

// Label is the state in words.
func (s State) Label() string {
	switch s {
	case NotReady:
		return "Not ready"
	case PartlyAsleep:
		return "Partly asleep"
	case FallingAsleep:
		return "Falling asleep"
	case Unscheduled:
		return "Never sleeps"
	default:
		return string(s)
	}
}

// Grounds say why something is wanted awake or asleep.
type Grounds struct {
	Reason decide.Reason `json:"reason"`
	// Why is a sentence for someone who does not know Kubernetes. Detail names the schedule, override or policy.
	Why    string        `json:"why"`
	Detail cause.Message `json:"detail,omitzero"`
}

// Answer is all that there is to say of one namespace. It must not be changed.
type Answer struct {
	Namespace string `json:"namespace"`
	State     State  `json:"state"`
	// Grounds and Verdict are those of most of its awake workloads or, if there is none, of most of the others.
	Grounds
	Verdict decide.Verdict `json:"-"`
	// Causes has the likeliest root first. Omitted counts those for which the summary had no room.
	Causes  []cause.Cause `json:"causes,omitempty"`
	Omitted int           `json:"omitted,omitempty"`
	Advice  string        `json:"advice,omitempty"`
	// NextSleep and NextWake are the first times at which any workload does so, holds, needs and grace periods included.
	NextSleep time.Time `json:"nextSleep,omitzero"`
	NextWake  time.Time `json:"nextWake,omitzero"`

	// Scheduled counts the workloads that can sleep. Ready counts those of WantedAwake that have all their pods.
	Scheduled   int `json:"scheduled"`
	Asleep      int `json:"asleep"`
	WantedAwake int `json:"wantedAwake"`
	Ready       int `json:"ready"`
	// LeftRunning counts those that never sleep and have pods, and WouldSleep those that only a dry run wants asleep.
	LeftRunning int `json:"leftRunning"`
	WouldSleep  int `json:"wouldSleep,omitempty"`

	// Workloads are in the order of their names.
	Workloads []Workload `json:"workloads"`
	// Groups has one of each set of scheduled workloads whose verdicts agree at all times. The first has Verdict.
	Groups []*evaluate.Standing `json:"-"`
}

// Workload is the answer for one workload.
type Workload struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	State State  `json:"state"`
	Grounds
	Cause *cause.Cause `json:"cause,omitempty"`
	// Pods counts those that are ready or, in a sleep, still run. WantedPods is how many it has when it is awake.
	Pods       int64 `json:"pods"`
	WantedPods int64 `json:"wantedPods"`
	// Next is when it next sleeps if it runs, and when it wakes if it does not.
	Next     time.Time          `json:"next,omitzero"`
	Standing *evaluate.Standing `json:"-"`
}

// IsLeftRunning reports whether it has pods that no schedule takes away.
func (w Workload) IsLeftRunning() bool {
	return w.State == Unscheduled && w.Standing.Workload.Pods.Running > 0
}

// AdviceToWake is the Advice of a namespace that sleeps as it should.
const AdviceToWake = "Wake it if you need it now."

// Headline is the state with its counts.
func (a *Answer) Headline() string {
	line := a.State.Label()
	switch {
	case a.Ready < a.WantedAwake:
		line += fmt.Sprintf(", %d of %s ready", a.Ready, text.Count(a.WantedAwake, "workload"))
	case a.Asleep > 0 && (a.Asleep < a.Scheduled || a.LeftRunning > 0):
		line += fmt.Sprintf(", %d of %s asleep", a.Asleep, text.Count(a.Scheduled+a.LeftRunning, "workload"))
	}
	if a.Asleep > 0 && a.LeftRunning > 0 {
		line += fmt.Sprintf(", %d left running", a.LeftRunning)
	}
	return line
}

// Troubled reports whether something has failed.
func (a *Answer) Troubled() bool { return a.Root() != nil }

// Root returns the first failure, or nil.
func (a *Answer) Root() *cause.Cause {
	if len(a.Causes) == 0 || a.Causes[0].Level != cause.Failure {
		return nil
	}
	return &a.Causes[0]
}

// For returns the answer without what a reader, who may see its namespace, may not know. Verdict and the standings stay whole.
func (a *Answer) For(reader cause.Reader) *Answer {
	if reader.SeesAll() {
		return a
	}
	shown := *a
	shown.Detail, shown.Causes, shown.Workloads = cause.Message{Text: a.Detail.For(reader)}, nil, slices.Clone(a.Workloads)
	for _, c := range a.Causes {
		shown.Causes = append(shown.Causes, c.For(reader))
	}
	for i := range shown.Workloads {
		w := &shown.Workloads[i]
		w.Detail = cause.Message{Text: w.Detail.For(reader)}
		if w.Cause != nil {
			w.Cause = new(w.Cause.For(reader))
		}
	}
	return &shown
}

var whys = map[decide.Reason]string{
	decide.ReasonProtected:    "It is set never to sleep.",
	decide.ReasonPolicy:       "A rule of the platform team keeps it from sleeping.",
	decide.ReasonBackend:      "The cluster itself depends on it.",
	decide.ReasonVolumes:      "A sleep would lose its data.",
	decide.ReasonNoWayBack:    "Nothing could wake it again.",
	decide.ReasonCannotSleep:  "It cannot sleep safely.",
	decide.ReasonBrake:        "The platform team is keeping everything awake.",
	decide.ReasonRequireAwake: "A rule of the platform team keeps it awake at this hour.",
	decide.ReasonInvalidLocal: "Its team's own schedule has a mistake, so it stays awake.",
	decide.ReasonNeeded:       "Something else that is awake needs it.",
	decide.ReasonKeepAwake:    "Its schedule keeps it awake at this hour.",
	decide.ReasonInUse:        "It is in use.",
	decide.ReasonNoWaker:      "It stays awake, as a visit could not wake it again.",
	decide.ReasonUseUnknown:   "It stays awake until it is certain that nobody is using it.",
	decide.ReasonIdle:         "Nobody is using it.",
	decide.ReasonWindow:       "It is outside working hours.",
	decide.ReasonHoliday:      "It is a holiday.",

	decide.ReasonOutsideWindow: "It is within working hours.",
	evaluate.ReasonDelegated:   "It sleeps and wakes with what controls it.",
	evaluate.ReasonLeftFlux:    "It was removed during its sleep, and is left asleep.",
}

func groundsOf(verdict decide.Verdict) Grounds {
	grounds := Grounds{verdict.Reason, whys[verdict.Reason], cause.OfVerdict(verdict)}
	switch o := verdict.Override; {
	case grounds.Why != "":
	case o == nil:
		grounds.Why = "No schedule puts it to sleep."
	case o.Asleep:
		grounds.Why = "It was put to sleep by " + holderOf(o) + "."
	default:
		grounds.Why = "It is kept awake by " + holderOf(o) + "."
	}
	return grounds
}

func holderOf(o *decide.Override) string {
	if holder := decide.Holder(o.Source); holder != "" {
		return holder
	}
	return "a request that gives no name"
}
