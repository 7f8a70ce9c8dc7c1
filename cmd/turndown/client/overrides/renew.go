package overrides

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/window"
)

// renewalsPerLease lets several in a row fail before a hold runs out.
const renewalsPerLease = 5

// Renew keeps an override's end one lease ahead until ctx ends, so that it soon runs out if this process is killed.
// One that ran out all the same, as while a laptop was closed, is made anew. Renew tells warn of each
// failure, and returns once someone has cancelled the override or maxOverride has ended it.
func (r Request) Renew(ctx context.Context, result *Result, lease time.Duration, warn func(error)) {
	pause, written := lease/renewalsPerLease, result.written
	// All times are by the wall clock, since the monotonic one stops while the machine is suspended.
	end := r.Until.Truncate(time.Second)
	for backoff.Sleep(ctx, clock.RealClock{}, pause) {
		now := time.Now().Round(0)
		if !result.limit.IsZero() && !now.Before(result.limit) {
			warn(fmt.Errorf("a policy's maxOverride has ended the hold on %s, so it may fall asleep", r))
			return
		}
		// A hold that was made anew is younger, so the controller would let it outlast the first one's limit.
		next := window.Soonest(now.Add(lease), result.limit).Truncate(time.Second)
		renewed := &v1alpha1.TurndownOverride{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: written.Namespace, Name: written.Name, Labels: written.Labels, Annotations: written.Annotations,
			},
			Spec: written.Spec,
		}
		renewed.Spec.Until = next.UTC().Format(time.RFC3339)
		attempt, cancel := context.WithTimeout(ctx, max(pause, time.Second))
		patch := fmt.Appendf(nil, `{"spec":{"until":%q}}`, renewed.Spec.Until)
		err := r.Client.Patch(attempt, renewed.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
		gone := apierrors.IsNotFound(err)
		// The controller deletes what has ended, and its clock may be a little ahead.
		lapsed := gone && !time.Now().Add(pause).Before(end)
		if lapsed {
			err = r.createStrictly(attempt, renewed.DeepCopy())
		}
		cancel()
		switch {
		case gone && !lapsed:
			warn(fmt.Errorf("the hold on %s was cancelled, or a new policy ended it, so it may fall asleep", r))
			return
		case err != nil && ctx.Err() == nil:
			warn(fmt.Errorf("renewing the hold on %s: %w", r, err))
		case err == nil:
			end = next
			if lapsed {
				warn(fmt.Errorf("the hold on %s ran out before it could be renewed, and holds again; its workloads may have slept meanwhile", r))
			}
		}
	}
}
