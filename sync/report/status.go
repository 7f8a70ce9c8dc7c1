package report

import (
	"fmt"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// formatVersion is that of status.yaml and of the history's lines.
const formatVersion = history.Version

// status is a cluster's status.yaml.
type status struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// ClusterUID is that of the Namespace kube-system.
	ClusterUID string `json:"clusterUID"`
	// ChangedAt is when anything else in the report last changed. It is no heartbeat.
	ChangedAt time.Time `json:"changedAt,omitzero"`

	Source          *source   `json:"source,omitempty"`
	Revision        string    `json:"revision,omitempty"`
	RefusedRevision string    `json:"refusedRevision,omitempty"`
	Errors          []finding `json:"errors,omitempty"`
	Warnings        []finding `json:"warnings,omitempty"`

	// NotReady has the first workloads that should be awake and have no pod that serves. NotReadyCount counts them all.
	NotReady      []cause.Cause `json:"notReady,omitempty"`
	NotReadyCount int           `json:"notReadyCount,omitempty"`

	// Hazards are the first of what a sleep would break, while any schedule is a dry run.
	Hazards []hazard.Hazard `json:"hazards,omitempty"`

	Schedules []schedule         `json:"schedules,omitempty"`
	Sleeping  []evaluate.Sleeper `json:"sleeping,omitempty"`
	Overrides []override         `json:"overrides,omitempty"`
	// MeasuredFrom is when the measuring began. An older release does not write it.
	MeasuredFrom time.Time `json:"measuredFrom,omitzero"`
	Savings      *saved    `json:"savings,omitempty"`
	// Teams splits the total of Savings, and Prices are the policy's, at which an older release adds up the history.
	Teams         []history.Row    `json:"teams,omitempty"`
	Prices        *v1alpha1.Prices `json:"prices,omitempty"`
	DryRunSavings *saved           `json:"dryRunSavings,omitempty"`
	Attachments   []string         `json:"attachments,omitempty"`

	// sleepers counts Sleeping in a status that was read without that list.
	sleepers int
}

type source struct {
	URL    string `json:"url"`
	Branch string `json:"branch"`
	Path   string `json:"path"`
}

type finding struct {
	Stage   string `json:"stage,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

type schedule struct {
	Name         string                    `json:"name"`
	Generation   int64                     `json:"generation"`
	File         string                    `json:"file,omitempty"`
	Phase        v1alpha1.Phase            `json:"phase,omitempty"`
	Disabled     bool                      `json:"disabled,omitempty"`
	Ready        bool                      `json:"ready"`
	Message      string                    `json:"message,omitempty"`
	TimeZone     string                    `json:"timeZone,omitempty"`
	NextSleep    time.Time                 `json:"nextSleep,omitzero"`
	NextWake     time.Time                 `json:"nextWake,omitzero"`
	Workloads    v1alpha1.WorkloadCounts   `json:"workloads,omitzero"`
	NodePools    []v1alpha1.NodePoolStatus `json:"nodePools,omitempty"`
	Databases    []v1alpha1.DatabaseStatus `json:"databases,omitempty"`
	Problems     []v1alpha1.Problem        `json:"problems,omitempty"`
	ProblemCount int32                     `json:"problemCount,omitempty"`
	Wakes        *wakes                    `json:"wakes,omitempty"`
	Nights       []v1alpha1.Night          `json:"nights,omitempty"`
	// DryRun marks a schedule that changes nothing. The fields above stay true of the cluster, and Would has the rest.
	DryRun bool   `json:"dryRun,omitempty"`
	Would  *would `json:"would,omitempty"`
}

// would is the state that a dry run would have.
type would struct {
	Phase     v1alpha1.Phase            `json:"phase,omitempty"`
	NextSleep time.Time                 `json:"nextSleep,omitzero"`
	NextWake  time.Time                 `json:"nextWake,omitzero"`
	Workloads v1alpha1.WorkloadCounts   `json:"workloads,omitzero"`
	NodePools []v1alpha1.NodePoolStatus `json:"nodePools,omitempty"`
	Databases []v1alpha1.DatabaseStatus `json:"databases,omitempty"`
}

type override = history.Override

func decodeStatus(content []byte) (*status, error) {
	decoded := &status{}
	err := yaml.Unmarshal(content, decoded)
	if err != nil && decoded.Version <= formatVersion {
		return nil, fmt.Errorf("it is damaged; delete it, and it is written anew: %w", err)
	}
	return decoded, history.CheckVersion(decoded.Version)
}
