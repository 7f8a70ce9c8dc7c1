package prices

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/policies/placement"
)

const gibibyte = 1 << 30

// Machine is all that a node's price depends on.
type Machine struct {
	Type  string  `json:"type,omitempty"`
	Spot  bool    `json:"spot,omitempty"`
	Cores float64 `json:"cores,omitempty"`
	GiB   float64 `json:"gib,omitempty"`
	GPUs  int64   `json:"gpus,omitempty"`
	// GPUModel is as the node's labels have it.
	GPUModel string `json:"gpuModel,omitempty"`
	// ByRequest is true where the cloud bills the node's pods, as Autopilot and Fargate do.
	ByRequest bool `json:"byRequest,omitempty"`
}

// spotLabels have the value, in lower case, that marks a spot instance.
var spotLabels = map[string]string{
	"karpenter.sh/capacity-type": "spot", "eks.amazonaws.com/capacityType": "spot", "kubernetes.azure.com/scalesetpriority": "spot",
	"cloud.google.com/gke-spot": "true", "cloud.google.com/gke-preemptible": "true",
	"node.kubernetes.io/lifecycle": "spot", "node-lifecycle": "spot", "node-role.kubernetes.io/spot-worker": "true",
}

// MachineOf describes a node.
func MachineOf(node placement.Node) Machine {
	m := Machine{
		Type: node.Labels[corev1.LabelInstanceTypeStable], GPUs: node.Size.GPUs,
		// A machine has whole cores, and the kernel keeps a little of its memory.
		Cores: math.Ceil(float64(node.Size.MilliCPU) / 1000), GiB: math.Ceil(float64(node.Size.MemoryBytes) / gibibyte),
		GPUModel:  cmp.Or(node.Labels["cloud.google.com/gke-accelerator"], node.Labels["nvidia.com/gpu.product"]),
		ByRequest: node.Labels["eks.amazonaws.com/compute-type"] == "fargate" || strings.HasPrefix(node.Name, "gk3-"),
	}
	// A GPU that pods share is listed once for each of them.
	sharing := cmp.Or(node.Labels["cloud.google.com/gke-max-shared-clients-per-gpu"], node.Labels["nvidia.com/gpu.replicas"])
	if each, _ := strconv.ParseInt(sharing, 10, 32); each > 1 {
		m.GPUs = (m.GPUs + each - 1) / each
	}
	for label, value := range spotLabels {
		m.Spot = m.Spot || strings.ToLower(node.Labels[label]) == value
	}
	return m
}

// Requests describes pods that are billed by what they request.
func Requests(load placement.Load) Machine {
	return Machine{Cores: float64(load.MilliCPU) / 1000, GiB: float64(load.MemoryBytes) / gibibyte, GPUs: load.GPUs, ByRequest: true}
}

// Name is the machine's key in a policy's nodeHour: its instance type, with /spot for a spot instance.
func (m Machine) Name() string {
	name := m.Type
	switch {
	case m.ByRequest:
		return "pods' requests"
	case name == "":
		name = fmt.Sprintf("%gcpu-%ggib", m.Cores, m.GiB)
	}
	if m.Spot {
		return name + "/spot"
	}
	return name
}
