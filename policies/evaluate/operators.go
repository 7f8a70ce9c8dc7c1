package evaluate

import "github.com/turndown-gitops/turndown/policies/sleeprule"

// tended is an object that has yet to fall asleep, and needs its operator for that.
type tended struct {
	*sleeprule.Object
	// unwritten is true until its sleep is written, and reprieved while that is put off.
	unwritten, reprieved bool
}

func (f finder) noteTended(w Workload, d decision, pods standing) {
	if !d.verdict.Asleep || !w.NeedsOperator() {
		return
	}
	t := tended{
		Object:    w.Object,
		unwritten: d.step.Action == sleeprule.Sleep && w.Failure == nil,
		reprieved: d.step.State == sleeprule.Reprieved && !d.step.Until.IsZero(),
	}
	if t.unwritten || t.reprieved || pods.stopping {
		f.tended = append(f.tended, t)
	}
}

// waitingForTended names an object that must fall asleep before a workload that may be its operator.
// An operator may watch any namespace, but another namespace's grace period does not keep it up.
func (e *Evaluation) waitingForTended(o *sleeprule.Object) string {
	if !o.MayBeOperator() {
		return ""
	}
	needy := len(e.Needs(o)) > 0
	for i := range e.results {
		for _, t := range e.results[i].tended {
			switch {
			case t.reprieved && t.Namespace != o.Namespace:
			case t.unwritten && needy && e.waitingForNeedy(e.classOf(t.Object)) != "": // it may be waiting for this very workload
			case t.Target != nil && *t.Target == o.Ref:
			default:
				return t.String() + " to fall asleep"
			}
		}
	}
	return ""
}

// waitingForOperator names the work of an operator that must end before a sleep or a wake.
func (e *Evaluation) waitingForOperator(o *sleeprule.Object, action sleeprule.Action) string {
	if action == sleeprule.Wake {
		return e.waitingForUpkeep(o)
	}
	return e.waitingForTended(o)
}
