package prices

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/turndown-gitops/turndown/policies/placement"
)

// spotShare is the part of the list price that a spot instance is taken to cost. It is an assumption: spot prices change by the hour.
const spotShare = 0.4

// commonGPU prices a GPU whose model no label names.
const commonGPU = "t4"

// tableJSON is written by `make prices`.
//
//go:embed table.json
var tableJSON []byte

type listPrices struct {
	Region, Date string
	Rates        struct {
		Core, GiB float64
		GPUs      map[string]float64
	}
	Types map[string]float64
}

var table = sync.OnceValue(func() (t *listPrices) {
	utilruntime.Must(json.Unmarshal(tableJSON, &t))
	return t
})

func (t *listPrices) price(m Machine) Price {
	hourly, listed := t.Types[m.Type]
	source := "AWS's list prices in " + t.Region
	if !listed || m.ByRequest {
		hourly = m.Cores*t.Rates.Core + m.GiB*t.Rates.GiB + float64(m.GPUs)*t.gpu(m.GPUModel)
		source = "rates fitted to " + source
	}
	if m.Spot {
		hourly, source = hourly*spotShare, source+", less 60% for spot"
	}
	return Price{Hourly: hourly, Source: source, Date: t.Date}
}

func (t *listPrices) gpu(label string) float64 {
	if label != "" {
		// Backwards, so that a100 is tried before a10.
		for _, model := range slices.Backward(slices.Sorted(maps.Keys(t.Rates.GPUs))) {
			if strings.Contains(strings.ToLower(label), model) {
				return t.Rates.GPUs[model]
			}
		}
	}
	return t.Rates.GPUs[commonGPU]
}

// Weight makes one number of a load, by what its parts commonly cost. Only its ratio to another's means anything.
func Weight(load placement.Load) float64 {
	const coresPerPod = 0.01 // so that a pod with no requests weighs something
	rates, m := table().Rates, Requests(load)
	return (m.Cores+float64(load.Pods)*coresPerPod)*rates.Core + m.GiB*rates.GiB + float64(m.GPUs)*rates.GPUs[commonGPU]
}
