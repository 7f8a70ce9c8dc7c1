package wakerapi

import (
	"encoding/json"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Slices is the resource EndpointSlices.
var Slices = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")

// WakerService is the Service whose ready endpoints are the wakers.
var WakerService = types.NamespacedName{Namespace: v1alpha1.WakerNamespace, Name: "turndown-waker"}

const (
	// ManagedBy marks our slices, in the label endpointslice.kubernetes.io/managed-by.
	ManagedBy = "turndown.kubecost.com"
	// OrdersAnnotation holds a slice's ServiceConfig.
	OrdersAnnotation = "turndown.kubecost.com/waker"
)

// State is where a Service is between sleep and wake.
type State string

// The states of a Service that has one of our slices.
const (
	// Asleep is for being idle: a request wakes it.
	Asleep State = "Asleep"
	// Held is asleep by an override, which no request undoes.
	Held State = "Held"
	// Preparing is wanted awake, and waits for its node pools or for what it needs.
	Preparing State = "Preparing"
	// Starting has been scaled up, and has no ready endpoint of its own yet.
	Starting State = "Starting"
	// Awake is about to fall idle. The waker takes a share of its connections, to see whether there are any.
	Awake State = "Awake"
)

// ServiceConfig is all that the waker knows of a Service's schedule. It may not read schedules.
// An upgrade mixes releases, so the zero value of each field is what a waker did before it had that field.
type ServiceConfig struct {
	Version   int             `json:"version"`
	State     State           `json:"state"`
	IdleAfter time.Duration   `json:"idleAfter"`
	Confirm   bool            `json:"confirm,omitempty"`
	Ignore    v1alpha1.Ignore `json:"ignore,omitzero"`
	// Redirect names the ports on which the waker must not connect to the pods, since a policy or a mesh guards them.
	// It sends their clients back to the Service once that is Draining.
	Redirect []string `json:"redirect,omitempty"`
	// Sleepers are the addresses of the namespace's pods that sleep with it, sorted as text. Their calls are no use.
	Sleepers []string `json:"sleepers,omitempty"`
	// Jobs says that the waker has rejoined where a CronJob may start a pod, which calls before it is among the Sleepers.
	Jobs bool `json:"jobs,omitempty"`
	// Late says that a wake should have ended by now, so a health check must not be told that all is well.
	Late bool `json:"late,omitempty"`
	// Draining says that the slice's endpoints are terminating, so new connections go to the Service's own pods. The state is Awake.
	Draining bool `json:"draining,omitempty"`
}

// Redirects reports whether the waker must keep away from the pods behind a port, which has the Service's name for it.
func (o ServiceConfig) Redirects(port string) bool { return slices.Contains(o.Redirect, port) }

// IsSleeper reports whether a caller's address is that of a pod that sleeps with the namespace.
func (o ServiceConfig) IsSleeper(address string) bool {
	_, found := slices.BinarySearch(o.Sleepers, address)
	return found
}

// Encode gives the value of OrdersAnnotation.
func (o ServiceConfig) Encode() string {
	o.Version = 1
	encoded, _ := json.Marshal(o) // it is plain data
	return string(encoded)
}

// Slice is what either side keeps of an EndpointSlice, ours or not.
type Slice struct {
	Service   types.NamespacedName
	Family    discoveryv1.AddressType
	Ports     []Port
	Endpoints []Endpoint
	// Ours is the whole object, and ServiceConfig its annotation, if turndown manages it.
	Ours          *discoveryv1.EndpointSlice
	ServiceConfig ServiceConfig
}

// Port is a TCP port of a slice.
type Port struct {
	Name, AppProtocol string
	Number            int32
}

// Endpoint is one address of a slice.
type Endpoint struct {
	Address string
	// Ready is false for a pod that is terminating, whatever its probes say.
	Ready bool
	// Pod is its name, if the slice says that it is one.
	Pod, Node, Zone string
}

// TrimSlice is a cache's Trim.
func TrimSlice(obj runtime.Object) (*Slice, bool) {
	whole := obj.(*discoveryv1.EndpointSlice)
	service := types.NamespacedName{Namespace: whole.Namespace, Name: whole.Labels[discoveryv1.LabelServiceName]}
	slice := &Slice{Service: service, Family: whole.AddressType}
	for _, port := range whole.Ports {
		if port.Port != nil && ptr.Deref(port.Protocol, "TCP") == "TCP" {
			slice.Ports = append(slice.Ports, Port{ptr.Deref(port.Name, ""), ptr.Deref(port.AppProtocol, ""), *port.Port})
		}
	}
	for _, endpoint := range whole.Endpoints {
		if len(endpoint.Addresses) == 0 {
			continue
		}
		kept := Endpoint{
			Address: endpoint.Addresses[0], Node: ptr.Deref(endpoint.NodeName, ""), Zone: ptr.Deref(endpoint.Zone, ""),
			Ready: ptr.Deref(endpoint.Conditions.Ready, true) && !ptr.Deref(endpoint.Conditions.Terminating, false),
		}
		if ref := endpoint.TargetRef; ref != nil && ref.Kind == "Pod" {
			kept.Pod = ref.Name
		}
		slice.Endpoints = append(slice.Endpoints, kept)
	}
	if whole.Labels[discoveryv1.LabelManagedBy] == ManagedBy {
		slice.Ours = whole.DeepCopy()
		slice.Ours.ManagedFields = nil
		// A config that cannot be read is the zero one, under which a request still wakes.
		if json.Unmarshal([]byte(whole.Annotations[OrdersAnnotation]), &slice.ServiceConfig) != nil {
			slice.ServiceConfig = ServiceConfig{}
		}
	}
	return slice, slice.Service.Name != "" && whole.AddressType != discoveryv1.AddressTypeFQDN
}

// Numbers returns its ports by name.
func (s *Slice) Numbers() map[string]int32 {
	numbers := map[string]int32{}
	for _, port := range s.Ports {
		numbers[port.Name] = port.Number
	}
	return numbers
}

// Ready lists the endpoints that take new connections.
func (s *Slice) Ready() (ready []Endpoint) {
	for _, endpoint := range s.Endpoints {
		if endpoint.Ready {
			ready = append(ready, endpoint)
		}
	}
	return ready
}
