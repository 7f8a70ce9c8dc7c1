package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// Status is the result of `turndown status`.
type Status struct {
	// Notices concern every namespace: a controller that does not act, and a commit that it has refused.
	Notices []cause.Cause `json:"notices,omitempty"`
	// Troubled lists, if no namespace was asked about, those in which something has failed.
	Troubled []Troubled `json:"troubled,omitempty"`
	// Namespace is set if one was asked about. It is the same for its team as for an administrator.
	Namespace *NamespaceStatus `json:"namespace,omitempty"`
	Schedules []ScheduleStatus `json:"schedules"`
	Overrides []OverrideStatus `json:"overrides"`
	// Asleep lists the workloads that have a saved record.
	Asleep []evaluate.Sleeper `json:"asleep"`
	// Needed lists the workloads that are awake only because others need them.
	Needed []Needed `json:"needed,omitempty"`
	// OnDemand lists the namespaces whose use counts.
	OnDemand []Use `json:"onDemand,omitempty"`
	// WouldSleep lists the workloads that are awake, and would be asleep if the dry runs were real.
	WouldSleep []WouldSleep `json:"wouldSleep,omitempty"`

	// OneNamespace is true if one was asked about, and RecordsOnly if the user may not read schedules.
	OneNamespace bool `json:"-"`
	RecordsOnly  bool `json:"-"`
}

// NamespaceStatus sums up one namespace's scheduled workloads, whichever schedules select them.
type NamespaceStatus struct {
	Name     string `json:"name"`
	Selected int    `json:"selected"`
	Asleep   int    `json:"asleep"`
	// NotReady counts those that should be awake, and are asleep or lack pods.
	NotReady int `json:"notReady"`
	// NextSleep and NextWake are the first times at which any of them sleeps or wakes, holds and needs included.
	NextSleep time.Time          `json:"nextSleep,omitzero"`
	NextWake  time.Time          `json:"nextWake,omitzero"`
	Problems  []v1alpha1.Problem `json:"problems,omitempty"`
	// Answer is what `turndown explain -n` gives.
	Answer *answer.Answer `json:"answer"`
}

// Troubled is a namespace with the root of its failure.
type Troubled struct {
	Namespace string       `json:"namespace"`
	State     answer.State `json:"state"`
	Cause     cause.Cause  `json:"cause"`
}

// ScheduleStatus is one schedule. In a summarized view, a cluster schedule's counts and problems are those of the one namespace.
type ScheduleStatus struct {
	// Name is NAMESPACE/NAME for a local schedule.
	Name  string         `json:"name"`
	Phase v1alpha1.Phase `json:"phase"`
	// DryRun is true if the phase and the counts are those that it would have.
	DryRun           bool                      `json:"dryRun,omitempty"`
	Workloads        v1alpha1.WorkloadCounts   `json:"workloads"`
	NodePools        []v1alpha1.NodePoolStatus `json:"nodePools,omitempty"`
	Databases        []v1alpha1.DatabaseStatus `json:"databases,omitempty"`
	NextSleep        time.Time                 `json:"nextSleep,omitzero"`
	NextWake         time.Time                 `json:"nextWake,omitzero"`
	LastWakeDuration string                    `json:"lastWakeDuration,omitempty"`
	Problems         []v1alpha1.Problem        `json:"problems,omitempty"`
	ProblemCount     int32                     `json:"problemCount"`
	// WakeAhead is how long before the wake time NextWake is, as given or as learnt. LastWake is the last that its hours began.
	WakeAhead string         `json:"wakeAhead,omitempty"`
	LastWake  *v1alpha1.Wake `json:"lastWake,omitempty"`
	// Nights are the last sleeps, oldest first. A summary has those of a cluster schedule only if its namespace had a problem in one.
	Nights []v1alpha1.Night `json:"nights,omitempty"`
}

// OverrideStatus is an override that is in force.
type OverrideStatus struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Holder is whose it is, and By who asked for it.
	Holder   string `json:"holder,omitempty"`
	By       string `json:"by,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	// Workloads says which it reaches, if not all.
	Workloads string                 `json:"workloads,omitempty"`
	State     v1alpha1.OverrideState `json:"state"`
	Until     time.Time              `json:"until"`
	Reason    string                 `json:"reason,omitempty"`
}

// Needed is a workload with the chain of needs that keeps it awake, nearest first.
type Needed struct {
	Object string   `json:"object"`
	By     []string `json:"by"`
}

// WouldSleep is a workload with the schedule that would put it to sleep.
type WouldSleep struct {
	Object   string `json:"object"`
	Schedule string `json:"schedule"`
}

// Status reads what is asleep in one namespace, or in all.
func (c Cluster) Status(ctx context.Context, namespace string) (*Status, error) {
	look := c.Glance
	if namespace == "" {
		look = c.Look
	}
	view, err := confirmed(ctx, func() (View, error) { return look(ctx, namespace) })
	if err != nil {
		return nil, err
	}
	if view.Access != Full && namespace == "" {
		return nil, errors.New("you may not list schedules: name your namespace with -n")
	}
	if view.Access == RecordsOnly && view.mayNotList(sleeprule.Builtin()[0].Kind) {
		return nil, mayNotRead(namespace)
	}
	return view.Status(namespace), nil
}

// Status says what is asleep in one namespace, or in all.
func (view View) Status(namespace string) *Status {
	cfg := view.Config
	status := &Status{
		Schedules: []ScheduleStatus{}, Overrides: []OverrideStatus{}, Asleep: []evaluate.Sleeper{},
		OneNamespace: namespace != "", RecordsOnly: view.Access == RecordsOnly,
	}
	answers := view.answers()
	status.Notices = answers.Notices()
	if namespace == "" {
		status.Troubled = troubled(cfg, answers)
	} else if !status.RecordsOnly {
		status.Namespace = view.namespaceStatus(answers.Of(namespace))
	}
	here := func(other string) bool { return namespace == "" || other == namespace }
	concerns := func(schedule string) bool {
		return namespace == "" || slices.ContainsFunc(cfg.Concerning(namespace), func(s *decide.Schedule) bool { return s.Name == schedule })
	}
	for _, schedule := range cfg.Inputs.Schedules {
		if here(schedule.Namespace) || concerns(schedule.ID()) {
			status.Schedules = append(status.Schedules, view.describe(schedule, status.Namespace))
		}
	}
	slices.SortFunc(status.Schedules, func(a, b ScheduleStatus) int { return cmp.Compare(a.Name, b.Name) })
	for _, override := range cfg.ActiveOverrides(view.Time) {
		if source := override.Source; here(source.Namespace) || override.IsBrake() || concerns(source.Spec.Schedule) {
			status.Overrides = append(status.Overrides, DescribeOverride(source, override.Until))
		}
	}
	for _, sleeper := range view.Sleepers() {
		if here(sleeper.Namespace) {
			status.Asleep = append(status.Asleep, sleeper)
		}
	}
	for _, workload := range view.Workloads {
		if here(workload.Namespace) && !workload.Rule.IdleAtZero {
			status.addWorkload(view, workload)
		}
	}
	status.OnDemand = view.uses(here)
	slices.SortFunc(status.Needed, func(a, b Needed) int { return cmp.Compare(a.Object, b.Object) })
	slices.SortFunc(status.WouldSleep, func(a, b WouldSleep) int { return cmp.Compare(a.Object, b.Object) })
	return status
}

func (s *Status) addWorkload(view View, workload evaluate.Workload) {
	verdict := view.Verdict(workload.Object, view.Time)
	if verdict.Reason == decide.ReasonNeeded {
		s.Needed = append(s.Needed, Needed{workload.String(), chain(verdict.NeededBy)})
	}
	if dry := view.DryRun(); dry != nil && !verdict.Asleep {
		if would := dry.Verdict(workload.Object, view.Time); would.Asleep {
			s.WouldSleep = append(s.WouldSleep, WouldSleep{workload.String(), would.Schedule})
		}
	}
}

func troubled(cfg *decide.Config, answers *answer.Answers) (found []Troubled) {
	for _, namespace := range cfg.Inputs.Namespaces {
		if namespace.Terminating || len(cfg.Concerning(namespace.Name)) == 0 {
			continue
		}
		if a := answers.Of(namespace.Name); a.Troubled() {
			found = append(found, Troubled{a.Namespace, a.State, a.Causes[0]})
		}
	}
	slices.SortFunc(found, func(a, b Troubled) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return found
}

func (view View) namespaceStatus(a *answer.Answer) *NamespaceStatus {
	n := &NamespaceStatus{
		Name: a.Namespace, Selected: a.Scheduled, Asleep: a.Asleep, NotReady: a.WantedAwake - a.Ready,
		NextSleep: a.NextSleep, NextWake: a.NextWake, Answer: a,
	}
	for _, problem := range view.problems {
		if evaluate.NamespaceOf(problem) == a.Namespace {
			n.Problems = append(n.Problems, problem)
		}
	}
	return n
}

// describe takes a schedule's stored status, unless the view has none or has something newer.
// To a team, a cluster schedule is what it does in that team's namespace.
func (view View) describe(source *v1alpha1.TurndownSchedule, here *NamespaceStatus) ScheduleStatus {
	summarized := view.Access == Summarized && !source.IsLocal()
	if summarized {
		stored := slices.IndexFunc(view.facts.Schedules, func(s *v1alpha1.TurndownSchedule) bool { return s.ID() == source.ID() })
		if stored >= 0 {
			source, summarized = view.facts.Schedules[stored], false
		}
	}
	status := &source.Status
	described := ScheduleStatus{
		Name: source.ID(), Phase: status.Phase, DryRun: source.Spec.DryRun,
		Workloads: status.Workloads, NodePools: status.NodePools, Databases: status.Databases,
		LastWakeDuration: status.LastWakeDuration, Problems: status.Problems, ProblemCount: status.ProblemCount,
		WakeAhead: leadOf(view.Config.Named(source.ID())), LastWake: status.LastWake(), Nights: status.Nights,
	}
	if status.NextScaleDownTime != nil {
		described.NextSleep = status.NextScaleDownTime.UTC()
	}
	if status.NextScaleUpTime != nil {
		described.NextWake = status.NextScaleUpTime.UTC()
	}
	schedule := view.Config.Named(source.ID())
	if schedule == nil || !view.live && !summarized {
		return described
	}
	scheduleProgress, asleep := view.ScheduleProgress(schedule.Name), view.Schedule(schedule).Asleep
	sleep, wake := view.Config.NextEdges(schedule, view.Time)
	if summarized && here != nil && here.Selected > 0 && !source.Spec.DryRun {
		asleep, sleep, wake = here.Answer.WantedAwake < here.Selected, here.NextSleep, here.NextWake
	}
	described.Phase = phaseOf(asleep)
	switch {
	case asleep && scheduleProgress.Sleeping > 0:
		described.Phase = v1alpha1.PhaseFallingAsleep
	case !asleep && scheduleProgress.Waking > 0:
		described.Phase = v1alpha1.PhaseWaking
	}
	described.NextSleep, described.NextWake = sleep.UTC(), wake.UTC()
	described.Workloads, described.NodePools = scheduleProgress.Counts, scheduleProgress.Pools
	described.Databases = scheduleProgress.Databases
	described.Problems = scheduleProgress.Problems
	if summarized {
		described.Problems = slices.DeleteFunc(slices.Clone(status.Problems), func(problem v1alpha1.Problem) bool {
			return !view.answersFor(schedule, problem)
		})
	}
	described.ProblemCount = int32(len(described.Problems))
	return described
}

// leadOf is empty for a schedule that is invalid or does not wake ahead.
func leadOf(schedule *decide.Schedule) string {
	if schedule == nil || schedule.Lead() == 0 {
		return ""
	}
	return schedule.Lead().String()
}

// answersFor picks one schedule's problems from those of a summary. Those of no workload concern the whole namespace.
func (view View) answersFor(schedule *decide.Schedule, problem v1alpha1.Problem) bool {
	index := slices.IndexFunc(view.Workloads, func(w evaluate.Workload) bool { return w.String() == problem.Object })
	if index < 0 {
		return evaluate.NamespaceOf(problem) == ""
	}
	return slices.Contains(cmp.Or(view.DryRun(), view.Evaluation).Verdict(view.Workloads[index].Object, view.Time).Selecting, schedule)
}

// DescribeOverride describes one that ends at until.
func DescribeOverride(o *v1alpha1.TurndownOverride, until time.Time) OverrideStatus {
	return OverrideStatus{
		Namespace: o.Namespace, Name: o.Name, Holder: decide.Holder(o), By: o.Spec.By, Schedule: o.Spec.Schedule,
		Workloads: DescribeWorkloads(o.Spec.Workloads), State: o.Spec.State, Until: until, Reason: o.Spec.Reason,
	}
}

// Who names the holder or, where it has none, the override itself.
func (o OverrideStatus) Who() string { return cmp.Or(o.Holder, "override "+o.Namespace+"/"+o.Name) }

// DescribeWorkloads writes an override's workloads for people, such as Deployment/checkout or app=checkout.
func DescribeWorkloads(workloads *v1alpha1.OverrideWorkloads) string {
	if workloads == nil {
		return ""
	}
	var kinds []string
	for _, kind := range workloads.Kinds {
		kind, _, _ = strings.Cut(kind, ".")
		kinds = append(kinds, kind)
	}
	described := strings.Trim(strings.Join(kinds, ",")+"/"+strings.Join(workloads.Names, ","), "/")
	if workloads.Selector != nil {
		described += " " + metav1.FormatLabelSelector(workloads.Selector)
	}
	return strings.TrimSpace(described)
}
