package view

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
)

const maxProblems = 20

// Kind is how much something matters, as a name for style sheets.
type Kind string

// The kinds.
const (
	Failed  Kind = "failed"
	Waiting Kind = "waiting"
	Mild    Kind = "mild"
	Fine    Kind = "fine"
)

var kinds = map[cause.Level]Kind{cause.Failure: Failed, cause.Waiting: Waiting, cause.Warning: Mild}

// Label is the kind of a problem in a word.
func (k Kind) Label() string {
	return map[Kind]string{Failed: "Problem", Waiting: "Waiting", Mild: "Warning"}[k]
}

// Problem is a cause as one reader may know it. Summary and Advice are for everyone, and Object and Detail for operators.
type Problem struct {
	ID              string
	Kind            Kind
	Summary, Advice string
	// Subject says what it is about, in a list of several.
	Subject, Object, Detail string
}

// Problems is a list, with the number that it leaves out.
type Problems struct {
	Shown []Problem
	More  int
}

// idOf names an element, so that a live update never turns one thing into another.
func idOf(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

func (r Reader) problem(c cause.Cause) Problem {
	c = c.For(r)
	shown := Problem{
		ID: idOf(c.Object, c.Reason, c.Root), Kind: kinds[c.Level], Summary: c.Summary, Advice: c.Advice,
		Object: plain(c.Subject()), Detail: plain(c.Detail.Text),
	}
	if !c.IsOutside() {
		shown.Subject = shown.Object[strings.Index(shown.Object, "/")+1:]
	}
	return shown
}

func (r Reader) problems(causes []cause.Cause, omitted int) Problems {
	list := Problems{More: omitted + max(0, len(causes)-maxProblems)}
	for _, c := range causes[:min(len(causes), maxProblems)] {
		list.Shown = append(list.Shown, r.problem(c))
	}
	return list
}

// storedProblems takes those of a schedule's status, of which there were count. A team gets those of its own namespaces.
func (r Reader) storedProblems(s *schedule, stored []v1alpha1.Problem, count int32) (list Problems) {
	whole := r.seesWhole(s)
	for _, problem := range stored {
		c, namespace := cause.OfProblem(problem), cause.NamespaceOf(problem.Object)
		if !whole && (namespace == "" || !r.Sees(namespace)) {
			continue
		}
		// A hook's address is a credential, and those who see every namespace need not be allowed to read a schedule.
		if strings.HasPrefix(c.Object, "Hook/") || c.Reason == "InvalidSpec" && len(s.Spec.Hooks) > 0 {
			c.Detail = cause.Message{Text: "turndown status has the details, which may quote a hook's address"}
		}
		shown := r.problem(c)
		if shown.Subject != "" && !s.IsLocal() {
			shown.Subject += " in " + namespace
		} else if !s.IsLocal() {
			shown.Subject = namespace
		}
		list.Shown = append(list.Shown, shown)
	}
	if whole {
		list.More = max(0, int(count)-len(stored))
	}
	return list
}

func (p Problems) count(kind Kind) int {
	return len(slices.DeleteFunc(slices.Clone(p.Shown), func(shown Problem) bool { return shown.Kind != kind }))
}
