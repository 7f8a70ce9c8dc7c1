package restore

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	stopTimeout  = 3 * time.Minute
	fieldManager = "turndown-cli"
)

// LeaseHolder names the controller that holds the lease, if one does.
func LeaseHolder(ctx context.Context, c client.Client, systemNamespace string) (string, error) {
	lease := &coordinationv1.Lease{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: systemNamespace, Name: kube.LeaseName}, lease); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("checking that no controller runs: %w", err)
	}
	spec := lease.Spec
	if spec.RenewTime == nil || time.Since(spec.RenewTime.Time) > time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second {
		return "", nil
	}
	return ptr.Deref(spec.HolderIdentity, ""), nil
}

// stopController scales the controller's Deployment to zero, and waits until none of its pods can act.
func stopController(ctx context.Context, c client.Client, systemNamespace string) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	err := inspect.Poll(ctx, func() (bool, error) {
		var deployments appsv1.DeploymentList
		ours := client.MatchingLabels{"app.kubernetes.io/name": "turndown"}
		if err := c.List(ctx, &deployments, client.InNamespace(systemNamespace), ours); err != nil {
			return false, err
		}
		// A standby would take the lease that the leader lets go.
		stopped := true
		for _, deployment := range deployments.Items {
			if !labels.Set(ours).AsSelector().Matches(labels.Set(deployment.Spec.Template.Labels)) {
				continue // the web page, whose pods have a name of their own
			}
			stopped = stopped && deployment.Status.Replicas == 0
			if ptr.Deref(deployment.Spec.Replicas, 1) > 0 {
				stopped = false
				toZero := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":0}}`))
				if err := c.Patch(ctx, &deployment, toZero, client.FieldOwner(fieldManager)); err != nil {
					return false, err
				}
			}
		}
		holder, err := LeaseHolder(ctx, c, systemNamespace)
		return stopped && holder == "", err
	})
	if err != nil {
		return fmt.Errorf("stopping the controller: %w", err)
	}
	return nil
}
