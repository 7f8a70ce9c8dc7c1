package decide

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Concerning lists the valid schedules that have a say in a namespace, or would have if they were no dry runs.
func (c *Config) Concerning(namespace string) []*Schedule {
	return cmp.Or(c.DryRun, c).Reaching(namespace)
}

// Narrow returns the cluster's objects as far as they concern one namespace. With that
// namespace's own objects they give the same verdicts there, needs from elsewhere aside.
func (c *Config) Narrow(name string, now time.Time) v1alpha1.SummaryInputs {
	namespace := c.scope(name).namespace
	in := v1alpha1.SummaryInputs{SystemNamespace: c.Inputs.SystemNamespace, Excluded: namespace.Excluded, Blocked: c.Blocked != ""}
	in.OnDemand = c.hasOnDemand
	if use := c.Inputs.Use[name]; use != (Use{}) {
		in.Use = &v1alpha1.SummaryUse{Last: metav1.NewMicroTime(use.Last), By: use.ByFor(name), Unknown: use.Unknown, NoWayBack: use.CannotWake}
	}
	overrides := slices.Clone(c.scheduleOverride[v1alpha1.AllSchedules])
	for _, schedule := range c.Concerning(name) {
		overrides = append(overrides, c.scheduleOverride[schedule.Name]...)
		if !schedule.Source.IsLocal() {
			spec := narrowSchedule(&schedule.Source.Spec, namespace)
			if schedule.LearnsLead() {
				spec.WakeAhead = schedule.Lead().String() // a summary has no status to take it from
			}
			in.Schedules = append(in.Schedules, v1alpha1.SummarySchedule{Origin: originOf(schedule.Source), Spec: spec})
		}
	}
	for _, override := range overrides {
		if source := override.Source; now.Before(override.Until) {
			in.Overrides = append(in.Overrides, v1alpha1.SummaryOverride{Origin: originOf(source), Holder: Holder(source), Spec: source.Spec})
		}
	}
	for _, policy := range c.Policies {
		if spec, concerns := narrowPolicy(&policy.Source.Spec, name); concerns {
			in.Policies = append(in.Policies, v1alpha1.SummaryPolicy{Origin: originOf(policy.Source), Spec: spec})
		}
	}
	for _, backend := range c.Inputs.Backends {
		if backend.Namespace == name {
			in.Backends = append(in.Backends, v1alpha1.SummaryBackend{Name: backend.Name, Selector: backend.Selector, Serves: backend.Serves})
		}
	}
	slices.SortFunc(in.Backends, func(a, b v1alpha1.SummaryBackend) int {
		return cmp.Or(cmp.Compare(a.Serves, b.Serves), cmp.Compare(a.Name, b.Name),
			cmp.Compare(labels.Set(a.Selector).String(), labels.Set(b.Selector).String()))
	})
	return in
}

// narrowSchedule names each field that it keeps, so that a new one is hidden from teams until someone decides otherwise.
func narrowSchedule(spec *v1alpha1.ScheduleSpec, namespace target.Namespace) v1alpha1.ScheduleSpec {
	narrow := v1alpha1.ScheduleSpec{
		Start: spec.Start, End: spec.End, Repeat: spec.Repeat, TimeZone: spec.TimeZone,
		Windows: spec.Windows, Holidays: spec.Holidays, KeepAwake: spec.KeepAwake, WakeAhead: spec.WakeAhead, DryRun: spec.DryRun,
	}
	if narrow.OnDemand = spec.OnDemand.DeepCopy(); narrow.OnDemand != nil {
		narrow.OnDemand.Activity = nil // a query may name other namespaces, and no verdict depends on it
	}
	for _, need := range spec.Needs {
		if need.Namespace == namespace.Name {
			narrow.Needs = append(narrow.Needs, need)
		}
	}
	if len(spec.Windows)+len(spec.KeepAwake)+len(narrow.Needs) == 0 && spec.Holidays == nil && spec.OnDemand == nil && len(spec.Needs) > 0 {
		// All that it said was of other namespaces. An entry that has long passed keeps it valid.
		narrow.KeepAwake = []v1alpha1.KeepAwake{{From: "2000-01-01T00:00:00Z", Until: "2000-01-02T00:00:00Z"}}
	}
	for _, step := range spec.WakeOrder {
		if len(step.Namespaces) == 0 || target.Globs(step.Namespaces).Match(namespace.Name) {
			step.Namespaces = []string{namespace.Name}
			narrow.WakeOrder = append(narrow.WakeOrder, step)
		}
	}
	if spec.Workloads == nil {
		return narrow
	}
	workloads := *spec.Workloads
	workloads.Namespaces, workloads.NamespaceSelector, workloads.Exclude = []string{namespace.Name}, nil, nil
	for _, entry := range spec.Workloads.Exclude {
		selector, _ := target.CompileLabels(entry.NamespaceSelector, nil) // the schedule is valid
		if (entry.Namespace == "" || target.Globs{entry.Namespace}.Match(namespace.Name)) && selector.Matches(namespace.Labels) {
			entry.Namespace, entry.NamespaceSelector = namespace.Name, nil
			workloads.Exclude = append(workloads.Exclude, entry)
		}
	}
	narrow.Workloads = &workloads
	return narrow
}

func narrowPolicy(spec *v1alpha1.PolicySpec, namespace string) (narrow v1alpha1.PolicySpec, concerns bool) {
	narrow = v1alpha1.PolicySpec{MaxOverride: spec.MaxOverride, Kinds: spec.Kinds}
	if spec.Protect != nil && target.Globs(spec.Protect.Namespaces).Match(namespace) {
		narrow.Protect = &v1alpha1.Protect{Namespaces: []string{namespace}}
	}
	for _, entry := range spec.RequireAwake {
		if len(entry.Namespaces) == 0 {
			narrow.RequireAwake = append(narrow.RequireAwake, entry)
		} else if target.Globs(entry.Namespaces).Match(namespace) {
			entry.Namespaces = []string{namespace}
			narrow.RequireAwake = append(narrow.RequireAwake, entry)
		}
	}
	if local := spec.LocalSchedules; local != nil && local.Namespaces != nil {
		narrow.LocalSchedules = &v1alpha1.LocalSchedules{Namespaces: []string{}}
		if slices.Contains(local.Namespaces, namespace) || !target.IsPlatform(namespace) && target.Globs(local.Namespaces).Match(namespace) {
			narrow.LocalSchedules.Namespaces = []string{namespace}
		}
	}
	return narrow, narrow.MaxOverride != "" || len(narrow.Kinds)+len(narrow.RequireAwake) > 0 ||
		narrow.Protect != nil || narrow.LocalSchedules != nil
}

func originOf(object metav1.Object) v1alpha1.Origin {
	annotations := object.GetAnnotations()
	return v1alpha1.Origin{
		Name: object.GetName(), Created: object.GetCreationTimestamp(),
		File: annotations[v1alpha1.SourceAnnotation], Commit: annotations[v1alpha1.RevisionAnnotation],
	}
}

func metaOf(origin v1alpha1.Origin) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: origin.Name, CreationTimestamp: origin.Created,
		Annotations: map[string]string{v1alpha1.SourceAnnotation: origin.File, v1alpha1.RevisionAnnotation: origin.Commit},
	}
}

// InputsOf turns a summary back into inputs. The caller adds the namespace's local schedules and overrides.
func InputsOf(summary *v1alpha1.TurndownSummary) Inputs {
	from := &summary.Inputs
	in := Inputs{
		SystemNamespace: from.SystemNamespace, NeededElsewhere: from.Needed, OnDemandElsewhere: from.OnDemand,
		Namespaces: []target.Namespace{{Name: summary.Namespace, Excluded: from.Excluded}},
	}
	if use := from.Use; use != nil {
		in.Use = map[string]Use{summary.Namespace: {Last: use.Last.UTC(), By: use.By, Unknown: use.Unknown, CannotWake: use.NoWayBack}}
	}
	if from.Blocked {
		in.Unknown = "a policy is invalid, or the controller cannot read something that it needs: ask the platform team"
	}
	for _, schedule := range from.Schedules {
		in.Schedules = append(in.Schedules, &v1alpha1.TurndownSchedule{
			ObjectMeta: metaOf(schedule.Origin), Spec: schedule.Spec,
			Status: v1alpha1.ScheduleStatus{Problems: summary.Problems, Nights: schedule.Nights},
		})
	}
	for _, policy := range from.Policies {
		in.Policies = append(in.Policies, &v1alpha1.TurndownPolicy{ObjectMeta: metaOf(policy.Origin), Spec: policy.Spec})
	}
	for _, override := range from.Overrides {
		meta := metaOf(override.Origin)
		meta.Namespace, meta.Annotations[v1alpha1.HolderAnnotation] = from.SystemNamespace, override.Holder
		in.Overrides = append(in.Overrides, &v1alpha1.TurndownOverride{ObjectMeta: meta, Spec: override.Spec})
	}
	for _, backend := range from.Backends {
		in.Backends = append(in.Backends, target.Backend{
			Namespace: summary.Namespace, Name: backend.Name, Selector: backend.Selector, Serves: backend.Serves,
		})
	}
	return in
}

// NeededElsewhere is Needed for a reader who may not know what needs the workload.
func (v Verdict) NeededElsewhere(namespace string, indirect bool) Verdict {
	by := &Cause{Need: &Need{Schedule: &Schedule{Source: &v1alpha1.TurndownSchedule{}}, NeedTarget: NeedTarget{Namespace: namespace}}}
	if indirect {
		by.Namespace = namespace
	}
	needed := v.Needed(by)
	if v.Asleep && !needed.Asleep {
		needed.Message, needed.holder = "something in another namespace needs it", holder{}
	}
	return needed
}

// Elsewhere reports whether the cause is one of NeededElsewhere, and so has no schedule to name.
func (c *Cause) Elsewhere() bool { return c.Need.Schedule.Name == "" }
