package importer_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
)

const (
	py  = importer.PyKubeDownscaler
	gkd = importer.GoKubeDownscaler
)

// annotated takes annotations as "key=value; key=value", without their prefix.
func annotated(apiVersion, kind, metadata, annotations string) string {
	var pairs []string
	for pair := range strings.SplitSeq(annotations, "; ") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			pairs = append(pairs, fmt.Sprintf("downscaler/%s: %q", key, value))
		}
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s, annotations: {%s}}}", apiVersion, kind, metadata, strings.Join(pairs, ", "))
}

func namespace(name, annotations string) string {
	return annotated("v1", "Namespace", "name: "+name, annotations)
}

func deployment(namespace, name, annotations string) string {
	return annotated("apps/v1", "Deployment", "namespace: "+namespace+", name: "+name, annotations)
}

func controller(tool, container string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: old, namespace: tools},
  spec: {template: {spec: {containers: [{name: main, image: "registry.example/` + tool + `:1", ` + container + `}]}}}}`
}

func TestDownscalerTimes(t *testing.T) {
	const (
		officeHours = "Mon 00:00-Mon 06:30, Mon 19:30-Tue 06:30, Tue 19:30-Wed 06:30, Wed 19:30-Thu 06:30, Thu 19:30-Fri 06:30, Fri 19:30-Mon 00:00"
		weekend     = "downtime=Sat-Sun 00:00-24:00 UTC"
	)
	both := []string{py, gkd}
	for name, test := range map[string]struct {
		tools                           []string
		controller, namespace, workload string
		want, warning                   string
	}{
		"uptime":                   {tools: both, namespace: "uptime=Mon-Fri 07:30-20:30 Europe/Berlin", want: officeHours},
		"uptime as a flag":         {tools: both, controller: `args: [--interval=60, --default-uptime, "mon-FRI 07:30-20:30 Europe/Berlin"]`, want: officeHours},
		"days and zone by default": {tools: both, controller: `env: [{name: DEFAULT_TIMEZONE, value: Europe/Berlin}, {name: DEFAULT_WEEKFRAME, value: Mon-Fri}]`, workload: "uptime=07:30-20:30", want: officeHours},
		"a flag beats a variable":  {tools: both, controller: `args: ["--default-downtime=Fri-Fri 01:00-02:00 UTC"], env: [{name: DEFAULT_DOWNTIME, value: always}]`, want: "Fri 01:00-Fri 02:00"},
		"a list, and 24:00":        {tools: both, workload: weekend + " , Fri-Fri 20:00-24:00 UTC", want: "Fri 20:00-Mon 00:00"},
		"days that wrap":           {tools: both, workload: "downtime=Sun-Tue 01:00-02:00 UTC", want: "Mon 01:00-Mon 02:00, Tue 01:00-Tue 02:00, Sun 01:00-Sun 02:00"},
		"always down":              {tools: both, workload: "downtime=always", want: allWeek},
		"never up":                 {tools: both, workload: "uptime=never", want: allWeek},
		"no zone":                  {tools: both, workload: "downtime=Sat-Sun 00:00-24:00", warning: "DEFAULT_TIMEZONE"},
		"one day alone":            {tools: both, namespace: weekend, workload: "downtime=Sat 00:00-24:00 UTC", warning: "is not a span"},

		"overnight in Python":   {tools: []string{py}, workload: "downtime=Thu-Fri 20:00-08:00 UTC", warning: "never matches"},
		"overnight in Go":       {tools: []string{gkd}, workload: "downtime=Thu-Fri 20:00-08:00 UTC", want: "Thu 00:00-Thu 08:00, Thu 20:00-Fri 08:00, Fri 20:00-Sat 00:00"},
		"digits in a zone":      {tools: []string{gkd}, workload: "downtime=Tue-Tue 01:00-02:00 Etc/GMT-1", want: "Tue 00:00-Tue 01:00"},
		"but not in Python":     {tools: []string{py}, workload: "downtime=Tue-Tue 01:00-02:00 Etc/GMT-1", warning: "only GoKubeDownscaler"},
		"a constant in a list":  {tools: []string{gkd}, workload: "downtime=false, Tue-Tue 01:00-02:00 UTC", want: "Tue 01:00-Tue 02:00"},
		"or as the whole value": {tools: []string{py}, workload: "downtime=never, Tue-Tue 01:00-02:00 UTC", warning: "whole value"},

		"an exclusive end": {tools: []string{gkd}, workload: "downtime=2027-01-05T10:00:00Z - 2027-01-06T10:00:00+01:00", want: "Tue 10:00-Wed 09:00"},
		"an inclusive end": {tools: []string{py}, workload: "downtime=2027-01-05T10:00:00+00:00-2027-01-06T10:00:00+01:00", want: "Tue 10:00-Wed 09:15"},
		"no Z in Python":   {tools: []string{py}, workload: "downtime=2027-01-05T10:00:00Z-2027-01-06T10:00:00Z", warning: "is not a span"},
		"from":             {tools: []string{gkd}, workload: "downtime=from 2027-01-06T10:00:00Z", want: "Wed 10:00-Mon 00:00"},
		"until":            {tools: []string{gkd}, workload: "downtime=until-2027-01-06T10:00:00Z", want: "Mon 00:00-Wed 10:00"},
		"a dated uptime":   {tools: []string{gkd}, workload: "uptime=Mon-Fri 00:00-24:00 UTC, 2027-01-09T10:00:00Z-2027-01-09T12:00:00Z", want: "Sat 00:00-Sat 10:00, Sat 12:00-Mon 00:00"},

		"Python inherits key by key": {tools: []string{py}, namespace: weekend, workload: "uptime=Tue-Sun 00:00-24:00 UTC", want: "Mon 00:00-Tue 00:00, Sat 00:00-Mon 00:00"},
		"Go takes one scope whole":   {tools: []string{gkd}, namespace: weekend, workload: "uptime=Tue-Sun 00:00-24:00 UTC", want: "Mon 00:00-Tue 00:00"},
		"both in one scope":          {tools: []string{gkd}, workload: weekend + "; uptime=Tue-Sun 00:00-24:00 UTC", warning: "only one of them"},

		"periods": {
			tools: both, namespace: "uptime=never", workload: "downscale-period=Fri-Fri 19:00-20:00 UTC; upscale-period=Mon-Mon 06:00-07:00 UTC",
			want: "Mon 00:00-Mon 06:00, Fri 19:00-Mon 00:00", warning: "periods act only",
		},
		"periods that overlap": {
			tools: both, workload: "downscale-period=Tue-Tue 10:00-12:00 UTC; upscale-period=Tue-Tue 09:00-11:00 UTC",
			want: "Mon 00:00-Tue 09:00, Tue 11:00-Mon 00:00", warning: "periods act only",
		},
		"a period with no wake": {tools: both, workload: "downscale-period=Mon-Sun 19:00-20:00 UTC", want: "Mon 19:00-Mon 00:00", warning: "periods act only"},
		"dated periods": {
			tools: []string{gkd}, workload: "downscale-period=2027-01-05T10:00:00Z-2027-01-05T11:00:00Z; upscale-period=Thu-Thu 06:00-07:00 UTC",
			want: "Tue 10:00-Thu 06:00", warning: "periods act only",
		},
		"a dated period with no wake": {tools: []string{gkd}, workload: "downscale-period=2027-01-05T10:00:00Z-2027-01-05T11:00:00Z", want: "Tue 10:00-Mon 00:00", warning: "periods act only"},

		"forced up":               {tools: both, namespace: weekend + "; force-uptime=Sat-Sat 10:00-12:00 UTC", want: "Sat 00:00-Sat 10:00, Sat 12:00-Mon 00:00"},
		"forced down":             {tools: both, namespace: "force-downtime=true", workload: "uptime=always", want: allWeek},
		"up beats down in Python": {tools: []string{py}, namespace: "force-downtime=true; force-uptime=Tue-Sun 00:00-24:00 UTC", want: "Mon 00:00-Tue 00:00"},
		"not read on a workload":  {tools: []string{py}, workload: weekend + "; force-uptime=true", want: "Sat 00:00-Mon 00:00", warning: "does not read it here"},

		"excluded until, in Python": {tools: []string{py}, namespace: weekend + "; exclude-until=2027-01-09 06:00", want: "Sat 06:00-Mon 00:00"},
		"excluded until, in Go":     {tools: []string{gkd}, namespace: weekend, workload: "exclude-until=2027-01-09T06:00:00Z", want: "Sat 06:00-Mon 00:00"},
		"excluded for centuries":    {tools: []string{py}, namespace: weekend, workload: "exclude-until=2999-01-01"},
		"no longer excluded":        {tools: []string{py}, namespace: weekend, workload: "exclude-until=2019-01-01", want: "Sat 00:00-Mon 00:00"},
		"Go leaves it as it is":     {tools: []string{gkd}, namespace: weekend, workload: "exclude=Mon-Mon 00:00-05:00 UTC", want: "Mon 00:00-Mon 05:00, Sat 00:00-Mon 00:00"},
		"no way back in, in Python": {tools: []string{py}, namespace: weekend + "; exclude=yes", workload: "exclude=false"},
		"back in, in Go":            {tools: []string{gkd}, namespace: weekend + "; exclude=true", workload: "exclude=false", want: "Sat 00:00-Mon 00:00"},

		"downtime in two zones": {tools: both, workload: "downtime=Tue-Tue 01:00-02:00 Europe/Berlin, Tue-Tue 01:00-02:00 America/New_York", want: "Tue 00:00-Tue 01:00, Tue 06:00-Tue 07:00"},
		"uptime in two zones":   {tools: both, workload: "uptime=Tue-Tue 09:00-17:00 Europe/Berlin, Tue-Tue 09:00-17:00 America/New_York", want: "Mon 00:00-Tue 08:00, Tue 22:00-Mon 00:00"},
		"settings in two zones": {tools: []string{py}, workload: weekend + "; uptime=Tue-Tue 09:00-17:00 Europe/Berlin", warning: "different time zones"},
	} {
		for _, tool := range test.tools {
			t.Run(name+"/"+tool, func(t *testing.T) {
				result := mustImport(t, tool, controller(tool, test.controller), namespace("dev", test.namespace), deployment("dev", "web", test.workload))
				gomega.NewWithT(t).Expect(result.week("Deployment/dev/web")).To(gomega.Equal(test.want))
				result.expectWarning(t, test.warning)
			})
		}
	}
}

// Whatever spans are listed, a workload is up just when it is in the uptime and not in the downtime.
func TestDownscalerAgreesWithItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	days := []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}
	const hours = 3 * 7 * 24
	spec := func() (string, [hours]bool) {
		var items []string
		var holds [hours]bool
		for range 1 + random.IntN(3) {
			first, length, from := random.IntN(7), random.IntN(7), random.IntN(24)
			until := from + 1 + random.IntN(24-from)
			item := fmt.Sprintf("%s-%s %02d:00-%02d:00 UTC", days[first], days[(first+length)%7], from, until)
			has := func(hour int) bool { return (hour/24-first+7)%7 <= length && hour%24 >= from && hour%24 < until }
			if random.IntN(3) == 0 {
				from, until = random.IntN(200), 200+random.IntN(200)
				stamp := func(hour, second int) string {
					return monday.Add(time.Duration(hour*3600+second) * time.Second).Format("2006-01-02T15:04:05+00:00")
				}
				item = stamp(from, 0) + "-" + stamp(until, -1)
				has = func(hour int) bool { return hour >= from && hour < until }
			}
			items = append(items, item)
			for hour := range holds {
				holds[hour] = holds[hour] || has(hour)
			}
		}
		return strings.Join(items, ","), holds
	}
	for range 40 {
		uptime, inUptime := spec()
		downtime, inDowntime := spec()
		result := mustImport(t, py, deployment("dev", "web", "uptime="+uptime+"; downtime="+downtime))
		for hour := range hours {
			at := monday.Add(time.Duration(hour) * time.Hour)
			if want := !inUptime[hour] || inDowntime[hour]; result.verdict("Deployment/dev/web", at).Asleep != want {
				t.Fatalf("uptime %s, downtime %s: asleep at %s should be %v", uptime, downtime, at, want)
			}
		}
	}
}

func TestDownscalerSelection(t *testing.T) {
	const down = `--default-downtime=always`
	for name, test := range map[string]struct {
		tool, controller, warning string
		documents                 []string
		want                      map[string]int32
	}{
		"Deployments only, present and future": {
			tool: py, controller: `args: [` + down + `]`,
			want: map[string]int32{"Deployment/later/a": 0, "StatefulSet/dev/a": up, "Deployment/dev/kube-downscaler": up},
		},
		"settings from a ConfigMap": {
			tool: py, controller: `envFrom: [{configMapRef: {name: settings}}]`,
			documents: []string{`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: tools}, data: {DEFAULT_DOWNTIME: always,
  INCLUDE_RESOURCES: "statefulsets,cronjobs,poddisruptionbudgets", EXCLUDE_NAMESPACES: "prod.*", EXCLUDE_DEPLOYMENTS: db, DOWNTIME_REPLICAS: "1"}}`},
			want:    map[string]int32{"Deployment/dev/a": up, "StatefulSet/dev/a": 1, "StatefulSet/dev/db": up, "StatefulSet/prod-eu/a": up},
			warning: "poddisruptionbudgets are not carried over",
		},
		"a pattern that is no glob": {
			tool: gkd, controller: `args: [` + down + `, '--exclude-namespaces=team-\d+']`, documents: []string{namespace("team-1", "")},
			want: map[string]int32{"Deployment/team-1/a": up, "Deployment/dev/a": 0}, warning: "matches today",
		},
		"some namespaces and one label": {
			tool: gkd, controller: `args: [` + down + `, "--namespace=dev,qa", "--matching-labels=tier=app,tier=web"]`,
			want: map[string]int32{"Deployment/qa/a tier=web": 0, "Deployment/qa/a tier=db": up, "Deployment/prod/a tier=web": up},
		},
		"labels that are no selector": {
			tool: gkd, controller: `args: [` + down + `, "--matching-labels=tier=a.*"]`,
			documents: []string{annotated("apps/v1", "Deployment", "namespace: dev, name: a, labels: {tier: app}", ""), deployment("dev", "b", "")},
			want:      map[string]int32{"Deployment/dev/a": 0, "Deployment/dev/b": up}, warning: "named instead",
		},
		"each level on its own": {
			tool: py, controller: `args: [` + down + `]`,
			documents: []string{
				namespace("prod", "exclude=true"), namespace("qa", "downtime-replicas=1"), namespace("team-1", "downtime-replicas=1"),
				deployment("qa", "a", "downtime-replicas=2"), deployment("qa", "b", "downtime-replicas=0"), deployment("dev", "a", "exclude=true"),
			},
			want: map[string]int32{
				"Deployment/prod/a": up, "Deployment/qa/a": 2, "Deployment/qa/b": 0, "Deployment/qa/new": 1, "Deployment/team-1/a": 1,
				"Deployment/dev/a": up, "Deployment/dev/new": 0,
			},
		},
		"each tool's own name for the size": {
			tool: gkd, controller: `args: [` + down + `]`,
			documents: []string{deployment("dev", "a", "downscale-replicas=2"), deployment("dev", "b", "downtime-replicas=2")},
			want:      map[string]int32{"Deployment/dev/a": 2, "Deployment/dev/b": 0}, warning: "downtime-replicas is not carried over",
		},
		"explicit include": {
			tool: gkd, controller: `args: [--explicit-include, ` + down + `]`, documents: []string{namespace("qa", "exclude=false")},
			want: map[string]int32{"Deployment/dev/a": up, "Deployment/qa/a": 0},
		},
		"a protected namespace":   {tool: py, controller: `args: [` + down + `]`, documents: []string{deployment("argocd", "a", "")}, want: map[string]int32{}, warning: "Namespace/argocd"},
		"a flag that is unknown":  {tool: py, controller: `args: [--dry-run]`, want: map[string]int32{}, warning: "--dry-run is not carried over"},
		"a ConfigMap not at hand": {tool: py, controller: `envFrom: [{configMapRef: {name: gone}}]`, want: map[string]int32{}, warning: "gone was not found"},
		"a Pod that forces uptime": {
			tool: py, documents: []string{annotated("v1", "Pod", "namespace: dev, name: backup", "force-uptime=true")},
			want: map[string]int32{}, warning: "Pod/dev/backup",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := mustImport(t, test.tool, append(test.documents, controller(test.tool, test.controller))...)
			result.expectSizes(t, test.want)
			result.expectWarning(t, test.warning)
		})
	}
}

func TestDownscalerGracePeriod(t *testing.T) {
	for _, test := range []struct{ tool, annotation, want string }{{py, "60", "1m0s"}, {py, "3600", ""}, {gkd, "3600", "1h0m0s"}, {gkd, "90s", "1m30s"}} {
		result := mustImport(t, test.tool, deployment("dev", "web", "downtime=always; grace-period="+test.annotation))
		gomega.NewWithT(t).Expect(result.Schedules).To(gomega.ConsistOf(gomega.HaveField("Spec.Workloads.GracePeriod", test.want)))
	}
}

func TestDownscalerRefusals(t *testing.T) {
	for want, documents := range map[string][]string{
		"(?s)Deployment/dev/web.*force-uptime=true": {deployment("dev", "web", "original-replicas=3")},
		"PodDisruptionBudget/dev/web":               {annotated("policy/v1", "PodDisruptionBudget", "namespace: dev, name: web", "original-replicas=50%")},
		"found neither":                             {deployment("dev", "web", "")},
		"names no namespace":                        {annotated("apps/v1", "Deployment", "name: web", "downtime=always")},
		"given twice":                               {deployment("dev", "web", "downtime=always"), deployment("dev", "web", "")},
		"in quotes":                                 {`{apiVersion: v1, kind: Namespace, metadata: {name: dev, annotations: {downscaler/exclude: true}}}`},
	} {
		gomega.NewWithT(t).Expect(tryImport(t, py, documents...)).Error().To(gomega.MatchError(gomega.MatchRegexp(want)))
	}
}
