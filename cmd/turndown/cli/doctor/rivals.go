package doctor

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kubecost/adopt"
)

// rivals looks for other tools. Where two act on one workload, the second saves a size of zero.
func (e *exam) rivals(ctx context.Context) ([]Result, error) {
	var results []Result
	for page := (appsv1.DeploymentList{}); ; {
		next := page.Continue
		page = appsv1.DeploymentList{}
		if err := e.Client.List(ctx, &page, client.Limit(500), client.Continue(next)); err != nil {
			return results, err
		}
		for _, deployment := range page.Items {
			rival := rivalIn(deployment.Spec.Template.Spec.Containers)
			if rival != nil && ptr.Deref(deployment.Spec.Replicas, 1) > 0 {
				results = append(results, Result{
					Status: Warning, Cure: rival.Cure(),
					Message: fmt.Sprintf("%s runs as Deployment/%s/%s; a workload that both tools cover may not wake",
						rival.Name, deployment.Namespace, deployment.Name),
				})
			}
		}
		if page.Continue == "" {
			break
		}
	}
	findings, err := adopt.Inspect(ctx, e.Client, e.SystemNamespace)
	for _, finding := range findings {
		result := Result{Status: Warning, Message: finding.Object + ": " + finding.Message, Cure: finding.Cure}
		if finding.Lost {
			result.Status = Failure
		}
		results = append(results, result)
	}
	if err != nil {
		return results, err
	}
	return orOK(results, "no sign of kube-green, kube-downscaler or Kubecost's controller"), nil
}

// rivalIn leaves Kubecost's controller to adopt.Inspect, which knows more of it.
func rivalIn(containers []corev1.Container) *target.Rival {
	for _, container := range containers {
		if rival := target.RivalOf(container.Image); rival != nil && rival.Import != "" {
			return rival
		}
	}
	return nil
}
