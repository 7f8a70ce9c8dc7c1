package engine

import (
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/discovery"
)

// kindWatch is one kind under one rule. It never changes: a new state is a new kindWatch.
type kindWatch struct {
	rule     *sleeprule.Rule
	resource schema.GroupVersionResource
	// Either objects is set, or unwatched says why not: the kind is absent,
	// the API server does not serve it for now, or it is forbidden and no schedule needs it.
	objects   *cache.Cache[*sleeprule.Object]
	unwatched error
	// unsaved is why the rule could not be saved, and so puts nothing to sleep.
	unsaved error

	cancel context.CancelFunc
	// writing is held for each write, so that none under an old rule outlasts its watch.
	writing sync.RWMutex
	stopped bool
}

func (w *kindWatch) status() (listed bool, err error) {
	if w.objects == nil {
		return false, w.unwatched
	}
	return w.objects.Status()
}

func (w *kindWatch) groupFailed() bool {
	return w.unwatched != nil && !errors.Is(w.unwatched, discovery.ErrNoSuchKind) && !apierrors.IsForbidden(w.unwatched)
}

func (w *kindWatch) problem() (evaluate.KindProblem, bool) {
	problem := evaluate.KindProblem{Rule: w.rule}
	switch _, err := w.status(); {
	case w.unsaved != nil:
		problem.Message = "its rule could not be saved, so it does not sleep: " + w.unsaved.Error()
	case err == nil:
		return problem, false
	case apierrors.IsForbidden(err):
		problem.Message = err.Error() + ": grant get, list, watch and patch, as the all-kinds component does for the built-in rules"
	case errors.Is(err, discovery.ErrNoSuchKind) || apierrors.IsNotFound(err):
		problem.Absent, problem.Message = true, discovery.ErrNoSuchKind.Error()
	default:
		problem.Failed, problem.Message = true, err.Error()
	}
	return problem, true
}

func (w *kindWatch) stop() {
	if w != nil && w.objects != nil {
		w.cancel()
		w.writing.Lock()
		defer w.writing.Unlock()
		w.stopped = true
	}
}
