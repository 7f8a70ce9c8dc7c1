package doctor

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/ondemand/observer"
)

// observer checks that one runs on every node. Whether they answer the controller is among the doubts that onDemand repeats.
func (e *exam) observer(ctx context.Context) ([]Result, error) {
	cfg, err := e.cfg()
	if err != nil || !cfg.HasOnDemand() { // the check of the schedules tells of an error
		return nil, nil
	}
	var set appsv1.DaemonSet
	err = e.Client.Get(ctx, client.ObjectKey{Namespace: observer.DaemonSet.Namespace, Name: observer.DaemonSet.Name}, &set)
	if apierrors.IsNotFound(err) {
		return []Result{ok("the observer is not installed, so a connection that goes straight to a pod and stays open is not seen")}, nil
	}
	if err != nil {
		return nil, err
	}
	return []Result{judgeObservers(set.Status)}, nil
}

func judgeObservers(status appsv1.DaemonSetStatus) Result {
	const effect = "so no namespace with a pod on the other nodes sleeps for being idle"
	switch wanted := status.DesiredNumberScheduled; {
	case status.CurrentNumberScheduled == 0:
		return Result{
			Status: Failure, Message: "the observer has no pod, so nothing sleeps for being idle",
			Cure: "kubectl -n turndown-observer describe daemonset; if the cluster refuses hostPID, " +
				"install with --no-observer or onDemand.observer.enabled=false, and delete that namespace",
		}
	case status.NumberReady < wanted:
		return Result{
			Status: Warning, Message: fmt.Sprintf("the observer is ready on %d of %d nodes, %s", status.NumberReady, wanted, effect),
			Cure: "kubectl -n turndown-observer describe pods",
		}
	}
	return ok("the observer is ready on %d of %d nodes", status.NumberReady, status.DesiredNumberScheduled)
}
