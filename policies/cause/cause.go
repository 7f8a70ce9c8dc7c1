// Package cause says why something is not as wanted: in plain words, in Kubernetes' own, and with what to do.
package cause

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

// maxStored bounds a message in a summary.
const maxStored = 1000

// Level is how much a cause matters.
type Level string

const (
	// Failure lasts until something or someone puts it right.
	Failure Level = "Failure"
	// Waiting is part of an ordinary sleep or wake.
	Waiting Level = "Waiting"
	// Warning holds nothing up.
	Warning Level = "Warning"
)

// Cause is one reason why something is not as wanted.
type Cause struct {
	Reason string `json:"reason"`
	// Root is, for a need, the reason why that is not ready.
	Root  string `json:"root,omitempty"`
	Level Level  `json:"level"`
	// Object is Kind/namespace/name, or Kind/name.
	Object string `json:"object,omitempty"`
	// Summary and Advice are whole sentences for someone who does not know Kubernetes. They name nothing.
	Summary string `json:"summary"`
	Advice  string `json:"advice,omitempty"`
	// Detail has the words of the scheduler, the kubelet, the API server or the cloud.
	Detail Message `json:"detail,omitzero"`
	// Until is when a grace period ends.
	Until time.Time `json:"until,omitzero"`
}

// New returns a cause with the words of its reason.
func New(reason string, level Level, object string, detail Message) Cause {
	said := wordsFor(reason, level)
	return Cause{Reason: reason, Level: level, Object: object, Summary: said.summary, Advice: said.advice, Detail: detail}
}

// WithRoot adds why a need is not ready.
func (c Cause) WithRoot(reason string) Cause {
	c.Root = reason
	if reason != "" && c.Level != Waiting {
		c.Summary += " " + wordsFor(reason, Failure).summary
	}
	return c
}

// OfProblem takes a problem from a status. That of an object in a namespace names no other. Any other
// may: a pool's names the pods on it, a schedule's its needs, and a hook's its address.
func OfProblem(problem v1alpha1.Problem) Cause {
	detail, level := Message{Text: problem.Message, Private: true}, Failure
	if namespace := NamespaceOf(problem.Object); namespace != "" {
		detail = About(namespace, problem.Message)
	}
	if problem.Warning {
		level = Warning
	}
	c := New(cmp.Or(problem.Root, problem.Reason), level, problem.Object, detail)
	c.Reason = problem.Reason // the root gives only the words
	return c
}

// OfSummary lists what the controller has told a namespace's team.
func OfSummary(summary *v1alpha1.TurndownSummary) (causes []Cause) {
	for _, stored := range summary.Causes {
		c := New(stored.Reason, Level(stored.Level), stored.Object, About(summary.Namespace, stored.Message)).WithRoot(stored.Root)
		c.Until = stored.Until.Time
		causes = append(causes, c)
	}
	for _, problem := range summary.Problems {
		c := OfProblem(problem)
		c.Detail = About(summary.Namespace, problem.Message)
		causes = append(causes, c)
	}
	return causes
}

// Stored returns the cause as a namespace's summary has it.
func (c Cause) Stored(namespace string) v1alpha1.Cause {
	return v1alpha1.Cause{
		Object: c.Object, Reason: c.Reason, Root: c.Root, Level: string(c.Level),
		Message: text.Cut(c.Detail.For(Team(namespace)), maxStored), Until: metav1.NewTime(c.Until.UTC().Truncate(time.Second)),
	}
}

// For returns the cause without what the reader may not know.
func (c Cause) For(reader Reader) Cause {
	if namespace := NamespaceOf(c.Object); namespace != "" && !reader.SeesAll() && !reader.Sees(namespace) {
		c.Object = ""
	}
	c.Detail = Message{Text: c.Detail.For(reader)}
	return c
}

// Subject names the object for a reader who knows the namespace. It is empty for the namespace as a whole.
func (c Cause) Subject() string {
	namespace := NamespaceOf(c.Object)
	switch {
	case namespace == "":
		return c.Object
	case c.Object == Namespace(namespace):
		return ""
	}
	return strings.Replace(c.Object, "/"+namespace+"/", "/", 1)
}

// IsOutside reports whether it is of a pool, a database, a need or the like, and not of something in the namespace.
func (c Cause) IsOutside() bool { return NamespaceOf(c.Object) == "" || c.Subject() == "" }

// String is the cause on one line, for operators.
func (c Cause) String() string {
	return strings.TrimPrefix(c.Subject()+": "+cmp.Or(c.Detail.Text, c.Summary), ": ")
}

// Namespace is the Object of a cause that concerns all of one.
func Namespace(name string) string { return "Namespace/" + name }

// NamespaceOf returns the namespace that an object is, or is in, or nothing.
func NamespaceOf(object string) string {
	parts := strings.Split(object, "/")
	if len(parts) == 3 && parts[0] != "NodePool" || len(parts) == 2 && parts[0] == "Namespace" {
		return parts[1]
	}
	return ""
}

// Compare puts the likeliest root first: failures before waits before warnings, and what a workload stands on before the workload.
func Compare(a, b Cause) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Reason, b.Reason),
		cmp.Compare(a.Root, b.Root), cmp.Compare(a.Detail.Text, b.Detail.Text))
}

func (c Cause) rank() int {
	rank := 20
	switch c.Level {
	case Failure:
		rank = 0
	case Waiting:
		rank = 10
	case Warning:
	}
	switch namespace := NamespaceOf(c.Object); {
	case c.Reason == ControllerStopped || c.Reason == ControllerSilent:
		return rank
	case c.Reason == NotReady || c.Reason == InLine:
		return rank + 4
	case namespace == "":
		return rank + 1
	case c.Object == Namespace(namespace):
		return rank + 2
	}
	return rank + 3
}
