package target

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// addedLabel is one that pods get after they are made from their template.
type addedLabel struct {
	// by are the kinds whose controllers add it.
	by Kinds
	// named is true if its value is the workload's name, perhaps with a number after it. Any other value cannot be foreseen.
	named bool
}

var (
	statefulSets, daemonSets = Kinds{"StatefulSet.apps"}, Kinds{"DaemonSet.apps"}
	jobs                     = Kinds{"Job.batch", "CronJob.batch"}
	withTemplates            = slices.Concat(DefaultKinds, daemonSets, jobs)

	addedLabels = map[string]addedLabel{
		"pod-template-hash":                        {by: Kinds{"Deployment.apps"}},
		"rollouts-pod-template-hash":               {by: Kinds{"Rollout.argoproj.io"}},
		"statefulset.kubernetes.io/pod-name":       {by: statefulSets, named: true},
		"apps.kubernetes.io/pod-index":             {by: statefulSets},
		"controller-revision-hash":                 {by: slices.Concat(statefulSets, daemonSets)},
		"pod-template-generation":                  {by: daemonSets},
		"job-name":                                 {by: jobs, named: true},
		"controller-uid":                           {by: jobs},
		"batch.kubernetes.io/job-name":             {by: jobs, named: true},
		"batch.kubernetes.io/controller-uid":       {by: jobs},
		"batch.kubernetes.io/job-completion-index": {by: jobs},
		// The API server copies these from the node.
		"topology.kubernetes.io/region": {by: withTemplates},
		"topology.kubernetes.io/zone":   {by: withTemplates},
	}
)

// Selects reports whether a Service's selector may match the pods of a workload in its namespace.
// Where only the pods themselves could tell, the answer is yes.
func Selects(selector labels.Set, o *Object) bool {
	// Operators label pods with their object's name.
	if o.Operated && slices.Contains(slices.Collect(maps.Values(selector)), o.Name) {
		return true
	}
	return o.podsMatch(selector, o.PodLabels) ||
		slices.ContainsFunc(o.PhaseLabels, func(more labels.Set) bool { return o.podsMatch(selector, labels.Merge(o.PodLabels, more)) })
}

// podsMatch needs one label that points to the workload, and none that rules it out.
func (o *Object) podsMatch(selector, template labels.Set) (matched bool) {
	for key, value := range selector {
		own, has := template[key]
		added, isAdded := addedLabels[key]
		switch {
		case has && own == value:
			matched = true
		case !isAdded, added.named && value != o.Name && strings.TrimRight(value, "0123456789") != o.Name+"-":
			return false
		default:
			// Another kind's label rules nothing out: a Rollout may run the template of a Deployment.
			matched = matched || added.by.Match(o.Kind) || added.named && o.Operated
		}
	}
	return matched
}
