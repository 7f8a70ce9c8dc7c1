package override

import (
	"fmt"
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxProblems   = 20
	maxMessage    = 1000
	reasonInvalid = "InvalidSpec"
)

// describer works out the status of overrides from one evaluation.
type describer struct {
	evaluation *evaluate.Evaluation
	tracker    *evaluate.Tracker
	compiled   map[*v1alpha1.TurndownOverride]*decide.Override
	// problems go by object, since a late wake has one for each workload of the cluster.
	problems     map[string][]v1alpha1.Problem
	poolProblems []v1alpha1.Problem
}

func newDescriber(s *evaluate.Evaluation) *describer {
	d := &describer{
		evaluation: s, tracker: s.Tracker(),
		compiled: map[*v1alpha1.TurndownOverride]*decide.Override{}, problems: map[string][]v1alpha1.Problem{},
	}
	for _, problem := range s.Problems() {
		if evaluate.IsOfAnyPool(problem) {
			d.poolProblems = append(d.poolProblems, problem)
		} else {
			d.problems[problem.Object] = append(d.problems[problem.Object], problem)
		}
	}
	for _, o := range s.Config.Overrides {
		d.compiled[o.Source] = o
	}
	return d
}

// status is Ready for every valid override. One that Git delivers must not fail its
// Kustomization or Application because it has ended, or because another's pods are slow.
func (d *describer) status(source *v1alpha1.TurndownOverride) v1alpha1.OverrideStatus {
	status := v1alpha1.OverrideStatus{ObservedGeneration: source.Generation, Conditions: slices.Clone(source.Status.Conditions)}
	set := func(kind string, holds metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: holds, Reason: reason, Message: text.Cut(message, maxMessage),
			ObservedGeneration: source.Generation, LastTransitionTime: metav1.NewTime(d.evaluation.Time),
		})
	}
	if refusal := d.evaluation.Config.Refused[source]; refusal != nil {
		message := refusal.Error()
		if status.Phase = v1alpha1.PhaseRefused; source.Spec.State == v1alpha1.OverrideAwake && source.Spec.Schedule == "" {
			message += "; to be safe, all of the namespace stays awake until it ends or is deleted"
		}
		set(fluxmeta.ReadyCondition, metav1.ConditionFalse, reasonInvalid, message)
		set(fluxmeta.StalledCondition, metav1.ConditionTrue, reasonInvalid, message)
		return status
	}
	o := d.compiled[source]
	if o == nil {
		_, errs := decide.CompileOverride(source)
		status.Phase = v1alpha1.PhaseNoEffect
		set(fluxmeta.ReadyCondition, metav1.ConditionFalse, reasonInvalid, fmt.Sprint(errs.ToAggregate()))
		set(fluxmeta.StalledCondition, metav1.ConditionTrue, reasonInvalid, fmt.Sprint(errs.ToAggregate()))
		return status
	}
	status.Until = new(metav1.NewTime(o.Until).Rfc3339Copy())
	message := d.follow(o, &status)
	meta.RemoveStatusCondition(&status.Conditions, fluxmeta.StalledCondition)
	set(fluxmeta.ReadyCondition, metav1.ConditionTrue, string(status.Phase), message)
	return status
}

// follow sets the phase, the counts and the problems, and returns them in a sentence.
func (d *describer) follow(o *decide.Override, status *v1alpha1.OverrideStatus) string {
	s := d.evaluation
	if system := s.Config.Inputs.SystemNamespace; o.Scope().Schedule != "" && o.Source.Namespace != system {
		status.Phase = v1alpha1.PhaseNoEffect
		return "only an override in namespace " + system + " may name a schedule"
	}
	if !s.Time.Before(o.Until) {
		status.Phase = v1alpha1.PhaseEnded
		return "it has ended"
	}
	progress := d.tracker.Progress(o)
	own, pending := sets.New[string](), false
	count := func(counts *v1alpha1.Progress, done bool) {
		if counts.Total++; done {
			counts.Done++
		}
		pending = pending || !done
	}
	for _, step := range progress.Workloads {
		own.Insert(step.String())
		count(&status.Workloads, step.Cause == "")
	}
	for _, step := range progress.Needs {
		count(&status.Needs, step.Cause == "")
	}
	pools := s.PoolsMoved(o, progress, func(schedule *decide.Schedule) []v1alpha1.NodePoolStatus {
		return s.ScheduleProgress(schedule.Name).Pools
	}, d.poolProblems)
	for _, pool := range pools {
		count(&status.NodePools, string(pool.Phase) == string(o.Source.Spec.State))
	}
	for _, database := range s.DatabasesMoved(o, progress) {
		own.Insert(database.Object())
		count(&status.Databases, string(database.Phase) == string(o.Source.Spec.State))
	}
	status.Problems = d.problemsOf(own, pools)

	total := status.Workloads.Total + status.Needs.Total + status.NodePools.Total + status.Databases.Total
	switch status.Phase = v1alpha1.Phase(o.Source.Spec.State); {
	case len(progress.Workloads) == 0 && progress.Overruled > 0:
		if status.Phase = v1alpha1.PhaseOverruled; progress.OverruledBy.Reason == decide.ReasonNeeded {
			return "something that is awake needs its workloads" // the verdict's own message may name another namespace
		}
		return progress.OverruledBy.Message
	case total == 0 && len(progress.Schedules) == 0:
		status.Phase = v1alpha1.PhaseNoEffect
		return "it reaches nothing that a schedule could put to sleep"
	case pending && o.Asleep:
		status.Phase = v1alpha1.PhaseFallingAsleep
	case pending:
		status.Phase = v1alpha1.PhaseWaking
	}
	return fmt.Sprintf("%d of %d are as asked", status.Workloads.Done+status.Needs.Done+status.NodePools.Done+status.Databases.Done, total)
}

// problemsOf lists the first problems of some objects and pools.
func (d *describer) problemsOf(objects sets.Set[string], pools []v1alpha1.NodePoolStatus) []v1alpha1.Problem {
	problems := slices.DeleteFunc(slices.Clone(d.poolProblems), func(problem v1alpha1.Problem) bool {
		return !slices.ContainsFunc(pools, func(pool v1alpha1.NodePoolStatus) bool { return evaluate.IsOfPool(problem, pool.Name) })
	})
	for object := range objects {
		problems = append(problems, d.problems[object]...)
	}
	slices.SortStableFunc(problems, evaluate.CompareProblems)
	return evaluate.Shorten(problems, maxProblems)
}
