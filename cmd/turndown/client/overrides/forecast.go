package overrides

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Effects are what an override does besides what was asked.
type Effects struct {
	// Overrules lists the others' overrides that ask for the opposite, those of whole schedules included.
	Overrules []inspect.OverrideStatus `json:"overrules,omitempty"`
	// Shares lists the others' that ask for the same, and Replaced the holder's own, which it ends.
	Shares   []inspect.OverrideStatus `json:"shares,omitempty"`
	Replaced []inspect.OverrideStatus `json:"replaced,omitempty"`
	Notes    []Note                   `json:"notes,omitempty"`
}

// Forecast is what a Write would do.
type Forecast struct {
	Until time.Time
	Effects

	// provisional is true if the controller is to settle the end.
	provisional bool
	// newestAwake is the creation of the last wake of the same scope that it overrules.
	newestAwake time.Time
}

// Foresee says what a Write would do, or why it would be refused, and makes no request.
// It tells of needs only if the view has the namespace's workloads.
func (r Request) Foresee(view inspect.View) (Forecast, error) {
	return r.foresee(view, slices.DeleteFunc(slices.Clone(view.Config.Inputs.Overrides), func(o *v1alpha1.TurndownOverride) bool {
		return o.Namespace != r.Scope.Namespace || o.Spec.Schedule != r.Scope.Schedule
	}))
}

// foresee takes the overrides of the request's scope.
func (r Request) foresee(view inspect.View, earlier []*v1alpha1.TurndownOverride) (Forecast, error) {
	f := Forecast{Until: r.Until}
	own := r.meet(view, earlier, &f)
	// A summary may be behind its schedules, so without the schedules themselves the controller settles a default end.
	// It knows nothing of the holder's earlier wake.
	f.provisional = f.Until.IsZero() && view.Access != inspect.Full && own.IsZero()
	switch {
	case r.isBrake() && f.Until.IsZero():
		return f, &Refusal{Kind: RefusedNoEnd, Subject: "the brake"}
	case r.isBrake():
	case !isBlind(view):
		if err := r.plan(view, &f); err != nil {
			return f, err
		}
	case f.provisional:
		f.Until = view.Time.Add(provisionalLength)
	}
	if own.After(f.Until) {
		f.Notes = slices.DeleteFunc(f.Notes, func(n Note) bool { return n.Kind == NoteAsScheduled })
		f.Until, f.Notes = own, append(f.Notes, Note{Kind: NoteKeptLonger, Until: own})
	}
	return f, nil
}

// isBlind is true for a view that has neither schedules nor a summary of them.
func isBlind(view inspect.View) bool {
	return view.Access == inspect.NoSummary || view.Access == inspect.RecordsOnly
}

// meet sorts the scope's overrides into a forecast. It returns the end of the holder's own wake, if that must not be shortened.
func (r Request) meet(view inspect.View, earlier []*v1alpha1.TurndownOverride, f *Forecast) (own time.Time) {
	for _, other := range earlier {
		active := inForce(other, view.Config.Limits.MaxOverride, view.Time)
		if active == nil {
			continue
		}
		switch described := inspect.DescribeOverride(other, active.Until); {
		case r.replaces(other):
			f.Replaced = append(f.Replaced, described)
			// An end that the controller has yet to settle is only a guess.
			if r.State == v1alpha1.OverrideAwake && !active.Asleep && !r.Shorten && other.Annotations[v1alpha1.DefaultEndAnnotation] == "" {
				own = window.Latest(own, active.Until)
			}
		case !r.overlaps(view, active):
		case other.Spec.State == r.State:
			f.Shares = append(f.Shares, described)
		default:
			f.Overrules = append(f.Overrules, described)
			if !active.Asleep {
				f.newestAwake = window.Latest(f.newestAwake, other.CreationTimestamp.Time)
			}
		}
	}
	return own
}

// meetOtherScopes adds the overrides that ask for the opposite from another level. A namespace's outranks its schedule's.
func (r Request) meetOtherScopes(view inspect.View, f *Forecast) {
	concerns := func(namespace, schedule string) bool {
		return slices.ContainsFunc(view.Config.Concerning(namespace), func(s *decide.Schedule) bool { return s.Name == schedule })
	}
	for _, other := range view.Config.ActiveOverrides(view.Time) {
		switch scope := other.Scope(); {
		case other.Source.Spec.State == r.State:
		case r.Scope.Schedule == "" && concerns(r.Scope.Namespace, scope.Schedule) && r.overlaps(view, other):
			f.Overrules = append(f.Overrules, inspect.DescribeOverride(other.Source, other.Until))
		case r.Scope.Schedule != "" && scope.Schedule == "" && concerns(scope.Namespace, r.Scope.Schedule):
			f.Notes = append(f.Notes, Note{Kind: NoteOutranked, Namespace: scope.Namespace, Holder: decide.Holder(other.Source), Until: other.Until})
		}
	}
}

// staysAwake says what keeps a sleep from having its way, as far as the user may know. whole is the verdict on the request.
func (r Request) staysAwake(view inspect.View, whole decide.Verdict) (notes []Note) {
	switch {
	case r.State != v1alpha1.OverrideAsleep:
		return nil
	case whole.Reason == decide.ReasonRequireAwake:
		return []Note{{Kind: NoteNothingSleeps}, {Kind: NoteRequired, Detail: whole.Message}}
	case whole.Reason == decide.ReasonBrake:
		return []Note{{Kind: NoteNothingSleeps}, {Kind: NoteBrake, Detail: whole.Message, Holder: holderOf(whole)}}
	}
	someSleep, schedule := false, view.Config.Named(r.Scope.Schedule)
	if schedule != nil {
		view = r.suppose(view) // what needs its workloads may go to sleep with them
		someSleep = len(schedule.Source.Spec.NodePools)+len(schedule.Source.Spec.Databases) > 0
	}
	for _, workload := range r.reached(view, cmp.Or(r.Workloads, &v1alpha1.OverrideWorkloads{})) {
		verdict, note := view.Verdict(workload.Object, view.Time), Note{Kind: NoteNeeded}
		if schedule != nil && !slices.ContainsFunc(verdict.Selecting, func(s *decide.Schedule) bool { return s.Name == schedule.Name }) {
			continue
		}
		by := verdict.NeededBy
		if by == nil || by.Namespace == r.namespace() {
			someSleep = someSleep || len(verdict.Selecting) > 0 && canSleep(verdict)
			continue
		}
		if !by.Elsewhere() {
			note.Namespace, note.Schedule, note.Holder = by.Namespace, by.Need.Schedule.Name, holderOf(by.Verdict)
		}
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	slices.SortFunc(notes, func(a, b Note) int { return cmp.Compare(a.String(), b.String()) })
	if len(notes) > 0 && !someSleep {
		return slices.Insert(notes, 0, Note{Kind: NoteNothingSleeps})
	}
	return notes
}

// suppose returns the view as it would be just after the request was written.
func (r Request) suppose(view inspect.View) inspect.View {
	in, written := view.Config.Inputs, r.override(Forecast{Until: view.Time.Add(provisionalLength)})
	written.CreationTimestamp = metav1.NewTime(view.Time)
	in.Overrides = append(slices.Clone(in.Overrides), written)
	var objects []*sleeprule.Object
	for _, workload := range view.Workloads {
		objects = append(objects, workload.Object)
	}
	view.Evaluation = evaluate.EvaluateOnce(decide.NewConfig(in), objects, view.Time)
	return view
}

func holderOf(verdict decide.Verdict) string {
	if verdict.Override == nil {
		return ""
	}
	return decide.Holder(verdict.Override.Source)
}
