package overrides

import (
	"context"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
)

// mayMeetNeeds reports whether another namespace's need could keep the request from having its way.
func (r Request) mayMeetNeeds() bool {
	return r.State == v1alpha1.OverrideAsleep && r.namespace() != ""
}

// withNeeds adds the workloads to a view, if needNotes could have anything to say. A sleep does not fail for want of a note.
func (r Request) withNeeds(ctx context.Context, glance inspect.View) inspect.View {
	if !r.mayMeetNeeds() || !glance.Config.HasNeeds() && len(glance.Config.Inputs.NeededElsewhere) == 0 {
		return glance
	}
	view, err := r.Look(ctx, r.namespace())
	if err != nil {
		return glance
	}
	return view
}

// needNotes says whose needs keep some of a namespace's workloads awake, as far as the user may know.
func (r Request) needNotes(view inspect.View) (notes []string) {
	if !r.mayMeetNeeds() {
		return nil
	}
	reached := r.Workloads
	if reached == nil {
		reached = &v1alpha1.OverrideWorkloads{}
	}
	for _, workload := range r.reached(view, reached) {
		switch by := view.Verdict(workload.Object, view.Time).NeededBy; {
		case by == nil || by.Namespace == r.namespace():
		case by.Elsewhere():
			notes = append(notes, "what another namespace needs here stays awake: the platform team sees which with turndown status -n "+r.namespace())
		default:
			notes = append(notes, "what schedule "+by.Need.Schedule.Name+" needs here stays awake while namespace "+by.Namespace+" is")
		}
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
