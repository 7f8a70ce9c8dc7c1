package state

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// Inputs are the engine's caches of what verdicts depend on. They may be ahead of the latest snapshot.
type Inputs interface {
	// Listed reports whether the schedules have been listed, and whether every other input has been too, or has been refused.
	Listed() (schedules, all bool)
	// Guarded reports whether a webhook or an admission policy could refuse an update of the resource.
	Guarded(resource schema.GroupResource) bool

	// Schedule returns one schedule, with its latest status. A name with a namespace is a local one's.
	Schedule(name types.NamespacedName) (*v1alpha1.TurndownSchedule, bool)
	// AllSchedules lists the schedules of both kinds.
	AllSchedules() []*v1alpha1.TurndownSchedule
	// SchedulesTouched fires when any part of a schedule has changed. The writer of their status is its one reader.
	SchedulesTouched() <-chan struct{}

	// HasWaker reports whether the component on-demand is installed.
	HasWaker() bool
	// Leases hold each namespace's last use. The cache runs only while HasWaker is true.
	Leases() *cache.Cache[*coordinationv1.Lease]
	// SetStayAwakeReasons replaces the reasons that the Leases hold, by namespace, since a Lease may be impossible to write.
	SetStayAwakeReasons(reasons map[string]StayAwakeReasons)
}

// StayAwakeReasons are the reasons, besides use, for which an on-demand namespace stays awake.
type StayAwakeReasons struct{ Unknown, CannotWake string }

// NoWaker is why every on-demand namespace stays awake in a cluster without the component.
const NoWaker = "the component on-demand is not installed"

// Inputs returns the engine's caches.
func (s *Store) Inputs() Inputs { return s.options.Inputs }
