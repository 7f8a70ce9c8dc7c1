// Package overrides writes, follows and ends the overrides of `turndown wake` and `turndown sleep`. It prints nothing.
package overrides

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	managedByCLI   = "turndown-cli"

	// provisionalLength is how long an override lasts whose default end nobody could work out.
	provisionalLength = 12 * time.Hour
	controllerWait    = 3 * time.Second
	// clockSkew is how far apart this machine and the controller may put the same end.
	clockSkew = time.Minute
)

// Request asks for a namespace, some of its workloads, or a schedule's targets to be awake or asleep.
// Write and Cancel use only the Cluster's Client.
type Request struct {
	inspect.Cluster
	// Scope is the brake if its Schedule is v1alpha1.AllSchedules.
	Scope decide.Scope
	// Workloads is nil for all of the scope.
	Workloads *v1alpha1.OverrideWorkloads
	State     v1alpha1.OverrideState
	Reason    string
	// Until is zero for the next scheduled change.
	Until time.Time
	// By is who asks. Holder is whose hold it is, if not theirs.
	By, Holder string
	// Job marks an override that lasts as long as a command. It leaves the holder's earlier ones in place.
	Job bool
	// Shorten lets a wake end before the holder's earlier one would have.
	Shorten bool
}

// Result is an override as it was written, with its true end.
type Result struct {
	inspect.OverrideStatus
	Effects

	written *v1alpha1.TurndownOverride
	// limit is when maxOverride ends it, if the view had one.
	limit time.Time
}

func (r Request) String() string {
	whole := "namespace " + r.Scope.Namespace
	switch {
	case r.isBrake():
		return "everything"
	case r.Scope.Schedule != "":
		whole = "schedule " + r.Scope.Schedule
	}
	if r.Workloads != nil {
		return inspect.DescribeWorkloads(r.Workloads) + " in " + whole
	}
	return whole
}

func (r Request) isBrake() bool { return r.Scope.Schedule == v1alpha1.AllSchedules }

// namespace is the one that the request concerns, or nothing if it may concern any.
func (r Request) namespace() string {
	if r.Scope.Schedule != "" {
		return ""
	}
	return r.Scope.Namespace
}

// View reads as much as Write needs.
func (r Request) View(ctx context.Context) (inspect.View, error) {
	if r.Workloads != nil {
		return r.Look(ctx, r.namespace())
	}
	view, err := r.ReadConfig(ctx, r.namespace())
	mayBeNeeded := err == nil && (view.Config.HasNeeds() || len(view.Config.Inputs.NeededElsewhere) > 0)
	if !mayBeNeeded || r.State != v1alpha1.OverrideAsleep {
		return view, err
	}
	// Only the workloads tell what stays awake for another namespace. A sleep does not fail for want of that note.
	if whole, err := r.Look(ctx, r.namespace()); err == nil {
		return whole, nil
	}
	return view, nil
}

// Write checks the request against a view, creates the override, and then
// deletes those that the same holder's earlier commands wrote for the same workloads.
func (r Request) Write(ctx context.Context, view inspect.View) (*Result, error) {
	// They are listed first, or two commands of one holder at once could delete each other's.
	earlier, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	forecast, err := r.foresee(view, earlier)
	if err != nil {
		return nil, err
	}
	written := r.override(forecast)
	if _, errs := decide.CompileOverride(written); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if err := r.checkRoom(written, earlier, view); err != nil {
		return nil, err
	}
	if err := r.create(ctx, written, earlier, forecast); err != nil {
		return nil, err
	}
	result, until := &Result{Effects: forecast.Effects, written: written}, forecast.Until.UTC().Truncate(time.Second)
	if maxOverride := view.Config.Limits.MaxOverride; maxOverride > 0 && !r.isBrake() {
		result.limit = written.CreationTimestamp.Add(maxOverride)
	}
	if forecast.provisional || isBlind(view) && !r.isBrake() {
		if until, err = r.awaitEnd(ctx, view, result, until); err != nil {
			return nil, err
		}
	}
	result.OverrideStatus = inspect.DescribeOverride(written, until)
	return result, nil
}

func (r Request) override(forecast Forecast) *v1alpha1.TurndownOverride {
	annotations := map[string]string{v1alpha1.HolderAnnotation: r.holder()}
	if forecast.provisional {
		annotations[v1alpha1.DefaultEndAnnotation] = "true"
	}
	if r.Job {
		annotations[v1alpha1.JobAnnotation] = "true"
	}
	// A wake that keeps the end of an earlier one keeps its reason too.
	for _, earlier := range forecast.Replaced {
		if earlier.State == r.State && earlier.Until.Equal(forecast.Until) {
			r.Reason = cmp.Or(r.Reason, earlier.Reason)
		}
	}
	return &v1alpha1.TurndownOverride{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Scope.Namespace, GenerateName: strings.ToLower(string(r.State)) + "-",
			Labels: map[string]string{managedByLabel: managedByCLI}, Annotations: annotations,
		},
		Spec: v1alpha1.OverrideSpec{
			State: r.State, Until: forecast.Until.UTC().Format(time.RFC3339), Reason: r.Reason,
			Schedule: r.Scope.Schedule, Workloads: r.Workloads, By: text.Cut(r.By, v1alpha1.MaxHolderLength),
		},
	}
}

func (r Request) holder() string { return decide.HolderName(cmp.Or(r.Holder, r.By)) }

// awaitEnd asks the controller for the true end, on behalf of a user who could not be sure of it.
func (r Request) awaitEnd(ctx context.Context, view inspect.View, result *Result, foreseen time.Time) (time.Time, error) {
	written := result.written
	answered := func() bool {
		return written.Annotations[v1alpha1.DefaultEndAnnotation] == "" && written.Status.ObservedGeneration == written.Generation
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, controllerWait, true, func(ctx context.Context) (bool, error) {
		if answered() {
			return true, nil
		}
		return false, r.Client.Get(ctx, client.ObjectKeyFromObject(written), written)
	})
	asked, parseErr := time.Parse(time.RFC3339, written.Spec.Until)
	if asked.Sub(foreseen).Abs() > clockSkew {
		// These told of hours that no longer hold.
		result.Notes = slices.DeleteFunc(result.Notes, func(n Note) bool { return n.Kind == NoteCapped || n.Kind == NoteAsScheduled })
	}
	switch status := written.Status; {
	case err != nil && written.Annotations[v1alpha1.DefaultEndAnnotation] != "":
		result.Notes = append(result.Notes, Note{Kind: NoteEndPending})
	case err != nil || status.Until == nil:
		result.Notes = append(result.Notes, Note{Kind: NoteMayBeCapped})
	case status.Phase == v1alpha1.PhaseNoEffect && view.Access == inspect.NoSummary:
		return asked, errors.Join(&Refusal{RefusedNoEffect, r.String(), "no schedule selects it"}, r.Release(ctx, result))
	case status.Until.Time.Before(asked):
		result.Notes = append(result.Notes, Note{Kind: NoteCapped, Limit: status.Until.Sub(written.CreationTimestamp.Time)})
		return status.Until.UTC(), nil
	}
	return asked, parseErr
}
