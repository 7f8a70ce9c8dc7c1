package rightsize

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Plan maps clusters, and then namespaces, to workloads. Its JSON is Kubecost's.
type Plan map[string]map[string][]WorkloadPlan

// WorkloadPlan has the requests for one workload's containers.
type WorkloadPlan struct {
	Name           string
	Kind           string
	ContainerPlans map[string]ContainerPlan
}

// ContainerPlan has one container's requests. Zero leaves a request as it is.
type ContainerPlan struct {
	TargetCPURequestMillicores float64
	TargetRAMRequestBytes      float64
}

// NewPlan groups recommendations by workload.
func NewPlan(recommendations []Recommendation) Plan {
	plan := Plan{}
	for _, r := range recommendations {
		if plan[r.Cluster] == nil {
			plan[r.Cluster] = map[string][]WorkloadPlan{}
		}
		workloads := plan[r.Cluster][r.Namespace]
		i := slices.IndexFunc(workloads, func(w WorkloadPlan) bool { return w.is(r.Kind, r.Name) })
		if i < 0 {
			i = len(workloads)
			workloads = append(workloads, WorkloadPlan{Name: r.Name, Kind: r.Kind, ContainerPlans: map[string]ContainerPlan{}})
		}
		workloads[i].ContainerPlans[r.Container] = ContainerPlan{float64(r.Request.CPU.MilliValue()), float64(r.Request.Memory.Value())}
		plan[r.Cluster][r.Namespace] = workloads
	}
	return plan
}

func (w WorkloadPlan) is(kind, name string) bool {
	return w.Name == name && strings.EqualFold(w.Kind, kind)
}

// Applied is the result of applying a plan. Its JSON is Kubecost's.
type Applied struct {
	TimeInitiated, TimeFinished time.Time
	Errors, Warnings            []string
	FromPlan                    Plan
}

// Apply lowers the requests of this cluster's workloads to those of the plan.
func (s *Sizer) Apply(ctx context.Context, plan Plan) Applied {
	applied := Applied{TimeInitiated: time.Now().UTC(), Errors: []string{}, Warnings: []string{}, FromPlan: plan}
	for _, cluster := range slices.Sorted(maps.Keys(plan)) {
		if cluster != s.Cluster {
			applied.Warnings = append(applied.Warnings, fmt.Sprintf("cluster %q was skipped: this is %q", cluster, s.Cluster))
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(plan[s.Cluster])) {
		for _, planned := range plan[s.Cluster][namespace] {
			object := planned.Kind + "/" + namespace + "/" + planned.Name
			i := slices.IndexFunc(plannedKinds, func(k *kind) bool { return strings.EqualFold(k.gvk.Kind, planned.Kind) })
			if i < 0 {
				applied.Warnings = append(applied.Warnings, object+": a plan cannot resize this kind")
				continue
			}
			target := ref{plannedKinds[i], types.NamespacedName{Namespace: namespace, Name: planned.Name}}
			result, err := s.resize(ctx, target, planned.ContainerPlans, lowerOnly)
			if err != nil {
				applied.Errors = append(applied.Errors, object+": "+err.Error())
			}
			for _, note := range result.notes {
				applied.Warnings = append(applied.Warnings, object+": "+note)
			}
		}
	}
	applied.TimeFinished = time.Now().UTC()
	return applied
}
