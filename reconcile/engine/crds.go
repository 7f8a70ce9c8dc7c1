package engine

import (
	"context"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"

	"github.com/turndown-gitops/turndown/manifests"
)

// confirmTimeout is short, since the evaluation that waits for the answer may be a wake's.
const confirmTimeout = 2 * time.Second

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
	return slices.ContainsFunc(w.sleepBlocker.crds.List(), func(definition crd) bool { return definition.kind == kind && !definition.deleting })
}

// confirmDeletions makes sure that the sleep blocker knows of a CRD's deletion before an evaluation
// misses its objects. The two arrive by different watches, in either order.
func confirmDeletions[T metav1.Object](w *Watcher, resource schema.GroupVersionResource, before, now []T) {
	present := sets.New[types.UID]()
	for _, object := range now {
		present.Insert(object.GetUID())
	}
	// A policy with no UID is one that the record of guards has put back.
	gone := func(object T) bool { return object.GetUID() != "" && !present.Has(object.GetUID()) }
	if w.sleepBlocker.deleted(resource) || !slices.ContainsFunc(before, gone) {
		return
	}
	client, err := metadata.NewForConfig(w.config)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
	defer cancel()
	// With no answer, the watch of CRDs is all that there is to go by.
	name := types.NamespacedName{Name: resource.GroupResource().String()}
	known, _ := w.sleepBlocker.crds.Get(name)
	definition, err := client.Resource(crds).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && (definition.DeletionTimestamp != nil || definition.UID != known.uid) {
		_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
			mirrored, _ := w.sleepBlocker.crds.Get(name)
			return w.sleepBlocker.deleted(resource) || mirrored.uid != known.uid, nil
		})
	}
}
