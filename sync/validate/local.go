package validate

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/render"
)

// MaxNeeds is the CRD's limit on one schedule's needs.
const MaxNeeds = 50

// placeholderMark begins the time zone of a placeholder. The finding follows it, and so shows in the schedule's status.
const placeholderMark = "invalid in Git: "

// IsPlaceholder reports whether an object takes the place of an invalid local schedule.
func IsPlaceholder(object *unstructured.Unstructured) bool {
	zone, _, _ := unstructured.NestedString(object.Object, "spec", "timeZone")
	return object.GetKind() == v1alpha1.LocalScheduleKind && strings.HasPrefix(zone, placeholderMark)
}

// contain keeps one team's mistake from stopping the revision. The object becomes a placeholder that the API server
// accepts and the evaluator does not, so its namespace and its needs stay awake, as under any invalid local schedule.
// To leave it out would prune it, or keep hours that its team has given up. To apply what is left of it might
// drop a misspelt dryRun. contain returns nil where it cannot tell which object is meant.
func (r *Revision) contain(object *render.Object, written *v1alpha1.TurndownLocalSchedule, errs []render.Finding) runtime.Object {
	placeholder := &v1alpha1.TurndownLocalSchedule{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.LocalScheduleKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: written.Namespace, Name: written.Name},
		Spec: v1alpha1.LocalScheduleSpec{
			TimeZone: placeholderMark + text.Cut(
				text.Plain(errs[0].Position.String()+": "+strings.TrimPrefix(errs[0].Message, object.String()+": ")), maxMessage/4),
			DryRun: written.Spec.DryRun, Disabled: written.Spec.Disabled,
		},
	}
	if len(validation.ValidateObjectMeta(&placeholder.ObjectMeta, true, validation.NameIsDNSSubdomain, field.NewPath("metadata"))) > 0 {
		return nil
	}
	for _, need := range written.Spec.Needs {
		if _, errs := target.CompileLabels(need.Selector, nil); len(errs) > 0 {
			need.Selector = nil
		}
		if len(validation.ValidateNamespaceName(need.Namespace, false)) == 0 {
			placeholder.Spec.Needs = append(placeholder.Spec.Needs, v1alpha1.Need{Namespace: need.Namespace, Selector: need.Selector})
		}
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(placeholder)
	if err != nil {
		return nil
	}
	delete(content, "status")
	object.Object = content
	for _, finding := range errs {
		r.contained[finding] = true
	}
	return placeholder
}

// placeInDefault does what kubectl and the Git sync do with an object that names no namespace. One that is not text stays, to be reported.
func placeInDefault(object *render.Object) bool {
	if written, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "namespace"); written != nil && written != "" {
		return false
	}
	object.SetNamespace(metav1.NamespaceDefault)
	return true
}

// reportOverLimit reports the local schedules and overrides that are valid alone, and too many together.
func (r *Revision) reportOverLimit() {
	for _, source := range r.inputs.Schedules {
		object := r.own(source.ObjectKind(), source.Namespace, source.Name)
		if errs := r.Config.Invalid[source.ID()]; len(errs) > 0 && object != nil && !IsPlaceholder(object.Unstructured) {
			r.report(render.Error, object.Locate(errs[0].Field), "%s: %s", object, describe(errs[0]))
			r.contained[r.Findings[len(r.Findings)-1]] = true
		}
	}
	for source, refusal := range r.Config.Refused {
		object := r.own(v1alpha1.OverrideKind, source.Namespace, source.Name)
		r.report(render.Error, object.Locate(refusal.Field), "%s: %s", object, describe(refusal))
		r.contained[r.Findings[len(r.Findings)-1]] = true
	}
}

// IsTeams reports whether the revision has local schedules and nothing for the whole cluster, as a team's own repo or chart does.
func (r *Revision) IsTeams() bool {
	return len(r.inputs.Schedules) > 0 && len(r.inputs.Policies) == 0 &&
		!slices.ContainsFunc(r.inputs.Schedules, func(s *v1alpha1.TurndownSchedule) bool { return !s.IsLocal() })
}

func (r *Revision) warnOfLocalSchedules() {
	if r.IsTeams() {
		return // whatever delivers it gives the namespace
	}
	for _, object := range r.homeless {
		r.warnAt(object, "metadata", "it names no namespace, so the Git sync puts it in default")
	}
}
