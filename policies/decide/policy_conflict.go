package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// clipHorizon is how far ahead requireAwake is compared with a schedule. Eight
// days hold every weekly overlap, so that the warning does not come and go.
const clipHorizon = 8 * 24 * time.Hour

// PolicyConflict is something that a schedule asks for and does not get.
type PolicyConflict struct {
	// Policy names the one that refuses it. It is empty where no policy allows it, or a protection refuses it.
	Policy string
	// Path is the schedule's field.
	Path    *field.Path
	Message string
	// Reason is set for a warning that cuts nothing short.
	Reason string
}

// PolicyConflicts lists where policies and protections cut a schedule short.
func (c *Config) PolicyConflicts(s *Schedule, now time.Time) []PolicyConflict {
	spec, at := &s.Source.Spec, field.NewPath("spec")
	if spec.Disabled {
		return nil
	}
	if why := c.Ignored(s); why != "" {
		return []PolicyConflict{{Path: field.NewPath("metadata", "namespace"), Message: "it counts for nothing: " + why}}
	}
	var conflicts []PolicyConflict
	for _, need := range s.Needs {
		if !c.Allows(need) {
			conflicts = append(conflicts, PolicyConflict{Path: need.Path, Message: "its need of " + need.String() +
				" counts for nothing: no policy has that namespace in localSchedules.mayNeed"})
		}
	}
	for _, policy := range c.Policies {
		conflicts = append(conflicts, c.policyClips(s, policy, now)...)
	}
	if spec.Workloads != nil {
		conflicts = append(conflicts, c.selectedKinds(spec.Workloads.Kinds, at.Child("workloads", "kinds"))...)
		for i, name := range spec.Workloads.Namespaces {
			if name == "kube-system" || name == c.Inputs.SystemNamespace {
				conflicts = append(conflicts, PolicyConflict{
					Path: at.Child("workloads", "namespaces").Index(i), Message: "namespace " + name + " never sleeps",
				})
			}
		}
	}
	conflicts = append(conflicts, c.onDemandClips(s, at)...)
	for i, step := range spec.WakeOrder {
		conflicts = append(conflicts, c.unknownKinds(step.Kinds, at.Child("wakeOrder").Index(i).Child("kinds"))...)
	}
	for _, override := range c.namingSchedules {
		if source := override.Source; source.Spec.Schedule == s.Name && c.misplaced(override) && now.Before(override.Until) {
			conflicts = append(conflicts, PolicyConflict{
				Path: at, Message: fmt.Sprintf("override %s/%s counts for nothing: only one in namespace %s may name a schedule",
					source.Namespace, source.Name, c.Inputs.SystemNamespace),
			})
		}
	}
	for i, hook := range spec.Hooks {
		if host := hooks.RefusedHost(c.Limits.HookHosts, hook); host != "" {
			conflicts = append(conflicts, PolicyConflict{
				Path:    at.Child("hooks").Index(i).Child("url"),
				Message: fmt.Sprintf("hook %s is not called: no policy has %s in hookHosts", hook.Name, host),
			})
		} else if hook.URLSecret != "" && len(c.Limits.HookHosts) == 0 {
			conflicts = append(conflicts, PolicyConflict{
				Path: at.Child("hooks").Index(i).Child("urlSecret"), Message: "hook " + hook.Name + " is not called: no policy has hookHosts",
			})
		}
	}
	return conflicts
}

func (c *Config) policyClips(s *Schedule, policy *Policy, now time.Time) []PolicyConflict {
	at := field.NewPath("spec")
	var conflicts []PolicyConflict
	add := func(path *field.Path, format string, args ...any) {
		conflicts = append(conflicts, PolicyConflict{Policy: policy.Name, Path: path, Message: fmt.Sprintf(format, args...)})
	}
	if shared := c.reached(s, policy.namespaces); len(shared) > 0 {
		add(at.Child("workloads", "namespaces"), "policy %s protects the namespaces %s, so they never sleep",
			policy.Name, strings.Join(shared, ", "))
	}
	pools := target.Globs{}
	for _, pool := range s.Source.Spec.NodePools {
		pools = append(pools, pool.Name)
	}
	if s.WholeCluster {
		pools = target.Globs{"*"}
	}
	if shared := overlap(policy.nodePools, pools); len(shared) > 0 {
		add(at.Child("nodePools"), "policy %s protects the node pools %s, so they never sleep", policy.Name, strings.Join(shared, ", "))
	}
	if shared := policy.protectedDatabases(s); len(shared) > 0 {
		add(at.Child("databases"), "policy %s protects the databases %s, so they never sleep", policy.Name, strings.Join(shared, ", "))
	}
	for _, required := range policy.requireAwake {
		held := "its targets"
		if len(required.namespaces) > 0 {
			held = strings.Join(c.reached(s, required.namespaces), ", ")
		}
		if held != "" && len(s.Asleep(now, now.Add(clipHorizon)).Intersect(required.calendar.Spans(now, now.Add(clipHorizon)))) > 0 {
			add(at.Child("windows"), "%s keeps %s awake for part of the sleep", required.message, held)
		}
	}
	return conflicts
}

// Required returns when requireAwake holds at least some of a schedule's targets awake.
func (c *Config) Required(s *Schedule, from, until time.Time) window.Spans {
	var spans []window.Span
	for _, policy := range c.Policies {
		for _, required := range policy.requireAwake {
			if len(required.namespaces) == 0 || len(c.reached(s, required.namespaces)) > 0 {
				spans = append(spans, required.calendar.Spans(from, until)...)
			}
		}
	}
	return window.Merge(spans...)
}

// reached returns the globs that share a namespace with the schedule, by its own globs or by a known Namespace.
func (c *Config) reached(s *Schedule, globs target.Globs) []string {
	if own := s.Namespace(); s.Workloads == nil || own != "" && !globs.Match(own) {
		return nil
	} else if own != "" {
		return []string{own} // a team is not told of others' namespaces
	}
	return slices.DeleteFunc(slices.Clone(globs), func(glob string) bool {
		one := target.Globs{glob}
		return len(overlap(one, s.Workloads.Namespaces)) == 0 && !slices.ContainsFunc(c.Inputs.Namespaces, func(namespace target.Namespace) bool {
			return one.Match(namespace.Name) && s.Workloads.InNamespace(namespace)
		})
	})
}

// overlap returns the globs that match one of the others, or that one of the others matches.
func overlap(globs, others target.Globs) []string {
	return slices.DeleteFunc(slices.Clone(globs), func(glob string) bool {
		return !others.Match(glob) && !slices.ContainsFunc(others, target.Globs{glob}.Match)
	})
}

func (c *Config) unknownKinds(kinds []string, at *field.Path) []PolicyConflict {
	var conflicts []PolicyConflict
	for i, entry := range kinds {
		if slices.ContainsFunc(slices.Concat(c.Limits.Rules, sleeprule.Optional()), func(rule *sleeprule.Rule) bool {
			return target.Kinds{entry}.Match(rule.Kind)
		}) {
			continue
		}
		conflicts = append(conflicts, PolicyConflict{Path: at.Index(i), Message: c.noRule(entry)})
	}
	return conflicts
}

// noRule says why an entry of kinds selects nothing, and what to do about it.
func (c *Config) noRule(entry string) string {
	message := "there is no rule for the kind " + entry
	if strings.EqualFold(entry, target.Service.Kind) {
		return message + ": to release load balancers, write " + target.LoadBalancers
	}
	if refusal, refused := sleeprule.Refused(target.Kinds{entry}); refused {
		return message + ": " + refusal.String()
	}
	known := []string{target.LoadBalancers}
	for _, rule := range slices.Concat(c.Limits.Rules, sleeprule.Optional()) {
		if rule.Kind != target.Service || !rule.Optional {
			known = append(known, rule.Kind.Kind, rule.Kind.String())
		}
	}
	return message + cmp.Or(text.Suggest(entry, known), ": add one to a policy's kinds")
}
