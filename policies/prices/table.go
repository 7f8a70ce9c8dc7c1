package prices

import (
	_ "embed"
	"encoding/json"
	"strings"
	"sync"
	"unicode"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/turndown-gitops/turndown/policies/placement"
)

// spotShare is the part of the list price that a spot instance is taken to cost. It is an assumption: spot prices change by the hour.
const spotShare = 0.4

// commonGPU stands for a GPU that a pod requests, since that names no model.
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
		gpu := t.gpu(m)
		if m.GPUs > 0 && gpu == 0 {
			return Price{}
		}
		hourly = m.Cores*t.Rates.Core + m.GiB*t.Rates.GiB + float64(m.GPUs)*gpu
		source = "rates fitted to " + source
	}
	if m.Spot {
		hourly, source = hourly*spotShare, source+", less 60% for spot"
	}
	return Price{Hourly: hourly, Source: source, Date: t.Date}
}

// gpu finds the model among the words of its label and of the instance type. It is zero for one that the table lacks.
func (t *listPrices) gpu(m Machine) float64 {
	if m.ByRequest {
		return t.Rates.GPUs[commonGPU]
	}
	between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(m.GPUModel+" "+m.Type), between) {
		if rate, known := t.Rates.GPUs[strings.TrimSuffix(word, "g")]; known { // AWS's A10 is the A10G
			return rate
		}
	}
	return 0
}

// Weight makes one number of a load, by what its parts commonly cost. Only its ratio to another's means anything.
func Weight(load placement.Load) float64 {
	const coresPerPod = 0.01 // so that a pod with no requests weighs something
	rates, m := table().Rates, Requests(load)
	return (m.Cores+float64(load.Pods)*coresPerPod)*rates.Core + m.GiB*rates.GiB + float64(m.GPUs)*rates.GPUs[commonGPU]
}
