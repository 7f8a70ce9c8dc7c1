package placement

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Load is what some pods request, or what a node has for them.
type Load struct {
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	GPUs        int64 `json:"gpus,omitempty"`
	Pods        int64 `json:"pods,omitempty"`
}

func loadOf(resources corev1.ResourceList) Load {
	return Load{resources.Cpu().MilliValue(), resources.Memory().Value(), countGPUs(resources), resources.Pods().Value()}
}

func countGPUs(resources corev1.ResourceList) (count int64) {
	for name, amount := range resources {
		if strings.HasSuffix(string(name), "/gpu") {
			count += amount.Value()
		}
	}
	return count
}

// Load is what the pod requests.
func (p *Pod) Load() Load { return Load{p.MilliCPU, p.MemoryBytes, p.GPUs, 1} }

// Plus adds another load that many times.
func (l Load) Plus(other Load, times int64) Load {
	return Load{
		l.MilliCPU + other.MilliCPU*times, l.MemoryBytes + other.MemoryBytes*times, l.GPUs + other.GPUs*times, l.Pods + other.Pods*times,
	}
}

// Times scales the load.
func (l Load) Times(factor float64) Load {
	scaled := func(amount int64) int64 { return int64(float64(amount)*factor + 0.5) }
	return Load{scaled(l.MilliCPU), scaled(l.MemoryBytes), scaled(l.GPUs), scaled(l.Pods)}
}

func (l Load) amounts() [4]int64 { return [4]int64{l.MilliCPU, l.MemoryBytes, l.GPUs, l.Pods} }

// Fills returns the share of some room that the load takes, by the resource of which it takes most.
func (l Load) Fills(room Load) (share float64) {
	asked := l.amounts()
	for i, has := range room.amounts() {
		if has > 0 {
			share = max(share, float64(asked[i])/float64(has))
		}
	}
	return share
}

// Holds says how often another load fits in this room, up to a limit.
func (l Load) Holds(other Load, limit int64) int64 {
	has := l.amounts()
	for i, asked := range other.amounts() {
		if asked > 0 {
			limit = min(limit, max(0, has[i])/asked)
		}
	}
	return limit
}
