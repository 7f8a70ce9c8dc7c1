package apply

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// createOnly honours the addon manager's mode: such an object is created when
// it is missing, and never updated or pruned.
func createOnly(object metav1.Object) bool {
	return object.GetLabels()["addonmanager.kubernetes.io/mode"] == "EnsureExists"
}

func (a *Applier) isRecord(id objectID, object metav1.Object) bool {
	if id.Namespace != a.systemNamespace {
		return false
	}
	return id.kind() == leaseKind && id.Name == kube.LeaseName ||
		id.kind() == configMapKind && (id.Name == inventoryName || object.GetLabels()[v1alpha1.RecordLabel] != "")
}

// deliveredByOthers reports whether Flux, Argo CD or Helm manages live. Marks
// that we applied ourselves, from a manifest that was exported with them, do not count.
func deliveredByOthers(live, desired metav1.Object) bool {
	marks := &metav1.ObjectMeta{
		Labels: maps.Clone(live.GetLabels()), Annotations: maps.Clone(live.GetAnnotations()), ManagedFields: live.GetManagedFields(),
	}
	if desired != nil && marks.Annotations[v1alpha1.SourceAnnotation] != "" {
		labels, annotations := desired.GetLabels(), desired.GetAnnotations()
		maps.DeleteFunc(marks.Labels, func(key, value string) bool { return labels[key] == value })
		maps.DeleteFunc(marks.Annotations, func(key, value string) bool { return annotations[key] == value })
	}
	delete(marks.Annotations, v1alpha1.SourceAnnotation)
	return delivery.OwnedByGit(marks)
}

// whyNotApply says why an object is left alone, or nothing. live may be nil.
func (a *Applier) whyNotApply(id objectID, desired, live metav1.Object) string {
	switch {
	case a.isRecord(id, desired) || live != nil && a.isRecord(id, live):
		return "it is one of the controller's own records"
	case live != nil && !createOnly(desired) && deliveredByOthers(live, desired):
		return "Flux, Argo CD or Helm manages it; remove it there or here"
	}
	return ""
}

// mayPrune reports whether an object that left Git is still ours to delete.
func (a *Applier) mayPrune(id objectID, live metav1.Object) bool {
	installsController := !slices.Contains(ownKinds, id.kind()) &&
		(live.GetLabels()["app.kubernetes.io/name"] == "turndown" || id.Name == "turndown")
	return live.GetAnnotations()[v1alpha1.SourceAnnotation] != "" &&
		!installsController && !a.isRecord(id, live) && !createOnly(live) && !deliveredByOthers(live, nil)
}
