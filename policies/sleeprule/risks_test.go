package sleeprule

import (
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func newSubject(text string) *subject { return subjectOf(object("{" + text + "}")) }

func subjectOf(obj *unstructured.Unstructured) *subject {
	return &subject{rule: Find(slices.Concat(optional, builtin), obj.GroupVersionKind().GroupKind()), obj: obj, now: evening}
}

func TestWhatStaysAwakeUnlessItIsWaived(t *testing.T) {
	service := func(annotations, spec string) string {
		return "apiVersion: v1, kind: Service, metadata: {annotations: {" + annotations + "}}, spec: {type: LoadBalancer, " + spec + "}"
	}
	const (
		aws, azure = "service.beta.kubernetes.io/aws-load-balancer-", "service.beta.kubernetes.io/azure-"
		despite    = ", turndown.kubecost.com/sleep-despite: "
		monitoring = "apiVersion: monitoring.coreos.com/v1, kind: "
	)
	for text, want := range map[string]string{
		service(aws+"type: nlb-ip", ""): "source ranges",
		service(aws+"type: external, "+aws+"nlb-target-type: instance", "loadBalancerClass: service.k8s.aws/nlb"): "source ranges",

		service(aws+"type: external", "loadBalancerClass: service.k8s.aws/nlb"): "",
		service(aws+"type: nlb", ""):                                                   "",
		service(aws+"type: nlb-ip"+despite+"nlb-annotations", ""):                      "",
		service(aws+"type: nlb-ip"+despite+"pinned-address", ""):                       "source ranges",
		service(aws+"attributes: 'a=b, deletion_protection.enabled=true'", ""):         "deletion protection",
		service(aws+"attributes: deletion_protection.enabled=false", ""):               "",
		service("", "loadBalancerIP: 192.0.2.1"):                                       "spec.loadBalancerIP",
		service(azure+"load-balancer-ipv6: '2001:db8::1'", ""):                         "pins",
		service(azure+"pip-name: web", ""):                                             "pins",
		service(azure+"pip-name: web"+despite+"'nlb-annotations, pinned-address'", ""): "",
		service(azure+"pls-create: 'True'", ""):                                        "Private Link",
		service(azure+"pls-create: 'false'", ""):                                       "",

		monitoring + "Prometheus, spec: {}":                                                        "delete its data",
		monitoring + "Alertmanager, spec: {storage: {ephemeral: {}}}":                              "delete its data",
		monitoring + "Alertmanager, spec: {storage: {emptyDir: {}, volumeClaimTemplate: {}}}":      "delete its data",
		monitoring + "Prometheus, spec: {storage: {volumeClaimTemplate: {}}}":                      "",
		monitoring + "Prometheus, metadata: {annotations: {a: b" + despite + "ephemeral-storage}}": "",
	} {
		o := newSubject(text).read()
		if got := o.CannotSleep + o.LosesData; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

const privateBalancer = `apiVersion: v1, kind: Service, metadata: {name: web},
 spec: {type: LoadBalancer, loadBalancerClass: private, loadBalancerSourceRanges: [192.0.2.0/24]}`

// settleService is settle with the API server's rules for a Service's class.
func (s *subject) settleService(t *testing.T, want Want) Step {
	t.Helper()
	for range 5 {
		before := s.read()
		step := Next(before, want, s.memory, s.now)
		if s.memory = step.Memory; step.Action == None {
			return step
		}
		s.apply(step)
		switch after := s.read(); {
		case after.live(serviceType).value != loadBalancer:
			unstructured.RemoveNestedField(s.obj.Object, balancerClass.keys()...)
		case before.live(serviceType).value == loadBalancer && after.live(balancerClass).value != before.live(balancerClass).value:
			t.Fatalf("the class cannot change: %s", step.Patch(""))
		}
	}
	t.Fatalf("the writes do not end: %v", s.obj)
	return Step{}
}

func (s *subject) set(path Pointer, value any) {
	_ = unstructured.SetNestedField(s.obj.Object, value, path.keys()...)
}

func TestABalancerIsNeverLeftUpWithoutItsClassOrRanges(t *testing.T) {
	whole := valueOf(newSubject(privateBalancer).obj.Object["spec"])
	for name, raise := range map[string]func(*subject){
		"no class":  func(s *subject) { s.set(sourceRanges, []any{"192.0.2.0/24"}) },
		"no ranges": func(s *subject) { s.set(balancerClass, "private") },
		"neither":   func(*subject) {},
	} {
		for _, raises := range []int{0, contestedAt} {
			s := newSubject(privateBalancer)
			s.settleService(t, asleepAt(0))
			deploy := func() {
				s.set(serviceType, "LoadBalancer")
				raise(s)
			}
			for n := 1; n <= raises; n++ {
				deploy()
				step, spec := s.settleService(t, asleepAt(0)), valueOf(s.obj.Object["spec"])
				if n < contestedAt && spec != `{"type":"ClusterIP"}` || n == contestedAt && (spec != whole || step.State != Contested) {
					t.Fatalf("%s: raise %d leaves %s in the state %d", name, n, spec, step.State)
				}
			}
			deploy() // just before the wake
			if s.settleService(t, Want{}); valueOf(s.obj.Object["spec"]) != whole || len(s.obj.GetAnnotations()) > 0 {
				t.Errorf("%s: after %d raises it woke as %v", name, raises, s.obj)
			}
		}
	}
}

func TestAReplacedBalancerGetsItsClassBack(t *testing.T) {
	s := newSubject(privateBalancer)
	s.settleService(t, asleepAt(0))
	s.obj = newSubject("apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer}").obj
	s.settleService(t, asleepAt(0))
	if s.settleService(t, Want{}); s.read().live(balancerClass).value != `"private"` {
		t.Errorf("it woke as %v", s.obj)
	}
}

func TestARiskThatComesAtNightEndsTheRelease(t *testing.T) {
	s := newSubject(privateBalancer)
	s.settleService(t, asleepAt(0))
	if s.set(annotation(awsBalancer+"type"), "nlb-ip"); s.read().CannotSleep == "" {
		t.Error("the Service may stay released")
	}
}

func TestXtraDBSizesOutlastARestore(t *testing.T) {
	const spec = `{"haproxy":{"enabled":true,"size":2},"pxc":{"image":"a","size":3}}`
	for name, c := range map[string]struct{ night, morning string }{
		"a restore": {`{haproxy: {enabled: true}, pxc: {image: a}}`, spec},
		"a point-in-time recovery": {
			`{haproxy: {enabled: true}, pxc: {image: a, size: 1}, unsafeFlags: {pxcSize: true, proxySize: true}}`,
			strings.TrimSuffix(spec, "}") + `,"unsafeFlags":{}}`,
		},
		"a deploy": {`{haproxy: {size: 1}, pxc: {size: 1}}`, `{"haproxy":{"size":1},"pxc":{"size":1}}`},
	} {
		s := newSubject("apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, metadata: {name: db}, spec: " + spec)
		s.settle(t, asleepAt(0))
		s.obj.Object["spec"] = object("{kind: X, spec: " + c.night + "}").Object["spec"]
		restoring, during := asleepAt(0), valueOf(s.obj.Object["spec"])
		restoring.Blocked, restoring.Restoring = true, true
		if s.settle(t, restoring); valueOf(s.obj.Object["spec"]) != during {
			t.Errorf("%s was broken into: %v", name, s.obj)
		}
		s.memory = Memory{}
		if s.settle(t, Want{}); string(valueOf(s.obj.Object["spec"])) != c.morning || len(s.obj.GetAnnotations()) > 0 {
			t.Errorf("after %s, it woke as %v", name, s.obj)
		}
	}
}

func TestVersion1MemosOfSizesAndOfFluxAreRead(t *testing.T) {
	read := func(name string) *Object {
		s := subjectOf(object(string(must(os.ReadFile("testdata/memo/v1/" + name)))))
		o := s.read()
		if o.memo.encode() != s.obj.GetAnnotations()[memoAnnotation] {
			t.Errorf("the memo of %s was read as %s", name, o.memo.encode())
		}
		return o
	}
	wake := func(name string) Step { return Next(read(name), Want{}, Memory{}, evening) }
	if patch := string(wake("restored.yaml").Patch("1")); !strings.Contains(patch, `"pxc":{"size":3}`) {
		t.Errorf("the restored cluster gets %s", patch)
	}
	if !read("prunable.yaml").FluxWouldPrune() {
		t.Error("the held Deployment is not prunable")
	}
	if step := wake("removed.yaml"); step.Action != None {
		t.Errorf("the removed Deployment gets %s", step.Patch("1"))
	}
	if patch := string(wake("woken.yaml").ReleasePatch()); !strings.Contains(patch, "/0/fieldsV1/f:spec/f:replicas") {
		t.Errorf("the woken Deployment gets %s", patch)
	}
}
