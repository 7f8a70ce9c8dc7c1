package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/sync/poller"
	"github.com/turndown-gitops/turndown/sync/render"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// maxFindings bounds the errors, and the warnings, in a report.
const maxFindings = 50

// observation is the cluster at one moment: all that a report needs besides the history.
type observation struct {
	status status
	prices *v1alpha1.Prices
	// tallied is nil until the meter has a reading.
	tallied     *state.Tallied
	attachments map[string]map[string]string // folder, file, content
}

func (o *observation) addSync(polled poller.State) {
	o.status.Source = &source{URL: polled.URL, Branch: polled.Branch, Path: polled.Path}
	o.status.Revision, o.status.RefusedRevision = polled.Revision, polled.Refused
	for _, failure := range polled.Failures {
		o.status.Errors = append(o.status.Errors, findingsOf(failure.Stage, failure.Findings)...)
	}
	o.status.Warnings = findingsOf("", polled.Warnings)
}

func findingsOf(stage string, all []render.Finding) []finding {
	var findings []finding
	for _, f := range all[:min(len(all), maxFindings)] {
		findings = append(findings, finding{Stage: stage, File: f.File, Line: f.Line, Message: f.Message})
	}
	if more := len(all) - maxFindings; more > 0 {
		findings = append(findings, finding{Stage: stage, Message: fmt.Sprintf("and %d more", more)})
	}
	return findings
}

// trimSchedule keeps what a report shows.
func trimSchedule(object runtime.Object) (*v1alpha1.TurndownSchedule, bool) {
	if local, ok := object.(*v1alpha1.TurndownLocalSchedule); ok {
		trimmed := local.AsSchedule()
		trimmed.ObjectMeta = delivery.TrimMeta(trimmed.ObjectMeta)
		decide.TrimLocal(trimmed)
		object = trimmed
	}
	s, ok := object.(*v1alpha1.TurndownSchedule)
	if !ok {
		return nil, false
	}
	return &v1alpha1.TurndownSchedule{
		TypeMeta: s.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.Namespace, Name: s.Name, Generation: s.Generation,
			Annotations: map[string]string{v1alpha1.SourceAnnotation: s.Annotations[v1alpha1.SourceAnnotation]},
		},
		Spec:   v1alpha1.ScheduleSpec{Disabled: s.Spec.Disabled, TimeZone: s.Spec.TimeZone, WakeAhead: s.Spec.WakeAhead},
		Status: s.Status,
	}, true
}

func (o *observation) addSchedules(live []*v1alpha1.TurndownSchedule) {
	o.status.Schedules = []schedule{}
	for _, s := range live {
		actual := savings.RealStatus(s)
		reported := schedule{
			Name: s.ID(), Generation: s.Generation, File: s.Annotations[v1alpha1.SourceAnnotation],
			Phase: actual.Phase, Disabled: s.Spec.Disabled, TimeZone: s.Spec.TimeZone, DryRun: actual.DryRun,
			NextSleep: utc(actual.NextScaleDownTime), NextWake: utc(actual.NextScaleUpTime), Wakes: wakesOf(s),
			Workloads: actual.Workloads, NodePools: actual.NodePools, Databases: actual.Databases,
			Problems: actual.Problems, ProblemCount: actual.ProblemCount, Nights: v1alpha1.NotableNights(actual.Nights),
		}
		if actual.DryRun {
			reported.Would = &would{
				Phase: s.Status.Phase, NextSleep: utc(s.Status.NextScaleDownTime), NextWake: utc(s.Status.NextScaleUpTime),
				Workloads: s.Status.Workloads, NodePools: s.Status.NodePools, Databases: s.Status.Databases,
			}
		}
		if ready := meta.FindStatusCondition(s.Status.Conditions, "Ready"); ready != nil {
			reported.Ready, reported.Message = ready.Status == metav1.ConditionTrue, ready.Message
		}
		o.status.Schedules = append(o.status.Schedules, reported)
	}
	slices.SortFunc(o.status.Schedules, func(a, b schedule) int { return compareSchedules(a.Name, b.Name) })
}

// compareSchedules puts the cluster's own before the local ones, so that no number of those crowds them off a page.
func compareSchedules(a, b string) int {
	return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
}

func utc(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return inUTC(t.Time)
}

func (o *observation) addEvaluation(taken *evaluate.Evaluation) {
	o.status.Sleeping, o.prices = taken.Sleepers(), taken.Config.Limits.Prices
	down := taken.Down()
	o.status.NotReady, o.status.NotReadyCount = down[:min(len(down), maxFindings)], len(down)
	o.status.Hazards = dryRunHazards(taken)
	for _, active := range taken.Config.ActiveOverrides(taken.Time) {
		o.status.Overrides = append(o.status.Overrides, overrideOf(active))
	}
}

func overrideOf(o *decide.Override) override {
	spec := &o.Source.Spec
	reported := override{
		Namespace: o.Source.Namespace, Name: o.Source.Name, State: spec.State, Until: inUTC(o.Until),
		Schedule: spec.Schedule, Reason: spec.Reason, By: spec.By,
	}
	if w := spec.Workloads; w != nil {
		reported.Workloads = history.Workloads{Kinds: strings.Join(w.Kinds, ","), Names: strings.Join(w.Names, ",")}
		if selector, err := metav1.LabelSelectorAsSelector(w.Selector); err == nil {
			reported.Workloads.Selector = selector.String()
		}
	}
	return reported
}

// addAttachments takes the files that other parts of the controller offer for
// the report: each ConfigMap turndown-NAME becomes the folder NAME.
func (o *observation) addAttachments(records []*corev1.ConfigMap) {
	o.attachments = map[string]map[string]string{}
	for _, record := range records {
		if folder := strings.TrimPrefix(record.Name, "turndown-"); isAttachment(folder) && len(record.Data) > 0 {
			o.attachments[folder] = record.Data
		}
	}
	o.status.Attachments = slices.Sorted(maps.Keys(o.attachments))
}

func isAttachment(folder string) bool {
	return folder != "" && !history.Owns(folder) && !strings.ContainsAny(folder, "./")
}

// inTransition reports whether a schedule's status is about to change again.
func inTransition(s *v1alpha1.TurndownSchedule) bool {
	return s.Status.ObservedGeneration != s.Generation ||
		s.Status.Phase == v1alpha1.PhaseFallingAsleep || s.Status.Phase == v1alpha1.PhaseWaking
}
