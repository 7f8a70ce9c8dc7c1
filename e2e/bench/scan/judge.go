package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
	"github.com/turndown-gitops/turndown/policies/scan"
)

// sleepInMonth is the hours of the default window.
const sleepInMonth = 730.0 * 103 / 168

// judge scans seeded clusters, takes away what the scan has proposed, and waits for Karpenter. Each seed has its own pools.
func judge(t harness.T, firstSeed, seeds int) {
	harness.Patience = 10 * time.Minute
	env := harness.Start(t, cluster.Options{Pods: true})
	karpenter.Start(t, env, karpenter.Types...)
	var all []*karpenter.Seeded
	for seed := firstSeed; seed < firstSeed+seeds; seed++ {
		all = append(all, karpenter.Seed(t, env, fmt.Sprint("s", seed), uint64(seed)))
	}
	karpenter.AwaitRest(t, env)

	var result scan.Result
	output := env.Turndown(t, "scan", "--time-zone", "UTC", "--prometheus", "none", "-o", "json").Want(t, 0).Stdout
	harness.Check(t, json.Unmarshal([]byte(output), &result))
	before := make([]float64, seeds)
	for i, s := range all {
		before[i] = s.Hourly(t, env)
	}
	var deployments appsv1.DeploymentList
	harness.Check(t, env.Client.List(t.Context(), &deployments))
	for _, d := range deployments.Items {
		if slices.ContainsFunc(result.Namespaces, func(n scan.Namespace) bool { return n.Name == d.Namespace && n.Proposed }) {
			env.Scale(t, &d, 0)
		}
	}
	karpenter.AwaitRest(t, env)

	fmt.Println("| Seed | Cost, USD an hour | Forecast | Removed | Error, of the cost |\n|--:|--:|--:|--:|--:|")
	worst := 0.0
	for i, s := range all {
		forecast, removed := 0.0, before[i]-s.Hourly(t, env)
		for _, n := range result.Namespaces {
			if slices.Contains(s.Teams, n.Name) || slices.Contains(s.Previews, n.Name) {
				forecast += n.MonthlySaving / sleepInMonth
			}
		}
		off := 100 * (forecast - removed) / before[i]
		worst = max(worst, math.Abs(off))
		fmt.Printf("| %d | %.3f | %.3f | %.3f | %+.1f%% |\n", firstSeed+i, before[i], forecast, removed, off)
	}
	if worst > 10 {
		t.Fatalf("a forecast is off by %.1f%% of the cost", worst)
	}
}
