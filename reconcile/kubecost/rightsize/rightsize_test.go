package rightsize

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestParseReply(t *testing.T) {
	const item = `{"clusterID": "c", "namespace": "n", "controllerKind": "%s", "controllerName": "web", "containerName": "%s",
		"recommendedRequest": {"cpu": "25m", "memory": "1.3Ki"}, "monthlySavings": {"cpu": 1.5, "memory": 0}}`
	items := strings.Replace(strings.Replace(item, "%s", "deployment", 1), "%s", "app", 1) + "," +
		strings.Replace(strings.Replace(item, "%s", "Deployment", 1), "%s", "proxy", 1)
	g := gomega.NewWithT(t)
	for _, reply := range []string{"\n[" + items + "]", `{"Recommendations": [` + items + `], "Count": 2}`} {
		recommendations, err := ParseReply([]byte(reply))
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(json.Marshal(NewPlan(recommendations))).To(gomega.MatchJSON(`{"c": {"n": [{"Name": "web", "Kind": "deployment", "ContainerPlans": {
			"app":   {"TargetCPURequestMillicores": 25, "TargetRAMRequestBytes": 1332},
			"proxy": {"TargetCPURequestMillicores": 25, "TargetRAMRequestBytes": 1332}}}]}}`))
	}
	for _, empty := range []string{`[]`, `{"Recommendations": null}`} {
		g.Expect(ParseReply([]byte(empty))).To(gomega.BeEmpty())
	}
	for _, malformed := range []string{``, `null`, `<html>`, `{"error": "x"}`, `[` + items} {
		g.Expect(ParseReply([]byte(malformed))).Error().To(gomega.HaveOccurred(), malformed)
	}
	for _, cpu := range []string{"lots", "-1", "1.2.3", "1e18", "1e-999999999"} {
		g.Expect(ParseReply([]byte(`[{"recommendedRequest": {"cpu": "` + cpu + `"}}]`))).Error().To(gomega.MatchError(gomega.ContainSubstring(cpu)))
	}
}

func TestSize(t *testing.T) {
	for name, test := range map[string]struct {
		resources, limitRange string
		cpu                   float64
		direction             direction
		want                  string // the new CPU request, if it changes
	}{
		"lower":                        {resources: "requests: {cpu: 500m}", cpu: 100, want: "100m"},
		"higher":                       {resources: "requests: {cpu: 500m}", cpu: 700, want: "700m"},
		"the same":                     {resources: "requests: {cpu: '0.5'}", cpu: 500},
		"no recommendation":            {resources: "requests: {cpu: 500m}"},
		"absurd":                       {resources: "requests: {cpu: 500m}", cpu: 1e30},
		"no request so far":            {cpu: 100, want: "100m"},
		"above the limit":              {resources: "{requests: {cpu: 500m}, limits: {cpu: 600m}}", cpu: 700, want: "600m"},
		"at a limit that is a request": {resources: "limits: {cpu: 600m}", cpu: 700},
		"above the default limit":      {limitRange: "{type: Container, default: {cpu: 300m}}", cpu: 700, want: "300m"},
		"below the minimum":            {limitRange: "{type: Container, min: {cpu: 50m}}", cpu: 10, want: "50m"},
		"a plan lowers":                {resources: "requests: {cpu: 500m}", cpu: 100, direction: lowerOnly, want: "100m"},
		"a plan never raises":          {resources: "requests: {cpu: 500m}", cpu: 700, direction: lowerOnly},
		"a plan adds no request":       {cpu: 700, direction: lowerOnly},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			container, limitRange := corev1.Container{Name: "app"}, corev1.LimitRange{}
			g.Expect(yaml.UnmarshalStrict([]byte(test.resources), &container.Resources)).To(gomega.Succeed())
			g.Expect(yaml.UnmarshalStrict([]byte("["+test.limitRange+"]"), &limitRange.Spec.Limits)).To(gomega.Succeed())
			plans := map[string]ContainerPlan{"app": {TargetCPURequestMillicores: test.cpu}, "gone": {1, 1}}
			got := size([]corev1.Container{container}, plans, []corev1.LimitRange{limitRange}, test.direction)
			g.Expect(got.notes).To(gomega.ContainElement(`it has no container "gone"`))
			g.Expect(got.changed).To(gomega.Equal(test.want != ""))
			if got.changed {
				g.Expect(json.Marshal(got.containers)).To(gomega.MatchJSON(`[{"name": "app", "resources": {"requests": {"cpu": "` + test.want + `"}}}]`))
			}
		})
	}
}

func TestDue(t *testing.T) {
	at := func(clock string) (parsed time.Time) {
		if clock != "" {
			gomega.NewWithT(t).Expect(parsed.UnmarshalText([]byte("2027-01-04T" + clock + ":00Z"))).To(gomega.Succeed())
		}
		return parsed
	}
	hourly := map[string]string{enabledAnnotation: "true", frequencyAnnotation: "60"}
	aligned := map[string]string{enabledAnnotation: "true", frequencyAnnotation: "60", startAnnotation: "2027-01-04T10:15:00Z"}
	for name, test := range map[string]struct {
		annotations map[string]string
		resizeAll   bool
		last, now   string
		want        bool
	}{
		"not annotated":        {now: "12:00"},
		"resize all":           {resizeAll: true, now: "12:00", want: true},
		"opted out":            {annotations: map[string]string{enabledAnnotation: "false"}, resizeAll: true, now: "12:00"},
		"too soon":             {annotations: hourly, last: "11:01", now: "12:00"},
		"an hour later":        {annotations: hourly, last: "11:00", now: "12:00", want: true},
		"before the start":     {annotations: aligned, now: "10:14"},
		"at the start":         {annotations: aligned, now: "10:15", want: true},
		"a late run":           {annotations: aligned, last: "11:10", now: "11:14"},
		"does not shift later": {annotations: aligned, last: "11:10", now: "11:15", want: true},
	} {
		g := gomega.NewWithT(t)
		s, err := readSettings("dev", test.annotations, test.resizeAll)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(s.due(at(test.last), at(test.now))).To(gomega.Equal(test.want), name)
	}
	for annotation, value := range map[string]string{
		enabledAnnotation: "maybe", frequencyAnnotation: "0", startAnnotation: "noon", windowAnnotation: "", cpuAnnotation: "80", memoryAnnotation: "NaN",
	} {
		g := gomega.NewWithT(t)
		s, err := readSettings("dev", map[string]string{annotation: value}, true)
		g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring(annotation)))
		g.Expect(s.due(time.Time{}, at("12:00"))).To(gomega.BeFalse())
	}
}
