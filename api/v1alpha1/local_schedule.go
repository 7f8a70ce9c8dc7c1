package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TurndownLocalSchedule is a team's own hours and needs. It reaches only its own namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=tdls
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Next Sleep",type=string,JSONPath=`.status.nextScaleDownTime`
// +kubebuilder:printcolumn:name="Next Wake",type=string,JSONPath=`.status.nextScaleUpTime`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type TurndownLocalSchedule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LocalScheduleSpec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status ScheduleStatus `json:"status,omitempty,omitzero"`
}

// TurndownLocalScheduleList is a list of local schedules.
//
// +kubebuilder:object:root=true
type TurndownLocalScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TurndownLocalSchedule `json:"items"`
}

// LocalScheduleSpec gives hours if it has windows, holidays or onDemand. For what it selects, those stand
// in for the cluster schedules' own. Without them it only adds its keepAwake and needs.
type LocalScheduleSpec struct {
	// TimeZone is an IANA name, such as Asia/Kolkata. Default: UTC.
	// +kubebuilder:validation:MaxLength=320
	TimeZone string `json:"timeZone,omitempty"`
	// Windows put the workloads to sleep while any of them is open.
	// +kubebuilder:validation:MaxItems=100
	Windows []Window `json:"windows,omitempty"`
	// Holidays are local days on which the workloads sleep all day.
	Holidays *Holidays `json:"holidays,omitempty"`
	// KeepAwake holds the workloads awake, whichever schedule wants them asleep.
	// +kubebuilder:validation:MaxItems=100
	KeepAwake []KeepAwake `json:"keepAwake,omitempty"`
	// OnDemand lets use keep a namespace awake, and wake it, while the windows and holidays
	// ask for sleep. With neither of those, the workloads sleep whenever they are idle.
	OnDemand *OnDemand `json:"onDemand,omitempty"`

	// Workloads narrows the schedule. Default: the default kinds in its namespace.
	Workloads *LocalWorkloads `json:"workloads,omitempty"`
	// Needs are awake while any of the schedule's workloads is wanted awake.
	// +kubebuilder:validation:MaxItems=50
	Needs []Need `json:"needs,omitempty"`

	// WakeOrder lists steps that are each ready before the next starts. The
	// other workloads follow, CronJobs last.
	// +kubebuilder:validation:MaxItems=50
	WakeOrder []WakeStep `json:"wakeOrder,omitempty"`
	// WakeAhead starts each wake this much early, such as 10m, and 6h at most. With auto, it is learnt from the recent wakes.
	// +kubebuilder:validation:MaxLength=64
	WakeAhead string `json:"wakeAhead,omitempty"`

	// DryRun changes nothing, and shows what would sleep and what that would save.
	DryRun bool `json:"dryRun,omitempty"`
	// Disabled makes the schedule ask for nothing, so the cluster's hours apply.
	Disabled bool `json:"disabled,omitempty"`
}

// LocalWorkloads selects the workloads of one namespace for which every given condition holds.
type LocalWorkloads struct {
	// Selector matches a workload's own labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Kinds lists Kind or Kind.group. Default: Deployment, StatefulSet, Rollout and CronJob.
	// +kubebuilder:validation:MaxItems=40
	// +kubebuilder:validation:items:MaxLength=320
	Kinds []string `json:"kinds,omitempty"`
	// Names lists workloads' names or globs.
	// +kubebuilder:validation:MaxItems=200
	// +kubebuilder:validation:items:MaxLength=320
	Names []string `json:"names,omitempty"`
	// Exclude leaves out the workloads that match any entry.
	// +kubebuilder:validation:MaxItems=100
	Exclude []Exclusion `json:"exclude,omitempty"`

	// Replicas is the size while asleep. It never raises a workload. Default: 0.
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas,omitempty"`
	// GracePeriod is how long what is created or raised in mid-sleep may run. Default: 15m.
	// +kubebuilder:validation:MaxLength=64
	GracePeriod string `json:"gracePeriod,omitempty"`
	// MissedJobs says what becomes of a CronJob's run that fell in the sleep. Default: Run.
	MissedJobs MissedJobs `json:"missedJobs,omitempty"`
}

// AsSchedule returns the schedule that a local one stands for, so that one piece of code
// serves both. The result keeps the local one's kind and namespace, and shares its memory.
func (l *TurndownLocalSchedule) AsSchedule() *TurndownSchedule {
	var own LocalWorkloads
	if l.Spec.Workloads != nil {
		own = *l.Spec.Workloads
	}
	return &TurndownSchedule{
		TypeMeta:   metav1.TypeMeta{APIVersion: GroupVersion.String(), Kind: LocalScheduleKind},
		ObjectMeta: l.ObjectMeta,
		Status:     l.Status,
		Spec: ScheduleSpec{
			TimeZone: l.Spec.TimeZone, Windows: l.Spec.Windows, Holidays: l.Spec.Holidays, KeepAwake: l.Spec.KeepAwake, Needs: l.Spec.Needs,
			OnDemand: l.Spec.OnDemand, WakeOrder: l.Spec.WakeOrder, WakeAhead: l.Spec.WakeAhead, DryRun: l.Spec.DryRun, Disabled: l.Spec.Disabled,
			Workloads: &Workloads{
				Namespaces: []string{l.Namespace}, Selector: own.Selector, Kinds: own.Kinds, Names: own.Names, Exclude: own.Exclude,
				Replicas: own.Replicas, GracePeriod: own.GracePeriod, MissedJobs: own.MissedJobs,
			},
		},
	}
}

// IsLocal reports whether the schedule stands for a TurndownLocalSchedule.
func (s *TurndownSchedule) IsLocal() bool { return s.Kind == LocalScheduleKind }

// ID is the name by which a schedule appears everywhere: NAMESPACE/NAME for a local one.
func (s *TurndownSchedule) ID() string {
	if s.IsLocal() {
		return s.Namespace + "/" + s.Name
	}
	return s.Name
}

// ObjectKind is the kind under which the schedule is stored.
func (s *TurndownSchedule) ObjectKind() string {
	if s.IsLocal() {
		return LocalScheduleKind
	}
	return ScheduleKind
}
