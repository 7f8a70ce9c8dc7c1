package validate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Workloads returns those that the revision defines.
func (r *Revision) Workloads() (workloads []*sleeprule.Object) {
	for _, object := range r.Objects {
		rule := sleeprule.Find(r.Config.Limits.Rules, object.GroupVersionKind().GroupKind())
		if rule == nil {
			continue
		}
		placed := object.DeepCopy()
		placed.SetNamespace(cmp.Or(placed.GetNamespace(), metav1.NamespaceDefault))
		// A malformed one has its own finding.
		if workload, err := sleeprule.Read(rule, placed); err == nil {
			workloads = append(workloads, workload)
		}
	}
	return workloads
}

// warnOfNeeds names the needs that match nothing, as far as a revision can show that.
func (r *Revision) warnOfNeeds() {
	if !r.Config.HasNeeds() && r.Config.DryRun == nil {
		return
	}
	cfg, workloads, known := cmp.Or(r.Config.DryRun, r.Config), map[string][]*sleeprule.Object{}, r.namedNamespaces()
	for _, workload := range r.Workloads() {
		workloads[workload.Namespace] = append(workloads[workload.Namespace], workload)
	}
	for _, schedule := range r.Config.Schedules {
		for _, need := range schedule.Needs {
			why := ""
			// What an operator makes is not in the revision, and may have the labels.
			mayMatch := func(w *sleeprule.Object) bool { return need.Matches(w.Labels) || w.Rule.Operated }
			if there := workloads[need.Namespace]; len(there) > 0 && !slices.ContainsFunc(there, mayMatch) {
				why = "matches none of the workloads that this revision has there"
			} else if !known[need.Namespace] && !r.IsTeams() {
				why = unknownNamespace(cfg, need.Namespace, known)
			}
			if why != "" && !schedule.Source.Spec.Disabled {
				r.warnAt(r.ownSchedule(schedule.Name), need.Path.String(), "its need of "+need.String()+" "+why)
			}
		}
	}
}

// namedNamespaces are those that the revision defines, has objects in, selects or protects by name.
func (r *Revision) namedNamespaces() map[string]bool {
	var names []string
	for _, object := range r.Objects {
		names = append(names, object.GetNamespace())
	}
	for _, namespace := range r.inputs.Namespaces {
		names = append(names, namespace.Name)
	}
	for _, schedule := range r.inputs.Schedules {
		if workloads := schedule.Spec.Workloads; workloads != nil {
			names = append(names, workloads.Namespaces...)
		}
	}
	for _, policy := range r.inputs.Policies {
		if protect := policy.Spec.Protect; protect != nil {
			names = append(names, protect.Namespaces...)
		}
	}
	known := map[string]bool{}
	for _, name := range names {
		if name != "" && !target.IsGlob(name) {
			known[name] = true
		}
	}
	return known
}

func unknownNamespace(cfg *decide.Config, name string, known map[string]bool) string {
	if len(cfg.Reaching(name)) > 0 || plan.MaySelectByLabel(cfg, name) || cfg.Namespace(name, time.Time{}).Protected() {
		return ""
	}
	return "may match nothing, since this revision neither defines nor selects that namespace" +
		text.Suggest(name, slices.Sorted(maps.Keys(known)))
}
