package sleeprule

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// Kubernetes' own kinds arrive typed, and all others unstructured.
func TestTypedAndUnstructuredObjectsReadAlike(t *testing.T) {
	const template = `{metadata: {labels: {app: web}}, spec: {nodeSelector: {pool: dev}, containers: [
		{name: a, resources: {requests: {cpu: 250m, memory: 1Gi}}}, {name: b, resources: {requests: {cpu: "1"}}}, {name: c}]}}`
	pods := func(o *Object) bool {
		return o.PodCPU == 1250 && o.PodMemory == 1<<30 && o.PodLabels["app"] == "web" && o.NodeSelector["pool"] == "dev"
	}
	for _, c := range []struct {
		text  string
		right func(*Object) bool
	}{
		{
			`apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2, template: ` + template + `}, status: {readyReplicas: 2}`,
			func(o *Object) bool { return pods(o) && o.Ready && o.fields[0].value == "2" },
		},
		{
			`apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0}`,
			func(o *Object) bool { return o.Ready && o.fields[0].value == "0" },
		},
		{
			`apiVersion: apps/v1, kind: StatefulSet, spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}`,
			func(o *Object) bool { return o.DeletesVolumes && !o.Ready && o.fields[0].value == Absent },
		},
		{
			`apiVersion: apps/v1, kind: DaemonSet, spec: {template: ` + template + `}, status: {desiredNumberScheduled: 3, numberReady: 2}`,
			func(o *Object) bool { return pods(o) && !o.Ready && o.fields[0].loneParents == 1 },
		},
		{
			`apiVersion: apps/v1, kind: DaemonSet, spec: {template: {spec: {hostname: a, containers: [{name: a}]}}}`,
			func(o *Object) bool { return o.fields[0].missingParents == 1 && o.fields[0].loneParents == 0 },
		},
		{
			`apiVersion: batch/v1, kind: CronJob, spec: {suspend: false, jobTemplate: {spec: {template: ` + template + `}}}`,
			func(o *Object) bool { return pods(o) && o.fields[0].value == "false" },
		},
		{
			`apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: "False"}, {type: Complete, status: "True"}]}`,
			func(o *Object) bool { return o.finished },
		},
		{
			`apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}}`,
			func(o *Object) bool {
				return o.Target.String() == "StatefulSet/dev/db" && o.live("/spec/maxReplicas").value == "5"
			},
		},
	} {
		untyped := object("{metadata: {name: x, namespace: dev}, " + c.text + "}")
		typed := must(scheme.Scheme.New(untyped.GroupVersionKind()))
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(untyped.Object, typed, true); err != nil {
			t.Fatal(err)
		}
		rule := Find(builtin, untyped.GroupVersionKind().GroupKind())
		fromTyped, fromUntyped := must(Read(rule, typed)), must(Read(rule, untyped))
		fromUntyped.Template = fromTyped.Template // it is compared only with the same object's, which is always read the same way
		if diff := cmp.Diff(fromTyped, fromUntyped, cmp.AllowUnexported(Object{}, liveField{}, ownership{}, claims{})); diff != "" || !c.right(fromTyped) {
			t.Errorf("%s\nreads as %+v\n%s", c.text, fromTyped, diff)
		}
	}
}

func TestOwnedPart(t *testing.T) {
	const set = `{"f:metadata":{"f:annotations":{".":{},"f:a.io/b":{},"f:a.io/*":{}}},"f:spec":{"f:selector":{},"f:template":{"f:replicas":{}}}}`
	for path, want := range map[Pointer]Pointer{
		"/metadata/annotations/a.io~1b": "/metadata/annotations/a.io~1b",
		"/metadata/annotations/a.io~1?": "",
		"/metadata/annotations/a":       "",
		"/spec/selector/matchLabels/a":  "/spec/selector",
		"/spec/template":                "/spec/template",
		"/spec/replicas":                "",
	} {
		if got := ownedPart([]byte(set), path); got != want {
			t.Errorf("of %s it owns %q, want %q", path, got, want)
		}
	}
}
