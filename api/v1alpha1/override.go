package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TurndownOverride holds its namespace's scheduled workloads awake or asleep for a while.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=tdo
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.spec.state`
// +kubebuilder:printcolumn:name="Until",type=string,JSONPath=`.spec.until`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="By",type=string,JSONPath=`.spec.by`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ends",type=string,JSONPath=`.status.until`
type TurndownOverride struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   OverrideSpec   `json:"spec"`
	Status OverrideStatus `json:"status,omitempty,omitzero"`

	// Excess is not part of the API.
	Excess Excess `json:"-"`
}

// HolderAnnotation names whose hold an override is. It is no field, so that the CRDs of every release keep it.
const HolderAnnotation = "turndown.kubecost.com/holder"

// DefaultEndAnnotation asks for an override's end to be moved to the next scheduled
// change, on behalf of a user who may not read schedules.
const DefaultEndAnnotation = "turndown.kubecost.com/until-next-change"

// JobAnnotation marks an override that lasts as long as a command runs.
const JobAnnotation = "turndown.kubecost.com/job"

// MaxHolderLength is that of spec.by.
const MaxHolderLength = 320

// TurndownOverrideList is a list of overrides.
//
// +kubebuilder:object:root=true
type TurndownOverrideList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TurndownOverride `json:"items"`
}

// OverrideSpec says what to hold, and for how long. For each workload, the newest that reaches it wins.
type OverrideSpec struct {
	// State is Awake or Asleep.
	State OverrideState `json:"state"`
	// Until is when the override ends, in RFC 3339. A policy's maxOverride can end it sooner.
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:MaxLength=64
	Until string `json:"until"`
	// Reason is shown in status, in the report and by explain.
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
	// Schedule makes the override reach all of one schedule's targets. It
	// counts only in the controller's namespace. There, * is the brake: it wakes everything.
	// +kubebuilder:validation:MaxLength=320
	Schedule string `json:"schedule,omitempty"`
	// Workloads makes the override reach only some workloads.
	Workloads *OverrideWorkloads `json:"workloads,omitempty"`
	// By is who asked, as the command or the page knows it. Nothing verifies it.
	// +kubebuilder:validation:MaxLength=320
	By string `json:"by,omitempty"`
}

// AllSchedules, as an Awake override's schedule, wakes every workload, node pool and database, whatever else is asked.
const AllSchedules = "*"

// OverrideWorkloads selects the workloads for which every given condition holds.
type OverrideWorkloads struct {
	// Selector matches a workload's own labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Names lists workloads' names or globs.
	// +kubebuilder:validation:MaxItems=200
	// +kubebuilder:validation:items:MaxLength=320
	Names []string `json:"names,omitempty"`
	// Kinds lists Kind or Kind.group.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=320
	Kinds []string `json:"kinds,omitempty"`
}

// OverrideState is the state that an override asks for.
// +kubebuilder:validation:Enum=Awake;Asleep
type OverrideState string

// The states that an override can ask for.
const (
	OverrideAwake  OverrideState = "Awake"
	OverrideAsleep OverrideState = "Asleep"
)

// OverrideStatus says what has come of an override. Of other namespaces it has only counts.
type OverrideStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is Waking, Awake, FallingAsleep or Asleep, or else Overruled, NoEffect, Refused or Ended.
	Phase Phase `json:"phase,omitempty"`
	// Until is the true end, which a policy's maxOverride may put before the one that was asked for.
	Until *metav1.Time `json:"until,omitempty"`
	// Conditions are Ready and Stalled, as in kstatus. A valid override is Ready in every phase.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Workloads counts those that it reaches, and those of its own namespace that they need.
	Workloads Progress `json:"workloads,omitempty,omitzero"`
	// Needs counts the workloads of other namespaces that they need, at any depth.
	Needs Progress `json:"needs,omitempty,omitzero"`
	// NodePools counts the pools that it moves.
	NodePools Progress `json:"nodePools,omitempty,omitzero"`
	// Databases counts the databases that it moves.
	Databases Progress `json:"databases,omitempty,omitzero"`
	// Problems lists the first 20 problems of its workloads, pools and databases.
	Problems []Problem `json:"problems,omitempty"`
}

// The phases that only an override has.
const (
	PhaseOverruled Phase = "Overruled"
	PhaseNoEffect  Phase = "NoEffect"
	PhaseRefused   Phase = "Refused"
	PhaseEnded     Phase = "Ended"
)

// Progress counts how many of some things are as an override asks.
type Progress struct {
	// Done counts those that are ready, or for an Asleep override asleep.
	// +optional
	Done int32 `json:"done"`
	// Total counts them all.
	// +optional
	Total int32 `json:"total"`
}
