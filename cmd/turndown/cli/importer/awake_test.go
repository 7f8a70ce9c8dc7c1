package importer_test

import (
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
)

// In 2027 Berlin skips from 02:00 to 03:00 at 01:00 UTC on 28 March, and repeats that hour from 01:00 UTC on 31 October.
func TestClockChanges(t *testing.T) {
	for name, test := range map[string]struct {
		tool, document, warning string
		asleep                  map[string]bool
	}{
		"kube-green misses a sleep": {
			importer.KubeGreen, sleepInfo(`weekdays: "*", sleepAt: "02:30", wakeUpAt: "09:00", timeZone: Europe/Berlin`), "the clocks skip or repeat",
			map[string]bool{"2027-03-27T05:00:00Z": true, "2027-03-28T05:00:00Z": false, "2027-03-29T05:00:00Z": true},
		},
		"an uptime comes back": {
			gkd, deployment("dev", "web", "uptime=Mon-Sun 09:00-02:30 Europe/Berlin"), "the clocks skip or repeat",
			map[string]bool{"2027-10-31T00:45:00Z": true, "2027-10-31T01:15:00Z": false, "2027-10-31T01:45:00Z": true},
		},
		"other hours need nothing": {
			importer.KubeGreen, sleepInfo(everyNight + `timeZone: Europe/Berlin`), "",
			map[string]bool{"2027-03-28T01:15:00Z": true, "2027-10-31T01:15:00Z": true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, got := mustImport(t, test.tool, test.document), map[string]bool{}
			for text := range test.asleep {
				at, _ := time.Parse(time.RFC3339, text)
				got[text] = result.verdict("Deployment/dev/web", at).Asleep
			}
			gomega.NewWithT(t).Expect(got).To(gomega.Equal(test.asleep))
			result.expectWarning(t, test.warning)
		})
	}
}

func TestWhatADownscalerKeepsAwake(t *testing.T) {
	const down = `--default-downtime=always`
	for name, test := range map[string]struct {
		tool, controller, warning string
		documents                 []string
		want                      map[string]int32
	}{
		"a later namespace that a pattern excludes": {
			tool: py, controller: `args: [` + down + `, '--exclude-namespaces=\w+-(eu|us),l[a-z]{3}r']`, warning: "stands in",
			want: map[string]int32{"Deployment/prod-eu/a": up, "Deployment/later/a": up, "Deployment/prod/a": 0},
		},
		"an empty variable": {
			tool: gkd, controller: `args: [` + down + `], env: [{name: EXCLUDE_NAMESPACES, value: ""}]`, warning: "excludes everything",
			want: map[string]int32{"Deployment/dev/a": up},
		},
		"a variable that it does not read": {tool: py, controller: `env: [{name: DOWNTIME, value: always}]`, want: map[string]int32{"Deployment/dev/a": up}},
		"Jobs under an admission controller": {
			tool: py, controller: `args: [` + down + `, "--include-resources=deployments,jobs", --admission-controller=kyverno]`, warning: "jobs stay awake",
			want: map[string]int32{"Deployment/dev/a": 0, "Job/dev/a": up},
		},
		"a grace period that cannot be read": {
			tool: gkd, controller: `args: [` + down + `]`, documents: []string{deployment("dev", "a", "grace-period=long")}, warning: "not a length of time",
			want: map[string]int32{"Deployment/dev/a": up, "Deployment/dev/b": 0},
		},
		"no dry run after all": {tool: gkd, controller: `args: [` + down + `, --dry-run=false]`, want: map[string]int32{"Deployment/dev/a": 0}},
		"a Pod that has finished": {
			tool: py, controller: `args: [` + down + `]`, warning: "turndown wake", want: map[string]int32{"Deployment/dev/a": 0},
			documents: []string{`{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: dev, annotations: {downscaler/force-uptime: "true"}}, status: {phase: Succeeded}}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := mustImport(t, test.tool, append(test.documents, controller(test.tool, test.controller))...)
			result.expectSizes(t, test.want)
			result.expectWarning(t, test.warning)
		})
	}
}
