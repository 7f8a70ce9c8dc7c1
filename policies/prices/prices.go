// Package prices says what an hour of a node or a database costs, and on whose word.
package prices

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// The sources besides the table.
const (
	SourcePolicy    = "the policy"
	SourceOpenCost  = "OpenCost"
	SourceKarpenter = "Karpenter"
)

const dollars = "USD"

// Price is for an hour. The zero value is no price.
type Price struct {
	Hourly float64 `json:"hourly"`
	Source string  `json:"source,omitempty"`
	// Date is the day on which the source said so. A policy's price has none.
	Date string `json:"date,omitempty"`
}

// Known reports whether there is a price.
func (p Price) Known() bool { return p.Source != "" }

// Credit names the source with its date.
func (p Price) Credit() string {
	if p.Date == "" {
		return p.Source
	}
	return p.Source + " (" + p.Date + ")"
}

// Quotes are the prices that OpenCost or Karpenter gave, by Machine.Name.
type Quotes map[string]Price

// Book has all sources of prices. The zero value has the table in the binary.
type Book struct {
	Policy *v1alpha1.Prices
	Quotes Quotes
}

// Currency is that of every price in the book.
func (b Book) Currency() string {
	if b.Policy == nil {
		return dollars
	}
	return cmp.Or(b.Policy.Currency, dollars)
}

// Node returns the price from the first source that knows the machine: the policy, a quote or the table.
// Karpenter and the table have only dollars. OpenCost is taken to be set up in the policy's currency.
func (b Book) Node(m Machine) Price {
	if price := b.typed(m); price.Known() {
		return price
	}
	inDollars := strings.EqualFold(b.Currency(), dollars)
	if quote := b.Quotes[m.Name()]; quote.Known() && (inDollars || quote.Source == SourceOpenCost) {
		return quote
	}
	if inDollars {
		if price := table().price(m); price.Hourly > 0 || m.ByRequest {
			return price
		}
	}
	return Price{}
}

func (b Book) typed(m Machine) Price {
	if b.Policy == nil {
		return Price{}
	}
	if price := cmp.Or(parse(b.Policy.NodeHour[m.Name()]), parse(b.Policy.NodeHour[m.Type])); price.Known() && !m.ByRequest {
		return price
	}
	core, gib := parse(b.Policy.CPUHour), parse(b.Policy.MemoryGiBHour)
	// These rates know nothing of a GPU, which is most of its node's price.
	if !core.Known() && !gib.Known() || !m.ByRequest && (m.GPUs > 0 || m.Cores == 0) {
		return Price{}
	}
	return Price{Hourly: m.Cores*core.Hourly + m.GiB*gib.Hourly, Source: SourcePolicy}
}

// Database returns the price of one instance of a class. Only a policy has those.
func (b Book) Database(class string) Price {
	if b.Policy == nil {
		return Price{}
	}
	return parse(b.Policy.DatabaseHour[class])
}

// parse takes a malformed price for none: the validator reports those.
func parse(text string) Price {
	if hourly, err := strconv.ParseFloat(text, 64); err == nil && IsPrice(hourly) {
		return Price{Hourly: hourly, Source: SourcePolicy}
	}
	return Price{}
}

// IsPrice is false for what is negative, no number, or so large that sums of it would overflow.
func IsPrice(hourly float64) bool { return hourly >= 0 && hourly < 1e12 }
