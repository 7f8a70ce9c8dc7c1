package importer_test

import (
	"testing"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
)

func sleepInfo(spec string) string {
	return `{apiVersion: kube-green.com/v1alpha1, kind: SleepInfo, metadata: {name: nights, namespace: dev}, spec: {` + spec + `}}`
}

const everyNight = `weekdays: "*", sleepAt: "20:00", wakeUpAt: "08:00", `

func TestKubeGreenTimes(t *testing.T) {
	for name, test := range map[string]struct{ spec, want, warning string }{
		"Friday night lasts until Monday": {
			spec: `weekdays: "1-5", sleepAt: "20:00", wakeUpAt: "08:00"`,
			want: "Mon 00:00-Mon 08:00, Mon 20:00-Tue 08:00, Tue 20:00-Wed 08:00, Wed 20:00-Thu 08:00, Thu 20:00-Fri 08:00, Fri 20:00-Mon 00:00",
		},
		"awake all weekend": {
			spec: `weekdays: "1-5", sleepAt: "03:00", wakeUpAt: "09:00"`,
			want: "Mon 03:00-Mon 09:00, Tue 03:00-Tue 09:00, Wed 03:00-Wed 09:00, Thu 03:00-Thu 09:00, Fri 03:00-Fri 09:00",
		},
		"0 is Sunday":       {spec: `weekdays: "0,6", sleepAt: "1:30", wakeUpAt: "2:00"`, want: "Sat 01:30-Sat 02:00, Sun 01:30-Sun 02:00"},
		"an unquoted day":   {spec: `weekdays: 0, sleepAt: "01:00", wakeUpAt: "02:00"`, want: "Sun 01:00-Sun 02:00"},
		"names and a zone":  {spec: `weekdays: TUE-WED, sleepAt: "00:30", wakeUpAt: "06:00", timeZone: Europe/Berlin`, want: "Mon 23:30-Tue 05:00, Tue 23:30-Wed 05:00"},
		"one day's evening": {spec: `weekdays: "3", sleepAt: "20:00", wakeUpAt: "08:00"`, want: "Mon 00:00-Wed 08:00, Wed 20:00-Mon 00:00"},
		"cron fields":       {spec: `weekdays: "2", sleepAt: "*/12:0", wakeUpAt: "1,13:15"`, want: "Tue 00:00-Tue 01:15, Tue 12:00-Tue 13:15"},
		"no wake":           {spec: `weekdays: "1-5", sleepAt: "20:00"`, want: "Mon 20:00-Mon 00:00", warning: "as soon as"},
		"the same moment":   {spec: `weekdays: "*", sleepAt: "*:*", wakeUpAt: "08:00"`, warning: "same moment"},
		"a wrong zone":      {spec: everyNight + `timeZone: Europe/Berln`, warning: "did you mean Europe/Berlin"},
		"a wrong time":      {spec: `weekdays: "*", sleepAt: "25:00"`, warning: "sleepAt"},
		"no weekdays":       {spec: `sleepAt: "20:00"`, warning: "weekdays is missing"},
		"a newer field":     {spec: `weekdays: "1", sleepAt: "01:00", wakeUpAt: "02:00", extra: 1`, want: "Mon 01:00-Mon 02:00", warning: `"extra" is not carried over`},
	} {
		t.Run(name, func(t *testing.T) {
			result := mustImport(t, importer.KubeGreen, sleepInfo(test.spec))
			gomega.NewWithT(t).Expect(result.week("Deployment/dev/web")).To(gomega.Equal(test.want))
			result.expectWarning(t, test.warning)
		})
	}
}

func TestKubeGreenSelection(t *testing.T) {
	for name, test := range map[string]struct {
		spec, warning string
		want          map[string]int32
	}{
		"defaults": {want: map[string]int32{"Deployment/dev/a": 0, "StatefulSet/dev/a": 0, "CronJob/dev/a": up, "Rollout/dev/a": up, "Deployment/qa/a": up}},
		"other kinds": {
			spec: `suspendDeployments: false, suspendCronJobs: true`,
			want: map[string]int32{"Deployment/dev/a": up, "StatefulSet/dev/a": 0, "CronJob/dev/a": 0},
		},
		"no kind at all": {
			spec: `suspendDeployments: false, suspendStatefulSets: false`, warning: "selects nothing",
			want: map[string]int32{"Deployment/dev/a": up},
		},
		"an excluded name": {
			spec: `excludeRef: [{apiVersion: apps/v1, kind: Deployment, name: a}]`,
			want: map[string]int32{"Deployment/dev/a": up, "Deployment/dev/b": 0, "StatefulSet/dev/a": 0},
		},
		"any one excluded pair": {
			spec: `excludeRef: [{matchLabels: {p: "1", q: "2"}}]`,
			want: map[string]int32{"Deployment/dev/a p=1": up, "Deployment/dev/a q=2": up, "Deployment/dev/a p=2": 0},
		},
		"all included pairs": {
			spec: `includeRef: [{matchLabels: {p: "1"}}, {matchLabels: {q: "2"}}]`,
			want: map[string]int32{"Deployment/dev/a p=1": up, "Deployment/dev/a p=1,q=2": 0},
		},
		"an included name narrows its own kind": {
			spec: `includeRef: [{apiVersion: apps/v1, kind: Deployment, name: a}]`,
			want: map[string]int32{"Deployment/dev/a": 0, "Deployment/dev/b": up, "StatefulSet/dev/b": 0},
		},
		"two included names": {
			spec:    `includeRef: [{apiVersion: apps/v1, kind: Deployment, name: a}, {apiVersion: apps/v1, kind: Deployment, name: b}]`,
			warning: "selects none", want: map[string]int32{"Deployment/dev/a": up, "Deployment/dev/b": up, "StatefulSet/dev/b": 0},
		},
		"a patch replaces the built-in one": {
			spec: `patches: [{target: {group: apps, kind: Deployment}, patch: "- {op: add, path: /spec/replicas, value: 1}"}]`,
			want: map[string]int32{"Deployment/dev/a": 1, "StatefulSet/dev/a": 0},
		},
		"a patch that no rule can do": {
			spec:    `patches: [{target: {group: apps, kind: Deployment}, patch: "- {op: add, path: /spec/paused, value: true}"}]`,
			warning: "patch for Deployment.apps is not carried over", want: map[string]int32{"Deployment/dev/a": up, "StatefulSet/dev/a": 0},
		},
		"a patch that a built-in rule does": {
			spec: `patches: [{target: {group: postgresql.cnpg.io, kind: Cluster}, patch: "- {op: add, path: /metadata/annotations/cnpg.io~1hibernation, value: 'on'}"}]`,
			want: map[string]int32{"Cluster/dev/a": 0},
		},
		"a patch becomes a policy's rule": {
			spec:    `patches: [{target: {group: example.com, kind: Queue}, patch: "- {op: replace, path: /spec/paused, value: true}"}]`,
			warning: "patch Queue.example.com", want: map[string]int32{"Queue/dev/a": 0, "Queue/qa/a": up},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := mustImport(t, importer.KubeGreen, sleepInfo(everyNight+test.spec))
			result.expectSizes(t, test.want)
			result.expectWarning(t, test.warning)
		})
	}
}

func TestKubeGreenMustHaveWoken(t *testing.T) {
	const (
		asleep = `{apiVersion: kube-green.com/v1alpha1, kind: SleepInfo, metadata: {name: nights, namespace: dev}, status: {operation: SLEEP}, spec: {` + everyNight + `}}`
		secret = `{apiVersion: v1, kind: Secret, metadata: {name: sleepinfo-nights, namespace: dev}, stringData: `
		saved  = `original-resource-info: '{"Deployment.apps": {"web": "{\"spec\":{\"replicas\":3}}"}}'}}`
	)
	for name, test := range map[string]struct {
		documents []string
		held      string
	}{
		"by status":         {[]string{asleep}, "the workloads of SleepInfo/dev/nights"},
		"by its Secret":     {[]string{sleepInfo(everyNight), secret + `{operation-type: SLEEP, ` + saved}, "Deployment/dev/web"},
		"by the older keys": {[]string{asleep, secret + `{operation-type: SLEEP, cronjobs-info: '[{"name": "job", "suspend": false}]'}}`}, "CronJob/dev/job"},
		"woken":             {[]string{sleepInfo(everyNight), secret + `{operation-type: WAKE_UP, ` + saved}, ""},
		"woken by hand":     {[]string{asleep, secret + `{operation-type: SLEEP, ` + saved, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: dev}, spec: {replicas: 2}}`}, ""},
	} {
		g := gomega.NewWithT(t)
		if _, err := tryImport(t, importer.KubeGreen, test.documents...); test.held == "" {
			g.Expect(err).NotTo(gomega.HaveOccurred(), name)
		} else {
			g.Expect(err).To(gomega.MatchError(gomega.And(gomega.ContainSubstring(test.held), gomega.ContainSubstring("wakeUpAt"))), name)
		}
	}
}
