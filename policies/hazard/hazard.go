// Package hazard says what the schedules' sleep would break, and what it would leave running.
// scan, plan --live and a dry run's report all ask it.
package hazard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Reason is the kind of a hazard. What cannot sleep has the reason of its verdict.
type Reason string

// The reasons. They are public.
const (
	RunsAtNight       Reason = "RunsAtNight"
	BackupInSleep     Reason = "BackupInSleep"
	Monitoring        Reason = "Monitoring"
	Ingress           Reason = "Ingress"
	NeedNotDeclared   Reason = "NeedNotDeclared"
	CalledWhileAsleep Reason = "CalledWhileAsleep"
	KindNotSelected   Reason = "KindNotSelected"
	OtherTool         Reason = "OtherTool"
	ArgoCD            Reason = "ArgoCD"
)

// Hazard is one thing to look at before a schedule is real. Its text has no date, so that a report stands still.
type Hazard struct {
	// Object is Kind/namespace/name.
	Object  string `json:"object"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Cure    string `json:"cure,omitempty"`
	// Namespace is the one whose sleep it concerns. It is empty if it concerns the whole cluster.
	Namespace string `json:"namespace,omitempty"`
}

func (h Hazard) String() string {
	if h.Cure == "" {
		return h.Object + ": " + h.Message
	}
	return h.Object + ": " + h.Message + ". Fix: " + h.Cure
}

// Compare orders hazards by namespace, the cluster's first.
func Compare(a, b Hazard) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Reason, b.Reason),
		cmp.Compare(a.Message, b.Message),
	)
}

// Distinct drops those that differ from an earlier one only in their namespace.
func Distinct(hazards []Hazard) []Hazard {
	seen := map[Hazard]bool{}
	return slices.DeleteFunc(slices.Clone(hazards), func(h Hazard) (known bool) {
		h.Namespace = ""
		known, seen[h] = seen[h], true
		return known
	})
}

// AsIfReal returns the evaluation in which the dry runs are real.
func AsIfReal(e *evaluate.Evaluation) *evaluate.Evaluation { return cmp.Or(e.DryRun(), e) }

// Scheduled returns the workloads that sleep at some time.
func Scheduled(e *evaluate.Evaluation) map[target.Ref]*sleeprule.Object {
	scheduled := map[target.Ref]*sleeprule.Object{}
	for _, w := range e.Workloads {
		if sleeps(w.Object, e.Verdict(w.Object, e.Time)) {
			scheduled[w.Ref] = w.Object
		}
	}
	return scheduled
}

func sleeps(o *sleeprule.Object, verdict decide.Verdict) bool {
	return len(verdict.Selecting) > 0 && !verdict.Protected() && !o.Rule.IdleAtZero
}

// Find lists the hazards of all schedules, dry runs included. calls adds to those that the observer has put on record.
func Find(taken *evaluate.Evaluation, calls []decide.Call) (found []Hazard) {
	e := AsIfReal(taken)
	f := finder{Evaluation: e, scheduled: Scheduled(e)}
	for _, w := range e.Workloads {
		if !w.Deleting && !e.Config.Terminating(w.Namespace) {
			found = append(found, f.of(w.Object)...)
		}
	}
	found = append(found, f.ofCalls(slices.Concat(calls, e.Config.Inputs.RecentCalls(e.Time)))...)
	slices.SortFunc(found, Compare)
	return slices.Compact(found)
}

type finder struct {
	*evaluate.Evaluation
	scheduled map[target.Ref]*sleeprule.Object
}

func (f finder) of(o *sleeprule.Object) (found []Hazard) {
	add := func(reason Reason, message, cure string) {
		found = append(found, Hazard{Object: o.String(), Reason: reason, Message: message, Cure: cure, Namespace: o.Namespace})
	}
	if size, _ := o.AwakeSize(); o.Rival != nil && size > 0 {
		found = append(found, Hazard{
			Object: o.String(), Reason: OtherTool, Cure: o.Rival.Cure(),
			Message: o.Rival.Name + " runs here, and a workload that both tools cover may not wake",
		})
	}
	f.ofRuns(o, add)
	const exclude = "add it to the schedule's workloads.exclude"
	switch {
	case f.scheduled[o.Ref] == nil:
		f.ofWhatStays(o, add)
	case o.Idle() && o.Record == nil:
	case target.IsIngress(o.Labels) || target.IsIngress(o.PodLabels):
		add(Ingress, "it is an ingress controller or a gateway, so nothing behind it can be reached while it sleeps", exclude)
	case target.IsMonitoring(o.Name, o.Labels):
		add(Monitoring, "it is part of the monitoring, which records nothing and alerts nobody while it sleeps", exclude)
	}
	return found
}

// ofWhatStays names what a schedule seems to cover and cannot put to sleep. What somebody has asked to keep awake is no surprise.
func (f finder) ofWhatStays(o *sleeprule.Object, add func(reason Reason, message, cure string)) {
	reaching := f.Config.Reaching(o.Namespace)
	if len(reaching) == 0 || o.Rule.IdleAtZero || o.Rule.Companion != nil || f.Config.Spares(&o.Object) != "" {
		return
	}
	verdict := f.Verdict(o, f.Time)
	owner, owned := o.Controller()
	_, ownerKnown := f.Find(owner)
	byDefault := slices.ContainsFunc(reaching, func(s *decide.Schedule) bool { return slices.Equal(s.Workloads.Kinds, target.DefaultKinds) })
	switch {
	case owned && ownerKnown: // its owner speaks for it
	case owned && len(verdict.Selecting) > 0 && target.DefaultKinds.Match(o.Kind):
		add(Reason(decide.ReasonCannotSleep), "it stays awake: "+verdict.Message, "")
	case slices.Contains(cannotSleep, verdict.Reason) && len(verdict.Selecting) > 0:
		add(Reason(verdict.Reason), "it stays awake: "+verdict.Message, "")
	case o.Rule.Operated && !o.Rule.Optional && len(verdict.Selecting) == 0 && byDefault &&
		!target.IsMonitoring(strings.ToLower(o.Kind.Kind), nil):
		add(KindNotSelected, "it stays awake, since a schedule takes an operator's objects only if it names their kind",
			"add "+o.Kind.String()+" to the schedule's workloads.kinds, beside the default ones, and install the component all-kinds")
	}
}

var cannotSleep = []decide.Reason{decide.ReasonBackend, decide.ReasonVolumes, decide.ReasonNoWayBack, decide.ReasonCannotSleep}
