package report

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// The reasons for the end of a sleep that no status gives.
const (
	reasonDeleted = "ScheduleDeleted"
	reasonDryRun  = "DryRunChanged"
)

// monthlyLog is one of a cluster's two logs, with what a report adds to it.
type monthlyLog struct {
	*history.Log
	added []entry
}

type entry = history.Entry

func (h *monthlyLog) add(e entry) {
	e.Version, e.Time, e.DryRun = formatVersion, e.Time.UTC().Truncate(time.Second), h.DryRun
	h.Take(e)
	h.added = append(h.added, e)
}

// last is a schedule's latest transition. Before its first, it is awake.
func (h *monthlyLog) last(name string) v1alpha1.Transition {
	if known := h.Transitions[name]; len(known) > 0 {
		return known[len(known)-1]
	}
	return v1alpha1.Transition{}
}

// extend adds what the history lacks, so that to repeat it adds nothing.
// present reports whether a schedule still exists.
func (h *monthlyLog) extend(news *journal, present func(schedule string) bool, now time.Time) {
	for _, name := range slices.Sorted(maps.Keys(news.transitions)) {
		for _, transition := range after(h.last(name), h.own(news.transitions[name])) {
			h.addTransition(name, transition)
		}
	}
	// One that was deleted while no controller ran would sleep for ever.
	for _, name := range slices.Sorted(maps.Keys(h.Transitions)) {
		if !present(name) {
			h.addTransition(name, deletion(h.last(name), now))
		}
	}
	if h.DryRun {
		h.addOutcomes(news.outcomes)
	} else {
		h.addOverrides(news, now)
	}
	slices.SortStableFunc(h.added, func(a, b entry) int { return a.Time.Compare(b.Time) })
}

// own returns transitions as this log has them. To each log, a schedule is awake while it counts for the other.
func (h *monthlyLog) own(transitions []v1alpha1.Transition) []v1alpha1.Transition {
	own := make([]v1alpha1.Transition, len(transitions))
	for i, t := range transitions {
		own[i] = v1alpha1.Transition{Time: t.Time, Phase: t.Phase, Reason: t.Reason, Asleep: t.Asleep}
		if t.DryRun != h.DryRun && t.Reason != reasonDeleted {
			own[i] = v1alpha1.Transition{Time: t.Time, Phase: v1alpha1.PhaseAwake, Reason: reasonDryRun}
		}
	}
	return own
}

func (h *monthlyLog) addOverrides(news *journal, now time.Time) {
	for _, e := range news.overrides {
		if !h.Has(e) {
			h.add(e)
		}
	}
	if news.active != nil {
		for _, e := range ends(h.Open, news.active, now, history.EndUnseen) {
			h.add(e)
		}
	}
}

func (h *monthlyLog) addOutcomes(entries []entry) {
	known := map[outcome]bool{}
	for _, e := range h.Findings {
		known[outcomeOf(e)] = true
	}
	for _, e := range entries {
		if !known[outcomeOf(e)] {
			known[outcomeOf(e)] = true
			h.add(e)
		}
	}
}

// addTransition passes over a change of phase that neither starts nor ends a sleep, nor changes its size.
func (h *monthlyLog) addTransition(name string, next v1alpha1.Transition) {
	last, event := h.last(name), history.EventChange
	switch {
	case sleeps(next.Phase) && !sleeps(last.Phase):
		event = history.EventSleep
	case !sleeps(next.Phase) && sleeps(last.Phase):
		event = history.EventWake
	case equality.Semantic.DeepEqual(next.Asleep, last.Asleep):
		return
	}
	h.add(entry{Time: next.Time.Time, Event: event, Schedule: name, Phase: next.Phase, Reason: next.Reason, Asleep: next.Asleep})
}

func sleeps(phase v1alpha1.Phase) bool {
	return phase == v1alpha1.PhaseFallingAsleep || phase == v1alpha1.PhaseAsleep
}

func deletion(last v1alpha1.Transition, now time.Time) v1alpha1.Transition {
	if now.Before(last.Time.Time) {
		now = last.Time.Time
	}
	return v1alpha1.Transition{Time: metav1.NewTime(now.Truncate(time.Second)), Phase: v1alpha1.PhaseAwake, Reason: reasonDeleted}
}

// after returns the transitions that follow last. Several may share its second.
func after(last v1alpha1.Transition, transitions []v1alpha1.Transition) []v1alpha1.Transition {
	for i, transition := range slices.Backward(transitions) {
		if transition.Time.Before(&last.Time) || equality.Semantic.DeepEqual(transition, last) {
			return transitions[i+1:]
		}
	}
	return transitions
}
