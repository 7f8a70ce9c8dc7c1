// Command scan measures turndown scan: its time and memory on a large cluster, or its forecast against the real Karpenter.
package main

import (
	"flag"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func main() {
	workloads := flag.Int("n", 2000, "Deployments, each with five pods, on a tenth as many nodes")
	rounds := flag.Int("rounds", 5, "scans to time")
	seeds := flag.Int("seeds", 0, "judge the forecast on this many seeded clusters instead")
	firstSeed := flag.Int("first-seed", 1, "seed of the first of those")
	flag.Parse()
	karpenter.Network(tools.Prometheus, tools.Promtool).Enter()
	harness.Main(func(t harness.T) {
		if *seeds > 0 {
			judge(t, *firstSeed, *seeds)
		} else {
			measure(t, *workloads, *rounds)
		}
	})
}
