package decide

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Policy is a TurndownPolicy, compiled.
type Policy struct {
	Name   string
	Source *v1alpha1.TurndownPolicy

	namespaces, nodePools target.Globs
	databases             target.Globs
	requireAwake          []*requirement
	maxOverride           time.Duration
	rules                 []*sleeprule.Rule
	protects              string
	errs                  field.ErrorList
}

type requirement struct {
	awakeWindow
	// namespaces is empty for a requirement on the whole cluster.
	namespaces target.Globs
}

// CompilePolicy validates a policy. Even with errors it returns the valid
// parts, so that a typo in one does not lift the others.
func CompilePolicy(source *v1alpha1.TurndownPolicy) (*Policy, field.ErrorList) {
	spec, at, v := &source.Spec, field.NewPath("spec"), &validator{}
	p := &Policy{Name: source.Name, Source: source, protects: "policy " + source.Name + " protects it"}
	if spec.Protect != nil {
		p.namespaces, p.nodePools = spec.Protect.Namespaces, spec.Protect.NodePools
		v.add(target.ValidateNamespaces(p.namespaces, at.Child("protect", "namespaces")))
		for i, glob := range p.nodePools {
			v.add(target.ValidateGlob(glob, at.Child("protect", "nodePools").Index(i)))
		}
		p.compileDatabases(v, at.Child("protect", "databases"), spec.Protect.Databases)
	}
	if v.atMost(at.Child("requireAwake"), len(spec.RequireAwake), maxWindows) {
		for i, entry := range spec.RequireAwake {
			p.compileRequirement(v, at.Child("requireAwake").Index(i), entry)
		}
	}
	if p.maxOverride = v.duration(at.Child("maxOverride"), spec.MaxOverride, -1); p.maxOverride == 0 {
		v.check(at.Child("maxOverride"), spec.MaxOverride, errors.New("must be longer than 0s; leave it out for no limit"))
	}
	for i, entry := range spec.Kinds {
		rule, errs := sleeprule.CompileRule(entry, at.Child("kinds").Index(i))
		if sleeprule.Find(p.rules, rule.Kind) != nil {
			errs = append(errs, field.Duplicate(at.Child("kinds").Index(i).Child("kind"), entry.Kind))
		}
		if v.add(errs); len(errs) == 0 {
			p.rules = append(p.rules, rule)
		}
	}
	if local := spec.LocalSchedules; local != nil {
		v.add(target.ValidateNamespaces(local.Namespaces, at.Child("localSchedules", "namespaces")))
		v.add(target.ValidateNamespaces(local.MayNeed, at.Child("localSchedules", "mayNeed")))
	}
	if spec.TeamLabel != "" && len(validation.IsQualifiedName(spec.TeamLabel)) > 0 {
		v.check(at.Child("teamLabel"), spec.TeamLabel, errors.New("not the key of a label, such as team or example.com/team"))
	}
	validatePrometheusURL(v, at.Child("prometheusURL"), spec.PrometheusURL)
	v.add(hooks.ValidateHosts(spec.HookHosts, at.Child("hookHosts")))
	if spec.Prices != nil {
		validatePrices(v, at.Child("prices"), spec.Prices)
	}
	p.errs = v.errs
	return p, v.errs
}

func (p *Policy) compileRequirement(v *validator, at *field.Path, entry v1alpha1.RequireAwake) {
	v.add(target.ValidateNamespaces(entry.Namespaces, at.Child("namespaces")))
	if source := v.between(at, entry.From, entry.Until, v.zone(at.Child("timeZone"), entry.TimeZone)); source != nil {
		required := &requirement{namespaces: entry.Namespaces}
		required.holder = holder{v1alpha1.PolicyKind, p.Source}
		required.calendar.Open, required.message = []window.Source{source}, because("requireAwake in policy "+p.Name, entry.Reason)
		p.requireAwake = append(p.requireAwake, required)
	}
}

func (p *Policy) protect(selecting []*Schedule) Verdict {
	return Verdict{Reason: ReasonPolicy, Message: p.protects, Selecting: selecting, holder: holder{v1alpha1.PolicyKind, p.Source}}
}

var decimal = regexp.MustCompile(`^(\d{1,12}(\.\d*)?|\.\d+)$`)

func validatePrices(v *validator, at *field.Path, prices *v1alpha1.Prices) {
	check := func(at *field.Path, price string) {
		if !decimal.MatchString(price) {
			v.check(at, price, errors.New(`not a decimal number with a point, such as "0.031"`))
		}
	}
	check(at.Child("cpuHour"), cmp.Or(prices.CPUHour, "0"))
	check(at.Child("memoryGiBHour"), cmp.Or(prices.MemoryGiBHour, "0"))
	for _, instanceType := range slices.Sorted(maps.Keys(prices.NodeHour)) {
		check(at.Child("nodeHour").Key(instanceType), prices.NodeHour[instanceType])
	}
	for _, class := range slices.Sorted(maps.Keys(prices.DatabaseHour)) {
		check(at.Child("databaseHour").Key(class), prices.DatabaseHour[class])
	}
}

// Limits are all policies taken together.
type Limits struct {
	// MaxOverride is zero where there is no limit.
	MaxOverride time.Duration
	FluxHold    bool
	HookHosts   []string
	// Prices are those of the first policy, by name, that has any.
	Prices *v1alpha1.Prices
	// Rules are the built-in rules, the policies', and the optional ones that a schedule names. Of two for one kind, the first holds.
	Rules []*sleeprule.Rule
	// TeamLabel is that of the first policy, by name, that has one.
	TeamLabel string
	// PrometheusURL is that of the first policy, by name, that has one.
	PrometheusURL string

	// localNamespaces and mayNeed are nil where no policy gives the list.
	localNamespaces, mayNeed target.Globs
}

// extend adds to a list, for which being absent and being empty differ.
func extend(list target.Globs, more []string) target.Globs {
	if list == nil && more != nil {
		list = target.Globs{}
	}
	return append(list, more...)
}

func combine(policies []*Policy) Limits {
	limits := Limits{FluxHold: true, Rules: slices.Clone(sleeprule.Builtin())}
	for _, policy := range policies {
		spec := &policy.Source.Spec
		if policy.maxOverride > 0 && (limits.MaxOverride == 0 || policy.maxOverride < limits.MaxOverride) {
			limits.MaxOverride = policy.maxOverride
		}
		limits.FluxHold = limits.FluxHold && (spec.FluxHold == nil || *spec.FluxHold)
		limits.HookHosts = append(limits.HookHosts, spec.HookHosts...)
		limits.Prices = cmp.Or(limits.Prices, spec.Prices)
		limits.PrometheusURL = cmp.Or(limits.PrometheusURL, spec.PrometheusURL)
		limits.TeamLabel = cmp.Or(limits.TeamLabel, spec.TeamLabel)
		if local := spec.LocalSchedules; local != nil {
			limits.localNamespaces, limits.mayNeed = extend(limits.localNamespaces, local.Namespaces), extend(limits.mayNeed, local.MayNeed)
		}
		for _, rule := range policy.rules {
			if sleeprule.Find(limits.Rules, rule.Kind) == nil {
				limits.Rules = append(limits.Rules, rule)
			}
		}
	}
	return limits
}
