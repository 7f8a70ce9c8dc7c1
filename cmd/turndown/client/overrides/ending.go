package overrides

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
)

// addEnding adds the pods that a sleep has told to stop, which a Deployment's status leaves out while they still run.
func (w *waiter) addEnding(ctx context.Context, view inspect.View, o *decide.Override, p *Progress) error {
	slept := sets.New[target.Ref]()
	for _, workload := range view.Workloads {
		if (workload.Record != nil || workload.Owner != "") && o.Reaches(&workload.Object.Object) {
			slept.Insert(workload.Ref)
		}
	}
	var pods corev1.PodList
	err := w.request.Client.List(ctx, &pods, client.InNamespace(w.request.namespace()))
	if apierrors.IsForbidden(err) {
		return nil
	}
	for i := range pods.Items {
		if pod, runs := placement.NewPod(&pods.Items[i]); runs && pod.Terminating && slept.Has(pod.Workload()) {
			p.add("Pod/"+pod.Name, "it is still ending")
		}
	}
	return err
}
