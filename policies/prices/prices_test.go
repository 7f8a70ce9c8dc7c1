package prices_test

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
)

func TestTheFirstSourceThatKnowsHolds(t *testing.T) {
	m5, unlisted := prices.Machine{Type: "m5.xlarge", Cores: 4, GiB: 16}, prices.Machine{Type: "n2-standard-4", Cores: 4, GiB: 16}
	spot, gpu := m5, unlisted
	spot.Spot, gpu.GPUs, gpu.GPUModel = true, 2, "nvidia-tesla-a100"
	quotes := prices.Quotes{"m5.xlarge": {Hourly: 0.15, Source: prices.SourceKarpenter}, "n2-standard-4": {Hourly: 0.17, Source: prices.SourceOpenCost}}
	byType := &v1alpha1.Prices{CPUHour: "1", NodeHour: map[string]string{"m5.xlarge": "2", "m5.xlarge/spot": "0.5"}}
	for name, test := range map[string]struct {
		book    prices.Book
		machine prices.Machine
		hourly  float64
		source  string
	}{
		"the table":                        {prices.Book{}, m5, 0.192, "AWS's list prices in us-east-1 (20"},
		"spot":                             {prices.Book{}, spot, 0.077, "less 60% for spot"},
		"an unknown type":                  {prices.Book{}, unlisted, 0.192, "rates fitted"},
		"with GPUs":                        {prices.Book{}, gpu, 3.9, "rates fitted"},
		"a GPU in the type's name":         {prices.Book{}, prices.Machine{Type: "Standard_NC24ads_A100_v4", GPUs: 1}, 1.85, "rates fitted"},
		"a GPU that the table lacks":       {prices.Book{}, prices.Machine{Cores: 8, GPUs: 1, GPUModel: "NVIDIA-L40S"}, 0, ""},
		"a GPU with no name":               {prices.Book{}, prices.Machine{Cores: 8, GPUs: 1}, 0, ""},
		"dollars in lower case":            {prices.Book{Policy: &v1alpha1.Prices{Currency: "usd"}}, m5, 0.192, "list prices"},
		"a quote":                          {prices.Book{Quotes: quotes}, m5, 0.15, "Karpenter"},
		"a typed price":                    {prices.Book{Policy: byType, Quotes: quotes}, m5, 2, "policy"},
		"a typed price for spot":           {prices.Book{Policy: byType}, spot, 0.5, "policy"},
		"a typed rate":                     {prices.Book{Policy: byType, Quotes: quotes}, unlisted, 4, "policy"},
		"a typed rate prices no GPU":       {prices.Book{Policy: byType}, gpu, 3.9, "rates fitted"},
		"dollars are never euros":          {prices.Book{Policy: &v1alpha1.Prices{Currency: "EUR"}, Quotes: quotes}, m5, 0, ""},
		"OpenCost has one's currency":      {prices.Book{Policy: &v1alpha1.Prices{Currency: "EUR"}, Quotes: quotes}, unlisted, 0.17, "OpenCost"},
		"a price that would overflow":      {prices.Book{Policy: &v1alpha1.Prices{CPUHour: "1e308"}}, m5, 0.192, "list prices"},
		"a node of which nothing is known": {prices.Book{}, prices.Machine{}, 0, ""},
	} {
		g, price := NewWithT(t), test.book.Node(test.machine)
		g.Expect(price.Hourly).To(BeNumerically("~", test.hourly, test.hourly/50), name)
		g.Expect(price.Credit()).To(ContainSubstring(test.source), name)
		g.Expect(price.Known()).To(Equal(test.source != ""), name)
	}
}

func TestLabelsTellSpotAndSharedGPUs(t *testing.T) {
	for label, want := range map[[2]string]prices.Machine{
		{"cloud.google.com/gke-max-shared-clients-per-gpu", "16"}: {GPUs: 1},
		{"nvidia.com/gpu.replicas", "4"}:                          {GPUs: 4},
		{"node.kubernetes.io/lifecycle", "spot"}:                  {GPUs: 16, Spot: true},
		{"node-lifecycle", "on-demand"}:                           {GPUs: 16},
	} {
		node := placement.Node{Labels: map[string]string{label[0]: label[1]}, Size: placement.Load{GPUs: 16}}
		NewWithT(t).Expect(prices.MachineOf(node)).To(Equal(want), label[0])
	}
}

func TestQuotesGoByKindOfMachine(t *testing.T) {
	node := func(name, instanceType, capacity string) placement.Node {
		return placement.Node{Name: name, Labels: map[string]string{corev1.LabelInstanceTypeStable: instanceType, "eks.amazonaws.com/capacityType": capacity}}
	}
	ofNode := func(name string, value float64) prices.Sample {
		return prices.Sample{Labels: map[string]string{"node": name}, Value: value}
	}
	offer := func(instanceType, capacity string, value float64) prices.Sample {
		return prices.Sample{Labels: map[string]string{"instance_type": instanceType, "capacity_type": capacity}, Value: value}
	}
	NewWithT(t).Expect(prices.NewQuotes(
		[]placement.Node{node("new", "a", ""), node("a1", "a", ""), node("a2", "a", ""), node("b1", "a", "SPOT"), node("c1", "c", "")},
		[]prices.Sample{ofNode("a1", 1), ofNode("a2", 2), ofNode("c1", math.NaN())},
		[]prices.Sample{offer("a", "on-demand", 9), offer("a", "spot", 0.25), offer("c", "reserved", 0.01), offer("z", "spot", 1)},
		time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC),
	)).To(Equal(prices.Quotes{
		"a": {Hourly: 1.5, Source: "OpenCost", Date: "2027-01-04"}, "a/spot": {Hourly: 0.25, Source: "Karpenter", Date: "2027-01-04"},
	}))
}
