package importer

import (
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// maxCells bounds the work on one namespace: each SleepInfo with a label of its own doubles the cells.
const maxCells = 1024

var errTooManyCells = errors.New("the SleepInfos of its namespace overlap in too many ways")

// A cell is the workloads of one kind that just these sleepers select.
type cell struct {
	members   []*sleeper
	workloads v1alpha1.Workloads
}

// partition splits what the sleepers of one namespace select into cells that share no workload.
func partition(sleepers []*sleeper) ([]cell, error) {
	var kinds []string
	for _, s := range sleepers {
		kinds = append(kinds, s.workloads.Kinds...)
	}
	slices.Sort(kinds)
	var cells []cell
	for _, kind := range slices.Compact(kinds) {
		names := mentionedNames(sleepers, kind)
		// The empty name stands for all that no reference mentions.
		for _, name := range append([]string{""}, names...) {
			candidates := slices.DeleteFunc(slices.Clone(sleepers), func(s *sleeper) bool { return !s.takes(kind, name) })
			groups, err := splitByLabels(candidates)
			if err != nil || len(cells) > maxCells {
				return nil, errTooManyCells
			}
			for _, group := range groups {
				workloads := v1alpha1.Workloads{Namespaces: sleepers[0].workloads.Namespaces, Kinds: []string{kind}, Selector: group.labels.selector()}
				if name != "" {
					workloads.Names = []string{name}
				} else {
					for _, other := range names {
						workloads.Exclude = append(workloads.Exclude, v1alpha1.Exclusion{Name: other})
					}
				}
				for _, other := range group.others {
					workloads.Exclude = append(workloads.Exclude, v1alpha1.Exclusion{Selector: other.labels.selector()})
				}
				cells = append(cells, cell{group.members, workloads})
			}
		}
	}
	return cells, nil
}

func mentionedNames(sleepers []*sleeper, kind string) []string {
	var names []string
	for _, s := range sleepers {
		if slices.Contains(s.workloads.Kinds, kind) {
			names = append(names, s.workloads.Names...)
		}
		for _, excluded := range s.workloads.Exclude {
			if excluded.Kind == kind {
				names = append(names, excluded.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// takes reports whether the sleeper selects a workload, its labels aside.
func (s *sleeper) takes(kind, name string) bool {
	return slices.Contains(s.workloads.Kinds, kind) && (len(s.workloads.Names) == 0 || slices.Contains(s.workloads.Names, name)) &&
		!slices.Contains(s.workloads.Exclude, v1alpha1.Exclusion{Kind: kind, Name: name})
}

// A labelGroup is the workloads whose labels suit all its members and none of the others.
type labelGroup struct {
	members, others []*sleeper
	labels          labelRule
}

func splitByLabels(candidates []*sleeper) ([]labelGroup, error) {
	groups := []labelGroup{{}}
	for _, s := range candidates {
		var next []labelGroup
		for _, g := range groups {
			if both := g.labels.and(s.labels); both.isPossible() {
				next = append(next, labelGroup{append(slices.Clip(g.members), s), g.others, both})
			}
			next = append(next, labelGroup{g.members, append(slices.Clip(g.others), s), g.labels})
		}
		groups = slices.DeleteFunc(next, func(g labelGroup) bool {
			return slices.ContainsFunc(g.others, func(other *sleeper) bool { return g.labels.implies(other.labels) })
		})
		if len(groups) > maxCells {
			return nil, errTooManyCells
		}
	}
	for i, g := range groups {
		groups[i].others = slices.DeleteFunc(slices.Clone(g.others), func(other *sleeper) bool {
			return !g.labels.and(other.labels).isPossible()
		})
	}
	return slices.DeleteFunc(groups, func(g labelGroup) bool { return len(g.members) == 0 }), nil
}

type label struct{ key, value string }

// A labelRule holds for a workload that has all the required labels and no forbidden one.
type labelRule struct{ required, forbidden []label }

func labelsOf(refs []sleepInfoRef) []label {
	var all []label
	for _, ref := range refs {
		for _, key := range slices.Sorted(maps.Keys(ref.MatchLabels)) {
			all = append(all, label{key, ref.MatchLabels[key]})
		}
	}
	return all
}

func (r labelRule) and(other labelRule) labelRule {
	return labelRule{slices.Concat(r.required, other.required), slices.Concat(r.forbidden, other.forbidden)}
}

func (r labelRule) rulesOut(l label) bool {
	return slices.Contains(r.forbidden, l) ||
		slices.ContainsFunc(r.required, func(required label) bool { return required.key == l.key && required.value != l.value })
}

func (r labelRule) isPossible() bool { return !slices.ContainsFunc(r.required, r.rulesOut) }

func (r labelRule) implies(other labelRule) bool {
	return !slices.ContainsFunc(other.required, func(l label) bool { return !slices.Contains(r.required, l) }) &&
		!slices.ContainsFunc(other.forbidden, func(l label) bool { return !r.rulesOut(l) })
}

// selector is nil for a rule that asks for nothing.
func (r labelRule) selector() *metav1.LabelSelector {
	if len(r.required)+len(r.forbidden) == 0 {
		return nil
	}
	selector := &metav1.LabelSelector{}
	for _, l := range r.required {
		metav1.AddLabelToSelector(selector, l.key, l.value)
	}
	for i, l := range r.forbidden {
		if slices.Index(r.forbidden, l) == i {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: l.key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{l.value}})
		}
	}
	return selector
}
