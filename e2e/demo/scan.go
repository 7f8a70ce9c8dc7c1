package main

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// addSystemNode adds the small node that stays up, for turndown itself.
func (d *demo) addSystemNode() {
	node := cluster.NewNode("system-1", map[string]string{corev1.LabelInstanceTypeStable: "e2-standard-4"})
	node.Status.Capacity[corev1.ResourceCPU], node.Status.Capacity[corev1.ResourceMemory] = resource.MustParse("4"), resource.MustParse("16Gi")
	node.Status.Allocatable = node.Status.Capacity
	harness.Check(d.t, d.env.AddNode(d.t.Context(), node))
}

// scan runs before anything of turndown's is in the cluster.
func (d *demo) scan() {
	d.say("Nothing of turndown is installed yet. turndown scan only reads, and says what a schedule would save")
	show(d.env.Turndown(d.t, "scan", "--namespaces", name).Want(d.t, 0, "The nodes cost", "nights-and-weekends", "no autoscaler").Stdout)
	d.say("Fewer pods alone would save nothing here, as nothing removes their nodes. So our schedule takes the fix, and names the pool")
}
