package rightsize

import (
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

type direction bool

const (
	lowerOnly direction = true
	eitherWay direction = false
)

// containerRequests is a container as a strategic merge patch names it.
type containerRequests struct {
	Name      string                      `json:"name"`
	Resources corev1.ResourceRequirements `json:"resources"`
}

// A sizing is the requests that a workload's containers should have.
type sizing struct {
	containers []containerRequests
	changed    bool
	notes      []string
}

func (p ContainerPlan) requests() corev1.ResourceList {
	requests := corev1.ResourceList{}
	usable := func(amount float64) bool { return amount > 0 && amount < maxAmount }
	if cpu := p.TargetCPURequestMillicores; usable(cpu) {
		requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(math.Ceil(cpu)), resource.DecimalSI)
	}
	if memory := p.TargetRAMRequestBytes; usable(memory) {
		requests[corev1.ResourceMemory] = *resource.NewQuantity(int64(math.Ceil(memory)), resource.BinarySI)
	}
	return requests
}

// size works out new requests, within each container's limits and its namespace's.
func size(containers []corev1.Container, plans map[string]ContainerPlan, ranges []corev1.LimitRange, d direction) sizing {
	var s sizing
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
		if i < 0 {
			s.notes = append(s.notes, fmt.Sprintf("it has no container %q", name))
			continue
		}
		resources, requests := containers[i].Resources, plans[name].requests()
		for _, of := range slices.Sorted(maps.Keys(requests)) {
			wanted := within(requests[of], of, resources.Limits, ranges)
			present, ok := resources.Requests[of]
			if !ok {
				present = resources.Limits[of] // as Kubernetes defaults it
			}
			if d == lowerOnly && wanted.Cmp(present) > 0 {
				s.notes = append(s.notes, fmt.Sprintf("the %s request of %s was not raised to %s", of, name, wanted.String()))
				delete(requests, of)
				continue
			}
			requests[of] = wanted
			s.changed = s.changed || wanted.Cmp(present) != 0
		}
		if len(requests) > 0 {
			s.containers = append(s.containers, containerRequests{name, corev1.ResourceRequirements{Requests: requests}})
		}
	}
	return s
}

// within keeps a request to what lets pods start. The server checks a
// LimitRange only on pods, long after it has accepted the template.
func within(request resource.Quantity, of corev1.ResourceName, limits corev1.ResourceList, ranges []corev1.LimitRange) resource.Quantity {
	limit, limited := limits[of]
	for _, limitRange := range ranges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			if !limited {
				limit, limited = item.Default[of]
			}
			if least, ok := item.Min[of]; ok && request.Cmp(least) < 0 {
				request = least
			}
		}
	}
	if limited && request.Cmp(limit) > 0 {
		return limit
	}
	return request
}
