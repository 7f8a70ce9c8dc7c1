package placement_test

import (
	"fmt"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/placement"
)

func TestWhatKeepsAPodFromServing(t *testing.T) {
	waiting := func(reason, message string) string {
		return fmt.Sprintf(`{containerStatuses: [{name: app, state: {waiting: {reason: %s, message: %q}}}]}`, reason, message)
	}
	unschedulable := func(message string) string {
		return fmt.Sprintf(`{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: %q}]}`, message)
	}
	event := func(reason, message string, count int) string {
		return fmt.Sprintf(`{metadata: {namespace: dev, creationTimestamp: "2027-01-06T07:00:05Z"}, reason: %s, message: %q, count: %d,
		  involvedObject: {apiVersion: v1, kind: Pod, namespace: dev, name: web}}`, reason, message, count)
	}
	const (
		pending, running = `{phase: Pending}`, `{phase: Running}`
		ready            = `{phase: Running, conditions: [{type: Ready, status: "True"}]}`
		crashed          = `{phase: Running, containerStatuses: [{name: app, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}},
		  lastState: {terminated: {exitCode: 137, reason: OOMKilled, message: my password}}}]}`
		noConfigMap = `MountVolume.SetUp failed for volume "conf" : configmap "settings" not found`
		refused     = "Readiness probe failed: connection refused"
	)
	for name, test := range map[string]struct {
		status, event string
		reason, words string
		passing       bool
	}{
		"a healthy start": {status: waiting("ContainerCreating", "")},
		"no node":         {status: unschedulable("0/3 nodes are available"), reason: cause.NoNodeFits, words: "0/3 nodes are available"},
		"no volume":       {status: unschedulable(`persistentvolumeclaim "data" not found`), reason: cause.VolumeNotReady, words: `"data"`},
		"no image":        {status: waiting("ErrImagePull", "manifest unknown"), reason: cause.ImageNotPulled, words: "manifest unknown"},
		"no Secret": {
			status: waiting("CreateContainerConfigError", `secret "db" not found`), reason: cause.ConfigMissing, words: `secret "db"`,
		},
		"a root user":   {status: waiting("CreateContainerConfigError", "has runAsNonRoot"), reason: cause.CannotStart, words: "runAsNonRoot"},
		"a crash":       {status: crashed, reason: cause.CrashLoop, words: `exit code 137 \(OOMKilled\)$`},
		"a first exit":  {status: `{containerStatuses: [{name: app, state: {terminated: {exitCode: 1}}}]}`},
		"a done init":   {status: `{initContainerStatuses: [{name: a, ready: true, restartCount: 2, state: {terminated: {exitCode: 0}}}]}`},
		"no ConfigMap":  {status: pending, event: event("FailedMount", noConfigMap, 1), reason: cause.ConfigMissing, words: `"settings"`},
		"since mounted": {status: running, event: event("FailedMount", noConfigMap, 1)},
		"a slow cache": {
			status: pending, event: event("FailedMount", "failed to sync configmap cache", 1), reason: cause.VolumeNotReady, passing: true,
		},
		"a first probe": {status: running, event: event("Unhealthy", refused, 1), reason: cause.ProbeFailing, passing: true},
		"a third probe": {status: running, event: event("Unhealthy", refused, 3), reason: cause.ProbeFailing, words: refused},
		"since passed":  {status: ready, event: event("Unhealthy", refused, 3)},
		"a slow start":  {status: running, event: event("Unhealthy", "Startup probe failed", 9), reason: cause.ProbeFailing, passing: true},
		"a probe that kills": {
			status: crashed, event: event("Unhealthy", "Liveness probe failed", 1), reason: cause.ProbeFailing, words: "^Liveness.*137",
		},
	} {
		g := gomega.NewWithT(t)
		var source corev1.Pod
		var warning corev1.Event
		const metadata = `{namespace: dev, name: web, creationTimestamp: "2027-01-06T07:00:00Z"}`
		g.Expect(yaml.Unmarshal([]byte("{metadata: "+metadata+", status: "+test.status+"}"), &source)).To(gomega.Succeed(), name)
		g.Expect(yaml.Unmarshal([]byte(test.event), &warning)).To(gomega.Succeed(), name)
		pod, _ := placement.NewPod(&source)
		objects := placement.Objects{Pods: []*placement.Pod{pod}}
		if kept, ok := placement.NewWarning(&warning); ok {
			objects.Warnings = append(objects.Warnings, kept)
		}
		found := placement.NewCluster(objects).Troubles()[pod.Workload()]
		if test.reason == "" {
			g.Expect(found).To(gomega.BeEmpty(), name)
			continue
		}
		g.Expect(found).To(gomega.HaveExactElements(gomega.And(
			gomega.HaveField("Reason", test.reason), gomega.HaveField("Words",
				gomega.MatchRegexp(test.words)), gomega.HaveField("Passing", test.passing),
		)), name)
	}
}
