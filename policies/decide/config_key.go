package decide

import (
	"reflect"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// ConfigKey lets a caller keep what it has worked out from an earlier config. Two
// keys are equal only if their configs give the same answers about what the key is for.
type ConfigKey struct {
	real, dry *scope
	schedule  *Schedule
	whole     *clusterKey
}

// clusterKey stands for what concerns schedules as a whole. It has a size, so that each has an address of its own.
type clusterKey struct{ _ byte }

// NamespaceConfigKey covers the verdicts in a namespace, dry runs included and needs aside.
func (c *Config) NamespaceConfigKey(name string) ConfigKey {
	configKey := ConfigKey{real: c.scope(name)}
	if c.DryRun != nil {
		configKey.dry = c.DryRun.scope(name)
	}
	return configKey
}

// ScheduleConfigKey covers the verdicts on a schedule as a whole, and its Clips.
func (c *Config) ScheduleConfigKey(s *Schedule) (configKey ConfigKey) {
	if s.Namespace() != "" {
		configKey = c.NamespaceConfigKey(s.Namespace())
	}
	configKey.schedule, configKey.whole = s, c.clusterKey
	return configKey
}

// inherit takes over from an earlier config the scopes that no change has touched.
func (c *Config) inherit(old *Config) {
	if old == nil || !c.sameEverywhere(old) {
		return
	}
	if slices.Equal(c.namingSchedules, old.namingSchedules) && !c.policiesSeeNewNamespaces(old) {
		c.clusterKey = old.clusterKey
	}
	changed := slices.Concat(c.changedSince(old), old.changedSince(c))
	old.scopes.Range(func(key, value any) bool {
		name, s := key.(string), value.(*scope)
		namespace, known := c.namespaces[name]
		reaches := func(schedule *Schedule) bool {
			return schedule.Workloads != nil && schedule.Workloads.InNamespace(namespace)
		}
		if known && s.known && namespace.Equal(s.namespace) && s.use == c.Inputs.Use[name] &&
			slices.Equal(c.localSchedules[name], old.localSchedules[name]) && slices.Equal(c.standIns[name], old.standIns[name]) &&
			slices.Equal(c.namespaceOverride[name], old.namespaceOverride[name]) && !slices.ContainsFunc(changed, reaches) {
			c.scopes.Store(key, value)
		}
		return true
	})
}

// sameEverywhere compares what has a say in every namespace.
func (c *Config) sameEverywhere(old *Config) bool {
	// What is not named here is compared whole, so a new input is safe before anyone has thought of this.
	shared := func(in Inputs) Inputs {
		in.Schedules, in.Policies, in.Overrides, in.Namespaces, in.Use = nil, nil, nil, nil, nil
		return in
	}
	sameRule := func(a, b *sleeprule.Rule) bool { return a.Kind == b.Kind && a.FullNameOnly == b.FullNameOnly }
	return slices.Equal(c.Policies, old.Policies) && slices.EqualFunc(c.Limits.Rules, old.Limits.Rules, sameRule) &&
		slices.Equal(c.scheduleOverride[v1alpha1.AllSchedules], old.scheduleOverride[v1alpha1.AllSchedules]) &&
		c.hasOnDemand == old.hasOnDemand && reflect.DeepEqual(shared(c.Inputs), shared(old.Inputs))
}

// changedSince lists the schedules whose overrides differ in the other config, and the cluster schedules that it lacks.
func (c *Config) changedSince(other *Config) (changed []*Schedule) {
	for _, schedule := range c.clusterSchedules {
		if other.byName[schedule.Name] != schedule {
			changed = append(changed, schedule)
		}
	}
	for name, overrides := range c.scheduleOverride {
		if schedule := c.byName[name]; schedule != nil && !slices.Equal(overrides, other.scheduleOverride[name]) {
			changed = append(changed, schedule)
		}
	}
	return changed
}

// policiesSeeNewNamespaces reports whether a namespace that a policy protects or requires awake has come, gone or changed.
func (c *Config) policiesSeeNewNamespaces(old *Config) bool {
	var globs target.Globs
	for _, policy := range c.Policies {
		globs = append(globs, policy.namespaces...)
		for _, required := range policy.requireAwake {
			globs = append(globs, required.namespaces...)
		}
	}
	differs := func(in *Config) func(target.Namespace) bool {
		return func(namespace target.Namespace) bool {
			return globs.Match(namespace.Name) && !namespace.Equal(in.namespaces[namespace.Name])
		}
	}
	return len(globs) > 0 && (slices.ContainsFunc(c.Inputs.Namespaces, differs(old)) || slices.ContainsFunc(old.Inputs.Namespaces, differs(c)))
}

// NextEdgeIn is NextEdge for the verdicts of one namespace, dry runs included and needs aside.
func (c *Config) NextEdgeIn(namespace string, now time.Time) (next time.Time) {
	if c.DryRun != nil {
		next = c.DryRun.NextEdgeIn(namespace, now)
	}
	note := func(edge time.Time) {
		if edge.After(now) {
			next = window.Soonest(next, edge)
		}
	}
	scope := c.scope(namespace)
	for _, schedule := range scope.schedules {
		note(schedule.nextEdge(now))
		if schedule.holidays != nil { // a holiday that begins in the night changes only the reason
			note(schedule.holidayCalendar.At(now).Until)
		}
		if schedule.OnDemand != nil {
			note(scope.use.Last.Add(c.IdleAfter(schedule.OnDemand)))
		}
	}
	for _, required := range scope.requirements {
		note(required.calendar.At(now).Until)
	}
	for _, override := range c.overridesIn(namespace) {
		note(override.Until)
	}
	return next
}

func (s *Schedule) nextEdge(now time.Time) time.Time {
	next := s.calendar.At(now).Until
	for _, keep := range s.keepAwake {
		next = window.Soonest(next, keep.calendar.At(now).Until)
	}
	return next
}

// overridesIn lists the overrides that may reach into a namespace, ended or not.
func (c *Config) overridesIn(namespace string) []*Override {
	found := slices.Concat(c.namespaceOverride[namespace], c.scheduleOverride[v1alpha1.AllSchedules])
	for _, schedule := range c.Reaching(namespace) {
		found = append(found, c.scheduleOverride[schedule.Name]...)
	}
	return found
}

// PartialOverrides lists the overrides that tell some of a namespace's workloads from the others.
func (c *Config) PartialOverrides(namespace string) []*Override {
	return slices.DeleteFunc(c.overridesIn(namespace), func(o *Override) bool { return o.Reaches(nil) })
}
