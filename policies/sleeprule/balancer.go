package sleeprule

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

const (
	serviceType   Pointer = "/spec/type"
	servicePorts  Pointer = "/spec/ports"
	balancerClass Pointer = "/spec/loadBalancerClass"
	trafficPolicy Pointer = "/spec/externalTrafficPolicy"
	healthPort    Pointer = "/spec/healthCheckNodePort"
	sourceRanges  Pointer = "/spec/loadBalancerSourceRanges"

	loadBalancer Value = `"LoadBalancer"`
	clusterIP    Value = `"ClusterIP"`
)

var (
	sourceRangesAnnotation = annotation(corev1.AnnotationLoadBalancerSourceRangesKey)

	// refusedFields must go in the write that changes the type. The API server itself drops the other balancerFields.
	refusedFields = []Pointer{sourceRanges, sourceRangesAnnotation}
	// Of servicePorts, only the node ports are dropped and saved.
	balancerFields = append([]Pointer{servicePorts, balancerClass, trafficPolicy, healthPort, "/spec/allocateLoadBalancerNodePorts"},
		refusedFields...)

	// cleanupFinalizers stay until the cloud's load balancer is gone.
	cleanupFinalizers = []string{
		"service.kubernetes.io/load-balancer-cleanup", "service.k8s.aws/resources", "service.eks.amazonaws.com/resources",
		"gke.networking.io/l4-ilb-v2", "gke.networking.io/l4-netlb-v2", "gke.networking.io/l4-netlb-v3",
	}
)

// nodePort is the node port of one of a Service's ports. Its keys are in the order of a Value's.
type nodePort struct {
	NodePort int32           `json:"nodePort"`
	Port     int32           `json:"port"`
	Protocol corev1.Protocol `json:"protocol,omitempty"`
}

func nodePortsIn(ports Value) []nodePort {
	var found []nodePort
	_ = json.Unmarshal([]byte(ports), &found) // what is no list of ports has none
	return slices.DeleteFunc(found, func(p nodePort) bool { return p.NodePort == 0 })
}

// Covers reports whether a rule is about an object of its kind. That for load balancers is not about other Services.
func (r *Rule) Covers(obj runtime.Object) bool {
	service, ok := obj.(*corev1.Service)
	return !ok || !r.Optional || service.Spec.Type == corev1.ServiceTypeLoadBalancer || service.Annotations[v1alpha1.SavedAnnotation] != "" ||
		len(readClaims(service.ManagedFields).ours) > 0
}

func (o *Object) readBalancer(whole content, metadata metav1.Object) {
	// This holds for a released Service too: an annotation that comes at night wakes it.
	if o.awake(o.Rule.Fields[0]) == loadBalancer {
		o.CannotSleep = releaseRisk(whole.get("spec"), metadata.GetAnnotations())
	}
	if o.live(serviceType).value != loadBalancer {
		cleansUp := func(name string) bool { return slices.Contains(cleanupFinalizers, name) }
		if index := slices.IndexFunc(metadata.GetFinalizers(), cleansUp); index >= 0 {
			o.Lingers = "its load balancer has not been deleted: it still has the finalizer " + metadata.GetFinalizers()[index]
		}
		return
	}
	o.Ready = whole.get("status", "loadBalancer", "ingress").value() != Absent
	if !o.Ready {
		o.Lacks = "its load balancer has no address"
	}
	if path := o.declaredInArgoCD(metadata); path != "" {
		o.CannotSleep = "Argo CD applies " + string(path) + ", which a released Service cannot have, so every sync would fail"
	}
}

// declaredInArgoCD finds a field that Argo CD would try to put back. It can ignore a changed field, but not a missing one.
func (o *Object) declaredInArgoCD(metadata metav1.Object) Pointer {
	for _, entry := range metadata.GetManagedFields() {
		if entry.Manager != argoManager || entry.FieldsV1 == nil {
			continue
		}
		// A client-side apply also owns the server's defaults, so only the manifest tells.
		declared, prefix := metadata.GetAnnotations()[corev1.LastAppliedConfigAnnotation], ""
		if applies(entry) {
			declared, prefix = string(entry.FieldsV1.GetRawBytes()), "f:"
		}
		for _, path := range balancerFields {
			found := gjson.Parse(declared)
			for _, key := range path.keys() {
				found = found.Get(gjson.Escape(prefix + key))
			}
			if found.Exists() && o.droppedValue(path) != Absent && (path != servicePorts || declaresNodePort(found, prefix)) {
				return path
			}
		}
	}
	return ""
}

func declaresNodePort(ports gjson.Result, prefix string) (declares bool) {
	ports.ForEach(func(_, port gjson.Result) bool {
		// Charts often write null for a port that they leave to the server.
		number := port.Get(gjson.Escape(prefix + "nodePort"))
		declares = number.IsObject() || number.Int() != 0
		return !declares
	})
	return declares
}

// droppedValue is what would be lost of a field.
func (o *Object) droppedValue(path Pointer) Value {
	value := o.live(path).value
	if path != servicePorts {
		return value
	}
	if ports := nodePortsIn(value); len(ports) > 0 {
		return valueOf(ports)
	}
	return Absent
}

// keepDropped saves the fields that go with the type, and carries them along until the wake. If a Service was raised
// without one of them, the saved value holds: source ranges must not be lost to a patch of the type alone.
func (o *Object) keepDropped(d *difference) {
	if len(d.fields) == 0 {
		return
	}
	for _, path := range o.Rule.Dropped {
		saved, _ := o.Record.saved(path)
		if value := o.droppedValue(path); value != Absent && d.tooAwake {
			saved = Saved{Path: path, Was: value, Flux: o.live(path).flux}
			if slices.Contains(refusedFields, path) {
				d.changes = append(d.changes, change{path, Absent})
			}
		}
		if saved.dropped() {
			d.fields = append(d.fields, saved)
		}
	}
}

// restoreDropped completes the wake of a Service that ends as a load balancer. What has been set meanwhile stays.
func (s *Step) restoreDropped() {
	o := s.object
	if len(o.Rule.Dropped) == 0 || o.awake(o.Rule.Fields[0]) != loadBalancer {
		return
	}
	policy, _ := o.Record.saved(trafficPolicy)
	if live := o.live(trafficPolicy).value; live != Absent {
		policy.Was = live
	}
	for _, saved := range o.Record.Fields {
		switch {
		case !saved.dropped() || o.droppedValue(saved.Path) != Absent:
		case saved.Path == servicePorts:
			s.nodePorts = nodePortsIn(saved.Was)
		case saved.Path == healthPort && policy.Was != `"Local"`:
		default:
			s.changes = append(s.changes, change{saved.Path, saved.Was})
		}
	}
}

// withNodePorts returns the present ports, which may have been edited at night, with the saved node ports.
func (o *Object) withNodePorts(saved []nodePort) Value {
	var ports []map[string]Value // so that fields which we do not know pass through
	_ = json.Unmarshal([]byte(o.live(servicePorts).value), &ports)
	for _, port := range ports {
		for _, was := range saved {
			if port["port"] == number(int64(was.Port)) && port["protocol"] == valueOf(was.Protocol) {
				port["nodePort"] = number(int64(was.NodePort))
			}
		}
	}
	return valueOf(ports)
}

// refusedPort finds the number in the API server's refusal of a node port, or of the health check's.
var refusedPort = regexp.MustCompile(`(?:[nN]odePort: Invalid value:|HealthCheck NodePort) (\d+)`)

// WithoutRefusedPort returns a wake that leaves it to the API server to choose a
// port that it has refused, as when another Service took that in the night.
func (s Step) WithoutRefusedPort(refusal error) (_ Step, port int64, ok bool) {
	match := refusedPort.FindStringSubmatch(refusal.Error())
	if match == nil {
		return s, 0, false
	}
	port, _ = strconv.ParseInt(match[1], 10, 64) // a number that is too long matches no port
	before := len(s.nodePorts) + len(s.changes)
	s.nodePorts = slices.DeleteFunc(slices.Clone(s.nodePorts), func(p nodePort) bool { return int64(p.NodePort) == port })
	s.changes = slices.DeleteFunc(slices.Clone(s.changes), func(c change) bool { return c == change{healthPort, number(port)} })
	return s, port, len(s.nodePorts)+len(s.changes) < before
}

// preserveRelease takes out of a manifest what the API server would refuse on the released Service.
func preserveRelease(desired, live *unstructured.Unstructured, record *Record) {
	saved, _ := record.saved(serviceType)
	if record.Kind != target.Service.String() || saved.Was != loadBalancer || valueOf(serviceType.in(desired)) != clusterIP {
		return
	}
	for _, path := range balancerFields {
		if path != servicePorts && path.in(live) == nil {
			unstructured.RemoveNestedField(desired.Object, path.keys()...)
		}
	}
	ports, _ := servicePorts.in(desired).([]any)
	for _, port := range ports {
		if fields, ok := port.(map[string]any); ok {
			delete(fields, "nodePort")
		}
	}
}
