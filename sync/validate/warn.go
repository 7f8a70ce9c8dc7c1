package validate

import (
	"fmt"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/sync/render"
)

// own returns the object that one of the config's inputs came from.
func (r *Revision) own(kind, namespace, name string) *render.Object {
	return r.byID[id{v1alpha1.GroupVersion.WithKind(kind).GroupKind(), namespace, name}]
}

func (r *Revision) ownSchedule(name string) *render.Object {
	source := r.Config.Named(name).Source
	return r.own(source.ObjectKind(), source.Namespace, source.Name)
}

func (r *Revision) warnAt(object *render.Object, field, message string) {
	r.report(render.Warning, object.Locate(field), "%s: %s", object, message)
}

// warn reports what is valid, but will not do all that it seems to.
func (r *Revision) warn(now time.Time) {
	allowed := plan.WithLocalsAllowed(r.Config)
	for _, schedule := range r.Config.Schedules {
		object, cfg := r.ownSchedule(schedule.Name), allowed
		if allowed.Ignored(schedule) != "" {
			cfg = r.Config // it gives the true reason
		}
		for _, clip := range cfg.PolicyConflicts(schedule, now) {
			r.warnAt(object, clip.Path.String(), clip.Message)
		}
		if !schedule.Source.Spec.Disabled {
			r.warnIfExpired(object, schedule, now)
		}
	}
	r.warnOfLocalSchedules()
	r.warnOfNeeds()
	for _, overlap := range plan.Overlaps(allowed) {
		other, effect := r.ownSchedule(overlap.With), "what both select sleeps whenever either says so"
		if overlap.Field == "spec.nodePools" {
			effect = "those stay up while a workload of either schedule is awake"
		}
		r.warnAt(r.ownSchedule(overlap.Schedule), overlap.Field,
			"overlaps with "+overlap.With+" ("+other.Position.String()+") in "+overlap.In+": "+effect)
	}
	for _, override := range r.Config.Overrides {
		object := r.own(v1alpha1.OverrideKind, override.Source.Namespace, override.Source.Name)
		if !now.Before(override.Until) {
			r.warnAt(object, "spec.until", "it is over, and can be deleted")
		} else if limit := r.Config.Limits.MaxOverride; limit > 0 && override.Until.Sub(now) > limit {
			r.warnAt(object, "spec.until",
				"a policy's maxOverride ends it "+limit.String()+" after it is applied: for longer, use a schedule's keepAwake")
		}
	}
}

// warnIfExpired reports a schedule that is over or never sleeps, or else its one-offs and dates that are over.
func (r *Revision) warnIfExpired(object *render.Object, schedule *decide.Schedule, now time.Time) {
	spec := &schedule.Source.Spec
	// The search for a schedule's next edge is dear, and most sleep within days.
	if len(schedule.Asleep(now, now.AddDate(0, 0, 7))) == 0 {
		if schedule.Over(now) {
			r.warnAt(object, "spec", "it is over: it asks for nothing more, and can be deleted")
			return
		}
		if sleep, _ := schedule.NextEdges(now); sleep.IsZero() && len(spec.Windows) > 0 {
			r.warnAt(object, "spec.windows", "it never sleeps again: its windows are over, or keepAwake covers them")
		}
	}
	if last := schedule.LastListedHoliday(); !last.IsZero() && last.Before(now) {
		r.warnAt(object, "spec.holidays.dates", "its dates have run out: the last was "+last.Format(time.DateOnly)+", so add the next ones")
	}
	for i, entry := range spec.Windows {
		if isOver(entry.Sleep, entry.Wake, schedule.Zone, now) {
			r.warnAt(object, fmt.Sprintf("spec.windows[%d]", i), "this one-off window is over, and can be deleted")
		}
	}
	for i, entry := range spec.KeepAwake {
		if isOver(entry.From, entry.Until, schedule.Zone, now) {
			r.warnAt(object, fmt.Sprintf("spec.keepAwake[%d]", i), "this one-off keepAwake is over, and can be deleted")
		}
	}
}

func isOver(from, until string, zone *time.Location, now time.Time) bool {
	opens, opensErr := window.ParseMoment(from)
	closes, closesErr := window.ParseMoment(until) // fails for never
	if opensErr != nil || closesErr != nil {
		return false
	}
	source, err := window.Between(opens, closes, zone)
	once, isOneOff := source.(window.Span)
	return err == nil && isOneOff && !now.Before(once.Until)
}
