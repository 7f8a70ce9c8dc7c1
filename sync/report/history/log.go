package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Files are those of a status branch.
type Files interface {
	// List returns the names in a folder, in order, and none if there is no such folder. "" is the root.
	List(folder string) ([]string, error)
	ReadFile(name string) ([]byte, error)
}

// Log is all that one cluster's lines say, either of what happened or of its dry runs.
type Log struct {
	DryRun bool
	// Transitions go by schedule, oldest first.
	Transitions map[string][]v1alpha1.Transition
	// Open has the last line of each override that has no end yet. Older releases recorded neither UIDs nor ends.
	Open map[types.UID]Entry
	// Findings are what dry runs found, oldest first.
	Findings []Entry
	// Recent are the last sleeps, wakes, changes and overrides, oldest first.
	Recent []Entry

	splits    map[string]*splits
	overrides map[overrideLine]bool
	holds     holds
}

// overrideLine tells the lines of overrides apart.
type overrideLine struct {
	event string
	Override
}

// Has reports whether the log has a line of an override.
func (l *Log) Has(e Entry) bool { return l.overrides[overrideLine{e.Event, *e.Override}] }

const maxRecent = 500

// NewLog returns an empty log.
func NewLog(dryRun bool) *Log {
	return &Log{
		DryRun: dryRun, Transitions: map[string][]v1alpha1.Transition{}, Open: map[types.UID]Entry{},
		splits: map[string]*splits{}, overrides: map[overrideLine]bool{},
	}
}

// ReadLog reads one of a cluster's two logs.
func ReadLog(files Files, cluster string, dryRun bool) (*Log, error) {
	l, folder := NewLog(dryRun), path.Join(cluster, folderOf(dryRun))
	for _, folder := range []string{folder, folder + splitsSuffix} {
		names, err := files.List(folder)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if _, err := time.Parse(MonthLayout+LinesSuffix, name); err != nil {
				continue
			}
			name = path.Join(folder, name)
			content, err := files.ReadFile(name)
			if err == nil {
				err = l.Read(name, content)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return l, nil
}

// Read takes in one month's file. Months come oldest first.
func (l *Log) Read(name string, content []byte) error {
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\ufeff"))) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil && e.Version <= Version {
			return fmt.Errorf("%s:%d: the line is damaged; repair or delete it: %w", name, number, err)
		}
		if err := CheckVersion(e.Version); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
		l.Take(e)
	}
	return nil
}

// Take adds a line. One from a dry run never counts as real, whichever file it was found in.
func (l *Log) Take(e Entry) {
	switch {
	case e.DryRun != l.DryRun:
	case e.Event == EventSplit:
		l.takeSplit(e)
	case e.Event == EventWouldSleep || e.Event == EventStaysAwake:
		l.Findings = append(l.Findings, e)
	default:
		l.Recent = append(l.Recent[max(0, len(l.Recent)+1-maxRecent):], e)
		if e.Override != nil {
			l.takeOverride(e)
			return
		}
		l.Transitions[e.Schedule] = append(l.Transitions[e.Schedule],
			v1alpha1.Transition{Time: metav1.NewTime(e.Time), Phase: e.Phase, Reason: e.Reason, Asleep: e.Asleep})
	}
}

func (l *Log) takeOverride(e Entry) {
	l.holds.take(e)
	l.overrides[overrideLine{e.Event, *e.Override}] = true
	if e.Event == EventOverrideEnd {
		delete(l.Open, e.UID)
	} else if e.UID != "" {
		l.Open[e.UID] = e
	}
}
