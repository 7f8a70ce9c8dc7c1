package placement

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// defaultProbePeriod is the API server's, in seconds.
const defaultProbePeriod = 10

// Network is what a pod's spec says of the connections that it gets without being used.
type Network struct {
	// Host is true for a pod on the node's own network.
	Host bool
	// Probes counts the liveness and readiness probes that connect to it, and ProbesPerSecond their connections.
	Probes          int
	ProbesPerSecond float64
	// MetricsPorts are those named "metrics".
	ProbePorts, MetricsPorts Ports
}

// Ports is a set of ports that can be compared, as in " 80 8080 ".
type Ports string

// Has reports whether a port is in the set.
func (p Ports) Has(port uint16) bool {
	return strings.Contains(string(p), " "+strconv.Itoa(int(port))+" ")
}

func (p *Ports) add(port int32) {
	if !p.Has(uint16(port)) && len(*p) < maxPartBytes {
		*p = cmp.Or(*p, " ") + Ports(strconv.Itoa(int(port))) + " "
	}
}

// Network returns what its spec says of its connections.
func (p *Pod) Network() Network {
	if p.network == (unique.Handle[Network]{}) {
		return Network{}
	}
	return p.network.Value()
}

func newNetwork(spec *corev1.PodSpec) Network {
	n := Network{Host: spec.HostNetwork}
	// Of the init containers, only sidecars may have probes.
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			container := &containers[i]
			if port := portOf(container, intstr.FromString("metrics")); port != 0 {
				n.MetricsPorts.add(port)
			}
			for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
				if port := probedPort(container, probe); port != 0 {
					n.ProbePorts.add(port)
					n.Probes, n.ProbesPerSecond = n.Probes+1, n.ProbesPerSecond+1/float64(cmp.Or(probe.PeriodSeconds, defaultProbePeriod))
				}
			}
			if port := probedPort(container, container.StartupProbe); port != 0 { // it has ended once the pod is ready, but its sockets linger
				n.ProbePorts.add(port)
			}
		}
	}
	return n
}

func probedPort(container *corev1.Container, probe *corev1.Probe) int32 {
	switch {
	case probe == nil:
	case probe.HTTPGet != nil:
		return portOf(container, probe.HTTPGet.Port)
	case probe.TCPSocket != nil:
		return portOf(container, probe.TCPSocket.Port)
	case probe.GRPC != nil:
		return probe.GRPC.Port
	}
	return 0
}

func portOf(container *corev1.Container, port intstr.IntOrString) int32 {
	named := func(own corev1.ContainerPort) bool { return port.Type == intstr.String && own.Name == port.StrVal }
	if i := slices.IndexFunc(container.Ports, named); i >= 0 {
		return container.Ports[i].ContainerPort
	}
	return port.IntVal
}
