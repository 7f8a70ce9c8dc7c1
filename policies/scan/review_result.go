package scan

import (
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Review is that of a cluster which has schedules. Its money goes by requests, at what the nodes cost for each.
type Review struct {
	// Uncovered is the cost of the namespaces that no schedule covers, and UncoveredProposed that of the proposed ones among them.
	Uncovered         float64 `json:"uncovered"`
	UncoveredProposed float64 `json:"uncoveredProposed"`
	// DryRuns are the cluster's schedules that save nothing yet.
	DryRuns   []string    `json:"dryRuns"`
	OptOuts   []OptOut    `json:"optOuts"`
	Habits    []Habit     `json:"habits"`
	Abandoned []Abandoned `json:"abandoned"`
	Months    []Month     `json:"months,omitempty"`
	// Nights are the recent ones that went wrong.
	Nights []string `json:"nights,omitempty"`
}

// Month is what the status branch has measured.
type Month struct {
	Month    string  `json:"month"`
	Saved    float64 `json:"saved"`
	Missed   float64 `json:"missed"`
	Currency string  `json:"currency"`
}

// OptOut is something that stays awake in a schedule's sleep because somebody has asked for that.
type OptOut struct {
	// Kind is Exclusion, Hold or LocalHours.
	Kind        string  `json:"kind"`
	Object      string  `json:"object"`
	Team        string  `json:"team,omitempty"`
	Message     string  `json:"message"`
	Hours       float64 `json:"hours"`
	MonthlyCost float64 `json:"monthlyCost"`
}

// Habit is hours of sleep that people override nearly every week, with the keepAwake that would end that.
type Habit struct {
	Namespaces []string             `json:"namespaces"`
	KeepAwake  []v1alpha1.KeepAwake `json:"keepAwake"`
}

// Abandoned is a namespace that nobody has used or deployed to for three weeks.
type Abandoned struct {
	Namespace   string    `json:"namespace"`
	Team        string    `json:"team,omitempty"`
	LastDeploy  time.Time `json:"lastDeploy"`
	MonthlyCost float64   `json:"monthlyCost"`
	Disks       []Disk    `json:"disks"`
}

// Disk is a PersistentVolumeClaim.
type Disk struct {
	Name         string  `json:"name"`
	GiB          float64 `json:"gib"`
	StorageClass string  `json:"storageClass,omitempty"`
}
