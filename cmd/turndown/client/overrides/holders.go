package overrides

import (
	"context"
	"fmt"
	"os/user"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/policies/window"
)

// WhoAmI returns the caller's user name in the cluster. Where the server will not say, it is the one on this machine.
func WhoAmI(ctx context.Context, c client.Client) (string, error) {
	name, _, err := WhoAmIWithGroups(ctx, c)
	return name, err
}

// WhoAmIWithGroups is WhoAmI with the caller's groups, where the server says.
func WhoAmIWithGroups(ctx context.Context, c client.Client) (name string, groups []string, err error) {
	review := &authenticationv1.SelfSubjectReview{}
	err = c.Create(ctx, review)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		if local, err := user.Current(); err == nil {
			return local.Username, nil, nil
		}
		return "unknown", nil, nil
	}
	return review.Status.UserInfo.Username, review.Status.UserInfo.Groups, err
}

// create writes the override so that it is the newest, and then deletes those of earlier that it replaces.
func (r Request) create(ctx context.Context, wanted *v1alpha1.TurndownOverride, earlier []*v1alpha1.TurndownOverride, f Forecast) error {
	replaced := slices.DeleteFunc(earlier, func(other *v1alpha1.TurndownOverride) bool { return !r.replaces(other) })
	for asked := wanted.DeepCopy(); ; asked.DeepCopyInto(wanted) {
		if err := r.createStrictly(ctx, wanted); err != nil {
			return err
		}
		// Creation times are in seconds, and of two from the same one Awake wins. So a sleep is written again in the next.
		if !wanted.CreationTimestamp.Time.Equal(f.newestAwake) {
			break
		}
		replaced = append(replaced, wanted.DeepCopy())
		if !backoff.Sleep(ctx, clock.RealClock{}, time.Second) {
			return ctx.Err()
		}
	}
	for _, other := range replaced {
		if err := client.IgnoreNotFound(r.Client.Delete(ctx, other)); err != nil {
			return err
		}
	}
	return nil
}

// createStrictly lets the API server drop no field: without its workloads, an override would reach the whole namespace.
func (r Request) createStrictly(ctx context.Context, o *v1alpha1.TurndownOverride) error {
	err := r.Client.Create(ctx, o, client.FieldValidation(metav1.FieldValidationStrict))
	if apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "unknown field") {
		return &Refusal{RefusedOldCRDs, r.String(), err.Error()}
	}
	return err
}

// replaces is false for an override of a release that named no holder, since that may be anyone's.
func (r Request) replaces(other *v1alpha1.TurndownOverride) bool {
	return !r.Job && other.Labels[managedByLabel] == managedByCLI && !delivery.OwnedByGit(other) &&
		decide.Holder(other) == r.holder() && equality.Semantic.DeepEqual(other.Spec.Workloads, r.Workloads)
}

// inForce compiles an override, or returns nil for one that is invalid or has ended.
func inForce(o *v1alpha1.TurndownOverride, maxOverride time.Duration, now time.Time) *decide.Override {
	compiled, _ := decide.CompileOverride(o)
	if compiled == nil {
		return nil
	}
	if maxOverride > 0 && !compiled.IsBrake() {
		compiled.Until = window.Soonest(compiled.Until, o.CreationTimestamp.Add(maxOverride))
	}
	if !compiled.Until.After(now) {
		return nil
	}
	return compiled
}

// list returns the overrides of the request's scope. A brake is in no scope but its own.
func (r Request) list(ctx context.Context) (found []*v1alpha1.TurndownOverride, err error) {
	var list v1alpha1.TurndownOverrideList
	err = r.Client.List(ctx, &list, client.InNamespace(r.Scope.Namespace))
	for i, o := range list.Items {
		if o.Spec.Schedule == r.Scope.Schedule {
			found = append(found, &list.Items[i])
		}
	}
	return found, err
}

// Cancelled is what a Cancel did.
type Cancelled struct {
	// Deleted has each override as NAMESPACE/NAME, and Ended those of them that were still in force.
	Deleted []string                 `json:"deleted"`
	Ended   []inspect.OverrideStatus `json:"ended,omitempty"`
	// Remaining are the scope's overrides that stay in force.
	Remaining []inspect.OverrideStatus `json:"remaining,omitempty"`
}

// Cancel deletes the scope's overrides. If the request has a Holder or Workloads, it deletes only
// those that have the same. One that Git owns would only come back, and is an error.
func (r Request) Cancel(ctx context.Context) (Cancelled, error) {
	result := Cancelled{Deleted: []string{}}
	present, err := r.list(ctx)
	if err != nil {
		return result, err
	}
	var fromGit []string
	for _, o := range present {
		name, into := o.Namespace+"/"+o.Name, &result.Remaining
		active := inForce(o, 0, time.Now())
		if active != nil && o.Status.Until != nil && o.Status.ObservedGeneration == o.Generation {
			active.Until = o.Status.Until.UTC()
		}
		switch {
		case r.Holder != "" && decide.Holder(o) != r.holder():
		case r.Workloads != nil && !equality.Semantic.DeepEqual(o.Spec.Workloads, r.Workloads):
		case !delivery.OwnedByGit(o):
			if err := client.IgnoreNotFound(r.Client.Delete(ctx, o)); err != nil {
				return result, err
			}
			result.Deleted, into = append(result.Deleted, name), &result.Ended
		case active != nil:
			fromGit = append(fromGit, name)
		}
		if active != nil {
			*into = append(*into, inspect.DescribeOverride(o, active.Until))
		}
	}
	if len(fromGit) > 0 {
		err = &Refusal{RefusedOwnedByGit, r.String(), strings.Join(fromGit, ", ")}
	}
	return result, err
}

// Release deletes the override that a Write made, and no other.
func (r Request) Release(ctx context.Context, result *Result) error {
	if err := client.IgnoreNotFound(r.Client.Delete(ctx, result.written)); err != nil {
		return fmt.Errorf("letting go of %s: %w", r, err)
	}
	return nil
}
