// Package history is the history that clusters keep on the status branch: its
// format, how it is read, and what it adds up to. The report and every other
// reader take their figures from here, so that they agree to the cent.
package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Version is that of status.yaml and of every line.
const Version = 1

// The files and folders in a cluster's folder. Released controllers take every line in
// HistoryFolder for a real transition or an override, so all else is kept apart from it.
const (
	StatusFile    = "status.yaml"
	HistoryFolder = "history"
	DryRunFolder  = "dry-run"
	// splitsSuffix makes the name of the folder with the splits of either.
	splitsSuffix = "-namespaces"

	MonthLayout = "2006-01"
	LinesSuffix = ".jsonl"
)

// LineFolders are those with files of lines. Only older releases wrote splits.
var LineFolders = []string{HistoryFolder, HistoryFolder + splitsSuffix, DryRunFolder, DryRunFolder + splitsSuffix}

// Owns reports whether a folder in a cluster's folder is one of the history's.
func Owns(folder string) bool { return folder == SavingsFolder || slices.Contains(LineFolders, folder) }

// The events of an Entry.
const (
	EventSleep    = "sleep"
	EventWake     = "wake"
	EventChange   = "change" // more or less is asleep than before
	EventOverride = "override"
	// EventOverrideEnd repeats an override with its true end. Releases that do not know it take it for one more override.
	EventOverrideEnd = "overrideEnd"
	// EventSplit says how what a schedule keeps asleep is split among namespaces.
	EventSplit = "split"
	// EventWouldSleep and EventStaysAwake are what a dry run found of one object.
	EventWouldSleep = "wouldSleep"
	EventStaysAwake = "staysAwake"
)

// Entry is one line.
type Entry struct {
	Version  int               `json:"version"`
	Time     time.Time         `json:"time"`
	Event    string            `json:"event"`
	DryRun   bool              `json:"dryRun,omitempty"`
	Schedule string            `json:"schedule,omitempty"`
	Phase    v1alpha1.Phase    `json:"phase,omitempty"`
	Reason   string            `json:"reason,omitempty"`
	Asleep   v1alpha1.Capacity `json:"asleep,omitzero"`
	Override *Override         `json:"override,omitempty"`
	// UID ties the lines of one override together. Team is its namespace's, and Job is true if no person made it.
	UID  types.UID `json:"uid,omitempty"`
	Team string    `json:"team,omitempty"`
	Job  bool      `json:"job,omitempty"`
	// Namespaces has the whole split in a schedule's first line of a month, and after that only what has changed.
	Namespaces Split  `json:"namespaces,omitempty"`
	Object     string `json:"object,omitempty"`
	Message    string `json:"message,omitempty"`
}

// The reasons for the end of an override.
const (
	EndExpired = "Expired"
	// EndCancelled is one that was deleted, replaced or cut short.
	EndCancelled = "Cancelled"
	// EndUnseen is one that went while no controller ran. Its time is the latest that it can have been.
	EndUnseen = "Unseen"
)

// Ended returns the line for the end of an override that was found to be gone at now.
func (e *Entry) Ended(now time.Time, reason string) Entry {
	end, override := *e, *e.Override
	if now = now.UTC().Truncate(time.Second); now.Before(override.Until) {
		override.Until = window.Latest(now, e.Time.UTC().Truncate(time.Second))
	} else if reason == EndCancelled {
		reason = EndExpired
	}
	end.Time, end.Event, end.Reason, end.Override = override.Until, EventOverrideEnd, reason, &override
	return end
}

// File is the entry's file in a cluster's folder.
func (e *Entry) File() string {
	folder := folderOf(e.DryRun)
	if e.Event == EventSplit {
		folder += splitsSuffix
	}
	return folder + "/" + monthOf(e.Time) + LinesSuffix
}

func folderOf(dryRun bool) string {
	if dryRun {
		return DryRunFolder
	}
	return HistoryFolder
}

func monthOf(t time.Time) string { return t.UTC().Format(MonthLayout) }

// Override is an override as it was in force. It is comparable, so that each is recorded once.
type Override struct {
	Namespace string                 `json:"namespace"`
	Name      string                 `json:"name"`
	State     v1alpha1.OverrideState `json:"state"`
	Until     time.Time              `json:"until"`
	Schedule  string                 `json:"schedule,omitempty"`
	Reason    string                 `json:"reason,omitempty"`
	By        string                 `json:"by,omitempty"`
	Workloads Workloads              `json:"workloads,omitzero"`
}

// IsBrake reports whether the override wakes everything.
func (o Override) IsBrake() bool { return o.Schedule == v1alpha1.AllSchedules }

// Workloads are those that an override reaches. Lists are joined by commas.
type Workloads struct {
	Kinds    string `json:"kinds,omitempty"`
	Names    string `json:"names,omitempty"`
	Selector string `json:"selector,omitempty"`
}

// CheckVersion refuses a version that this build cannot read.
func CheckVersion(version int) error {
	switch {
	case version > Version:
		return fmt.Errorf("it has version %d, from a newer turndown: upgrade this one", version)
	case version < 1:
		return errors.New("it has no version, so turndown did not write it: move it away")
	}
	return nil
}
