package meter

import (
	"fmt"
	"hash/fnv"
	"math"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// checksum is the same for the same lines in any order, and zero for none.
type checksum uint64

func (c *checksum) add(words ...any) {
	hash := fnv.New64a()
	fmt.Fprintln(hash, words...)
	*c += checksum(hash.Sum64())
}

// sleepSum changes with what sleeps.
func sleepSum(in savings.Inputs, dryRun bool) (sum checksum) {
	for _, s := range in.Sleepers {
		sum.add(dryRun, s.Schedule, s.Namespace, s.Kind.Kind, s.Name, s.Gone)
	}
	for _, pool := range in.Pools {
		sum.add(dryRun, pool.Name, len(pool.Removed) > 0)
	}
	for _, database := range in.Databases {
		sum.add(dryRun, database)
	}
	return sum
}

// nodesSum changes with the machines and with the prices that someone has typed, and not with the pods.
func nodesSum(cluster *placement.Cluster, rate savings.Figures) (sum checksum) {
	sum.add(rate.Currency, rate.UnknownHours)
	for _, node := range cluster.Nodes {
		sum.add(prices.MachineOf(node).Name())
	}
	for _, priced := range rate.Prices {
		if sum.add(priced.Name, priced.Source); priced.Source == prices.SourcePolicy {
			sum.add(priced.Name, priced.Hourly)
		}
	}
	return sum
}

// drifted reports whether pods or quotes have moved a rate so far from the stored one that a successor should not carry that on.
func drifted(stored, now savings.Total) bool {
	const share = 0.05
	moved := max(math.Abs(now.Money-stored.Money), math.Abs(now.Missed-stored.Missed), math.Abs(now.Cost-stored.Cost))
	return moved > share*(now.Cost+now.Money)
}
