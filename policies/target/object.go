// Package target answers what: which workloads a schedule selects, and which
// are protected from every schedule.
package target

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Ref names a workload.
type Ref struct {
	Kind      schema.GroupKind
	Namespace string
	Name      string
}

// String returns Kind/namespace/name, as status names objects.
func (r Ref) String() string { return r.Kind.Kind + "/" + r.Namespace + "/" + r.Name }

// Object is what selectors and protections read of a workload.
type Object struct {
	Ref
	Labels    labels.Set
	PodLabels labels.Set
	// PhaseLabels are those that its controller gives some of its pods for a time, as a Rollout does to its canaries.
	PhaseLabels []labels.Set
	Created     time.Time
	Excluded    bool
	// Operated marks an object whose operator decides on its pods' labels.
	Operated bool
	// DeletesVolumes marks a workload whose volumes go with its pods, which no wake could undo.
	DeletesVolumes bool
	// LosesData says how else a sleep would lose data, and CannotSleep why its kind's rule does not fit it.
	LosesData, CannotSleep string
	// FullNameOnly keeps its kind's plain name from selecting it.
	FullNameOnly bool
	// Owner is Kind/name of the controller that owns the object, if one does.
	Owner string
}

// NewObject reads an object's metadata.
func NewObject(kind schema.GroupKind, meta metav1.Object) Object {
	object := Object{
		Ref:      Ref{kind, meta.GetNamespace(), meta.GetName()},
		Labels:   meta.GetLabels(),
		Created:  meta.GetCreationTimestamp().Time,
		Excluded: excluded(meta),
	}
	if owner := metav1.GetControllerOf(meta); owner != nil {
		object.Owner = owner.Kind + "/" + owner.Name
	}
	return object
}

// Namespace is what selectors and protections read of a Namespace.
type Namespace struct {
	Name        string
	Labels      labels.Set
	Excluded    bool
	Terminating bool
}

// NewNamespace reads a Namespace's metadata.
func NewNamespace(meta metav1.Object) Namespace {
	return Namespace{meta.GetName(), meta.GetLabels(), excluded(meta), meta.GetDeletionTimestamp() != nil}
}

// Equal reports whether selectors and protections read the same of both.
func (n Namespace) Equal(other Namespace) bool {
	return n.Name == other.Name && n.Excluded == other.Excluded && n.Terminating == other.Terminating && labels.Equals(n.Labels, other.Labels)
}

func excluded(meta metav1.Object) bool {
	return isTrue(meta.GetLabels()[v1alpha1.ExcludeKey]) || isTrue(meta.GetAnnotations()[v1alpha1.ExcludeKey])
}

func isTrue(value string) bool { return value == "true" || value == "True" || value == "TRUE" }
