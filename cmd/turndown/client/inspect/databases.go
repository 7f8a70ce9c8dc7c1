package inspect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
)

// IsDatabase reports whether a kind, as a person has typed it, means a managed database.
func IsDatabase(kind string) bool {
	return strings.EqualFold(kind, "database") || strings.EqualFold(kind, "databases")
}

// ExplainDatabase says why a database is asleep or awake. The name may start with its provider and location, as in a problem.
func (view View) ExplainDatabase(name string) (*Explanation, error) {
	var found []v1alpha1.DatabaseStatus
	var names, objects []string
	for _, database := range view.Databases() {
		names = append(names, database.Status.Name)
		if strings.HasSuffix(database.Status.Object(), "/"+strings.ToLower(name)) {
			found, objects = append(found, database.Status), append(objects, database.Status.Object())
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("no schedule that you may read has a database %s in its status%s", name, text.Suggest(name, names))
	case 1:
		return view.explainDatabase(found[0]), nil
	}
	return nil, fmt.Errorf("several databases have that name: give one of %s", strings.Join(objects, ", "))
}

func (view View) explainDatabase(status v1alpha1.DatabaseStatus) *Explanation {
	e := &Explanation{Object: status.Object(), State: status.Phase}
	e.addVerdict(view, func(t time.Time) decide.Verdict { return view.DatabaseAt(status.DatabaseRef, t) })
	e.addDryRun(view, func(dry *evaluate.Evaluation, t time.Time) decide.Verdict {
		return dry.DatabaseAt(status.DatabaseRef, t)
	})
	if status.Message != "" && status.Message != "stays up: "+e.Message && !slices.Contains(e.Notes, status.Message) {
		e.Notes = append(e.Notes, status.Message)
	}
	if status.BackupWindow != "" && e.Reason != decide.ReasonBackup {
		e.Notes = append(e.Notes, "it is up for its backup window, "+status.BackupWindow)
	}
	if status.LastStartDuration != "" {
		e.Notes = append(e.Notes, "its last start took "+status.LastStartDuration)
	}
	return e
}
