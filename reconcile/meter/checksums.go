package meter

import (
	"fmt"
	"hash/fnv"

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
func nodesSum(rate savings.Figures) (sum checksum) {
	sum.add(rate.Currency, rate.UnknownHours)
	for _, priced := range rate.Prices {
		if sum.add(priced.Name, priced.Source, priced.Hours); priced.Source == prices.SourcePolicy {
			sum.add(priced.Name, priced.Hourly)
		}
	}
	return sum
}
