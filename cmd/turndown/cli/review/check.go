package review

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/render"
	"github.com/turndown-gitops/turndown/sync/validate"
)

// Report is what `turndown check -o json` prints.
type Report struct {
	// Paths are the folders and overlays that were each taken as one cluster's.
	Paths    []string         `json:"paths"`
	Objects  int              `json:"objects"`
	Errors   int              `json:"errors"`
	Warnings int              `json:"warnings"`
	Findings []render.Finding `json:"findings"`
}

// Check validates the paths.
func Check(ctx context.Context, paths Paths, now time.Time) (*Report, error) {
	results, err := paths.Render(ctx)
	if err != nil {
		return nil, err
	}
	return newReport(paths.validate(results, now)), nil
}

func (p Paths) validate(results []*render.Result, now time.Time) []*validate.Revision {
	revisions := make([]*validate.Revision, len(results))
	for i, result := range results {
		p.place(result)
		revisions[i] = validate.Rendered(result, now)
		if revisions[i].Err() != nil {
			continue // a kind may be misspelt
		}
		if revisions[i].IsTeams() {
			continue // another tool delivers it
		}
		warned := map[string]bool{}
		for _, object := range result.Objects {
			if kind := object.GetKind(); !p.applies(object) && !warned[kind] {
				warned[kind] = true
				revisions[i].Findings = append(revisions[i].Findings, render.Finding{
					Position: object.Locate("kind"), Severity: render.Warning,
					Message: "no " + kind + " is applied unless the controller's --apply-kinds has it: if so, give that flag here too",
				})
			}
		}
	}
	return revisions
}

// place gives the namespace to those objects without one that a verdict depends on.
func (p Paths) place(result *render.Result) {
	for _, object := range result.Objects {
		kind := object.GroupVersionKind().GroupKind()
		matters := kind.Kind == v1alpha1.LocalScheduleKind || kind.Kind == v1alpha1.OverrideKind ||
			sleeprule.Find(sleeprule.Builtin(), kind) != nil
		if matters && p.Namespace != "" && object.GetNamespace() == "" {
			object.SetNamespace(p.Namespace)
		}
	}
}

func (p Paths) applies(object *render.Object) bool {
	return p.ApplyKinds == nil || p.ApplyKinds.Allows(object.GroupVersionKind().GroupKind())
}

func newReport(revisions []*validate.Revision) *Report {
	report := &Report{Findings: []render.Finding{}}
	foundIn := map[render.Finding][]string{}
	for _, revision := range revisions {
		report.Paths, report.Objects = append(report.Paths, revision.Path), report.Objects+len(revision.Objects)
		for _, finding := range revision.Findings {
			foundIn[finding] = append(foundIn[finding], revision.Path)
		}
	}
	for finding, paths := range foundIn {
		// A finding in a shared base may be only one overlay's doing.
		if len(paths) < len(revisions) && !slices.ContainsFunc(paths, func(path string) bool { return within(finding.File, path) }) {
			finding.Message += " (in " + strings.Join(paths, ", ") + ")"
		}
		report.Findings = append(report.Findings, finding)
		if finding.IsError() {
			report.Errors++
		} else {
			report.Warnings++
		}
	}
	report.Findings = append([]render.Finding{}, validate.Sorted(report.Findings)...)
	return report
}

// Lines returns the findings of one severity.
func (r *Report) Lines(severity render.Severity) []string {
	lines := []string{}
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			lines = append(lines, text.Plain(finding.Position.String()+": "+finding.Message))
		}
	}
	return lines
}

// Summary is one line of counts.
func (r *Report) Summary() string {
	count := func(n int, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return fmt.Sprint(n, " ", noun)
	}
	return fmt.Sprintf("%s in %s: %s, %s", count(r.Objects, "object"), count(len(r.Paths), "path"),
		count(r.Errors, "error"), count(r.Warnings, "warning"))
}

// WriteText writes a line for each finding.
func (r *Report) WriteText(w io.Writer) error {
	return r.write(w, func(f render.Finding) string { return f.String() })
}

// WriteAnnotations writes a GitHub Actions command for each finding.
func (r *Report) WriteAnnotations(w io.Writer) error {
	message, property := strings.NewReplacer("%", "%25"), strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	return r.write(w, func(f render.Finding) string {
		return fmt.Sprintf("::%s file=%s,line=%d,title=turndown::%s",
			f.Severity, property.Replace(f.File), max(f.Line, 1), message.Replace(f.Message))
	})
}

func (r *Report) write(w io.Writer, line func(render.Finding) string) error {
	var out strings.Builder
	for _, finding := range r.Findings {
		out.WriteString(text.Plain(line(finding)) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}
