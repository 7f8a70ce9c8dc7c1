package main

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
)

// rates price a machine whose type the table lacks.
type rates struct {
	Core float64 `json:"core"`
	GiB  float64 `json:"gib"`
	// GPUs go by model.
	GPUs map[string]float64 `json:"gpus"`
	// Fitted counts the types that Core and GiB were fitted to. The errors are shares of their true prices.
	Fitted      int     `json:"fitted"`
	MedianError float64 `json:"medianError"`
	WorstError  float64 `json:"worstError"`
}

type machine struct{ cores, gibs, price float64 }

// plainType matches the general families since the fifth generation, whose names tell their cores and memory.
var (
	plainType   = regexp.MustCompile(`^([cmr])[5-9][agi]?\.(\d*)(x?)large$`)
	gibsPerCore = map[string]float64{"c": 2, "m": 4, "r": 8}
)

// gpuTypes has an instance type for each model of GPU.
var gpuTypes = map[string]struct {
	name               string
	cores, gibs, count float64
}{
	"t4": {"g4dn.xlarge", 4, 16, 1}, "l4": {"g6.xlarge", 4, 16, 1}, "a10": {"g5.xlarge", 4, 16, 1},
	"v100": {"p3.2xlarge", 8, 61, 1}, "a100": {"p4d.24xlarge", 96, 1152, 8}, "h100": {"p5.48xlarge", 192, 2048, 8},
}

func plainMachines(prices map[string]float64) (machines []machine) {
	for _, name := range slices.Sorted(maps.Keys(prices)) {
		parts := plainType.FindStringSubmatch(name)
		if parts == nil {
			continue
		}
		cores := 2.0
		if parts[3] == "x" {
			times, _ := strconv.Atoi(cmp.Or(parts[2], "1")) // it is digits
			cores = 4 * float64(times)
		}
		machines = append(machines, machine{cores, cores * gibsPerCore[parts[1]], prices[name]})
	}
	return machines
}

// fit takes the least squares of the relative errors, so that large machines count no more than small ones.
func fit(prices map[string]float64) rates {
	machines := plainMachines(prices)
	var cc, cg, gg, c1, g1 float64
	for _, m := range machines {
		c, g := m.cores/m.price, m.gibs/m.price
		cc, cg, gg, c1, g1 = cc+c*c, cg+c*g, gg+g*g, c1+c, g1+g
	}
	determinant := cc*gg - cg*cg
	r := rates{Core: round((c1*gg - g1*cg) / determinant), GiB: round((g1*cc - c1*cg) / determinant), GPUs: map[string]float64{}}
	var errors []float64
	for _, m := range machines {
		errors = append(errors, math.Abs((m.cores*r.Core+m.gibs*r.GiB)/m.price-1))
	}
	slices.Sort(errors)
	r.Fitted, r.MedianError, r.WorstError = len(errors), round(errors[len(errors)/2]), round(errors[len(errors)-1])
	for model, t := range gpuTypes {
		r.GPUs[model] = round((prices[t.name] - t.cores*r.Core - t.gibs*r.GiB) / t.count)
	}
	return r
}

func round(amount float64) float64 { return math.Round(amount*1e5) / 1e5 }
