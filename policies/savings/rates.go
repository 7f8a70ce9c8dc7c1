package savings

import (
	"cmp"
	"math"
	"strconv"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// rates are a policy's prices for an hour, as numbers.
type rates struct {
	currency  string
	core, gib float64
	node      map[string]float64
}

func newRates(prices *v1alpha1.Prices) rates {
	if prices == nil {
		return rates{}
	}
	r := rates{currency: cmp.Or(prices.Currency, "USD"), node: map[string]float64{}}
	r.core, _ = parsePrice(prices.CPUHour)
	r.gib, _ = parsePrice(prices.MemoryGiBHour)
	for instanceType, text := range prices.NodeHour {
		if price, ok := parsePrice(text); ok {
			r.node[instanceType] = price
		}
	}
	return r
}

// parsePrice takes a malformed price for none: the validator reports those.
func parsePrice(text string) (float64, bool) {
	price, err := strconv.ParseFloat(text, 64)
	if err != nil || price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
		return 0, false
	}
	return price, true
}
