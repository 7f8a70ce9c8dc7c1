// Package importer converts the settings of other tools into schedules that
// sleep at the same times and select the same objects.
package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
)

// The tools that can be imported.
const (
	KubeGreen        = "kube-green"
	PyKubeDownscaler = "py-kube-downscaler"
	GoKubeDownscaler = "gokubedownscaler"
)

// Tools lists them.
var Tools = []string{KubeGreen, PyKubeDownscaler, GoKubeDownscaler}

// Options say what to import.
type Options struct {
	Tool string
	// Namespace, if set, limits the import to one namespace.
	Namespace string
	// Local asks for local schedules, which the namespaces' own teams can edit.
	Local bool
	Now   time.Time
}

// Result is what replaces the old tool.
type Result struct {
	Schedules      []v1alpha1.TurndownSchedule      `json:"schedules"`
	LocalSchedules []v1alpha1.TurndownLocalSchedule `json:"localSchedules,omitempty"`
	// Policies hold the rules for kinds that have no built-in one, and say where local schedules count.
	Policies []v1alpha1.TurndownPolicy `json:"policies"`
	// Warnings name whatever was not carried over.
	Warnings []Warning `json:"warnings"`

	now time.Time
}

// Warning is one thing that the schedules do not do as the old tool did.
type Warning struct {
	Object  string `json:"object"`
	Message string `json:"message"`
}

// Import reads the old tool's settings from source. It fails while that tool
// holds workloads asleep, since their sizes would be lost with it.
func Import(ctx context.Context, source Source, options Options) (*Result, error) {
	result := &Result{Schedules: []v1alpha1.TurndownSchedule{}, Policies: []v1alpha1.TurndownPolicy{}, Warnings: []Warning{}, now: options.Now}
	run := importDownscaler
	if options.Tool == KubeGreen {
		run = importKubeGreen
	}
	if err := run(ctx, source, options, result); err != nil {
		return nil, err
	}
	if options.Local {
		result.makeLocal()
	}
	return result, nil
}

func (r *Result) warn(object, format string, args ...any) {
	warning := Warning{text.Plain(object), text.Plain(fmt.Sprintf(format, args...))}
	if !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// add keeps a schedule if it is valid, and otherwise says what became of origin.
func (r *Result) add(origin, name string, spec v1alpha1.ScheduleSpec) {
	r.addFrom(time.Time{}, origin, name, spec)
}

// addFrom is add for a schedule that may never wake. Its window is always
// open, so keepAwake holds it back until its first sleep, by default its next.
func (r *Result) addFrom(firstSleep time.Time, origin, name string, spec v1alpha1.ScheduleSpec) {
	schedule := v1alpha1.TurndownSchedule{TypeMeta: typeMeta(v1alpha1.ScheduleKind), Spec: spec}
	schedule.Name = r.freeName(name)
	compiled, errs := decide.CompileSchedule(&schedule)
	if len(errs) == 0 && slices.ContainsFunc(spec.Windows, neverWakes) {
		if firstSleep.IsZero() {
			firstSleep = compiled.NextSleepMoment(r.now)
		}
		until := firstSleep.In(compiled.Zone).Format(time.RFC3339)
		schedule.Spec.KeepAwake = append(slices.Clip(spec.KeepAwake), v1alpha1.KeepAwake{
			From: r.now.Truncate(time.Minute).In(compiled.Zone).Format(time.RFC3339), Until: until, Reason: "its first sleep has not come",
		})
		r.warn(origin, "it never wakes: the workloads of schedule %s stay awake until %s, and after that they sleep as soon as it is applied",
			schedule.Name, until)
		_, errs = decide.CompileSchedule(&schedule)
	}
	if len(errs) > 0 {
		r.warn(origin, "not imported, so its workloads stay awake: %v", errs.ToAggregate())
		return
	}
	r.Schedules = append(r.Schedules, schedule)
}

// neverWakes reports whether a window recurs and has no wake, which makes it always open.
func neverWakes(w v1alpha1.Window) bool {
	_, err := time.Parse(time.RFC3339, w.Sleep)
	return w.Wake == never && err != nil
}

// freeName leaves room for a suffix within the length of a label's value.
func (r *Result) freeName(wanted string) string {
	wanted = strings.TrimRight(wanted[:min(len(wanted), 58)], "-.")
	name := wanted
	for n := 2; slices.ContainsFunc(r.Schedules, func(s v1alpha1.TurndownSchedule) bool { return s.Name == name }); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind}
}

func describe(obj *unstructured.Unstructured) string {
	if obj.GetNamespace() == "" {
		return obj.GetKind() + "/" + obj.GetName()
	}
	return obj.GetKind() + "/" + obj.GetNamespace() + "/" + obj.GetName()
}

func stillAsleep(tool string, objects []string, cure string) error {
	const shown = 20
	list := objects[:min(len(objects), shown)]
	if len(objects) > shown {
		list = append(list, fmt.Sprintf("and %d more", len(objects)-shown))
	}
	for i := range list {
		list[i] = text.Plain(list[i])
	}
	return fmt.Errorf("%s still holds workloads asleep, and turndown could not wake them:\n  %s\n%s", tool, strings.Join(list, "\n  "), cure)
}
