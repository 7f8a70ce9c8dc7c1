package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/meter"
)

// NodeExplanation is the result of `turndown explain node/NAME`.
type NodeExplanation struct {
	Object string `json:"object"`
	savings.Node
	Currency string `json:"currency"`
	// Missed is what an hour of it costs beyond what its pods need, and Team is that of its main cause.
	Missed float64 `json:"missed"`
	Team   string  `json:"team,omitempty"`
}

// IsNode reports whether a kind, as typed, is that of Nodes.
func IsNode(kind string) bool {
	return slices.Contains([]string{"node", "nodes", "no"}, strings.ToLower(kind))
}

// ExplainNode says what a node costs, and what keeps it now.
func (c Cluster) ExplainNode(ctx context.Context, name string) (*NodeExplanation, error) {
	running := engine.ReadCluster(ctx, c.Config)
	if running.Forbidden {
		return nil, fmt.Errorf("to explain a node, you must be allowed to list %s in the whole cluster, and you may not list %s",
			"Nodes, Pods, Jobs, PersistentVolumeClaims, PersistentVolumes and PodDisruptionBudgets", strings.Fields(running.Unknown)[0])
	} else if running.Unknown != "" {
		return nil, fmt.Errorf("what runs is not known: %s", running.Unknown)
	}
	i := slices.IndexFunc(running.Nodes, func(node placement.Node) bool { return node.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no node %s%s", name, text.Suggest(name, placement.Names(running.Nodes).UnsortedList()))
	}
	view, err := c.Look(ctx, "")
	if err != nil {
		return nil, err
	}
	memory := meter.Recall(ctx, c.Client, c.SystemNamespace)
	in := view.Sleep(running, memory.Quotes)
	in.Pools = view.poolSleeps(running, running.Nodes[i].Pool(), c.SystemNamespace)
	node := savings.Nodes(in, memory.Baseline)[i]
	e := &NodeExplanation{Object: "Node/" + name, Node: node, Currency: in.Prices.Currency(), Missed: node.Unneeded * node.Hourly}
	if len(node.KeptBy) > 0 {
		e.Team = view.Config.Team(node.KeptBy[0].Namespace())
	}
	return e, nil
}

// poolSleeps stands in for the controller's word on a pool, if a schedule has that in its status.
func (view View) poolSleeps(running *placement.Cluster, pool, systemNamespace string) []savings.PoolSleep {
	for _, schedule := range view.Config.Schedules {
		i := slices.IndexFunc(view.Pools(schedule), func(status v1alpha1.NodePoolStatus) bool { return status.Name == pool })
		if i < 0 || isDryRun(schedule) {
			continue
		}
		status := view.Pools(schedule)[i]
		sleep := savings.PoolSleep{Name: pool, Schedule: schedule.Name, Rest: &placement.Keep{
			Object: "NodePool/" + pool, Reason: savings.ReasonPoolAwake, Cure: "see turndown explain nodepool/" + pool,
			Message: "pool " + pool + " sleeps with schedule " + schedule.Name + ", and is " + string(status.Phase),
		}}
		switch verdict := view.Pool(status.Provider, pool); {
		case verdict.Asleep:
			nodes := slices.DeleteFunc(slices.Clone(running.Nodes), func(node placement.Node) bool { return node.Pool() != pool })
			others := slices.DeleteFunc(slices.Clone(running.Nodes), func(n placement.Node) bool { return n.Pool() == pool || !n.TakesPods() })
			guards := view.Guards(running, evaluate.Self{Namespace: systemNamespace}, status.Provider, pool)
			shape := placement.Pool{Nodes: nodes, Machines: int32(len(nodes)), NodeByNode: status.Provider == v1alpha1.ProviderKarpenter}
			if sleep.Keeps = running.Foresee(shape, verdict.Size, others, guards).Keeps; len(sleep.Keeps) > 0 {
				sleep.Rest = &sleep.Keeps[0]
			}
		case view.Config.Pool(status.Provider, pool, view.Time).Asleep:
			sleep.Rest.Reason, sleep.Rest.Message = savings.ReasonHold, "pool "+pool+" stays up: "+verdict.Message
		}
		return []savings.PoolSleep{sleep}
	}
	return nil
}
