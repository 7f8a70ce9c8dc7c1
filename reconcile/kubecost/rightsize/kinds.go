package rightsize

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// A kind is one whose pods can be resized.
type kind struct {
	gvk     schema.GroupVersionKind
	podSpec []string
}

var (
	templateSpec = []string{"spec", "template", "spec"}

	deployment  = &kind{appsv1.SchemeGroupVersion.WithKind("Deployment"), templateSpec}
	daemonSet   = &kind{appsv1.SchemeGroupVersion.WithKind("DaemonSet"), templateSpec}
	statefulSet = &kind{appsv1.SchemeGroupVersion.WithKind("StatefulSet"), templateSpec}
	replicaSet  = &kind{appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), templateSpec}
	cronJob     = &kind{batchv1.SchemeGroupVersion.WithKind("CronJob"), []string{"spec", "jobTemplate", "spec", "template", "spec"}}

	// annotatedKinds are sized continuously, and plannedKinds by a plan.
	annotatedKinds = []*kind{deployment, daemonSet, cronJob}
	plannedKinds   = []*kind{deployment, daemonSet, statefulSet, replicaSet}
)

func (k *kind) resource() schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(k.gvk)
	return plural
}

// PlannedResources lists what applying a plan may change.
func PlannedResources() []schema.GroupResource {
	var resources []schema.GroupResource
	for _, k := range plannedKinds {
		resources = append(resources, k.resource().GroupResource())
	}
	return resources
}

// ref names a workload.
type ref struct {
	kind *kind
	types.NamespacedName
}

func (r ref) String() string { return r.kind.gvk.Kind + "/" + r.NamespacedName.String() }

// file is the name of the workload's patch in the report.
func (r ref) file() string {
	return r.Namespace + "." + strings.ToLower(r.kind.gvk.Kind) + "." + r.Name + ".yaml"
}

// annotatedRef is the inverse of file, for the kinds that are watched.
func annotatedRef(file string) (ref, bool) {
	namespace, rest, _ := strings.Cut(strings.TrimSuffix(file, ".yaml"), ".")
	for _, k := range annotatedKinds {
		if name, ok := strings.CutPrefix(rest, strings.ToLower(k.gvk.Kind)+"."); ok {
			return ref{k, types.NamespacedName{Namespace: namespace, Name: name}}, true
		}
	}
	return ref{}, false
}
