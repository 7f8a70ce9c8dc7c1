package report

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// journal is what has happened and may not be in the history yet.
type journal struct {
	transitions map[string][]v1alpha1.Transition
	overrides   []entry
}

func (j *journal) empty() bool { return len(j.transitions) == 0 && len(j.overrides) == 0 }

// recorder fills a journal as things happen. The cluster forgets old
// transitions, deleted schedules and ended overrides, and Git may be away for longer than that.
type recorder struct {
	mutex   sync.Mutex
	pending journal
	last    map[string]v1alpha1.Transition
	active  map[override]bool // nil before the first look
}

func newRecorder() *recorder {
	return &recorder{pending: journal{transitions: map[string][]v1alpha1.Transition{}}, last: map[string]v1alpha1.Transition{}}
}

// noteSchedule takes nil for a schedule that is gone.
func (r *recorder) noteSchedule(name string, live *v1alpha1.TurndownSchedule, now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	last, known := r.last[name]
	if live == nil {
		if known {
			r.pending.transitions[name] = append(r.pending.transitions[name], deletion(last, now))
			delete(r.last, name)
		}
		return
	}
	if fresh := after(last, live.Status.Transitions); len(fresh) > 0 {
		r.pending.transitions[name], r.last[name] = append(r.pending.transitions[name], fresh...), fresh[len(fresh)-1]
	}
}

func (r *recorder) noteOverrides(overrides []*decide.Override, now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	active := map[override]bool{}
	for _, compiled := range slices.Backward(overrides) {
		o, at := overrideOf(compiled), now
		if r.active == nil {
			at = compiled.Source.CreationTimestamp.Time
		}
		if active[o] = true; !r.active[o] {
			r.pending.overrides = append(r.pending.overrides, entry{Time: at, Event: eventOverride, Override: &o})
		}
	}
	r.active = active
}

// peek returns what is pending. It stays so until forget is called.
func (r *recorder) peek() *journal {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return &journal{transitions: maps.Clone(r.pending.transitions), overrides: r.pending.overrides}
}

func (r *recorder) forget(published *journal) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.pending.overrides = r.pending.overrides[len(published.overrides):]
	for name, transitions := range published.transitions {
		if r.pending.transitions[name] = r.pending.transitions[name][len(transitions):]; len(r.pending.transitions[name]) == 0 {
			delete(r.pending.transitions, name)
		}
	}
}
