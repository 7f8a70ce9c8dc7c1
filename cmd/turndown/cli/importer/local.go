package importer

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
)

const localPolicy = "local-schedules"

// makeLocal turns schedules that each name one namespace into local ones, and adds the policy without which those would count for nothing.
func (r *Result) makeLocal() {
	var order []string
	byNamespace := map[string][]v1alpha1.TurndownSchedule{}
	for _, schedule := range r.Schedules {
		namespace := schedule.Spec.Workloads.Namespaces[0]
		if byNamespace[namespace] = append(byNamespace[namespace], schedule); len(byNamespace[namespace]) == 1 {
			order = append(order, namespace)
		}
	}
	r.Schedules = []v1alpha1.TurndownSchedule{}
	var allowed []string
	for _, namespace := range order {
		schedules := byNamespace[namespace]
		locals := make([]v1alpha1.TurndownLocalSchedule, len(schedules))
		var in decide.Inputs
		for i, schedule := range schedules {
			locals[i] = localOf(namespace, schedule)
			in.Schedules = append(in.Schedules, locals[i].AsSchedule())
		}
		if len(decide.NewConfig(in).Invalid) > 0 {
			r.warn("Namespace/"+namespace, "it gets cluster schedules, since %d local ones are more than a namespace may have", len(locals))
			r.Schedules = append(r.Schedules, schedules...)
			continue
		}
		for i, local := range in.Schedules {
			r.renameInWarnings(schedules[i].Name, local.ID())
		}
		r.LocalSchedules, allowed = append(r.LocalSchedules, locals...), append(allowed, namespace)
	}
	slices.Sort(allowed)
	if len(allowed) > 0 {
		r.Policies = append(r.Policies, v1alpha1.TurndownPolicy{
			TypeMeta: typeMeta(v1alpha1.PolicyKind), ObjectMeta: metav1.ObjectMeta{Name: localPolicy},
			Spec: v1alpha1.PolicySpec{LocalSchedules: &v1alpha1.LocalSchedules{Namespaces: allowed}},
		})
		r.warn(v1alpha1.PolicyKind+"/"+localPolicy,
			"with it, local schedules count only in the namespaces that a policy names: add any others that have one")
	}
}

func localOf(namespace string, schedule v1alpha1.TurndownSchedule) v1alpha1.TurndownLocalSchedule {
	spec, w := schedule.Spec, schedule.Spec.Workloads
	return v1alpha1.TurndownLocalSchedule{
		TypeMeta:   typeMeta(v1alpha1.LocalScheduleKind),
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: strings.TrimPrefix(schedule.Name, namespace+"-")},
		Spec: v1alpha1.LocalScheduleSpec{
			TimeZone: spec.TimeZone, Windows: spec.Windows, Holidays: spec.Holidays, KeepAwake: spec.KeepAwake,
			Workloads: &v1alpha1.LocalWorkloads{
				Selector: w.Selector, Kinds: w.Kinds, Names: w.Names, Exclude: w.Exclude,
				Replicas: w.Replicas, GracePeriod: w.GracePeriod, MissedJobs: w.MissedJobs,
			},
		},
	}
}

func (r *Result) renameInWarnings(from, to string) {
	for i := range r.Warnings {
		r.Warnings[i].Message = strings.ReplaceAll(r.Warnings[i].Message, "schedule "+from+" ", "schedule "+to+" ")
	}
}
