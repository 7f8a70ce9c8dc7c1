package decide

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Reason names the level of precedence that decided a verdict.
type Reason string

// The reasons, highest precedence first.
const (
	ReasonProtected         Reason = "Protected"
	ReasonBackend           Reason = "Backend"
	ReasonVolumes           Reason = "DeletesVolumes"
	ReasonNoWayBack         Reason = "NoWayBack"
	ReasonCannotSleep       Reason = "CannotSleep"
	ReasonPolicy            Reason = "ProtectedByPolicy"
	ReasonBrake             Reason = "Brake"
	ReasonRequireAwake      Reason = "RequireAwake"
	ReasonNamespaceOverride Reason = "NamespaceOverride"
	ReasonScheduleOverride  Reason = "ScheduleOverride"
	ReasonInvalidLocal      Reason = "InvalidLocalSchedule"
	ReasonKeepAwake         Reason = "KeepAwake"
	ReasonNeeded            Reason = "Needed"
	ReasonInUse             Reason = "InUse"
	ReasonNoWaker           Reason = "NoWaker"
	ReasonUseUnknown        Reason = "UseUnknown"
	ReasonIdle              Reason = "Idle"
	ReasonWindow            Reason = "Window"
	ReasonHoliday           Reason = "Holiday"
	ReasonOutsideWindow     Reason = "OutsideWindow"
	ReasonDisabled          Reason = "Disabled"
	ReasonNotSelected       Reason = "NotSelected"
)

// Verdict is what one workload, node pool or schedule should be at one time.
type Verdict struct {
	Asleep bool
	// Blocked, on an Asleep verdict, says why a sleep must not start now. What sleeps already stays asleep.
	Blocked string
	Reason  Reason
	Message string

	// Schedule names the one that gives the size while asleep, and the order of the wake.
	Schedule string
	Size     int32
	// Since is when the deciding state began, and Until when it ends. Zero means never.
	// Another state with the same result may follow: see NextChange.
	Since, Until time.Time

	// Selecting are the enabled schedules that match, even if a protection outranks them.
	Selecting []*Schedule
	// Override is the one that decided, if one did.
	Override *Override
	// NeededBy is set if something that is awake needs the workload, and LocalHours
	// if its team's own schedule wants it awake. Either may be set though another reason decided.
	NeededBy   *Cause
	LocalHours bool
	// OnDemand is set while a schedule's onDemand applies, whatever decided. Used is true if it wants the
	// workload awake. Idle is true if nothing but a doubt does, so the workload sleeps once that is gone.
	OnDemand   *OnDemand
	Used, Idle bool

	// steady is a time before which Asleep does not change, whatever edges come first. Zero leaves that to Until.
	steady time.Time
	// load is that of its scope.
	load int

	deciding *Schedule
	// holder is the schedule or policy whose keepAwake, requireAwake or protect decided.
	holder holder
}

type holder struct {
	kind   string
	object metav1.Object
}

// Source returns the schedule, override or policy that decided, if one did.
func (v Verdict) Source() (kind string, object metav1.Object) {
	switch {
	case v.Override != nil:
		return v1alpha1.OverrideKind, v.Override.Source
	case v.holder.object != nil:
		return v.holder.kind, v.holder.object
	case v.deciding != nil:
		return v.deciding.Source.ObjectKind(), v.deciding.Source
	}
	return "", nil
}

// Protected reports whether no schedule or override could put the object to sleep.
func (v Verdict) Protected() bool {
	return v.Reason == ReasonProtected || v.Reason == ReasonBackend || v.Reason == ReasonVolumes || v.Reason == ReasonNoWayBack ||
		v.Reason == ReasonCannotSleep || v.Reason == ReasonPolicy
}

// OutranksHours reports whether the object is awake for a reason that ranks above its windows.
func (v Verdict) OutranksHours() bool {
	return !v.Asleep && (v.Override != nil || v.Used || v.Reason == ReasonKeepAwake || v.Reason == ReasonRequireAwake ||
		v.Reason == ReasonNeeded || v.Reason == ReasonInvalidLocal)
}

// KeptAwake reports whether local hours, a need or use want the workload awake. A cluster schedule
// knows nothing of those, so its hooks must allow for them.
func (v Verdict) KeptAwake() bool { return !v.Asleep && (v.LocalHours || v.NeededBy != nil || v.Used) }

// Want puts a workload's verdict in the terms of the sleeprule package.
func (v Verdict) Want() sleeprule.Want {
	want := sleeprule.Want{Asleep: v.Asleep, Blocked: v.Blocked != "", Schedule: v.Schedule, Size: v.Size, Since: v.Since}
	if v.deciding != nil {
		want.Scheduled, want.SkipMissed, want.GracePeriod = true, v.deciding.skipMissed, v.deciding
	}
	return want
}

// Workload returns the verdict on one workload, needs aside.
func (c *Config) Workload(object *target.Object, now time.Time) Verdict {
	scope := c.scope(object.Namespace)
	barred := func() []*Schedule {
		return slices.DeleteFunc(slices.Clone(scope.barred), func(s *Schedule) bool { return !s.Workloads.Matches(object, scope.namespace) })
	}
	selected := c.selection(scope, object)
	selecting := selected.schedules
	if why := c.protections.Protects(object, scope.namespace); why != "" {
		return Verdict{Reason: ReasonProtected, Message: why, Selecting: append(selecting, barred()...)}
	}
	if scope.protectedBy != nil {
		return scope.protectedBy.protect(selecting)
	}
	if len(selecting) == 0 {
		if barred := barred(); len(barred) > 0 {
			return Verdict{
				Reason: ReasonProtected, Message: "its namespace sleeps only under a schedule that names it without a glob", Selecting: barred,
			}
		}
		return Verdict{Reason: ReasonNotSelected, Message: "no schedule selects it"}
	}
	if reason, why := c.Harm(object); reason != "" {
		return Verdict{Reason: reason, Message: why, Selecting: selecting}
	}
	verdict := c.weigh(subject{selecting, workloadSize, scope, object, selected}, now)
	if object.Kind == target.Service && verdict.wakesOnRequest() {
		return Verdict{Reason: ReasonNoWayBack, Message: "without its load balancer, no request could wake the namespace", Selecting: selecting}
	}
	if verdict.Asleep && !scope.known && verdict.Blocked == "" {
		verdict.Blocked = "its Namespace has not been seen yet"
	}
	return verdict
}

// Harm says what would be lost with an object's pods, whoever takes them away, or nothing.
func (c *Config) Harm(object *target.Object) (Reason, string) {
	if serves := c.protections.Serves(object); serves != "" {
		return ReasonBackend, target.WhyAwake(serves)
	}
	if object.DeletesVolumes {
		return ReasonVolumes, "its persistentVolumeClaimRetentionPolicy has whenScaled: Delete, so a sleep would delete its data"
	}
	if object.LosesData != "" {
		return ReasonVolumes, object.LosesData
	}
	if object.CannotSleep != "" {
		return ReasonCannotSleep, object.CannotSleep
	}
	return "", ""
}

// Excluded reports whether an object is marked, or excluded by one of the
// schedules, so that it must not sleep along with its target.
func (c *Config) Excluded(object *target.Object, schedules []*Schedule) bool {
	namespace := c.scope(object.Namespace).namespace
	return c.protections.Protects(object, namespace) != "" ||
		slices.ContainsFunc(schedules, func(s *Schedule) bool { return s.Workloads.Excludes(object, namespace) })
}

// Pool returns the verdict on one node pool, its schedules' workloads aside.
func (c *Config) Pool(provider v1alpha1.Provider, name string, now time.Time) Verdict {
	var selecting []*Schedule
	for _, schedule := range c.clusterSchedules {
		if _, ok := schedule.poolSize(provider, name); ok {
			selecting = append(selecting, schedule)
		}
	}
	for _, policy := range c.Policies {
		if policy.nodePools.Match(name) {
			return policy.protect(selecting)
		}
	}
	if len(selecting) == 0 {
		return Verdict{Reason: ReasonNotSelected, Message: "no schedule selects it"}
	}
	sizeOf := func(s *Schedule) int32 {
		size, _ := s.poolSize(provider, name)
		return size
	}
	return c.weigh(subject{selecting: selecting, sizeOf: sizeOf}, now)
}

func (s *Schedule) poolSize(provider v1alpha1.Provider, name string) (size int32, selected bool) {
	if s.WholeCluster {
		return 0, provider != v1alpha1.ProviderKarpenter && provider != v1alpha1.ProviderCAPI
	}
	for _, pool := range s.Source.Spec.NodePools {
		if namesPool(pool, provider, name) && (!selected || pool.Size < size) {
			size, selected = pool.Size, true
		}
	}
	return size, selected
}

// Schedule returns the verdict on a schedule as a whole. For a dry run, it is the one that it would have.
func (c *Config) Schedule(s *Schedule, now time.Time) Verdict {
	if s.Source.Spec.Disabled {
		return Verdict{Reason: ReasonDisabled, Message: "the schedule is disabled", Schedule: s.Name}
	}
	if c = c.of(s); s.Namespace() == "" {
		return c.weigh(subject{selecting: []*Schedule{s}, sizeOf: workloadSize}, now)
	}
	scope := c.scope(s.Namespace())
	if scope.refusesLocal != "" {
		return Verdict{Reason: ReasonNotSelected, Message: scope.refusesLocal, Schedule: s.Name}
	}
	if !s.GivesHours() || scope.protectedBy != nil || c.protects(scope) != "" {
		return c.Namespace(s.Namespace(), now)
	}
	selecting := slices.DeleteFunc(slices.Clone(scope.schedules), func(other *Schedule) bool {
		return other != s && other.Source.IsLocal() && other.GivesHours()
	})
	return c.weigh(subject{selecting: selecting, sizeOf: workloadSize, scope: scope}, now)
}

// Namespace returns the verdict on a workload that every schedule reaching into the namespace selects.
func (c *Config) Namespace(name string, now time.Time) Verdict {
	scope := c.scope(name)
	switch why := c.protects(scope); {
	case why != "":
		return Verdict{Reason: ReasonProtected, Message: why}
	case scope.protectedBy != nil:
		return scope.protectedBy.protect(nil)
	case len(scope.schedules) == 0:
		return Verdict{Reason: ReasonNotSelected, Message: "no schedule selects it"}
	}
	return c.weigh(subject{selecting: scope.schedules, sizeOf: workloadSize, scope: scope}, now)
}

// protects says why all of a namespace is protected, policies aside, or nothing.
func (c *Config) protects(s *scope) string {
	return c.protections.Protects(&target.Object{Ref: target.Ref{Namespace: s.namespace.Name}}, s.namespace)
}
