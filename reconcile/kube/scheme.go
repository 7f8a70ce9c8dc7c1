// Package kube holds what every part that talks to Kubernetes shares.
package kube

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Scheme knows Kubernetes' own kinds, CRDs and turndown's kinds.
var Scheme = runtime.NewScheme()

// The resources of turndown's kinds.
var (
	Schedules      = v1alpha1.GroupVersion.WithResource("turndownschedules")
	LocalSchedules = v1alpha1.GroupVersion.WithResource("turndownlocalschedules")
	Overrides      = v1alpha1.GroupVersion.WithResource("turndownoverrides")
	Policies       = v1alpha1.GroupVersion.WithResource("turndownpolicies")
	Summaries      = v1alpha1.GroupVersion.WithResource("turndownsummaries")
)

// LeaseName is the Lease, in the controller's namespace, that its leader holds.
const LeaseName = "turndown"

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(Scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(Scheme))
	utilruntime.Must(v1alpha1.AddToScheme(Scheme))
}
