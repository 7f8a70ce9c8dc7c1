package engine

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/manifests"
)

var crds = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// crd is what is kept of a CustomResourceDefinition.
type crd struct {
	name     string
	uid      types.UID
	deleting bool
	// kind is set if the CRD is established and namespaced, and so should be in discovery.
	kind schema.GroupKind
	// lacks is a field of this version that it does not have, if it is one of ours and older.
	lacks string
	// converter is the Service of its conversion webhook, if it has one.
	converter types.NamespacedName
}

func trimCRD(obj runtime.Object) (crd, bool) {
	definition := obj.(*apiextensionsv1.CustomResourceDefinition)
	kept := crd{name: definition.Name, uid: definition.UID, deleting: definition.DeletionTimestamp != nil}
	if skew := manifests.CompareCRD(definition); skew.Older() {
		kept.lacks = skew.Missing[0]
	}
	if definition.Spec.Scope == apiextensionsv1.NamespaceScoped && apihelpers.IsCRDConditionTrue(definition, apiextensionsv1.Established) {
		kept.kind = schema.GroupKind{Group: definition.Spec.Group, Kind: definition.Spec.Names.Kind}
	}
	if conversion := definition.Spec.Conversion; conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil {
		if service := conversion.Webhook.ClientConfig.Service; service != nil {
			kept.converter = types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
		} else {
			kept.converter, _ = serviceAt(conversion.Webhook.ClientConfig.URL)
		}
	}
	return kept, true
}

// defines reports whether the cluster has a CRD for a kind, whatever discovery says.
func (w *Watcher) defines(kind schema.GroupKind) bool {
	return slices.ContainsFunc(w.sleepBlocker.crds.List(), func(definition crd) bool {
		return definition.kind == kind && !definition.deleting
	})
}
