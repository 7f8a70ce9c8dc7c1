package decide

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Inputs are all that verdicts depend on, besides the clock and the object itself.
type Inputs struct {
	// Schedules has the local ones too, as their AsSchedule gives them.
	Schedules  []*v1alpha1.TurndownSchedule
	Policies   []*v1alpha1.TurndownPolicy
	Overrides  []*v1alpha1.TurndownOverride
	Namespaces []target.Namespace
	Backends   []target.Backend
	// NeededElsewhere stands in for the other namespaces, in inputs that come from a summary.
	NeededElsewhere []v1alpha1.NeededSpan
	// OnDemandElsewhere likewise stands in for the other schedules that have onDemand.
	OnDemandElsewhere bool
	// Use goes by namespace. One that has no entry has never been used.
	Use map[string]Use

	// SystemNamespace holds the controller's records and the overrides of whole schedules.
	SystemNamespace string
	// PodNamespace is where the controller runs, if that is elsewhere.
	PodNamespace string
	// Unknown says which input could not be read, if any.
	Unknown string
	// Blocked says why no sleep may start although every input was read, as when the CRDs are older than the controller.
	Blocked string
}

// OwnNamespaces are those that turndown itself runs in.
func (in Inputs) OwnNamespaces() []string {
	return []string{in.SystemNamespace, in.PodNamespace, v1alpha1.WakerNamespace, v1alpha1.ObserverNamespace}
}

// Config is the inputs, compiled. It is safe for concurrent use.
type Config struct {
	// Schedules are the valid ones, whether or not they are in force, by name.
	Schedules []*Schedule
	// Invalid has the errors of the other schedules, by name.
	Invalid   map[string]field.ErrorList
	Policies  []*Policy
	Overrides []*Override
	// Refused has the overrides that are past the limits. Overrides has stand-ins for those that are Awake.
	Refused map[*v1alpha1.TurndownOverride]*field.Error
	Limits  Limits
	// Blocked says why no sleep may start, if none may.
	Blocked string
	// Inputs are what the config was made from.
	Inputs Inputs
	// DryRun is the config in which the dry runs are real. It is nil if there is none.
	DryRun *Config

	// clusterSchedules and localSchedules, which go by namespace, are those in force. standIns take the place of invalid local ones.
	clusterSchedules         []*Schedule
	localSchedules, standIns map[string][]*Schedule
	hasNeeds, hasOnDemand    bool
	withDryRuns              bool
	// clusterScope is what applies to pools, and to a cluster schedule as a whole.
	clusterScope scope

	byName map[string]*Schedule
	// failures has the errors of the schedules that did not compile, so that the next config need not try again.
	failures          map[string]field.ErrorList
	sources           map[string]*v1alpha1.TurndownSchedule
	protections       target.Protections
	namespaces        map[string]target.Namespace
	namespaceOverride map[string][]*Override
	scheduleOverride  map[string][]*Override
	// namingSchedules are the overrides that name a schedule, misplaced or not.
	namingSchedules []*Override
	clusterKey      *clusterKey
	// scopes holds a *scope for each namespace that has been asked about.
	scopes sync.Map
}

// scope is what applies to one namespace, so that a verdict costs the same under any number of schedules.
type scope struct {
	namespace target.Namespace
	known     bool
	use       Use
	// schedules are those that reach into it, the cluster's first.
	schedules []*Schedule
	hasLocal  bool
	// load is about how many things its team has given a verdict to look at.
	load       int
	selections selections
	// refusesLocal says why local schedules do not count here. Where they do, invalid has the stand-ins.
	refusesLocal string
	invalid      []*Schedule
	// barred are the schedules that match a platform namespace without spelling it out.
	barred       []*Schedule
	protectedBy  *Policy
	requirements []*requirement
}

// NewConfig compiles the inputs.
func NewConfig(in Inputs) *Config { return (&Config{}).Next(in) }

// Next compiles new inputs, reusing all that has not changed.
func (c *Config) Next(in Inputs) *Config {
	next := c.next(in, false)
	next.inherit(c)
	if slices.ContainsFunc(next.Schedules, func(s *Schedule) bool { return s.Source.Spec.DryRun && !s.Source.Spec.Disabled }) {
		next.DryRun = next.next(in, true)
		next.DryRun.inherit(c.DryRun)
	}
	return next
}

func (c *Config) next(in Inputs, withDryRuns bool) *Config {
	next := &Config{
		Inputs: in, Blocked: cmp.Or(in.Unknown, in.Blocked), withDryRuns: withDryRuns, clusterKey: &clusterKey{},
		Invalid: map[string]field.ErrorList{}, failures: map[string]field.ErrorList{},
		sources: make(map[string]*v1alpha1.TurndownSchedule, len(in.Schedules)), byName: make(map[string]*Schedule, len(in.Schedules)),
		namespaces:     make(map[string]target.Namespace, len(in.Namespaces)),
		localSchedules: map[string][]*Schedule{}, standIns: map[string][]*Schedule{},
		namespaceOverride: map[string][]*Override{}, scheduleOverride: map[string][]*Override{},
		protections: target.Protections{ControllerNamespaces: in.OwnNamespaces(), Backends: in.Backends},
	}
	for _, namespace := range in.Namespaces {
		next.namespaces[namespace.Name] = namespace
	}
	locals, invalid := next.compileLocals(in.Schedules, c), map[string][]*v1alpha1.TurndownSchedule{}
	for _, named := range byID(in.Schedules) {
		source := named.source
		next.sources[named.id] = source
		result, isLocal := locals[source]
		if !isLocal {
			result = next.compile(source, c)
		}
		inForce := !source.Spec.Disabled && (withDryRuns || !source.Spec.DryRun)
		next.addSchedule(source, result.schedule, result.errs, inForce)
		if isLocal && inForce && result.schedule == nil {
			invalid[source.Namespace] = append(invalid[source.Namespace], source)
		}
	}
	for namespace, sources := range invalid {
		next.standIns[namespace] = next.standInsFor(sources)
	}
	next.protections.OnDemand = next.hasOnDemand || in.OnDemandElsewhere
	next.addPolicies(in.Policies, c)
	next.addOverrides(in.Overrides, c)
	return next
}

type namedSource struct {
	id     string
	source *v1alpha1.TurndownSchedule
}

// byID sorts the schedules that are not being deleted. It builds each ID once, and not for each comparison.
func byID(sources []*v1alpha1.TurndownSchedule) []namedSource {
	named := make([]namedSource, 0, len(sources))
	for _, source := range sources {
		if source.DeletionTimestamp == nil {
			named = append(named, namedSource{source.ID(), source})
		}
	}
	slices.SortFunc(named, func(a, b namedSource) int { return cmp.Compare(a.id, b.id) })
	return named
}

func (c *Config) compile(source *v1alpha1.TurndownSchedule, old *Config) compiled {
	id := source.ID()
	same := old.sources[id] == source || old.Has(source)
	result := compiled{old.byName[id], old.failures[id]}
	if !same || result.errs == nil && (result.schedule == nil || result.schedule.Source.Status.WakeAhead != source.Status.WakeAhead) {
		result.schedule, result.errs = CompileSchedule(source)
	}
	if result.errs != nil {
		c.failures[id] = result.errs
	}
	return result
}

func (c *Config) addSchedule(source *v1alpha1.TurndownSchedule, schedule *Schedule, errs field.ErrorList, inForce bool) {
	if schedule == nil {
		c.Invalid[source.ID()] = errs
	} else {
		c.Schedules, c.byName[schedule.Name] = append(c.Schedules, schedule), schedule
	}
	switch namespace := source.Namespace; {
	case !inForce:
		return
	case source.IsLocal() && schedule != nil:
		c.localSchedules[namespace] = append(c.localSchedules[namespace], schedule)
	case schedule != nil:
		c.clusterSchedules = append(c.clusterSchedules, schedule)
	}
	c.hasNeeds = c.hasNeeds || len(source.Spec.Needs) > 0
	c.hasOnDemand = c.hasOnDemand || schedule != nil && schedule.OnDemand != nil
}

// of returns the config in which a schedule is in force.
func (c *Config) of(s *Schedule) *Config {
	if s.Source.Spec.DryRun && c.DryRun != nil {
		return c.DryRun
	}
	return c
}

func (c *Config) addPolicies(sources []*v1alpha1.TurndownPolicy, old *Config) {
	byName := func(a, b *v1alpha1.TurndownPolicy) int { return cmp.Compare(a.Name, b.Name) }
	for _, source := range slices.SortedFunc(slices.Values(sources), byName) {
		var policy *Policy
		if known := slices.IndexFunc(old.Policies, func(p *Policy) bool { return p.Source == source }); known >= 0 {
			policy = old.Policies[known]
		} else {
			policy, _ = CompilePolicy(source)
		}
		if len(policy.errs) > 0 && c.Blocked == "" {
			c.Blocked = "policy " + source.Name + " is invalid: " + policy.errs[0].Error()
		}
		c.Policies = append(c.Policies, policy)
		for _, required := range policy.requireAwake {
			if len(required.namespaces) == 0 {
				c.clusterScope.requirements = append(c.clusterScope.requirements, required)
			}
		}
	}
	c.Limits = combine(c.Policies)
	c.addOptionalRules()
}

func (c *Config) addOverrides(sources []*v1alpha1.TurndownOverride, old *Config) {
	known := make(map[*v1alpha1.TurndownOverride]*Override, len(old.Overrides))
	for _, override := range old.Overrides {
		known[override.Source] = override
	}
	c.Refused = RefusedOverrides(sources, c.Inputs.SystemNamespace)
	c.Overrides = c.overrideStandIns(sources)
	for _, source := range sources {
		if c.Refused[source] != nil {
			continue
		}
		if known[source] != nil && old.Limits.MaxOverride == c.Limits.MaxOverride {
			c.Overrides = append(c.Overrides, known[source])
		} else if override, _ := CompileOverride(source); override != nil && source.DeletionTimestamp == nil {
			override.capAt(c.Limits.MaxOverride)
			c.Overrides = append(c.Overrides, override)
		}
	}
	slices.SortFunc(c.Overrides, newestFirst)
	for _, override := range c.Overrides {
		if override.Source.Spec.Schedule != "" {
			c.namingSchedules = append(c.namingSchedules, override)
		}
		switch namespace, schedule := override.Source.Namespace, override.Source.Spec.Schedule; {
		case schedule == "" && namespace != "": // a pool is in no namespace
			c.namespaceOverride[namespace] = append(c.namespaceOverride[namespace], override)
		case !c.misplaced(override):
			c.scheduleOverride[schedule] = append(c.scheduleOverride[schedule], override)
		}
	}
}

// Has reports whether the config was made from this very generation of a stored schedule.
func (c *Config) Has(schedule *v1alpha1.TurndownSchedule) bool {
	source := c.sources[schedule.ID()]
	return source != nil && source.UID != "" && source.UID == schedule.UID && source.Generation == schedule.Generation
}

// Named returns the valid schedule of that name, or nil.
func (c *Config) Named(name string) *Schedule { return c.byName[name] }

// Terminating reports whether a namespace is being deleted.
func (c *Config) Terminating(namespace string) bool { return c.namespaces[namespace].Terminating }

// Team returns the value of the policies' teamLabel on a namespace, or nothing.
func (c *Config) Team(namespace string) string {
	return c.namespaces[namespace].Labels[c.Limits.TeamLabel]
}

// Reaching lists the schedules in force that reach into a namespace.
func (c *Config) Reaching(namespace string) []*Schedule { return c.scope(namespace).schedules }

func (c *Config) scope(name string) *scope {
	if cached, ok := c.scopes.Load(name); ok {
		return cached.(*scope)
	}
	s := &scope{use: c.Inputs.Use[name]}
	s.namespace, s.known = c.namespaces[name]
	s.namespace.Name = name
	platform := target.IsPlatform(name)
	for _, schedule := range c.clusterSchedules {
		switch {
		case schedule.Workloads == nil || !schedule.Workloads.InNamespace(s.namespace):
		case platform && !schedule.Workloads.Spells(name):
			s.barred = append(s.barred, schedule)
		default:
			s.schedules = append(s.schedules, schedule)
		}
	}
	if s.refusesLocal = c.refusesLocal(s.namespace, s.schedules); s.refusesLocal == "" {
		s.schedules, s.invalid = append(s.schedules, c.localSchedules[name]...), c.standIns[name]
		s.hasLocal = len(c.localSchedules[name]) > 0
	}
	for _, schedule := range s.schedules {
		s.load += schedule.load
	}
	for _, override := range c.namespaceOverride[name] {
		s.load += override.load
	}
	for _, policy := range c.Policies {
		if s.protectedBy == nil && policy.namespaces.Match(name) {
			s.protectedBy = policy
		}
		for _, required := range policy.requireAwake {
			if len(required.namespaces) == 0 || required.namespaces.Match(name) {
				s.requirements = append(s.requirements, required)
			}
		}
	}
	c.scopes.Store(name, s)
	return s
}

// NextEdge returns the first time after now at which any verdict can change by the clock alone, or zero.
func (c *Config) NextEdge(now time.Time) time.Time {
	var next time.Time
	for _, schedule := range c.Schedules {
		next = window.Soonest(next, schedule.nextEdge(now))
	}
	for _, policy := range c.Policies {
		for _, required := range policy.requireAwake {
			next = window.Soonest(next, required.calendar.At(now).Until)
		}
	}
	for _, override := range c.ActiveOverrides(now) {
		next = window.Soonest(next, override.Until)
	}
	return window.Soonest(next, c.nextIdle(now))
}
