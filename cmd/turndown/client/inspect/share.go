package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// confirmTimeout is how long a write that seems overdue is watched. One that a cancelled hold has just made due seems so too.
const confirmTimeout = 2 * time.Second

// Answer says how one namespace stands, why, and what to do.
func (c Cluster) Answer(ctx context.Context, namespace string) (*answer.Answer, error) {
	view, err := confirmed(ctx, func() (View, error) { return c.Glance(ctx, namespace) })
	switch {
	case err != nil:
		return nil, err
	case view.Access == RecordsOnly || view.mayNotList(sleeprule.Builtin()[0].Kind):
		return nil, mayNotRead(namespace)
	}
	found := view.answers().Of(namespace)
	if len(found.Workloads) == 0 && apierrors.IsNotFound(c.Client.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{})) {
		return nil, fmt.Errorf("there is no namespace %s", namespace)
	}
	return found, nil
}

func mayNotRead(namespace string) error {
	return fmt.Errorf("you may not read how namespace %s stands: ask for the role view in it", namespace)
}

// confirmed looks again for a moment before it blames the controller.
func confirmed(ctx context.Context, look func() (View, error)) (view View, err error) {
	var first time.Time
	err = Poll(ctx, func() (done bool, err error) {
		if view, err = look(); err != nil {
			return false, err
		}
		if first.IsZero() {
			first = view.Time
		}
		silent := slices.ContainsFunc(view.answers().Notices(), func(c cause.Cause) bool { return c.Reason == cause.ControllerSilent })
		return !silent || view.Time.Sub(first) >= confirmTimeout, nil
	})
	return view, err
}

// Glance is Look at a cost that does not grow with the cluster: it reads the namespace's own objects, and its summary
// for the rest. It falls back on Look where the summary may be out of date, or lacks a name that this user may know.
func (c Cluster) Glance(ctx context.Context, namespace string) (View, error) {
	var summary, system v1alpha1.TurndownSummary
	var lease *coordinationv1.Lease
	var summaryErr, ownErr, schedulesErr error
	r := reading{access: Summarized}
	var reading sync.WaitGroup
	reading.Go(func() { summaryErr = c.Client.Get(ctx, summaryKey(namespace), &summary) })
	reading.Go(func() { _ = c.Client.Get(ctx, summaryKey(c.SystemNamespace), &system) }) // few may, and it is rarely there
	reading.Go(func() { lease = c.lease(ctx) })
	reading.Go(func() { ownErr = c.addOwn(ctx, namespace, &r) })
	reading.Go(func() { schedulesErr = c.Client.List(ctx, &v1alpha1.TurndownScheduleList{}, client.Limit(1)) })
	reading.Wait()

	own, running := r.inputs, lease != nil && answer.StoppedAt(lease, time.Now()).IsZero()
	switch {
	case ownErr != nil || lease != nil && !running:
		return c.Look(ctx, namespace)
	case summaryErr == nil && summary.Version <= v1alpha1.SummaryVersion:
		r.inputs, r.facts.Summaries = decide.InputsOf(&summary), map[string]*v1alpha1.TurndownSummary{namespace: &summary}
	case apierrors.IsNotFound(summaryErr) && running && len(own.Schedules) == 0 && namespace != "kube-system":
		r.inputs, r.access = decide.Inputs{SystemNamespace: c.SystemNamespace}, NoSummary
	default:
		return c.Look(ctx, namespace)
	}
	if system.Name != "" && r.access == Summarized {
		r.facts.Summaries[c.SystemNamespace] = &system
	}
	r.facts.Schedules = own.Schedules
	if schedulesErr == nil {
		r.facts.Schedules = slices.Concat(own.Schedules, c.schedules(ctx, r.inputs.Schedules))
	}
	r.inputs.Schedules, r.inputs.Overrides = append(r.inputs.Schedules, own.Schedules...), append(r.inputs.Overrides, own.Overrides...)
	view, err := c.evaluate(ctx, r, namespace)
	if err == nil && (view.Access == RecordsOnly || schedulesErr == nil && withholdsNames(view.answers().Of(namespace))) {
		return c.Look(ctx, namespace)
	}
	return view, err
}

// withholdsNames reports whether an answer from a summary turns on another namespace, which it does not name.
func withholdsNames(a *answer.Answer) bool {
	return a.Reason == decide.ReasonInUse ||
		slices.ContainsFunc(a.Causes, func(c cause.Cause) bool { return c.Root != "" || c.Reason == cause.NeedNotDeclared }) ||
		slices.ContainsFunc(a.Workloads, func(w answer.Workload) bool { return w.Reason == decide.ReasonNeeded })
}

// schedules reads, for their status, those of a summary's schedules that are still there.
func (c Cluster) schedules(ctx context.Context, narrowed []*v1alpha1.TurndownSchedule) []*v1alpha1.TurndownSchedule {
	whole := make([]*v1alpha1.TurndownSchedule, len(narrowed))
	var reading sync.WaitGroup
	for i, schedule := range narrowed {
		reading.Go(func() {
			found := &v1alpha1.TurndownSchedule{}
			if c.Client.Get(ctx, client.ObjectKey{Name: schedule.Name}, found) == nil {
				whole[i] = found
			}
		})
	}
	reading.Wait()
	return slices.DeleteFunc(whole, func(s *v1alpha1.TurndownSchedule) bool { return s == nil })
}

func summaryKey(namespace string) client.ObjectKey {
	return client.ObjectKey{Namespace: namespace, Name: v1alpha1.SummaryName}
}

// lease returns nil if the user may not read it, or if the controller runs with no election.
func (c Cluster) lease(ctx context.Context) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{}
	if c.Client.Get(ctx, client.ObjectKey{Namespace: c.SystemNamespace, Name: kube.LeaseName}, lease) != nil {
		return nil
	}
	return lease
}

// StoppedAt returns when the controller was last known to run, if this user can tell that it has stopped.
func (c Cluster) StoppedAt(ctx context.Context) time.Time {
	if lease := c.lease(ctx); lease != nil {
		return answer.StoppedAt(lease, time.Now())
	}
	return time.Time{}
}

// addSummaries adds those of all namespaces or, given one, the controller's own. A user who may not read them does without.
func (c Cluster) addSummaries(ctx context.Context, namespace string, r *reading) {
	var list v1alpha1.TurndownSummaryList
	if namespace != "" {
		namespace = c.SystemNamespace
	}
	_ = c.Client.List(ctx, &list, client.InNamespace(namespace))
	for i := range list.Items {
		if summary := &list.Items[i]; summary.Name == v1alpha1.SummaryName && summary.Version <= v1alpha1.SummaryVersion {
			r.facts.Summaries[summary.Namespace] = summary
		}
	}
}
