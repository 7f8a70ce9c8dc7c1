package summary

import (
	"slices"
	"strings"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// maxEventsAtOnce keeps one namespace from using up the budget of all.
const maxEventsAtOnce = 10

// announcer puts Events where a team can read them.
type announcer struct {
	recorder events.EventRecorder
	mapper   meta.RESTMapper
	budget   *rate.Limiter
}

func newAnnouncer(recorder events.EventRecorder, mapper meta.RESTMapper) *announcer {
	return &announcer{recorder, mapper, rate.NewLimiter(1, 100)}
}

// announce records each problem that the stored summary did not have, so a restart repeats none.
func (a *announcer) announce(s *evaluate.Evaluation, summary *v1alpha1.TurndownSummary, before []v1alpha1.Problem) {
	sent := 0
	for _, problem := range summary.Problems {
		known := slices.ContainsFunc(before, func(old v1alpha1.Problem) bool {
			return old.Object == problem.Object && old.Reason == problem.Reason && old.Warning == problem.Warning
		})
		// A local schedule has Events of its own.
		if known || strings.HasPrefix(problem.Object, v1alpha1.LocalScheduleKind+"/") {
			continue
		}
		sent++
		if sent > maxEventsAtOnce || !a.budget.AllowN(s.Time, 1) {
			return
		}
		note := problem.Object + ": " + problem.Message
		// An Event's note holds 1,024 bytes.
		a.recorder.Eventf(a.regarding(s, summary, problem), nil, corev1.EventTypeWarning, problem.Reason,
			"Reconcile", "%s", strings.ToValidUTF8(note[:min(len(note), 1024)], ""))
	}
}

// regarding is the problem's workload, where `kubectl describe` shows the Event, or else the summary.
func (a *announcer) regarding(s *evaluate.Evaluation, summary *v1alpha1.TurndownSummary, problem v1alpha1.Problem) runtime.Object {
	for _, w := range s.Workloads {
		if w.Namespace != summary.Namespace || w.String() != problem.Object {
			continue
		}
		if mapping, err := a.mapper.RESTMapping(w.Kind); err == nil {
			return &corev1.ObjectReference{
				APIVersion: mapping.GroupVersionKind.GroupVersion().String(), Kind: w.Kind.Kind, Namespace: w.Namespace, Name: w.Name, UID: w.UID,
			}
		}
	}
	return summary
}
