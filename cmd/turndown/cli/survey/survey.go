// Package survey reads a cluster's workloads together with what their sleep could break, for scan and plan --live. It reads no Secret.
package survey

import (
	"context"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/argocd"
	"github.com/turndown-gitops/turndown/policies/calls"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/discovery"
)

// Survey is what could be read.
type Survey struct {
	*discovery.Listing
	Services []calls.Service
	// Calls are those across namespaces that the workloads' settings name.
	Calls []decide.Call
	// Unseen says what could not be read besides kinds of workloads, and what is missing for that.
	Unseen []string

	argo *argocd.Install
}

// Take reads one namespace, or all. If only some kinds of workloads fail, it returns the others with the error.
func Take(ctx context.Context, config *rest.Config, reader client.Reader, rules []*sleeprule.Rule, namespace string) (*Survey, error) {
	s, core := &Survey{}, corev1.SchemeGroupVersion
	services, err := List(ctx, config, cache.Options[calls.Service]{
		Resource: core.WithResource("services"), Namespace: namespace,
		Trim: func(obj runtime.Object) (calls.Service, bool) { return calls.NewService(obj.(*corev1.Service)), true },
	})
	s.note(err, "Services", "no needs are found")
	directory := calls.NewDirectory(services.List())
	settings, err := List(ctx, config, cache.Options[calls.Settings]{
		Resource: core.WithResource("configmaps"), Namespace: namespace,
		Trim: func(obj runtime.Object) (calls.Settings, bool) {
			named := directory.InConfigMap(obj.(*corev1.ConfigMap))
			return named, named != nil
		},
	})
	s.note(err, "ConfigMaps", "needs that only those name are not found")
	s.argo, err = argocd.Read(ctx, reader)
	s.note(err, "Argo CD's Applications or settings", "it is not known whether Argo CD would undo a sleep")

	var mu sync.Mutex
	s.Listing, err = discovery.Visit(ctx, config, rules, namespace, func(o *sleeprule.Object, whole runtime.Object) {
		named := directory.InPod(o.Namespace, podOf(whole), func(name string) calls.Settings {
			found, _ := settings.Get(types.NamespacedName{Namespace: o.Namespace, Name: name})
			return found
		})
		mu.Lock()
		defer mu.Unlock()
		for service := range named {
			called := target.Ref{Kind: target.Service, Namespace: service.Namespace, Name: service.Name}
			s.Calls = append(s.Calls, decide.Call{Caller: o.String(), Service: called.String()})
		}
	})
	slices.SortFunc(s.Calls, decide.Call.Compare)
	s.Services = services.List()
	return s, err
}

// Hazards lists those of the evaluation's schedules.
func (s *Survey) Hazards(e *evaluate.Evaluation) []hazard.Hazard {
	found := hazard.Find(e, s.Calls)
	for _, finding := range s.argo.Check(hazard.Scheduled(hazard.AsIfReal(e))) {
		for _, namespace := range finding.Namespaces {
			found = append(found, hazard.Hazard{
				Object: finding.Application, Reason: hazard.ArgoCD, Message: finding.Message, Cure: finding.Cure, Namespace: namespace,
			})
		}
	}
	slices.SortFunc(found, hazard.Compare)
	return found
}

func (s *Survey) note(err error, what, effect string) {
	if err != nil {
		s.Unseen = append(s.Unseen, Unseen(err, what, effect))
	}
}

// Unseen says that something could not be listed, and what follows from that.
func Unseen(err error, what, effect string) string {
	if apierrors.IsForbidden(err) {
		return "you may not list " + what + ", so " + effect
	}
	return what + " could not be listed (" + err.Error() + "), so " + effect
}

// List reads a resource once, page by page. After an error the result is empty.
func List[T any](ctx context.Context, config *rest.Config, options cache.Options[T]) (*cache.Cache[T], error) {
	listed := cache.New(cache.NewFactory(config), options)
	return listed, listed.Load(ctx)
}

// podOf is empty for a kind whose pods' settings are not known.
func podOf(obj runtime.Object) *corev1.PodSpec {
	var pod corev1.PodSpec
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Template.Spec
	case *appsv1.StatefulSet:
		return &obj.Spec.Template.Spec
	case *appsv1.DaemonSet:
		return &obj.Spec.Template.Spec
	case *batchv1.CronJob:
		return &obj.Spec.JobTemplate.Spec.Template.Spec
	case *unstructured.Unstructured:
		if spec, found, _ := unstructured.NestedMap(obj.Object, "spec", "template", "spec"); found {
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod) // a malformed one runs no pod
		}
	}
	return &pod
}
