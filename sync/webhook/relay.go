package webhook

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=list;watch;create;patch,namespace=turndown

const (
	relayName   = "turndown-webhook"
	relayRecord = "webhook"
)

// Relay passes a cue from a standby replica, which a Service picks as often as
// any, to the leader. It does so by touching a ConfigMap that the leader watches.
func Relay(ctx context.Context, c client.Client, namespace string) error {
	touch := applycorev1.ConfigMap(relayName, namespace).
		WithLabels(map[string]string{v1alpha1.RecordLabel: relayRecord}).
		WithData(map[string]string{"receivedAt": time.Now().UTC().Format(time.RFC3339Nano)})
	return c.Apply(ctx, touch, client.FieldOwner(v1alpha1.SyncFieldManager), client.ForceOwnership)
}

// Listen calls cue after each Relay, until ctx ends.
func Listen(ctx context.Context, config *rest.Config, namespace string, cue func()) {
	cache.New(cache.NewFactory(config), cache.Options[string]{
		Resource:      corev1.SchemeGroupVersion.WithResource("configmaps"),
		Namespace:     namespace,
		LabelSelector: v1alpha1.RecordLabel + "=" + relayRecord,
		MetadataOnly:  true,
		Trim: func(object runtime.Object) (string, bool) {
			metadata, ok := object.(metav1.Object)
			if !ok {
				return "", false
			}
			return metadata.GetResourceVersion(), true
		},
		OnChange: func(name types.NamespacedName) {
			if name.Name != "" {
				cue()
			}
		},
	}).Run(ctx)
}
