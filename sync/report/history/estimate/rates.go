package estimate

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// rates are a policy's prices for an hour, as numbers.
type rates struct {
	currency       string
	core, gib      float64
	node, database map[string]float64
}

func newRates(prices *v1alpha1.Prices) rates {
	if prices == nil {
		return rates{}
	}
	r := rates{currency: cmp.Or(prices.Currency, "USD"), node: parsePrices(prices.NodeHour), database: parsePrices(prices.DatabaseHour)}
	r.core, _ = parsePrice(prices.CPUHour)
	r.gib, _ = parsePrice(prices.MemoryGiBHour)
	return r
}

func parsePrices(texts map[string]string) map[string]float64 {
	prices := map[string]float64{}
	for name, text := range texts {
		if price, ok := parsePrice(text); ok {
			prices[name] = price
		}
	}
	return prices
}

// hourly is what an hour of some capacity's sleep amounts to.
type hourly struct {
	cores, gibs, nodes, databases      float64
	podMoney, nodeMoney, databaseMoney float64
}

func (r rates) of(asleep v1alpha1.Capacity) hourly {
	h := hourly{cores: float64(asleep.MilliCPU) / 1000, gibs: float64(asleep.MemoryBytes) / gibibyte}
	h.podMoney = h.cores*r.core + h.gibs*r.gib
	h.nodes, h.nodeMoney = priced(asleep.Nodes, r.node)
	h.databases, h.databaseMoney = priced(asleep.Databases, r.database)
	return h
}

func priced(counts map[string]int32, prices map[string]float64) (count, money float64) {
	// In a fixed order, so that the same periods give the very same sum.
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		count += float64(counts[name])
		money += float64(counts[name]) * prices[name]
	}
	return count, money
}

// parsePrice takes a malformed price for none: the validator reports those.
func parsePrice(text string) (float64, bool) {
	price, err := strconv.ParseFloat(text, 64)
	if err != nil || price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
		return 0, false
	}
	return price, true
}
