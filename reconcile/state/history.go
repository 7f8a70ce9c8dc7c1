package state

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// History is what this process has seen of one workload. A restart loses it, so no wake depends on it.
type History struct {
	Memory sleeprule.Memory
	// Failure is why the last write failed, and Notice a warning that one left behind.
	Failure, Notice *v1alpha1.Problem
	// WrittenOn is the resource version that the last write replaced. Memory is ahead of that version.
	WrittenOn string
}

type histories struct {
	mu    sync.Mutex
	byUID map[types.UID]History
}

// Workload is the latest version of an object, which may be newer than the snapshot's.
type Workload struct {
	*sleeprule.Object
	Resource schema.GroupVersionResource
	History  History
}

// Workloads are the engine's caches of workloads.
type Workloads interface {
	// With calls act on the latest version of a workload, unless it is gone. Its kind's rule does not change meanwhile.
	With(ref target.Ref, act func(*sleeprule.Object, schema.GroupVersionResource))
	// Touch asks for an evaluation of a workload, as a change of it does.
	Touch(ref target.Ref)
}

// WithWorkload calls act, unless the workload is gone, and keeps the history that it returns
// for the next evaluation. Calls for one workload must not overlap.
func (s *Store) WithWorkload(ref target.Ref, act func(Workload) History) {
	s.options.Workloads.With(ref, func(object *sleeprule.Object, resource schema.GroupVersionResource) {
		before := s.histories.get(object.UID)
		after := act(Workload{object, resource, before})
		s.histories.set(object.UID, after)
		// A write alone needs no evaluation: its watch event brings one.
		if before.WrittenOn = after.WrittenOn; after != before {
			s.options.Workloads.Touch(ref)
		}
	})
}

func (h *histories) get(uid types.UID) History {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byUID[uid]
}

func (h *histories) set(uid types.UID, history History) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byUID == nil {
		h.byUID = map[types.UID]History{}
	}
	h.byUID[uid] = history
}

// WithHistory gives one workload its history.
func (s *Store) WithHistory(object *sleeprule.Object) evaluate.Workload {
	return s.histories.get(object.UID).of(object)
}

// Overwritten reports whether our last write replaced this version of a workload.
func (s *Store) Overwritten(object *sleeprule.Object) bool {
	return s.histories.get(object.UID).WrittenOn == object.ResourceVersion
}

// Forget drops the history of a workload that is gone.
func (s *Store) Forget(uid types.UID) {
	s.histories.mu.Lock()
	defer s.histories.mu.Unlock()
	delete(s.histories.byUID, uid)
}

func (h History) of(object *sleeprule.Object) evaluate.Workload {
	return evaluate.Workload{Object: object, Memory: h.Memory, Failure: h.Failure, Notice: h.Notice}
}

// WithHistories gives each of all the cluster's workloads its history, and forgets those of objects that are gone.
func (s *Store) WithHistories(objects []*sleeprule.Object) []evaluate.Workload {
	h := &s.histories
	h.mu.Lock()
	defer h.mu.Unlock()
	workloads, found := make([]evaluate.Workload, len(objects)), 0
	for i, object := range objects {
		history, ok := h.byUID[object.UID]
		if ok {
			found++
		}
		workloads[i] = history.of(object)
	}
	if found < len(h.byUID) {
		kept := make(map[types.UID]History, found)
		for _, object := range objects {
			if history, ok := h.byUID[object.UID]; ok {
				kept[object.UID] = history
			}
		}
		h.byUID = kept
	}
	return workloads
}
