package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
)

// maxCompared keeps the search linear where very many schedules share a namespace.
const maxCompared = 200

// Overlap is two schedules that can put the same thing to sleep.
type Overlap struct {
	Schedule, With string
	// Field is Schedule's, and In says what it shares.
	Field, In string
}

// claim is a name or glob by which a schedule reaches namespaces or node pools.
type claim struct {
	schedule *decide.Schedule
	pattern  string
	pool     *v1alpha1.NodePool // nil for a namespace
}

// Overlaps lists, for each schedule, at most one other that selects some of the same.
func Overlaps(cfg *decide.Config) []Overlap {
	// A pattern can match only what starts with its own literal beginning.
	byBeginning := map[string][]claim{}
	var claims []claim
	for _, schedule := range cfg.Schedules {
		if cfg.Ignored(schedule) != "" {
			continue
		}
		for _, c := range claimsOf(schedule, cfg.Inputs.Namespaces) {
			beginning := c.pattern[:strings.IndexAny(c.pattern+"*", "*?[")]
			byBeginning[beginning], claims = append(byBeginning[beginning], c), append(claims, c)
		}
	}
	var overlaps []Overlap
	with := map[*decide.Schedule]*decide.Schedule{}
	for _, narrow := range slices.Backward(claims) {
		for end := len(narrow.pattern); end >= 0 && with[narrow.schedule] == nil; end-- {
			candidates := byBeginning[narrow.pattern[:end]]
			for _, wide := range candidates[:min(len(candidates), maxCompared)] {
				if wide.schedule != narrow.schedule && with[wide.schedule] != narrow.schedule && wide.includes(narrow) {
					with[narrow.schedule], overlaps = wide.schedule, append(overlaps, narrow.overlap(wide))
					break
				}
			}
		}
	}
	return overlaps
}

func (c claim) overlap(other claim) Overlap {
	if c.pool != nil {
		return Overlap{c.schedule.Name, other.schedule.Name, "spec.nodePools", "the node pools " + c.pattern}
	}
	return Overlap{c.schedule.Name, other.schedule.Name, "spec.workloads.namespaces", "the namespaces " + c.pattern}
}

func claimsOf(schedule *decide.Schedule, known []target.Namespace) []claim {
	spec := &schedule.Source.Spec
	// A schedule of keepAwake alone is there to overlap.
	if spec.Disabled || spec.DryRun || !schedule.WholeCluster && len(spec.Windows) == 0 && spec.Holidays == nil {
		return nil
	}
	var claims []claim
	workloads, pools := selection(schedule)
	for i := range pools {
		claims = append(claims, claim{schedule, pools[i].Name, &pools[i]})
	}
	if workloads == nil {
		return claims
	}
	for _, pattern := range workloads.Namespaces {
		claims = append(claims, claim{schedule: schedule, pattern: pattern})
	}
	if workloads.NamespaceSelector != nil {
		for _, namespace := range known {
			if schedule.Workloads.InNamespace(namespace) {
				claims = append(claims, claim{schedule: schedule, pattern: namespace.Name})
			}
		}
	}
	return claims
}

func (c claim) includes(narrow claim) bool {
	// Local hours stand in for the cluster's, and do not add to them.
	if c.schedule.Source.IsLocal() != narrow.schedule.Source.IsLocal() {
		return false
	}
	if (c.pool == nil) != (narrow.pool == nil) || !(target.Globs{c.pattern}).Match(narrow.pattern) {
		return false
	}
	if c.pool != nil {
		return c.pool.Provider == "" || narrow.pool.Provider == "" || c.pool.Provider == narrow.pool.Provider
	}
	a, _ := selection(c.schedule)
	b, _ := selection(narrow.schedule)
	// Which namespaces have a label is unknown, unless the claim is a Namespace of the revision.
	byLabel := func(c claim, w *v1alpha1.Workloads) bool {
		return w.NamespaceSelector != nil && target.IsGlob(c.pattern)
	}
	if byLabel(c, a) && !implies(b.NamespaceSelector, a.NamespaceSelector) &&
		(narrow.pattern != "*" || !implies(a.NamespaceSelector, b.NamespaceSelector)) ||
		byLabel(narrow, b) && c.pattern != narrow.pattern && c.pattern != "*" {
		return false
	}
	leavesOut := func(e v1alpha1.Exclusion) bool {
		return e == (v1alpha1.Exclusion{Namespace: e.Namespace}) && (target.Globs{e.Namespace}).Match(narrow.pattern)
	}
	return !slices.ContainsFunc(a.Exclude, leavesOut) && !slices.ContainsFunc(b.Exclude, leavesOut) &&
		meet(a.Kinds, b.Kinds, kindCovers) && meet(a.Names, b.Names, globCovers) && !contradict(a.Selector, b.Selector)
}

func meet(a, b []string, covers func(wide, narrow string) bool) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return covers(x, y) || covers(y, x) })
	})
}

// contradict reports whether one selector refuses the labels that the other fixes.
func contradict(a, b *metav1.LabelSelector) bool {
	refuses := func(selector, other *metav1.LabelSelector) bool {
		fixed := map[string]string{}
		for _, requirement := range requirements(other) {
			if values := requirement.ValuesUnsorted(); len(values) == 1 && requirement.Matches(labels.Set{requirement.Key(): values[0]}) {
				fixed[requirement.Key()] = values[0]
			}
		}
		return slices.ContainsFunc(requirements(selector), func(r labels.Requirement) bool {
			return labels.Set(fixed).Has(r.Key()) && !r.Matches(labels.Set(fixed))
		})
	}
	return refuses(a, b) || refuses(b, a)
}
