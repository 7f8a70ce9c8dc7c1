// Package savings measures what a sleep saves: what the nodes would have cost with nothing asleep, less what
// they cost. It gives each node that stayed a cause, and forecasts a sleep by playing it and measuring that.
package savings

import (
	"cmp"
	"math"
	"slices"
)

// The names of what has none. No namespace or label value can have brackets.
const (
	Unattributed = "(unattributed)"
	NoTeam       = "(no team)"
)

// Total is what was saved over some time.
type Total struct {
	// CoreHours and GiBHours are the requests of the pods that were removed.
	CoreHours float64 `json:"coreHours"`
	GiBHours  float64 `json:"gibHours"`
	NodeHours float64 `json:"nodeHours"`
	// DatabaseHours counts each stopped instance.
	DatabaseHours float64 `json:"databaseHours,omitempty"`
	Money         float64 `json:"money,omitempty"`
	// Currency is empty for an estimate that had no prices.
	Currency string `json:"currency,omitempty"`

	// The rest is known only of a whole cluster.

	// Missed is what the nodes that stayed cost beyond what their pods needed.
	Missed float64 `json:"missed,omitempty"`
	// Cost is what the nodes cost, and Compute the part of Money that was measured against it.
	Cost    float64 `json:"nodeCost,omitempty"`
	Compute float64 `json:"nodeMoney,omitempty"`
	// UnknownHours is the time in which no controller saw the nodes.
	UnknownHours float64 `json:"unknownHours,omitempty"`
	// Estimated is true if any of it is an older release's estimate.
	Estimated bool `json:"estimated,omitempty"`
	// PriceSources names where the prices came from, and Unpriced the instance types and database classes that had none.
	PriceSources []string `json:"priceSources,omitempty"`
	Unpriced     []string `json:"unpriced,omitempty"`
	// OtherCurrencies are those of earlier money, which is left out.
	OtherCurrencies []string `json:"otherCurrencies,omitempty"`
}

// Plus adds another total in the same currency.
func (t Total) Plus(other Total) Total {
	theirs := other.amounts()
	for i, amount := range t.amounts() {
		*amount += *theirs[i]
	}
	t.Currency, t.Estimated = cmp.Or(t.Currency, other.Currency), t.Estimated || other.Estimated
	t.PriceSources, t.Unpriced = union(t.PriceSources, other.PriceSources), union(t.Unpriced, other.Unpriced)
	t.OtherCurrencies = union(t.OtherCurrencies, other.OtherCurrencies)
	return t
}

func union(a, b []string) []string {
	if len(b) == 0 {
		return a
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Empty reports whether nothing was saved.
func (t Total) Empty() bool {
	return t.CoreHours == 0 && t.GiBHours == 0 && t.NodeHours == 0 && t.DatabaseHours == 0 && t.Money == 0
}

// Share is what was saved on nodes, as a share of what they would have cost. It is zero where that was not measured.
func (t Total) Share() float64 {
	if t.Compute == 0 {
		return 0
	}
	return t.Compute / (t.Cost + t.Compute)
}

// owned is how many of the amounts are split among owners.
const owned = 5

func (t *Total) amounts() [9]*float64 {
	return [9]*float64{&t.CoreHours, &t.GiBHours, &t.NodeHours, &t.DatabaseHours, &t.Money, &t.Missed, &t.Cost, &t.Compute, &t.UnknownHours}
}

// Rounded returns the total to two decimal places.
func (t Total) Rounded() Total {
	for _, amount := range t.amounts() {
		*amount = math.Round(*amount*100) / 100
	}
	return t
}

// Apportion rounds the parts of a whole to hundredths, and returns with them the rest that they leave
// of it. Together they are exactly the rounded whole: the hundredths that rounding down has left over
// go to the parts that lost most by it, and among equals to the first.
func Apportion(whole Total, parts []Total) (rounded []Total, rest Total) {
	rounded = append(slices.Clone(parts), Total{})
	order := make([]int, len(rounded))
	amounts := whole.amounts()
	for column, amount := range amounts[:owned] {
		cents, left := make([]float64, len(rounded)), *amount*100
		for i := range parts {
			cents[i] = max(0, *rounded[i].amounts()[column]*100)
			left -= cents[i]
		}
		cents[len(parts)] = max(0, left)
		spare := math.Round(*amount * 100)
		for i := range cents {
			order[i], spare = i, spare-math.Floor(cents[i])
		}
		lost := func(i int) float64 { return cents[i] - math.Floor(cents[i]) }
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lost(b), lost(a)) })
		for rank, i := range order {
			share := math.Floor(cents[i])
			if float64(rank) < spare {
				share++
			}
			*rounded[i].amounts()[column], rounded[i].Currency = share/100, whole.Currency
		}
	}
	return rounded[:len(parts)], rounded[len(parts)]
}
