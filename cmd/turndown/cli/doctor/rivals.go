package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/kubecost/adopt"
)

// rivalImages are the tools that also save sizes and scale to zero, by a part of their image's name.
var rivalImages = []struct{ part, tool string }{
	{"kube-green", "kube-green"},
	{"kube-downscaler", "kube-downscaler"},
	{"kubedownscaler", "GoKubeDownscaler"},
}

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
			if tool := rivalIn(deployment.Spec.Template.Spec.Containers); tool != "" && ptr.Deref(deployment.Spec.Replicas, 1) > 0 {
				results = append(results, Result{
					Status: Warning,
					Message: fmt.Sprintf("%s runs as Deployment/%s/%s; a workload that both tools cover may not wake",
						tool, deployment.Namespace, deployment.Name),
					Cure: "convert its settings with turndown import and remove it, or give the two different namespaces",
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

func rivalIn(containers []corev1.Container) string {
	for _, rival := range rivalImages {
		if slices.ContainsFunc(containers, func(c corev1.Container) bool { return strings.Contains(strings.ToLower(c.Image), rival.part) }) {
			return rival.tool
		}
	}
	return ""
}
