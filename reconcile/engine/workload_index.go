package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// maxIndexAge is how often the workload index is made anew, which drops a history that was written just after its workload had gone.
const maxIndexAge = 10 * time.Minute

// workloadIndex lists every workload with its history. It keeps them in one order, by namespace
// first, so that an evaluation can tell at a glance which namespaces are as they were.
type workloadIndex struct {
	mu      sync.Mutex
	touched sets.Set[target.Ref]

	// Only the evaluation loop uses these. Evaluations share workloads, so it is replaced and never changed.
	workloads []evaluate.Workload
	madeAt    time.Time
	madeFrom  map[*kindWatch]listState
}

type listState struct{ listed, failing bool }

func (r *workloadIndex) touch(ref target.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.touched == nil {
		r.touched = sets.New[target.Ref]()
	}
	r.touched.Insert(ref)
}

// update returns the workloads as the caches have them now.
func (r *workloadIndex) update(watches map[schema.GroupKind]*kindWatch, b *state.Store, now time.Time) []evaluate.Workload {
	// A cache says that its list has ended before it names the objects, so a new state calls for all of them.
	states := map[*kindWatch]listState{}
	for _, watch := range watches {
		listed, err := watch.status()
		states[watch] = listState{listed, err != nil}
	}
	touched := r.takeTouched()
	if !maps.Equal(states, r.madeFrom) || now.Sub(r.madeAt) > maxIndexAge {
		r.workloads, r.madeAt, r.madeFrom = b.WithHistories(allInOrder(watches)), now, states
	} else if len(touched) > 0 {
		slices.SortFunc(touched, compareRefs)
		r.workloads = r.merge(touched, watches, b)
	}
	return r.workloads
}

func (r *workloadIndex) takeTouched() []target.Ref {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.touched.UnsortedList()
	r.touched = nil
	return taken
}

func allInOrder(watches map[schema.GroupKind]*kindWatch) (objects []*sleeprule.Object) {
	for _, watch := range watches {
		if watch.objects != nil {
			objects = append(objects, watch.objects.List()...)
		}
	}
	slices.SortFunc(objects, func(a, b *sleeprule.Object) int { return compareRefs(a.Ref, b.Ref) })
	return objects
}

// merge replaces, adds or drops the touched workloads, which are in order.
func (r *workloadIndex) merge(touched []target.Ref, watches map[schema.GroupKind]*kindWatch, b *state.Store) []evaluate.Workload {
	rest := r.workloads
	merged := make([]evaluate.Workload, 0, len(rest)+min(len(touched), len(rest)/16+16))
	for _, ref := range touched {
		var object *sleeprule.Object
		if watch := watches[ref.Kind]; watch != nil && watch.objects != nil {
			object, _ = watch.objects.Get(types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
		}
		at, known := slices.BinarySearchFunc(rest, ref, func(w evaluate.Workload, ref target.Ref) int { return compareRefs(w.Ref, ref) })
		merged, rest = append(merged, rest[:at]...), rest[at:]
		if known {
			if object == nil || object.UID != rest[0].UID {
				b.Forget(rest[0].UID)
			}
			rest = rest[1:]
		}
		if object != nil {
			merged = append(merged, b.WithHistory(object))
		}
	}
	return append(merged, rest...)
}

func compareRefs(a, b target.Ref) int {
	if order := cmp.Compare(a.Namespace, b.Namespace); order != 0 {
		return order
	}
	if order := cmp.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Kind.Kind, b.Kind.Kind), cmp.Compare(a.Kind.Group, b.Kind.Group))
}
