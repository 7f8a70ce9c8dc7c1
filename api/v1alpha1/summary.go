package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// SummaryName is the name of a namespace's one summary.
	SummaryName = "turndown"
	// SummaryVersion is the format that this release writes, and the newest that it reads.
	SummaryVersion = 1
)

// TurndownSummary is what a namespace's team may know of the cluster's schedules and policies.
// Only the controller writes it. It has no hook, and names no other namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=turndownsummaries
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.problems[0].message`
// +kubebuilder:printcolumn:name="Cause",type=string,JSONPath=`.causes[0].message`
type TurndownSummary struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Version is that of the format.
	Version int32 `json:"version"`
	// Inputs are what verdicts in the namespace depend on, besides its own objects. `turndown status` reads them.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Inputs SummaryInputs `json:"inputs"`
	// Problems lists the namespace's first 50 problems, failures before warnings.
	Problems []Problem `json:"problems,omitempty"`
	// Causes lists the first 50 things that hold the namespace up and that only the controller sees, failures first.
	Causes []Cause `json:"causes,omitempty"`
	// Omitted counts the problems and causes for which there was no room.
	Omitted int32 `json:"omitted,omitempty"`
}

// Cause is why something is not as wanted yet. Unlike a Problem, it is told at once and fails no schedule.
type Cause struct {
	// Object is Kind/namespace/name, or Kind/name.
	Object string `json:"object"`
	// Reason is the cause in one word.
	Reason string `json:"reason"`
	// Root is, for a need, the reason why that is not ready.
	Root string `json:"root,omitempty"`
	// Level is Failure, Waiting or Warning.
	Level string `json:"level"`
	// Message gives the details, in the scheduler's or the kubelet's words where it can.
	Message string `json:"message,omitempty"`
	// Until is when a grace period ends.
	Until metav1.Time `json:"until,omitempty,omitzero"`
}

// TurndownSummaryList is a list of summaries.
//
// +kubebuilder:object:root=true
type TurndownSummaryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TurndownSummary `json:"items"`
}

// SummaryInputs are cluster objects, each narrowed to one namespace. They hold
// rules and not their results, so a smooth sleep or wake leaves them as they are.
type SummaryInputs struct {
	// SystemNamespace is the controller's.
	SystemNamespace string `json:"systemNamespace"`
	// Excluded is true if the Namespace is marked to stay awake.
	Excluded bool `json:"excluded,omitempty"`
	// Blocked is true while no sleep may start.
	Blocked bool `json:"blocked,omitempty"`
	// OnDemand is true while any schedule has onDemand, which keeps ingress controllers awake.
	OnDemand bool `json:"onDemand,omitempty"`

	Schedules []SummarySchedule `json:"schedules,omitempty"`
	Policies  []SummaryPolicy   `json:"policies,omitempty"`
	// Overrides are the brakes, and the overrides of whole schedules.
	Overrides []SummaryOverride `json:"overrides,omitempty"`
	Backends  []SummaryBackend  `json:"backends,omitempty"`
	// Needed has the present and the next times at which other namespaces keep workloads here awake.
	Needed []NeededSpan `json:"needed,omitempty"`
	// Use is set for a namespace under onDemand.
	Use *SummaryUse `json:"use,omitempty"`
}

// SummaryUse is what is known of the namespace's use.
type SummaryUse struct {
	// Last is when it was last used, and By says by what.
	Last metav1.MicroTime `json:"last,omitzero"`
	By   string           `json:"by,omitempty"`
	// Unknown says why it may be in use all the same, and NoWayBack why no request could wake it.
	Unknown   string `json:"unknown,omitempty"`
	NoWayBack string `json:"noWayBack,omitempty"`
}

// Origin is what a summary keeps of an object's metadata.
type Origin struct {
	Name    string      `json:"name"`
	Created metav1.Time `json:"created,omitzero"`
	// File and Commit say where in Git it was applied from.
	File   string `json:"file,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// SummarySchedule is a TurndownSchedule that reaches into the namespace.
type SummarySchedule struct {
	Origin `json:",inline"`
	Spec   ScheduleSpec `json:"spec"`
	// Nights are its last ones, with only this namespace's problems. They are absent if it had none in any.
	Nights []Night `json:"nights,omitempty"`
}

// SummaryPolicy is the part of a TurndownPolicy that concerns the namespace.
type SummaryPolicy struct {
	Origin `json:",inline"`
	Spec   PolicySpec `json:"spec"`
}

// SummaryOverride is a TurndownOverride of the controller's namespace.
type SummaryOverride struct {
	Origin `json:",inline"`
	Holder string       `json:"holder,omitempty"`
	Spec   OverrideSpec `json:"spec"`
}

// SummaryBackend is a Service of the namespace that the API server needs.
type SummaryBackend struct {
	// Name is that of the Service.
	Name     string            `json:"name,omitempty"`
	Selector map[string]string `json:"selector,omitempty"`
	Serves   string            `json:"serves"`
}

// NeededSpan is a time in which something in another namespace keeps workloads awake.
type NeededSpan struct {
	// Selector is in kubectl's form. It is empty for the whole namespace.
	Selector string `json:"selector,omitempty"`
	// From is absent if the span has begun, and Until if no end is in sight.
	From  metav1.Time `json:"from,omitzero"`
	Until metav1.Time `json:"until,omitzero"`
	// Indirect is true if the need comes by way of another workload of this namespace.
	Indirect bool `json:"indirect,omitempty"`
}
