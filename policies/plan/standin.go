package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	selectionops "k8s.io/apimachinery/pkg/selection"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// WithLocalsAllowed returns a config in which local schedules count wherever the revision cannot show that they do not.
// A team's repo lacks the cluster's schedules and policies, and few repos have the labels of every Namespace.
func WithLocalsAllowed(cfg *decide.Config) *decide.Config {
	in := cfg.Inputs
	if slices.ContainsFunc(in.Policies, func(p *v1alpha1.TurndownPolicy) bool {
		return p.Spec.LocalSchedules != nil && p.Spec.LocalSchedules.Namespaces != nil
	}) {
		return cfg
	}
	cluster := slices.DeleteFunc(slices.Clone(cfg.Schedules), func(s *decide.Schedule) bool { return s.Source.IsLocal() })
	var allowed []string
	assumed := false
	for _, source := range in.Schedules {
		if !source.IsLocal() {
			continue
		}
		if cfg.Ignored(&decide.Schedule{Source: source}) == "" {
			allowed = append(allowed, source.Namespace)
		} else if len(cluster) == 0 || MaySelectByLabel(cfg, source.Namespace) {
			allowed, assumed = append(allowed, source.Namespace), true
		}
	}
	if !assumed {
		return cfg
	}
	in.Policies = append(slices.Clip(in.Policies), &v1alpha1.TurndownPolicy{
		Spec: v1alpha1.PolicySpec{LocalSchedules: &v1alpha1.LocalSchedules{Namespaces: allowed}},
	})
	return cfg.Next(in)
}

// MaySelectByLabel reports whether a cluster schedule may select a namespace by labels that the config does not have.
func MaySelectByLabel(cfg *decide.Config, namespace string) bool {
	return !slices.ContainsFunc(cfg.Inputs.Namespaces, func(n target.Namespace) bool { return n.Name == namespace }) &&
		slices.ContainsFunc(cfg.Schedules, func(s *decide.Schedule) bool {
			w := s.Source.Spec.Workloads
			return w != nil && w.NamespaceSelector != nil && (len(w.Namespaces) == 0 || s.Workloads.Namespaces.Match(namespace))
		})
}

// cast is the workloads that the evaluator is asked about, where hours depend on more than a schedule's own windows.
type cast struct {
	Cluster
	// teams are the namespaces that have a local schedule or are needed, with the needs of each.
	teams map[string][]wish
	// standsFor describes each stand-in. The other workloads are real.
	standsFor map[*sleeprule.Object]string
	// namespaces are those that the stand-ins are in.
	namespaces map[string]target.Namespace
	in         map[string][]*sleeprule.Object
}

// wish is a need, with its selector as it was written.
type wish struct {
	*decide.Need
	selector *metav1.LabelSelector
}

// newCast makes up a workload for each schedule and need that none of the known workloads stands for, unless those are all that there are.
func newCast(known Cluster, complete bool, configs ...*decide.Config) *cast {
	c := &cast{
		Cluster: Cluster{Workloads: slices.Clone(known.Workloads), Forbidden: known.Forbidden},
		teams:   map[string][]wish{}, standsFor: map[*sleeprule.Object]string{},
		namespaces: map[string]target.Namespace{}, in: map[string][]*sleeprule.Object{},
	}
	for _, cfg := range configs {
		c.findTeams(cfg)
	}
	if complete || len(c.teams) == 0 {
		return c
	}
	for _, w := range c.Workloads {
		c.in[w.Namespace] = append(c.in[w.Namespace], w)
	}
	for _, cfg := range configs {
		for _, namespace := range cfg.Inputs.Namespaces {
			c.namespaces[namespace.Name] = namespace
		}
	}
	for _, cfg := range configs {
		if cfg.DryRun != nil {
			c.addStandIns(cfg.DryRun)
		}
		c.addStandIns(cfg)
	}
	return c
}

func (c *cast) findTeams(cfg *decide.Config) {
	for _, source := range cfg.Inputs.Schedules {
		if _, found := c.teams[source.Namespace]; source.IsLocal() && !found {
			c.teams[source.Namespace] = nil
		}
	}
	add := func(need *decide.Need, selector *metav1.LabelSelector) {
		if !slices.ContainsFunc(c.teams[need.Namespace], func(w wish) bool { return w.NeedTarget == need.NeedTarget }) {
			c.teams[need.Namespace] = append(c.teams[need.Namespace], wish{need, selector})
		}
	}
	for _, s := range cfg.Schedules {
		for i, need := range s.Needs {
			add(need, s.Source.Spec.Needs[i].Selector)
		}
	}
	for _, need := range cfg.InvalidNeeds() {
		selector, _ := metav1.ParseToLabelSelector(need.Selector) // with none, the stand-in is only a plainer one
		add(need, selector)
	}
}

func (c *cast) addStandIns(cfg *decide.Config) {
	for _, name := range slices.Sorted(maps.Keys(c.teams)) {
		if _, known := c.namespaces[name]; !known {
			c.namespaces[name] = target.Namespace{Name: name}
		}
		for _, s := range cfg.Reaching(name) {
			c.addStandIn(cfg, s, c.namespaces[name], wish{})
			for _, need := range c.teams[name] {
				c.addStandIn(cfg, s, c.namespaces[name], need)
			}
		}
	}
	// A cluster schedule's needs hold while its workloads anywhere are awake.
	for _, s := range cfg.Schedules {
		if s.Source.IsLocal() || len(s.Needs) == 0 {
			continue
		}
		workloads, _ := selection(s)
		for _, pattern := range workloads.Namespaces {
			name := instanceOf(pattern, fmt.Sprint(len(c.namespaces)))
			if _, known := c.namespaces[name]; !known {
				c.namespaces[name] = target.Namespace{Name: name, Labels: satisfying(workloads.NamespaceSelector)}
			}
			c.addStandIn(cfg, s, c.namespaces[name], wish{})
		}
	}
}

// addStandIn adds the plainest workload that both the schedule and the need take.
func (c *cast) addStandIn(cfg *decide.Config, s *decide.Schedule, namespace target.Namespace, need wish) {
	workloads, _ := selection(s)
	takes := func(w *sleeprule.Object) bool {
		return s.Workloads.Matches(&w.Object, namespace) && (need.Need == nil || need.Matches(w.Labels))
	}
	// Another stand-in will do only if it has no more labels, or what a selector leaves out would have none.
	set := labels.Merge(satisfying(workloads.Selector), satisfying(need.selector))
	if slices.ContainsFunc(c.in[namespace.Name], func(w *sleeprule.Object) bool {
		return takes(w) &&
			(c.standsFor[w] == "" || labels.Equals(w.Labels, set) && (target.Globs(workloads.Names).Match("*") == strings.HasPrefix(w.Name, "*")))
	}) {
		return
	}
	rule := slices.IndexFunc(cfg.Limits.Rules, func(r *sleeprule.Rule) bool { return !r.Follows && s.Workloads.Kinds.Match(r.Kind) })
	if rule < 0 {
		return
	}
	w := &sleeprule.Object{Rule: cfg.Limits.Rules[rule]}
	w.Ref = target.Ref{Kind: w.Rule.Kind, Namespace: namespace.Name, Name: instanceOf(workloads.Names[0], fmt.Sprint(len(c.Workloads)))}
	if w.Labels = set; !takes(w) {
		return
	}
	own := cmp.Or(s.Source.Spec.Workloads, &v1alpha1.Workloads{})
	c.standsFor[w] = phrase(cmp.Or(strings.Join(own.Kinds, ", "), "workloads"),
		clause("named", strings.Join(own.Names, ", ")), clause("labelled", set.String()))
	c.Workloads, c.in[namespace.Name] = append(c.Workloads, w), append(c.in[namespace.Name], w)
}

// settle returns the config with the stand-ins' namespaces, since nothing sleeps in one that is unknown.
func (c *cast) settle(cfg *decide.Config) *decide.Config {
	if len(c.namespaces) == 0 {
		return cfg
	}
	in, all := cfg.Inputs, maps.Clone(c.namespaces)
	for _, namespace := range in.Namespaces {
		all[namespace.Name] = namespace
	}
	in.Namespaces = slices.Collect(maps.Values(all))
	return cfg.Next(in)
}

var characterClass = regexp.MustCompile(`\[([^^\]])[^\]]*\]`)

// instanceOf returns a name that a glob matches. With a * in it, it is no real object's, and the mark keeps it apart from others.
func instanceOf(glob, mark string) string {
	return strings.Replace(characterClass.ReplaceAllString(glob, "$1"), "*", "*"+mark, 1)
}

// satisfying returns the fewest labels that a selector asks for.
func satisfying(selector *metav1.LabelSelector) labels.Set {
	set := labels.Set{}
	for _, r := range requirements(selector) {
		switch r.Operator() {
		case selectionops.Equals, selectionops.In:
			set[r.Key()] = slices.Min(r.ValuesUnsorted())
		case selectionops.Exists:
			set[r.Key()] = cmp.Or(set[r.Key()], "any")
		}
	}
	return set
}
