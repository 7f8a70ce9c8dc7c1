package ondemand

import (
	"cmp"
	"context"
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// Restore deletes the slices that lead to the waker, in one namespace or in all.
// Left behind, they would send a share of the traffic nowhere.
func Restore(ctx context.Context, c client.Client, namespace string, dryRun bool, report func(object, outcome string, err error)) error {
	err := deleteSlices(ctx, c, namespace, dryRun, report)
	if apierrors.IsForbidden(err) { // the right comes with the component, and so do the slices
		return nil
	}
	return err
}

// withdraw deletes the slices when the waker's namespace goes, unless the right to do so has gone too.
func withdraw(ctx context.Context, c client.Client) {
	var failure error
	err := deleteSlices(ctx, c, "", false, func(_, _ string, err error) { failure = cmp.Or(failure, err) })
	if err = cmp.Or(err, failure); err != nil {
		log.FromContext(ctx).Error(err, "EndpointSlices still lead to the waker, which has been removed: turndown doctor names them")
	}
}

func deleteSlices(
	ctx context.Context, c client.Client, namespace string, dryRun bool, report func(object, outcome string, err error),
) error {
	var list discoveryv1.EndpointSliceList
	err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelManagedBy: wakerapi.ManagedBy})
	if err != nil {
		return fmt.Errorf("listing EndpointSlices: %w", err)
	}
	for i := range list.Items {
		slice := &list.Items[i]
		if !dryRun {
			err = client.IgnoreNotFound(c.Delete(ctx, slice))
		}
		report("EndpointSlice/"+slice.Namespace+"/"+slice.Name, "deleted, so that nothing leads to the waker", err)
	}
	return nil
}
