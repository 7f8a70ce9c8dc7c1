package decide

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// addOptionalRules puts in force the optional rules that a schedule names, and that no policy replaces.
func (c *Config) addOptionalRules() {
	given := c.Limits.Rules
	for _, rule := range sleeprule.Optional() {
		if sleeprule.Find(given, rule.Kind) != nil {
			continue
		}
		// A plain name that means a policy's kind must not come to mean this one too.
		if slices.ContainsFunc(given, func(other *sleeprule.Rule) bool { return strings.EqualFold(other.Kind.Kind, rule.Kind.Kind) }) {
			rule = rule.Dormant()
		}
		if slices.ContainsFunc(c.Schedules, func(s *Schedule) bool {
			return s.Workloads != nil && s.Workloads.Kinds.Select(rule.Kind, rule.FullNameOnly)
		}) {
			c.Limits.Rules = append(c.Limits.Rules, rule)
		}
	}
}

// selectedKinds warns of the entries of workloads.kinds that select nothing, and of what a load balancer's sleep costs.
func (c *Config) selectedKinds(kinds []string, at *field.Path) []PolicyConflict {
	var conflicts []PolicyConflict
	for i, entry := range kinds {
		one := target.Kinds{entry}
		selects := slices.ContainsFunc(c.Limits.Rules, func(rule *sleeprule.Rule) bool { return one.Select(rule.Kind, rule.FullNameOnly) })
		switch balancers := strings.EqualFold(entry, target.LoadBalancers); {
		case balancers && selects:
			conflicts = append(conflicts,
				PolicyConflict{Path: at.Index(
					i), Reason: "AddressMayChange", Message: "its load balancers are deleted for each sleep, and each may come back at " +
					"another address: reserve the address, or let DNS records and allow-lists follow it"})
		case balancers:
			conflicts = append(conflicts, PolicyConflict{
				Path: at.Index(i), Message: "it releases no load balancer, as a policy has its own rule for Service",
			})
		case !selects:
			conflicts = append(conflicts, PolicyConflict{Path: at.Index(i), Message: c.noRule(entry)})
		}
	}
	return conflicts
}
