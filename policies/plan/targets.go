package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Targets is what a schedule selects.
type Targets struct {
	// Summary is for people.
	Summary      string              `json:"summary"`
	WholeCluster bool                `json:"wholeCluster,omitempty"`
	Workloads    *v1alpha1.Workloads `json:"workloads,omitempty"`
	NodePools    []v1alpha1.NodePool `json:"nodePools,omitempty"`
	Databases    []v1alpha1.Database `json:"databases,omitempty"`
	// Change is Unchanged, Widened, Narrowed or Changed, for a schedule that the base has too.
	Change Change `json:"change,omitempty"`
	// Before is the base's summary, if it differs.
	Before string `json:"before,omitempty"`
}

func targetsOf(s *decide.Schedule) Targets {
	spec := &s.Source.Spec
	t := Targets{WholeCluster: s.WholeCluster, Workloads: spec.Workloads, NodePools: spec.NodePools, Databases: spec.Databases}
	var parts []string
	if s.WholeCluster {
		parts = append(parts, "the whole cluster, less what is protected")
	}
	if spec.Workloads != nil {
		parts = append(parts, describeWorkloads(spec.Workloads))
	}
	for _, pool := range spec.NodePools {
		parts = append(parts, phrase("node pools", pool.Name, clause("of", string(pool.Provider)), downTo(pool.Size)))
	}
	for _, database := range spec.Databases {
		part := phrase("databases", database.Name, clause("of", string(database.Provider)), clause("in", database.Location))
		if database.Backups == v1alpha1.BackupsSkip {
			part += ", asleep in their backup windows too"
		}
		parts = append(parts, part)
	}
	t.Summary = strings.Join(parts, "; ")
	return t
}

func describeWorkloads(w *v1alpha1.Workloads) string {
	var exclusions []string
	for _, e := range w.Exclude {
		exclusions = append(exclusions, phrase(e.Kind, e.Name, labelled(e.Selector), inNamespaces(e.Namespace, e.NamespaceSelector)))
	}
	return phrase(cmp.Or(strings.Join(w.Kinds, ", "), "workloads"), clause("named", strings.Join(w.Names, ", ")), labelled(w.Selector),
		inNamespaces(strings.Join(w.Namespaces, ", "), w.NamespaceSelector),
		clause("except", strings.Join(exclusions, " and ")), downTo(w.Replicas))
}

func inNamespaces(names string, selector *metav1.LabelSelector) string {
	switch {
	case labelled(selector) != "":
		return phrase("in namespaces", names, labelled(selector))
	case names == "*":
		return "in all namespaces"
	}
	return clause("in", names)
}

func labelled(selector *metav1.LabelSelector) string {
	return clause("labelled", requirements(selector).String())
}

func downTo(size int32) string {
	if size == 0 {
		return ""
	}
	return fmt.Sprint("down to ", size)
}

func clause(word, rest string) string {
	if rest == "" {
		return ""
	}
	return word + " " + rest
}

func phrase(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// selection is a schedule's targets with every default spelt out.
func selection(s *decide.Schedule) (*v1alpha1.Workloads, []v1alpha1.NodePool) {
	everything, pools := []string{"*"}, s.Source.Spec.NodePools
	var workloads v1alpha1.Workloads
	switch {
	case s.WholeCluster:
		pools = []v1alpha1.NodePool{{Name: "*"}}
	case s.Workloads == nil:
		return nil, pools
	default:
		workloads = *s.Source.Spec.Workloads
	}
	workloads.Kinds = s.Workloads.Kinds
	for _, list := range []*[]string{&workloads.Namespaces, &workloads.Names} {
		if len(*list) == 0 {
			*list = everything
		}
	}
	return &workloads, pools
}

// covers reports whether wide selects all that narrow does, in any cluster. In doubt it does not.
func covers(wide, narrow *decide.Schedule) bool {
	workloads, pools := selection(narrow)
	return !slices.ContainsFunc(pools, func(pool v1alpha1.NodePool) bool { return !coversPool(wide, pool) }) &&
		!slices.ContainsFunc(narrow.Source.Spec.Databases, func(entry v1alpha1.Database) bool { return !coversDatabase(wide, entry) }) &&
		(workloads == nil || !slices.ContainsFunc(workloads.Namespaces, func(name string) bool {
			return !coversNamespace(wide, workloads, name)
		}))
}

func coversPool(s *decide.Schedule, narrow v1alpha1.NodePool) bool {
	_, pools := selection(s)
	return slices.ContainsFunc(pools, func(wide v1alpha1.NodePool) bool {
		return globCovers(wide.Name, narrow.Name) && (wide.Provider == "" || wide.Provider == narrow.Provider)
	})
}

func coversNamespace(s *decide.Schedule, narrow *v1alpha1.Workloads, namespace string) bool {
	if s.Workloads == nil {
		return false
	}
	reaches := len(s.Workloads.Namespaces) == 0 || all([]string{namespace}, s.Workloads.Namespaces, globCovers)
	if target.IsPlatform(namespace) && !target.IsGlob(namespace) {
		reaches = s.Workloads.Spells(namespace)
	}
	if !reaches {
		return false
	}
	wide, _ := selection(s)
	return all(narrow.Kinds, wide.Kinds, kindCovers) && all(narrow.Names, wide.Names, globCovers) &&
		implies(narrow.NamespaceSelector, wide.NamespaceSelector) && implies(narrow.Selector, wide.Selector) &&
		all(wide.Exclude, narrow.Exclude, exclusionCovers)
}

// all reports whether each of narrow is covered by one of wide.
func all[T any](narrow, wide []T, covers func(wide, narrow T) bool) bool {
	return !slices.ContainsFunc(narrow, func(n T) bool {
		return !slices.ContainsFunc(wide, func(w T) bool { return covers(w, n) })
	})
}

// globCovers matches one glob against the other's text, which is sound if only * is left to match a glob's syntax.
func globCovers(wide, narrow string) bool {
	if strings.Contains(narrow, "[") || target.IsGlob(narrow) && strings.ContainsAny(wide, "?[") {
		return wide == narrow || wide == "*"
	}
	return target.Globs{wide}.Match(narrow)
}

func kindCovers(wide, narrow string) bool {
	qualified := func(kind string) string {
		for _, known := range target.DefaultKinds {
			if name, _, _ := strings.Cut(known, "."); strings.EqualFold(name, kind) {
				return known
			}
		}
		return kind
	}
	return target.Kinds{wide}.Match(schema.ParseGroupKind(qualified(narrow)))
}

func exclusionCovers(wide, narrow v1alpha1.Exclusion) bool {
	glob := func(wide, narrow string) bool { return globCovers(cmp.Or(wide, "*"), cmp.Or(narrow, "*")) }
	return glob(wide.Kind, narrow.Kind) && glob(wide.Namespace, narrow.Namespace) && glob(wide.Name, narrow.Name) &&
		implies(narrow.Selector, wide.Selector) && implies(narrow.NamespaceSelector, wide.NamespaceSelector)
}

// implies reports whether all that narrow matches, wide matches too.
func implies(narrow, wide *metav1.LabelSelector) bool {
	return all(requirements(wide), requirements(narrow), func(given, asked labels.Requirement) bool {
		values := given.ValuesUnsorted()
		if listed := len(values) > 0 && given.Matches(labels.Set{given.Key(): values[0]}); !listed || given.Key() != asked.Key() {
			return given.Equal(asked)
		}
		return !slices.ContainsFunc(values, func(value string) bool { return !asked.Matches(labels.Set{given.Key(): value}) })
	})
}

func requirements(selector *metav1.LabelSelector) labels.Requirements {
	compiled, _ := target.CompileLabels(selector, nil) // the schedule is valid
	list, _ := compiled.Requirements()
	return list
}

func compareTargets(before, after *decide.Schedule) Change {
	switch wider, narrower := covers(after, before), covers(before, after); {
	case wider && narrower:
		return Unchanged
	case wider:
		return Widened
	case narrower:
		return Narrowed
	}
	return Changed
}
