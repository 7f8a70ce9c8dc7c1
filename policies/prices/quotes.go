package prices

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/placement"
)

// The queries for a Prometheus whose answers NewQuotes takes.
const (
	OpenCostQuery  = "avg by (node) (node_total_hourly_cost)"
	KarpenterQuery = "avg by (instance_type, capacity_type) (karpenter_cloudprovider_instance_type_offering_price_estimate > 0)"
)

// Sample is one series of an answer.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// NewQuotes prices the kinds of machines that the nodes are. OpenCost's word comes before Karpenter's.
// A price goes by kind, and not by node, since a saving is the price of nodes that are gone.
func NewQuotes(nodes []placement.Node, openCost, karpenter []Sample, now time.Time) Quotes {
	byNode, byOffer := map[string]float64{}, map[string]float64{}
	for _, sample := range openCost {
		byNode[sample.Labels["node"]] = sample.Value
	}
	for _, sample := range karpenter {
		if capacity := sample.Labels["capacity_type"]; capacity == "spot" || capacity == "on-demand" {
			byOffer[Machine{Type: sample.Labels["instance_type"], Spot: capacity == "spot"}.Name()] = sample.Value
		}
	}
	usable := func(hourly float64) bool { return hourly > 0 && IsPrice(hourly) }
	quotes, counts, date := Quotes{}, map[string]float64{}, now.UTC().Format(time.DateOnly)
	for _, node := range nodes {
		machine := MachineOf(node)
		switch name := machine.Name(); {
		case machine.ByRequest:
		case usable(byNode[node.Name]):
			mean := (quotes[name].Hourly*counts[name] + byNode[node.Name]) / (counts[name] + 1)
			quotes[name], counts[name] = Price{mean, SourceOpenCost, date}, counts[name]+1
		case usable(byOffer[name]) && counts[name] == 0:
			quotes[name] = Price{byOffer[name], SourceKarpenter, date}
		}
	}
	return quotes
}
