package evaluate

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// OwnNights are a cluster schedule's last nights, as each namespace that had a problem in one of them may know them.
// The other namespaces get none, or every sleep and wake would rewrite every summary.
type OwnNights struct {
	Schedule    string
	ByNamespace map[string][]v1alpha1.Night
}

// SplitNights leaves each namespace only its own problems.
func SplitNights(schedule *v1alpha1.TurndownSchedule) OwnNights {
	own := OwnNights{schedule.Name, map[string][]v1alpha1.Night{}}
	for _, night := range schedule.Status.Nights {
		for _, problem := range night.Problems {
			if namespace := NamespaceOf(problem); namespace != "" && own.ByNamespace[namespace] == nil {
				own.ByNamespace[namespace] = narrowNights(schedule.Status.Nights, namespace)
			}
		}
	}
	return own
}

func narrowNights(nights []v1alpha1.Night, namespace string) (narrow []v1alpha1.Night) {
	for _, night := range nights {
		night.Problems = slices.DeleteFunc(slices.Clone(night.Problems), func(p v1alpha1.Problem) bool { return NamespaceOf(p) != namespace })
		night.ProblemCount = int32(len(night.Problems))
		narrow = append(narrow, night)
	}
	return narrow
}

// nightsOf returns a namespace's nights by schedule, or nil.
func (z *Summarizer) nightsOf(namespace string) (bySchedule map[string][]v1alpha1.Night) {
	for _, own := range z.Nights {
		if nights := own.ByNamespace[namespace]; nights != nil {
			put(&bySchedule, own.Schedule, nights)
		}
	}
	return bySchedule
}
