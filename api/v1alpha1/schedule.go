package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TurndownSchedule says when a set of workloads, node pools and databases sleeps.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=td;tds
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Next Turndown",type=string,JSONPath=`.status.nextScaleDownTime`
// +kubebuilder:printcolumn:name="Next Turn Up",type=string,JSONPath=`.status.nextScaleUpTime`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type TurndownSchedule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ScheduleSpec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status ScheduleStatus `json:"status,omitempty,omitzero"`

	// Excess is not part of the API.
	Excess Excess `json:"-"`
}

// TurndownScheduleList is a list of schedules.
//
// +kubebuilder:object:root=true
type TurndownScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TurndownSchedule `json:"items"`
}

// ScheduleSpec has either windows and their targets, or Kubecost's start, end
// and repeat, which make one window for the whole cluster.
type ScheduleSpec struct {
	// Start is when the whole cluster first sleeps, in RFC 3339. A past start
	// is the anchor of the repeats.
	// +kubebuilder:validation:Format=date-time
	Start string `json:"start,omitempty"`
	// End is when the whole cluster first wakes, in RFC 3339.
	// +kubebuilder:validation:Format=date-time
	End string `json:"end,omitempty"`
	// Repeat repeats start and end at the same wall-clock times. Default: none.
	Repeat Repeat `json:"repeat,omitempty"`

	// TimeZone is an IANA name, such as Europe/Berlin. Default: UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// Windows put the targets to sleep while any of them is open.
	// +kubebuilder:validation:MaxItems=100
	Windows []Window `json:"windows,omitempty"`
	// Holidays are local days on which the targets sleep all day.
	Holidays *Holidays `json:"holidays,omitempty"`
	// KeepAwake holds the targets awake, whichever schedule wants them asleep.
	// +kubebuilder:validation:MaxItems=100
	KeepAwake []KeepAwake `json:"keepAwake,omitempty"`
	// OnDemand lets use keep a namespace awake, and wake it, while the windows and holidays
	// ask for sleep. With neither of those, the workloads sleep whenever they are idle.
	OnDemand *OnDemand `json:"onDemand,omitempty"`

	// Workloads selects the workloads that sleep.
	Workloads *Workloads `json:"workloads,omitempty"`
	// NodePools selects the node pools that sleep.
	NodePools []NodePool `json:"nodePools,omitempty"`
	// Databases selects the managed databases that are stopped.
	// +kubebuilder:validation:MaxItems=100
	Databases []Database `json:"databases,omitempty"`
	// Needs are awake while any of the schedule's workloads is wanted awake.
	// +kubebuilder:validation:MaxItems=50
	Needs []Need `json:"needs,omitempty"`

	// WakeOrder lists steps that are each ready before the next starts. The
	// other workloads follow, CronJobs last.
	WakeOrder []WakeStep `json:"wakeOrder,omitempty"`
	// WakeAhead starts each wake this much early, such as 10m. With auto, it is learnt from the recent wakes.
	WakeAhead string `json:"wakeAhead,omitempty"`

	// Hooks are HTTP calls made at sleep and at wake.
	// +kubebuilder:validation:MaxItems=20
	Hooks []Hook `json:"hooks,omitempty"`

	// DryRun changes nothing and calls no hook. It shows what would sleep and what that would save.
	DryRun bool `json:"dryRun,omitempty"`
	// Disabled makes the schedule ask for nothing, so its targets wake.
	Disabled bool `json:"disabled,omitempty"`
}

// Repeat is the period of a Kubecost-form schedule. Empty means none.
// +kubebuilder:validation:Enum=none;daily;weekly;""
type Repeat string

// The periods of a Kubecost-form schedule.
const (
	RepeatNone   Repeat = "none"
	RepeatDaily  Repeat = "daily"
	RepeatWeekly Repeat = "weekly"
)

// Window opens at each sleep moment and closes at the first wake moment after
// it. A moment is HH:MM, DAYS HH:MM, YYYY-MM-DD HH:MM, an RFC 3339 time or
// five-field cron.
type Window struct {
	// Sleep is the moment at which the window opens, such as Mon-Fri 20:00.
	Sleep string `json:"sleep"`
	// Wake is the moment at which it closes, or never.
	Wake string `json:"wake"`
}

// Holidays are whole days in the schedule's time zone.
type Holidays struct {
	// Regions adds the public holidays of countries or their subdivisions, such as DE-BE.
	Regions []string `json:"regions,omitempty"`
	// Dates adds days (2026-12-24) and ranges of days (2026-12-28..2026-12-31).
	Dates []string `json:"dates,omitempty"`
	// Except takes days and ranges of days out of regions and dates.
	Except []string `json:"except,omitempty"`
}

// KeepAwake is a window in which the targets stay awake.
type KeepAwake struct {
	// From is the moment at which it starts.
	From string `json:"from"`
	// Until is the moment at which it ends.
	Until string `json:"until"`
	// Reason is shown in status and by explain.
	Reason string `json:"reason,omitempty"`
}

// Workloads selects the workloads for which every given condition holds.
type Workloads struct {
	// Namespaces lists names or globs. This or namespaceSelector must be non-empty.
	Namespaces []string `json:"namespaces,omitempty"`
	// NamespaceSelector matches the labels of a workload's Namespace.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Selector matches a workload's own labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Kinds lists Kind or Kind.group. Default: Deployment, StatefulSet, Rollout and CronJob.
	Kinds []string `json:"kinds,omitempty"`
	// Names lists workloads' names or globs.
	Names []string `json:"names,omitempty"`
	// Exclude leaves out the workloads that match any entry.
	Exclude []Exclusion `json:"exclude,omitempty"`

	// Replicas is the size while asleep. It never raises a workload. Default: 0.
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas,omitempty"`
	// GracePeriod is how long what is created or raised in mid-sleep may run. Default: 15m.
	GracePeriod string `json:"gracePeriod,omitempty"`
	// MissedJobs says what becomes of a CronJob's run that fell in the sleep. Default: Run.
	MissedJobs MissedJobs `json:"missedJobs,omitempty"`
}

// MissedJobs says whether a woken CronJob makes up for its last missed run.
// +kubebuilder:validation:Enum=Run;Skip
type MissedJobs string

// The ways to treat a missed run.
const (
	MissedJobsRun  MissedJobs = "Run"
	MissedJobsSkip MissedJobs = "Skip"
)

// Exclusion matches the workloads for which every given condition holds.
type Exclusion struct {
	// Kind is Kind or Kind.group, or a glob.
	Kind string `json:"kind,omitempty"`
	// Namespace is a name or a glob.
	Namespace string `json:"namespace,omitempty"`
	// Name is a name or a glob.
	Name string `json:"name,omitempty"`
	// Selector matches a workload's own labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// NamespaceSelector matches the labels of a workload's Namespace.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// Need names workloads that wake before those which need them, and sleep after them.
type Need struct {
	// Namespace is the name of one namespace.
	Namespace string `json:"namespace"`
	// Selector matches a workload's own labels. Default: every workload there.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Timeout is how long a wake waits for them to be ready. Default: 5m.
	Timeout string `json:"timeout,omitempty"`
}

// NodePool selects node pools of this cluster.
type NodePool struct {
	// Name is a pool's name or a glob.
	Name string `json:"name"`
	// Size is the pool's nodes in all while asleep. It never raises a pool. Default: 0.
	// +kubebuilder:validation:Minimum=0
	Size int32 `json:"size,omitempty"`
	// Provider narrows the name to one provider's pools.
	Provider Provider `json:"provider,omitempty"`
	// Force drains the pool even if that ends a Job, leaves a protected pod with no node, or destroys
	// a local volume or a pod with no owner. What a wake needs, and PodDisruptionBudgets, still keep it up.
	Force bool `json:"force,omitempty"`
}

// Provider is an API that manages node pools.
// +kubebuilder:validation:Enum=gke;eks;asg;aks;karpenter;capi
type Provider string

// The node pool providers.
const (
	ProviderGKE       Provider = "gke"
	ProviderEKS       Provider = "eks"
	ProviderASG       Provider = "asg"
	ProviderAKS       Provider = "aks"
	ProviderKarpenter Provider = "karpenter"
	ProviderCAPI      Provider = "capi"
)

// WakeStep takes the selected workloads for which every given condition holds
// and that no earlier step took.
type WakeStep struct {
	// Kinds lists Kind or Kind.group.
	Kinds []string `json:"kinds,omitempty"`
	// Namespaces lists names or globs.
	Namespaces []string `json:"namespaces,omitempty"`
	// Selector matches a workload's own labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Timeout is how long later steps wait for this one. Default: 5m.
	Timeout string `json:"timeout,omitempty"`
}
