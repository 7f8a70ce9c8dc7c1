package overrides

import (
	"errors"
	"fmt"
	"time"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/policies/text"
)

// NoteKind is one way in which an override does other than was asked.
type NoteKind int

// The kinds of note, each with the fields that it sets.
const (
	// NoteNothingSleeps comes before the notes that say why.
	NoteNothingSleeps NoteKind = iota
	// NoteRequired is a policy's requireAwake: Detail.
	NoteRequired
	// NoteBrake is wake --all: Holder and Detail.
	NoteBrake
	// NoteNeeded is another namespace's need: Namespace and Schedule if the user may know them, and Holder if a hold is the cause.
	NoteNeeded
	// NoteOutranked is a namespace's override, which outranks one of its schedule: Namespace, Holder and Until.
	NoteOutranked
	// NoteAsScheduled is an override that ends where the schedule would have changed anyway.
	NoteAsScheduled
	// NoteCapped is a policy's maxOverride: Limit.
	NoteCapped
	// NoteKeptLonger is the holder's own longer wake: Until.
	NoteKeptLonger
	// NoteEndPending is a default end that the controller has yet to set.
	NoteEndPending
	// NoteMayBeCapped is an end that nobody could compare with the policies.
	NoteMayBeCapped
)

// Note is data, so that the command line and the web UI can each word it.
type Note struct {
	Kind                                NoteKind
	Namespace, Schedule, Holder, Detail string
	Limit                               time.Duration
	Until                               time.Time
}

// String has the command line's words.
func (n Note) String() string {
	switch n.Kind {
	case NoteNothingSleeps:
		return "nothing goes to sleep for now"
	case NoteRequired:
		return "it stays awake for now: " + n.Detail
	case NoteBrake:
		return "it stays awake for now: " + n.Detail + n.heldBy()
	case NoteNeeded:
		if n.Namespace == "" {
			return "what another namespace needs here stays awake: the platform team sees which with turndown status"
		}
		return "what schedule " + n.Schedule + " needs here stays awake while namespace " + n.Namespace + " is" + n.heldBy()
	case NoteOutranked:
		return "namespace " + n.Namespace + " follows an override of its own until " + inspect.When(n.Until) + n.heldBy()
	case NoteAsScheduled:
		return "that is as scheduled anyway: give --for or --until to go beyond it"
	case NoteCapped:
		return fmt.Sprintf("a policy's maxOverride ends it after %s", n.Limit)
	case NoteKeptLonger:
		return "it keeps the end of your earlier wake: give --shorten to end it sooner"
	case NoteEndPending:
		return "the controller has not answered yet; it will move the end to the next scheduled change"
	}
	return "you may not read policies, and a maxOverride may end it sooner"
}

func (n Note) heldBy() string {
	if n.Holder == "" {
		return ""
	}
	return " (held by " + text.Plain(n.Holder) + ")"
}

// MarshalText makes a note a string in JSON.
func (n Note) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// RefusalKind is why a request is not carried out.
type RefusalKind int

// The kinds of refusal, each with what its Detail has.
const (
	// RefusedNoEffect is a request that reaches nothing that could sleep: why.
	RefusedNoEffect RefusalKind = iota
	// RefusedNoEnd is one with no end, and no scheduled change to take for it.
	RefusedNoEnd
	// RefusedNoRoom is one past its namespace's limit on overrides: the limit.
	RefusedNoRoom
	// RefusedOwnedByGit is the cancelling of overrides that would only come back: their names.
	RefusedOwnedByGit
	// RefusedOldCRDs is one with a field that the cluster would drop: the API server's answer.
	RefusedOldCRDs
)

// Refusal is an error as data, so that the command line and the web UI can each word it.
type Refusal struct {
	Kind RefusalKind
	// Subject is what the request is for, such as "namespace dev".
	Subject, Detail string
}

// Error has the command line's words.
func (e *Refusal) Error() string {
	switch e.Kind {
	case RefusedNoEffect:
		return "an override would change nothing in " + e.Subject + ": " + e.Detail
	case RefusedNoEnd:
		return e.Subject + " has no scheduled change ahead: give --for or --until"
	case RefusedNoRoom:
		return e.Detail + ": end some of those in " + e.Subject + " first"
	case RefusedOwnedByGit:
		return "remove " + e.Detail + " from Git, which owns it"
	}
	return "the cluster's CRDs are older than this command: run `" + manifests.ApplyCRDs + "`: " + e.Detail
}

// IsNoEffect reports whether a request was refused since it reaches nothing that could sleep.
func IsNoEffect(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Kind == RefusedNoEffect
}
