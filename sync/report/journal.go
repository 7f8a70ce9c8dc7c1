package report

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// journal is what has happened and may not be in the history yet.
type journal struct {
	transitions map[string][]v1alpha1.Transition
	overrides   []entry
	outcomes    []entry
	// active has the last line of each override that is in force after all that. It is nil before the first look.
	active map[types.UID]entry
}

func (j *journal) empty() bool {
	return len(j.transitions)+len(j.overrides)+len(j.outcomes) == 0
}

// recorder fills a journal as things happen. The cluster forgets old
// transitions, deleted schedules and ended overrides, and Git may be away for longer than that.
type recorder struct {
	mutex    sync.Mutex
	pending  journal
	last     map[string]v1alpha1.Transition
	outcomes map[outcome]bool
	// evaluated is the number of the last snapshot that was noted.
	evaluated uint64
}

func newRecorder() *recorder {
	return &recorder{
		pending: journal{transitions: map[string][]v1alpha1.Transition{}},
		last:    map[string]v1alpha1.Transition{},
	}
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

// noteEvaluation passes over nil, and over a snapshot that is no newer than the last.
func (r *recorder) noteEvaluation(latest *state.Snapshot) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if latest == nil || latest.Number <= r.evaluated {
		return
	}
	r.evaluated = latest.Number
	r.noteOverrides(latest.Config, latest.Time)
	if latest.Paused { // no status tells of such an evaluation
		return
	}
	r.noteOutcomes(dryRunOutcomes(latest.Evaluation))
}

func (r *recorder) noteOutcomes(found []entry) {
	outcomes := map[outcome]bool{}
	for _, e := range found {
		if outcomes[outcomeOf(e)] = true; !r.outcomes[outcomeOf(e)] {
			r.pending.outcomes = append(r.pending.outcomes, e)
		}
	}
	r.outcomes = outcomes
}

func (r *recorder) noteOverrides(cfg *decide.Config, now time.Time) {
	if cfg.Inputs.Unknown != "" && r.pending.active == nil { // those that are not listed yet would pass for ended
		return
	}
	active := map[types.UID]entry{}
	for _, compiled := range slices.Backward(cfg.ActiveOverrides(now)) {
		source := compiled.Source
		line, known := r.pending.active[source.UID]
		if !known {
			line = entry{Event: history.EventOverride, UID: source.UID, Job: decide.MadeByJob(source)}
			if source.Spec.Schedule == "" { // at its end, the namespace may be gone
				line.Team = cfg.Team(source.Namespace)
			}
		}
		if o := overrideOf(compiled); !known || o != *line.Override {
			line.Time, line.Override = now, &o
			if r.pending.active == nil {
				line.Time = source.CreationTimestamp.Time
			}
			r.pending.overrides = append(r.pending.overrides, line)
		}
		active[source.UID] = line
	}
	r.pending.overrides = append(r.pending.overrides, ends(r.pending.active, active, now, history.EndCancelled)...)
	r.pending.active = active
}

// ends returns the lines for the overrides that were open and are not active.
func ends(open, active map[types.UID]entry, now time.Time, reason string) (lines []entry) {
	for _, uid := range slices.Sorted(maps.Keys(open)) {
		if _, lasts := active[uid]; !lasts {
			line := open[uid]
			lines = append(lines, line.Ended(now, reason))
		}
	}
	return lines
}

// peek returns what is pending. It stays so until forget is called.
func (r *recorder) peek() *journal {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	pending := r.pending
	pending.transitions = maps.Clone(pending.transitions)
	return &pending
}

func (r *recorder) forget(published *journal) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.pending.overrides = r.pending.overrides[len(published.overrides):]
	// Copied, so that the published ones, which may be large, can be freed.
	r.pending.outcomes = append([]entry(nil), r.pending.outcomes[len(published.outcomes):]...)
	for name, transitions := range published.transitions {
		if r.pending.transitions[name] = r.pending.transitions[name][len(transitions):]; len(r.pending.transitions[name]) == 0 {
			delete(r.pending.transitions, name)
		}
	}
}
