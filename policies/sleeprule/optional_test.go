package sleeprule

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

func readOptional(obj *unstructured.Unstructured) *Object {
	return must(Read(Find(optional, obj.GroupVersionKind().GroupKind()), obj))
}

func TestWhatAnOptionalKindRefuses(t *testing.T) {
	const (
		machine, otel = "apiVersion: kubevirt.io/v1, kind: VirtualMachine, ", "apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, "
		mongo, xtraDB = "apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, ", "apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, "
		drivers       = "spec: {running: true, template: {spec: {volumes: [{name: d, containerDisk: {image: x}}], domain: {devices: {disks: [{name: d, "
	)
	argo := func(declared string) string {
		return `apiVersion: v1, kind: Service, spec: {type: LoadBalancer, externalTrafficPolicy: Cluster, ports: [{port: 80, nodePort: 30080}]},
 metadata: {managedFields: [{manager: argocd-controller, operation: Update, fieldsV1: {"f:spec": {"f:externalTrafficPolicy": {}}}}],
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":` + declared + `}'}}`
	}
	for text, want := range map[string]string{
		machine + "spec: {runStrategy: Always}":                                             "sleeps",
		machine + "spec: {runStrategy: RerunOnFailure}":                                     "sleeps",
		machine + "spec: {runStrategy: RerunOnFailure}, status: {printableStatus: Stopped}": "idle",
		machine + "spec: {running: false}":                                                  "idle",
		machine + "spec: {runStrategy: Manual}, status: {printableStatus: Running}":         "cannot",
		machine + "spec: {runStrategy: Once}":                                               "cannot",
		machine + drivers + "cdrom: {}}]}}}}}":                                              "sleeps",
		machine + drivers + "disk: {}}]}}}}}":                                               "loses",
		otel + "spec: {mode: statefulset}":                                                  "sleeps",
		otel + "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}":         "loses",
		otel + "spec: {mode: daemonset}":                                                    "cannot",
		otel + "spec: {autoscaler: {maxReplicas: 3}}":                                       "cannot",
		mongo + "metadata: {finalizers: [delete-psmdb-pvc]}":                                "loses",
		mongo + "spec: {replsets: [{}, {volumeSpec: {emptyDir: {}}}]}":                      "loses",
		xtraDB + "metadata: {finalizers: [percona.com/delete-pxc-pvc]}":                     "sleeps",
		xtraDB + "spec: {pxc: {volumeSpec: {hostPath: {path: /data}}}}":                     "loses",
		xtraDB + "spec: {pause: true}":                                                      "idle",
		argo(`{"ports":[{"port":80,"nodePort":null}]}`):                                     "sleeps",
		argo(`{"ports":[{"port":80,"nodePort":30080}]}`):                                    "cannot",
		argo(`{"externalTrafficPolicy":"Cluster"}`):                                         "cannot",
	} {
		got := "sleeps"
		switch o := readOptional(object("{" + text + "}")); {
		case o.LosesData != "" || o.DeletesVolumes:
			got = "loses"
		case o.CannotSleep != "":
			got = "cannot"
		case o.Idle():
			got = "idle"
		}
		if got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestAReleasedBalancerLingersWithTheCloudsFinalizer(t *testing.T) {
	for finalizer, want := range map[string]bool{
		"service.kubernetes.io/load-balancer-cleanup": true, "service.eks.amazonaws.com/resources": true, "gke.networking.io/l4-ilb-v2": true,
		"example.com/backup": false,
	} {
		o := readOptional(object("{apiVersion: v1, kind: Service, metadata: {finalizers: [" + finalizer + "]}, spec: {type: ClusterIP}}"))
		if (o.Lingers != "") != want {
			t.Errorf("with %s, what lingers is %q", finalizer, o.Lingers)
		}
	}
}

func TestAPolicysRecordWakesUnderTheOptionalRule(t *testing.T) {
	s := &subject{now: evening, obj: object("{apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, metadata: {name: x}, spec: {version: a}}")}
	s.rule = &Rule{Kind: s.obj.GroupVersionKind().GroupKind(), Fields: []Field{{"/spec/count", Fixed, "0"}}}
	if s.settle(t, asleepAt(0)); s.read().Record == nil {
		t.Fatal("it did not sleep")
	}
	s.rule = Find(optional, s.rule.Kind)
	if s.settle(t, Want{}); valueOf(s.obj.Object["spec"]) != `{"version":"a"}` {
		t.Errorf("it woke as %v", s.obj)
	}
}

func releasedService() *unstructured.Unstructured {
	return object(string(must(os.ReadFile("testdata/balancer/v1/released.yaml"))))
}

// ECK's type omits a count of zero, so each of its updates of a sleeping Kibana removes the field.
func TestKibanaWakesAfterItsOperatorDropsTheCount(t *testing.T) {
	s := &subject{now: evening, obj: object("{apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, metadata: {name: x}, spec: {version: a, count: 2}}")}
	s.rule = Find(optional, s.obj.GroupVersionKind().GroupKind())
	s.settle(t, asleepAt(0))
	unstructured.RemoveNestedField(s.obj.Object, "spec", "count")
	if step := s.settle(t, asleepAt(0)); step.State != Asleep || step.Raises.Count > 0 {
		t.Errorf("that counts as a raise: %+v", step)
	}
	if s.settle(t, Want{}); valueOf(s.obj.Object["spec"]) != `{"count":2,"version":"a"}` {
		t.Errorf("it woke as %v", s.obj)
	}
}

func TestAVersion1BalancerStillWakes(t *testing.T) {
	released := releasedService()
	o := readOptional(released)
	if o.Record == nil || o.Record.encode() != released.GetAnnotations()[v1alpha1.SavedAnnotation] {
		t.Fatalf("the record was not read whole: %+v, %v", o.Record, o.RecordErr)
	}
	const want = `"spec":{"externalTrafficPolicy":"Local","healthCheckNodePort":30081,"loadBalancerSourceRanges":["192.0.2.0/24"],` +
		`"ports":[{"nodePort":30080,"port":80,"protocol":"TCP","targetPort":"http"}],"type":"LoadBalancer"}`
	if patch := string(Next(o, Want{}, Memory{}, evening).Patch("1")); !strings.Contains(patch, want) {
		t.Errorf("it is woken by %s", patch)
	}
}

func TestPreserveKeepsABalancerReleased(t *testing.T) {
	desired := object(`{apiVersion: v1, kind: Service, metadata: {name: web},
 spec: {type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerClass: a, loadBalancerSourceRanges: [192.0.2.0/24], ports: [{port: 81, nodePort: 30080}]}}`)
	if Preserve(desired, releasedService()); valueOf(desired.Object["spec"]) != `{"ports":[{"port":81}],"type":"ClusterIP"}` {
		t.Errorf("the sync would apply %v", desired.Object["spec"])
	}
}
