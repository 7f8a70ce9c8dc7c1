package apply

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
)

// An object that keeps drifting has another controller, such as an autoscaler.
// The pauses between its repairs grow, so that the two do not fight at full speed.
var repairBackoff = backoff.Exponential{First: 250 * time.Millisecond, Max: time.Minute}

// RepairDrift keeps the objects in force as they are in Git, until ctx ends.
// It makes a request only after a watch has shown a change. It calls
// warningsChanged when Warnings may have changed.
func (a *Applier) RepairDrift(ctx context.Context, warningsChanged func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.suspects.woken:
		}
		if a.repair(ctx) {
			warningsChanged()
		}
	}
}

// repair reports whether any suspect concerned it.
func (a *Applier) repair(ctx context.Context) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.adjustWatches(ctx)
	stages, concerned := a.drifted(a.suspects.take())
	for _, steps := range stages {
		failures := forEach(steps, func(s *step) error { return a.repairOne(ctx, s) })
		if len(failures) > 0 && ctx.Err() == nil {
			log.FromContext(ctx).Error(&Failure{"repair", failures}, "Cannot repair drift")
		}
	}
	return concerned
}

// drifted returns the suspects that are in force and not as they were last seen.
func (a *Applier) drifted(suspects map[objectID]bool) (stages [stageCount][]*step, concerned bool) {
	for id, t := range a.inForce {
		wholeKind := suspects[idOf(id.kind(), "", "")]
		if !wholeKind && !suspects[id] {
			continue
		}
		concerned = concerned || wholeKind
		if now, known := a.watches[t.resource].look(id); t.failure != nil || known && now != t.seen {
			// Someone has deleted it to make way for a change. To bring the old one back would block that again.
			if successor := a.successors[id]; successor != nil && known && now == absent {
				t, a.inForce[id] = successor, successor
			}
			at := stageOf(id.kind())
			stages[at], concerned = append(stages[at], &step{target: t}), true
		}
	}
	return stages, concerned
}

func (a *Applier) repairOne(ctx context.Context, s *step) error {
	if quiet := time.Since(s.repairedAt); quiet < repairBackoff.After(s.repairs) {
		return nil // the timer below brings it back
	} else if quiet > 2*repairBackoff.Max {
		s.repairs = 0
	}
	if s.failure = a.plan(ctx, s); s.failure == nil {
		s.failure = a.carryOut(ctx, s)
	}
	if s.failure != nil || s.action != leave {
		s.repairs, s.repairedAt = s.repairs+1, time.Now()
		time.AfterFunc(repairBackoff.After(s.repairs), func() { a.suspects.add(s.id) })
	}
	return s.failure
}

func (a *Applier) adjustWatches(ctx context.Context) {
	needed := map[schema.GroupVersionResource]bool{}
	for id, t := range a.inForce {
		needed[t.resource] = true
		if a.watches[t.resource] == nil {
			a.watches[t.resource] = a.startWatch(ctx, t.resource, id.kind())
		}
	}
	for resource, w := range a.watches {
		if !needed[resource] {
			w.stop()
			delete(a.watches, resource)
		}
	}
}
