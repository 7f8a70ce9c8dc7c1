package delivery

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

const argoManager = "argocd-controller"

// These say who delivers an object.
var (
	ownerAnnotations = []string{v1alpha1.SourceAnnotation, "argocd.argoproj.io/tracking-id", "meta.helm.sh/release-name"}
	ownerLabels      = []string{"argocd.argoproj.io/instance", Kustomize.Group + "/name", Helm.Group + "/name"}
)

// OwnedByGit reports whether turndown, Flux, Argo CD or Helm delivers the
// object, and so would bring it back if it were deleted.
func OwnedByGit(obj metav1.Object) bool {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	return slices.ContainsFunc(obj.GetManagedFields(), isArgos) ||
		slices.ContainsFunc(ownerAnnotations, func(key string) bool { return annotations[key] != "" }) ||
		slices.ContainsFunc(ownerLabels, func(key string) bool { return labels[key] != "" })
}

func isArgos(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == argoManager }

// keptLabels has the one that tells which overrides a holder's next would replace.
var keptLabels = slices.Concat(ownerLabels, []string{"app.kubernetes.io/managed-by"})

var keptAnnotations = slices.Concat(ownerAnnotations,
	[]string{v1alpha1.RevisionAnnotation, v1alpha1.HolderAnnotation, v1alpha1.DefaultEndAnnotation, v1alpha1.JobAnnotation})

// TrimMeta keeps what turndown reads of the metadata of a team's local schedule or override, at a length that is fit to show.
func TrimMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	const maxLength = 1024
	only := func(all map[string]string, keys []string) map[string]string {
		kept := map[string]string{}
		for _, key := range keys {
			if value := all[key]; value != "" {
				kept[key] = text.Cut(value, maxLength)
			}
		}
		return kept
	}
	kept := metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion, Generation: meta.Generation,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
		Labels: only(meta.Labels, keptLabels), Annotations: only(meta.Annotations, keptAnnotations),
	}
	if slices.ContainsFunc(meta.ManagedFields, isArgos) {
		kept.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: argoManager}}
	}
	return kept
}
