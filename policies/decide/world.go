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
	Schedules  []*v1alpha1.TurndownSchedule
	Policies   []*v1alpha1.TurndownPolicy
	Overrides  []*v1alpha1.TurndownOverride
	Namespaces []target.Namespace
	Backends   []target.Backend

	// SystemNamespace holds the controller's records and the overrides of whole schedules.
	SystemNamespace string
	// PodNamespace is where the controller runs, if that is elsewhere.
	PodNamespace string
	// Unknown says which input could not be read, if any.
	Unknown string
}

// World is the inputs, compiled. It is safe for concurrent use.
type World struct {
	// Schedules are the valid ones, disabled or not, by name.
	Schedules []*Schedule
	// Invalid has the errors of the other schedules, by name.
	Invalid   map[string]field.ErrorList
	Policies  []*Policy
	Overrides []*Override
	Limits    Limits
	// Blocked says why no sleep may start, if none may.
	Blocked string
	// Inputs are what the world was made from.
	Inputs Inputs

	byName            map[string]*Schedule
	sources           map[string]*v1alpha1.TurndownSchedule
	protections       target.Protections
	namespaces        map[string]target.Namespace
	namespaceOverride map[string][]*Override
	scheduleOverride  map[string][]*Override
	// scopes holds a *scope for each namespace that has been asked about.
	scopes sync.Map
}

// scope is what applies to one namespace, so that a verdict costs the same under any number of schedules.
type scope struct {
	namespace target.Namespace
	known     bool
	schedules []*Schedule
	// barred are the schedules that match a platform namespace without spelling it out.
	barred       []*Schedule
	protectedBy  *Policy
	requirements []*requirement
}

// NewWorld compiles the inputs.
func NewWorld(in Inputs) *World { return (&World{}).Next(in) }

// Next compiles new inputs, reusing the schedules that have not changed.
func (w *World) Next(in Inputs) *World {
	next := &World{
		Inputs: in, Blocked: in.Unknown, sources: map[string]*v1alpha1.TurndownSchedule{},
		Invalid: map[string]field.ErrorList{}, byName: map[string]*Schedule{}, namespaces: map[string]target.Namespace{},
		namespaceOverride: map[string][]*Override{}, scheduleOverride: map[string][]*Override{},
		protections: target.Protections{ControllerNamespaces: []string{in.SystemNamespace, in.PodNamespace}, Backends: in.Backends},
	}
	for _, namespace := range in.Namespaces {
		next.namespaces[namespace.Name] = namespace
	}
	for _, source := range in.Schedules {
		var unchanged *Schedule
		if w.Has(source) {
			unchanged = w.byName[source.Name]
		}
		next.addSchedule(source, unchanged)
	}
	slices.SortFunc(next.Schedules, func(a, b *Schedule) int { return cmp.Compare(a.Name, b.Name) })
	next.addPolicies(in.Policies)
	next.addOverrides(in.Overrides)
	return next
}

func (w *World) addSchedule(source *v1alpha1.TurndownSchedule, schedule *Schedule) {
	if source.DeletionTimestamp != nil {
		return
	}
	w.sources[source.Name] = source
	if schedule == nil {
		var errs field.ErrorList
		if schedule, errs = CompileSchedule(source); schedule == nil {
			w.Invalid[source.Name] = errs
			return
		}
	}
	w.Schedules, w.byName[source.Name] = append(w.Schedules, schedule), schedule
}

func (w *World) addPolicies(sources []*v1alpha1.TurndownPolicy) {
	byName := func(a, b *v1alpha1.TurndownPolicy) int { return cmp.Compare(a.Name, b.Name) }
	for _, source := range slices.SortedFunc(slices.Values(sources), byName) {
		policy, errs := CompilePolicy(source)
		if len(errs) > 0 && w.Blocked == "" {
			w.Blocked = "policy " + source.Name + " is invalid: " + errs[0].Error()
		}
		w.Policies = append(w.Policies, policy)
	}
	w.Limits = combine(w.Policies)
}

func (w *World) addOverrides(sources []*v1alpha1.TurndownOverride) {
	for _, source := range sources {
		if override, _ := CompileOverride(source); override != nil && source.DeletionTimestamp == nil {
			override.capAt(w.Limits.MaxOverride)
			w.Overrides = append(w.Overrides, override)
		}
	}
	slices.SortFunc(w.Overrides, newestFirst)
	for _, override := range w.Overrides {
		switch namespace, schedule := override.Source.Namespace, override.Source.Spec.Schedule; {
		case schedule == "":
			w.namespaceOverride[namespace] = append(w.namespaceOverride[namespace], override)
		case !w.misplaced(override):
			w.scheduleOverride[schedule] = append(w.scheduleOverride[schedule], override)
		}
	}
}

// Has reports whether the world was made from this very generation of a stored schedule.
func (w *World) Has(schedule *v1alpha1.TurndownSchedule) bool {
	source := w.sources[schedule.Name]
	return source != nil && source.UID != "" && source.UID == schedule.UID && source.Generation == schedule.Generation
}

// Named returns the valid schedule of that name, or nil.
func (w *World) Named(name string) *Schedule { return w.byName[name] }

// Terminating reports whether a namespace is being deleted.
func (w *World) Terminating(namespace string) bool { return w.namespaces[namespace].Terminating }

// Reaching lists the enabled schedules that reach into a namespace.
func (w *World) Reaching(namespace string) []*Schedule { return w.scope(namespace).schedules }

func (w *World) scope(name string) *scope {
	if cached, ok := w.scopes.Load(name); ok {
		return cached.(*scope)
	}
	s := &scope{}
	s.namespace, s.known = w.namespaces[name]
	s.namespace.Name = name
	platform := target.IsPlatform(name)
	for _, schedule := range w.Schedules {
		switch {
		case schedule.Source.Spec.Disabled || schedule.Workloads == nil || !schedule.Workloads.InNamespace(s.namespace):
		case platform && !schedule.Workloads.Spells(name):
			s.barred = append(s.barred, schedule)
		default:
			s.schedules = append(s.schedules, schedule)
		}
	}
	for _, policy := range w.Policies {
		if s.protectedBy == nil && policy.namespaces.Match(name) {
			s.protectedBy = policy
		}
		for _, required := range policy.requireAwake {
			if len(required.namespaces) == 0 || required.namespaces.Match(name) {
				s.requirements = append(s.requirements, required)
			}
		}
	}
	w.scopes.Store(name, s)
	return s
}

// NextEdge returns the first time after now at which any verdict can change by the clock alone, or zero.
func (w *World) NextEdge(now time.Time) time.Time {
	var next time.Time
	for _, schedule := range w.Schedules {
		next = window.Soonest(next, schedule.calendar.At(now).Until)
		for _, keep := range schedule.keepAwake {
			next = window.Soonest(next, keep.calendar.At(now).Until)
		}
	}
	for _, policy := range w.Policies {
		for _, required := range policy.requireAwake {
			next = window.Soonest(next, required.calendar.At(now).Until)
		}
	}
	for _, override := range w.ActiveOverrides(now) {
		next = window.Soonest(next, override.Until)
	}
	return next
}
