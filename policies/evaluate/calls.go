package evaluate

import (
	"slices"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Undeclared lists the calls on record, from a namespace or to it, that no need covers though what is called can sleep.
func (q *Inquiry) Undeclared(namespace string) []cause.Cause {
	if q.undeclared == nil {
		q.undeclared = q.evaluation.findUndeclared()
	}
	return q.undeclared[namespace]
}

func (e *Evaluation) findUndeclared() map[string][]cause.Cause {
	found := map[string][]cause.Cause{}
	for _, call := range e.Config.Inputs.RecentCalls(e.Time) {
		from, to := cause.NamespaceOf(call.Caller), cause.NamespaceOf(call.Service)
		if len(e.Config.Reaching(to)) == 0 || e.Config.Namespace(to, e.Time).Protected() || e.Declares(from, to) {
			continue
		}
		note := func(namespace string, detail cause.Message) {
			found[namespace] = append(found[namespace], cause.New(cause.NeedNotDeclared, cause.Warning, cause.Namespace(namespace), detail))
		}
		// The waker can write the record, and what it writes ends up on terminals.
		calling := text.Plain(" calls " + call.Service + ", and no schedule declares that need")
		whole := text.Plain(call.Caller) + calling
		note(from, cause.About(from, whole)) // its team has dialed that name itself
		note(to, cause.Message{Text: whole, Namespaces: []string{from}, Otherwise: "a workload of another namespace" + calling})
	}
	return found
}

// Declares reports whether a schedule of a namespace has a need in another.
func (e *Evaluation) Declares(namespace, needed string) bool {
	return slices.ContainsFunc(e.Config.Reaching(namespace), func(schedule *decide.Schedule) bool {
		return slices.ContainsFunc(schedule.Needs, func(need *decide.Need) bool { return need.Namespace == needed && e.Config.Allows(need) })
	})
}
