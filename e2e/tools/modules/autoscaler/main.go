// Command autoscaler asks cluster-autoscaler's own packages what keeps a node. It reads cases as JSON, and answers each on a line.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/pdb"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/utilization"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
)

type question struct {
	Now              time.Time
	Options          options.NodeDeleteOptions
	IgnoreDaemonSets bool
	Node             *corev1.Node
	Pods             []*corev1.Pod
	Budgets          []*policyv1.PodDisruptionBudget
}

type answer struct {
	// Blocking has the autoscaler's reason for each pod that keeps the node, by the pod's name.
	Blocking    map[string]string
	Utilization float64
}

func main() {
	out := json.NewEncoder(os.Stdout)
	for in := json.NewDecoder(os.Stdin); in.More(); {
		var q question
		check(in.Decode(&q))
		check(out.Encode(ask(context.Background(), q)))
	}
}

func ask(ctx context.Context, q question) answer {
	node, budgets := framework.NewNodeInfo(q.Node, nil), pdb.NewBasicRemainingPdbTracker()
	for _, pod := range q.Pods {
		node.AddPod(framework.NewPodInfo(pod, nil))
	}
	check(budgets.SetPdbs(q.Budgets))
	used, err := utilization.Calculate(ctx, node, q.IgnoreDaemonSets, false, false, nil, q.Now)
	check(err)
	a := answer{Blocking: map[string]string{}, Utilization: used.Utilization}
	drain := &drainability.DrainContext{RemainingPdbTracker: budgets, Timestamp: q.Now}
	for _, pod := range q.Pods {
		switch status := rules.Default(q.Options).Drainable(ctx, drain, pod, node); {
		case status.Outcome == drainability.BlockDrain:
			a.Blocking[pod.Name] = status.BlockingReason.String()
		case status.Outcome != drainability.SkipDrain && !podutils.IsDaemonSetPod(pod):
			// The planner puts this question about all the pods that it would move.
			if _, _, blocking := budgets.CanRemovePods([]*corev1.Pod{pod}); blocking != nil {
				a.Blocking[pod.Name] = blocking.Reason.String()
			}
		}
	}
	return a
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
