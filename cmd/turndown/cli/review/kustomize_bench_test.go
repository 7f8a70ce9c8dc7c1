package review_test

import (
	"fmt"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
)

// BenchmarkCheckFolders has ten objects in each team's folder: a schedule, and a patched base in the team's namespace.
func BenchmarkCheckFolders(b *testing.B) {
	const rbac = "rbac.authorization.k8s.io"
	base := ""
	for i := range 3 {
		base += fmt.Sprintf(`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a%d}}
---
{apiVersion: %s/v1, kind: Role, metadata: {name: a%[1]d}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: %[2]s/v1, kind: RoleBinding, metadata: {name: a%[1]d}, roleRef: {apiGroup: %[2]s, kind: Role, name: a%[1]d}, subjects: [{kind: ServiceAccount, name: a%[1]d}]}
`, i, rbac)
	}
	for _, layout := range []string{"one-root", "separate-roots"} {
		for _, objects := range []int{900, 9000} {
			b.Run(fmt.Sprint(layout, "-", objects), func(b *testing.B) {
				files, resources := fstest.MapFS{"base/all.yaml": {Data: []byte(base)}, "base/kustomization.yaml": {Data: []byte("resources: [all.yaml]")}}, "resources:\n"
				for i := range objects / 10 {
					dir := fmt.Sprint("teams/", i)
					resources += "- " + dir + "\n"
					files[dir+"/schedule.yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, benchSchedule, i)}
					files[dir+"/kustomization.yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil,
						"namespace: team-%d\nresources: [../../base, schedule.yaml]\npatches: [{patch: '{apiVersion: v1, kind: ServiceAccount, metadata: {name: a0}, automountServiceAccountToken: false}'}]", i)}
				}
				if layout == "one-root" {
					files["kustomization.yaml"] = &fstest.MapFile{Data: []byte(resources)}
				}
				dir := b.TempDir()
				if err := os.CopyFS(dir, files); err != nil {
					b.Fatal(err)
				}
				for b.Loop() {
					report, err := review.Check(b.Context(), review.Paths{Names: []string{dir}}, time.Now())
					if err != nil || len(report.Findings) > 0 || report.Objects != objects {
						b.Fatal(report, err)
					}
				}
			})
		}
	}
}
