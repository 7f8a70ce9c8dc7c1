package report

import (
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/survey"
)

// formatVersion is that of status.yaml and of the history's lines.
const formatVersion = 1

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

	Schedules   []schedule       `json:"schedules,omitempty"`
	Sleeping    []survey.Sleeper `json:"sleeping,omitempty"`
	Overrides   []override       `json:"overrides,omitempty"`
	Savings     *saved           `json:"savings,omitempty"`
	Attachments []string         `json:"attachments,omitempty"`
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
	Problems     []v1alpha1.Problem        `json:"problems,omitempty"`
	ProblemCount int32                     `json:"problemCount,omitempty"`
}

type override struct {
	Namespace string                 `json:"namespace"`
	Name      string                 `json:"name"`
	State     v1alpha1.OverrideState `json:"state"`
	Until     time.Time              `json:"until"`
	Schedule  string                 `json:"schedule,omitempty"`
	Reason    string                 `json:"reason,omitempty"`
}

// saved is counted up to the history's last line and not up to now, so that it
// stands still while nothing happens.
type saved struct {
	From   time.Time     `json:"from"`
	Until  time.Time     `json:"until"`
	Total  savings.Total `json:"total"`
	Months []monthTotal  `json:"months"`
}

type monthTotal struct {
	Month string `json:"month"`
	savings.Total
}

func checkVersion(version int) error {
	switch {
	case version > formatVersion:
		return fmt.Errorf("it has version %d, from a newer turndown: upgrade this controller", version)
	case version < 1:
		return errors.New("it has no version, so turndown did not write it: move it away")
	}
	return nil
}

func decodeStatus(content []byte) (*status, error) {
	decoded := &status{}
	err := yaml.Unmarshal(content, decoded)
	if err != nil && decoded.Version <= formatVersion {
		return nil, fmt.Errorf("it is damaged; delete it, and it is written anew: %w", err)
	}
	return decoded, checkVersion(decoded.Version)
}
