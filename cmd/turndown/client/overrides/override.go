// Package overrides writes, follows and ends the overrides of `turndown wake` and `turndown sleep`. It prints nothing.
package overrides

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// ErrNoEffect is the error for a request that reaches nothing that could sleep.
var ErrNoEffect = errors.New("an override would change nothing")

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
	// Beside leaves the holder's earlier overrides in place.
	Beside bool
}

// Result is an override as it was written, with its true end.
type Result struct {
	inspect.OverrideStatus
	// Overrules lists the others' overrides that ask for the opposite, and Shares those that ask for the same.
	Overrules []inspect.OverrideStatus `json:"overrules,omitempty"`
	Shares    []inspect.OverrideStatus `json:"shares,omitempty"`
	// Notes say where it does less than was asked.
	Notes []string `json:"notes,omitempty"`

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
	if err != nil {
		return view, err
	}
	return r.withNeeds(ctx, view), nil
}

// Write checks the request against a view, creates the override, and then
// deletes those that the same holder's earlier commands wrote for the same workloads.
func (r Request) Write(ctx context.Context, view inspect.View) (*Result, error) {
	wanted := &v1alpha1.TurndownOverride{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Scope.Namespace, GenerateName: strings.ToLower(string(r.State)) + "-",
			Labels:      map[string]string{managedByLabel: managedByCLI},
			Annotations: map[string]string{v1alpha1.HolderAnnotation: r.holder()},
		},
		Spec: v1alpha1.OverrideSpec{State: r.State, Reason: r.Reason, Schedule: r.Scope.Schedule, Workloads: r.Workloads, By: text.Cut(r.By, v1alpha1.MaxHolderLength)},
	}
	result, blind := &Result{}, view.Access == inspect.NoSummary || view.Access == inspect.RecordsOnly
	// A summary may be behind its schedules, so without the schedules themselves the controller settles a default end.
	provisional := r.Until.IsZero() && view.Access != inspect.Full
	if provisional {
		wanted.Annotations[v1alpha1.DefaultEndAnnotation] = "true"
	}
	var err error
	switch {
	case r.isBrake() && r.Until.IsZero():
		return nil, errors.New("the brake needs an end: give --for or --until")
	case r.isBrake():
	case !blind:
		if result.Notes, err = r.plan(view); err != nil {
			return nil, err
		}
	case provisional:
		r.Until = view.Time.Add(provisionalLength)
	}
	wanted.Spec.Until = r.Until.UTC().Format(time.RFC3339)
	if _, errs := decide.CompileOverride(wanted); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if err := r.create(ctx, wanted, view, result); err != nil {
		return nil, err
	}
	if maxOverride := view.Config.Limits.MaxOverride; maxOverride > 0 && !r.isBrake() {
		result.limit = result.written.CreationTimestamp.Add(maxOverride)
	}
	until := r.Until.UTC().Truncate(time.Second)
	if provisional || blind && !r.isBrake() {
		if until, err = r.awaitEnd(ctx, view, result); err != nil {
			return nil, err
		}
	}
	result.OverrideStatus = inspect.DescribeOverride(result.written, until)
	return result, nil
}

func (r Request) holder() string { return decide.HolderName(cmp.Or(r.Holder, r.By)) }

// awaitEnd asks the controller for the true end, on behalf of a user who could not be sure of it.
func (r Request) awaitEnd(ctx context.Context, view inspect.View, result *Result) (time.Time, error) {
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
	if asked.Sub(r.Until).Abs() > clockSkew {
		result.Notes = nil // they told of hours that no longer hold
	}
	switch status := written.Status; {
	case err != nil && written.Annotations[v1alpha1.DefaultEndAnnotation] != "":
		result.Notes = append(result.Notes, "the controller has not answered yet; it will move the end to the next scheduled change")
	case err != nil || status.Until == nil:
		result.Notes = append(result.Notes, "you may not read policies, and a maxOverride may end it sooner")
	case status.Phase == v1alpha1.PhaseNoEffect && view.Access == inspect.NoSummary:
		return asked, errors.Join(fmt.Errorf("%w in %s: no schedule selects it", ErrNoEffect, r), r.Release(ctx, result))
	case status.Until.Time.Before(asked):
		result.Notes = append(result.Notes, capped(status.Until.Sub(written.CreationTimestamp.Time)))
		return status.Until.UTC(), nil
	}
	return asked, parseErr
}
