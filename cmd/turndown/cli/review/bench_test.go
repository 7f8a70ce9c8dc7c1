package review_test

import (
	"fmt"
	"io"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/policies/plan/draw"
	"github.com/turndown-gitops/turndown/policies/window"
)

const benchSchedule = `apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: team-%d
spec:
  timeZone: Europe/Berlin
  windows:
    - sleep: Mon-Fri 20:00
      wake: Mon-Fri 07:00
  holidays:
    regions: [DE-BE]
  workloads:
    namespaces: [team-%[1]d-*]
`

// eachRepo runs work on repos of one schedule a file, in mid-sleep.
func eachRepo(b *testing.B, work func(*testing.B, review.Paths, time.Time) error) {
	for _, size := range []struct {
		name  string
		files int
	}{{"plain", 10}, {"kustomized", 10}, {"plain", 1000}, {"plain", 10_000}} {
		b.Run(fmt.Sprint(size.name, "-", size.files), func(b *testing.B) {
			files, resources := fstest.MapFS{}, "resources:\n"
			for i := range size.files {
				name := fmt.Sprintf("teams/%d.yaml", i)
				files[name], resources = &fstest.MapFile{Data: fmt.Appendf(nil, benchSchedule, i)}, resources+"- "+name+"\n"
			}
			if size.name == "kustomized" {
				patch := "patches: [{patch: '{apiVersion: kubecost.com/v1alpha1, kind: TurndownSchedule, metadata: {name: team-0}, spec: {timeZone: UTC}}'}]"
				files["kustomization.yaml"] = &fstest.MapFile{Data: []byte(resources + patch)}
			}
			dir := b.TempDir()
			if err := os.CopyFS(dir, files); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if err := work(b, review.Paths{Names: []string{dir}}, time.Date(2027, time.January, 6, 22, 0, 0, 0, time.UTC)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkCheck(b *testing.B) {
	eachRepo(b, func(b *testing.B, paths review.Paths, now time.Time) error {
		report, err := review.Check(b.Context(), paths, now)
		if err == nil && len(report.Findings) > 0 {
			return fmt.Errorf("unexpected finding: %s", report.Findings[0])
		}
		return err
	})
}

func BenchmarkPlan(b *testing.B) {
	eachRepo(b, func(b *testing.B, paths review.Paths, now time.Time) error {
		p, err := review.Plan(b.Context(), review.PlanOptions{Paths: paths, Range: window.Span{From: now, Until: now.AddDate(0, 0, 7)}})
		if err != nil {
			return err
		}
		return draw.PlanText(io.Discard, p, draw.Plain)
	})
}
