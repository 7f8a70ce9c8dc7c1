package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ScheduleStatus keeps Kubecost's fields and adds turndown's.
type ScheduleStatus struct {
	// State is ScheduleSuccess, ScheduleFailed or ScheduleCompleted.
	State string `json:"state,omitempty"`
	// Current is the next action: scaledown while awake, scaleup while asleep.
	Current string `json:"current,omitempty"`
	// LastUpdated is when this status last changed.
	LastUpdated *metav1.Time `json:"lastUpdated,omitempty"`
	// NextScaleDownTime is when the next sleep starts.
	NextScaleDownTime *metav1.Time `json:"nextScaleDownTime,omitempty"`
	// ScaleDownID identifies the next sleep.
	ScaleDownID string `json:"scaleDownId,omitempty"`
	// ScaleDownMetadata has the next sleep's type and repeat.
	ScaleDownMetadata map[string]string `json:"scaleDownMetadata,omitempty"`
	// NextScaleUpTime is when the next wake starts.
	NextScaleUpTime *metav1.Time `json:"nextScaleUpTime,omitempty"`
	// ScaleUpID identifies the next wake.
	ScaleUpID string `json:"scaleUpID,omitempty"`
	// ScaleUpMetadata has the next wake's type and repeat.
	ScaleUpMetadata map[string]string `json:"scaleUpMetadata,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is Awake, FallingAsleep, Asleep or Waking.
	Phase Phase `json:"phase,omitempty"`
	// DryRun is true if the phase and the counts are those that the schedule would have.
	DryRun bool `json:"dryRun,omitempty"`
	// Conditions are Ready, Reconciling and Stalled, as in kstatus. Being asleep is Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Workloads counts the selected workloads.
	Workloads WorkloadCounts `json:"workloads,omitempty,omitzero"`
	// NodePools lists the selected node pools.
	NodePools []NodePoolStatus `json:"nodePools,omitempty"`
	// Databases lists the selected databases that carry this cluster's tag.
	Databases []DatabaseStatus `json:"databases,omitempty"`
	// Problems lists the first 20 problems, failures before warnings.
	Problems []Problem `json:"problems,omitempty"`
	// ProblemCount counts all problems.
	ProblemCount int32 `json:"problemCount,omitempty"`
	// WakeStartedAt is set while a wake is under way. The timeouts of wakeOrder count from it.
	WakeStartedAt *metav1.Time `json:"wakeStartedAt,omitempty"`
	// LastWakeDuration is how long the last wake took until all was ready.
	LastWakeDuration string `json:"lastWakeDuration,omitempty"`
	// WakeAhead is what wakeAhead: auto has learnt: how early the next wake starts.
	WakeAhead string `json:"wakeAhead,omitempty"`
	// Wakes lists the last wakes that the schedule's own hours began, oldest first: 20 with
	// wakeAhead: auto and otherwise one, and then the one that is under way.
	Wakes []Wake `json:"wakes,omitempty"`
	// Nights lists the last seven sleeps, oldest first, each with its problems and the timing of its wake.
	Nights []Night `json:"nights,omitempty"`
	// Transitions lists the last 50 changes of phase or of what is asleep, oldest first.
	Transitions []Transition `json:"transitions,omitempty"`
	// Hooks records each hook's latest call.
	Hooks []HookStatus `json:"hooks,omitempty"`
}

// The values of Kubecost's state and current fields.
const (
	StateSuccess   = "ScheduleSuccess"
	StateFailed    = "ScheduleFailed"
	StateCompleted = "ScheduleCompleted"

	ActionScaleDown = "scaledown"
	ActionScaleUp   = "scaleup"
)

// Phase is where a schedule, a node pool or a database is in its cycle.
type Phase string

// The phases, in the order in which they follow each other.
const (
	PhaseAwake         Phase = "Awake"
	PhaseFallingAsleep Phase = "FallingAsleep"
	PhaseAsleep        Phase = "Asleep"
	PhaseWaking        Phase = "Waking"
)

// WorkloadCounts counts a schedule's workloads.
type WorkloadCounts struct {
	// Selected counts those that the schedule selects, protected ones aside.
	// +optional
	Selected int32 `json:"selected"`
	// Asleep counts the selected ones that are at their sleeping size.
	// +optional
	Asleep int32 `json:"asleep"`
	// Pending counts the workloads, pools and databases that are yet to sleep, to wake or to become ready.
	// +optional
	Pending int32 `json:"pending"`
	// Protected counts those that match but never sleep.
	// +optional
	Protected int32 `json:"protected"`
}

// NodePoolStatus describes one node pool.
type NodePoolStatus struct {
	// Name is the pool's name.
	Name string `json:"name"`
	// Provider is the API that manages it.
	Provider Provider `json:"provider"`
	// Phase is Awake, FallingAsleep, Asleep or Waking.
	Phase Phase `json:"phase"`
	// SavedSize is the number of nodes that a wake restores.
	SavedSize *int32 `json:"savedSize,omitempty"`
	// Message says what the pool waits for, or why it stays up.
	Message string `json:"message,omitempty"`
	// NodeLabels are those that all its nodes have and that some workload selects on. They and NodeTaints
	// are given while there are other schedules, and show which of those schedules' workloads could run on it.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// NodeTaints are those that all its nodes have.
	NodeTaints []corev1.Taint `json:"nodeTaints,omitempty"`
}

// Problem is one thing that is not as the schedule asks.
type Problem struct {
	// Object is Kind/namespace/name, or Kind/name.
	Object string `json:"object"`
	// Reason is the cause in one word.
	Reason string `json:"reason"`
	// Root is, for NotReady, the cause that Kubernetes gave, such as NoNodeFits.
	Root string `json:"root,omitempty"`
	// Message gives the details and, where there is one, the cure.
	Message string `json:"message"`
	// Warning is true where nothing failed: the schedule stays Ready.
	Warning bool `json:"warning,omitempty"`
}

// Transition is a change of phase, or of what is asleep.
type Transition struct {
	// Time is when the change was seen.
	Time metav1.Time `json:"time"`
	// Phase is the phase from then on.
	Phase Phase `json:"phase"`
	// Reason is what decided the schedule's state.
	Reason string `json:"reason,omitempty"`
	// Asleep is what the schedule keeps asleep from then until the next
	// transition. What two schedules cover counts for one of them.
	Asleep Capacity `json:"asleep,omitempty,omitzero"`
	// KeptAwake is true while local hours, a need or use keep some of the schedule's workloads awake in its sleep.
	KeptAwake bool `json:"keptAwake,omitempty"`
	// DryRun is true if none of this happened.
	DryRun bool `json:"dryRun,omitempty"`
}

// Capacity is an amount that is asleep.
type Capacity struct {
	// Workloads counts the workloads that were changed.
	Workloads int32 `json:"workloads,omitempty"`
	// MilliCPU is the CPU requests of the pods that were removed.
	MilliCPU int64 `json:"milliCPU,omitempty"`
	// MemoryBytes is the memory requests of the pods that were removed.
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	// Nodes counts the removed nodes by instance type.
	Nodes map[string]int32 `json:"nodes,omitempty"`
	// Databases counts the stopped database instances by class.
	Databases map[string]int32 `json:"databases,omitempty"`
}
