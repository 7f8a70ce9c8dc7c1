package metrics

import (
	"cmp"
	"math"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/savings"
)

var (
	asleepWorkloads = gauge("asleep_workloads", "Workloads asleep. One that two schedules cover counts for one of them.", "schedule")
	asleepCores     = gauge("asleep_cpu_cores", "CPU requests of the pods that were removed.", "schedule")
	asleepMemory    = gauge("asleep_memory_bytes", "Memory requests of the pods that were removed.", "schedule")
	asleepNodes     = gauge("asleep_nodes", "Nodes that were removed.", "schedule")

	savingsRate = gauge("savings_per_hour", "What an hour of the present sleep saves, as measured.", "currency")
	missedRate  = gauge("missed_savings_per_hour", "What the nodes that stay up cost in an hour, beyond what their pods need.", "currency")
	causeRate   = gauge("cause_missed_savings_per_hour", "The part of that which one kind of cause and one team have.",
		"reason", "team", "currency")
	nodeCost   = gauge("node_cost_per_hour", "What an hour of all the cluster's nodes costs.", "currency")
	priceGauge = gauge("price_per_hour", "The price of a kind of node or a class of database, with its source. It is NaN where there is none.",
		"name", "source", "currency")

	namespaceCores  = gauge("namespace_asleep_cpu_cores", "CPU requests of the pods that were removed from a namespace.", "namespace", "team")
	namespaceMemory = gauge("namespace_asleep_memory_bytes", "Memory requests of the pods that were removed from a namespace.",
		"namespace", "team")
	namespaceRate = gauge("namespace_savings_per_hour", "A namespace's share of what an hour of the present sleep saves.",
		"namespace", "team", "currency")

	dryRunWorkloads = gauge("dry_run_workloads", "Workloads that are awake, and that a dry run would have asleep.", "schedule")
	dryRunCores     = gauge("dry_run_cpu_cores", "CPU requests of the pods that a dry run would have removed.", "schedule")
	dryRunRate      = gauge("dry_run_savings_per_hour", "What an hour of a dry run's present sleep would save.", "schedule", "currency")
)

func cores(c v1alpha1.Capacity) float64 { return float64(c.MilliCPU) / 1000 }

// addSleep gives every schedule both the real and the dry-run series, of which one set is zero.
func (out samples) addSleep(s *evaluate.Evaluation) {
	byNamespace := map[string]v1alpha1.Capacity{}
	for _, schedule := range s.Config.Schedules {
		asleep, would := s.ScheduleProgress(schedule.Name).Asleep, v1alpha1.Capacity{}
		if schedule.Source.Spec.DryRun {
			asleep, would = would, asleep
		}
		var nodes int32
		for _, count := range asleep.Nodes {
			nodes += count
		}
		out.add(asleepWorkloads, float64(asleep.Workloads), schedule.Name)
		out.add(asleepCores, cores(asleep), schedule.Name)
		out.add(asleepMemory, float64(asleep.MemoryBytes), schedule.Name)
		out.add(asleepNodes, float64(nodes), schedule.Name)
		out.add(dryRunWorkloads, float64(would.Workloads), schedule.Name)
		out.add(dryRunCores, cores(would), schedule.Name)
		for namespace, part := range s.ScheduleProgress(schedule.Name).AsleepIn {
			if sum := byNamespace[namespace]; !schedule.Source.Spec.DryRun {
				byNamespace[namespace] = v1alpha1.Capacity{MilliCPU: sum.MilliCPU + part.MilliCPU, MemoryBytes: sum.MemoryBytes + part.MemoryBytes}
			}
		}
	}
	for namespace, asleep := range byNamespace {
		team := cmp.Or(s.Config.Team(namespace), savings.NoTeam)
		out.add(namespaceCores, cores(asleep), namespace, team)
		out.add(namespaceMemory, float64(asleep.MemoryBytes), namespace, team)
	}
}

// addMoney adds nothing while the nodes are not seen, since a zero would be a guess.
func (out samples) addMoney(s *evaluate.Evaluation, rate savings.Rate) {
	total, currency := rate.Real.Total(), rate.Real.Currency
	if total.UnknownHours > 0 {
		return
	}
	out.add(savingsRate, total.Money, currency)
	out.add(missedRate, total.Missed, currency)
	out.add(nodeCost, total.Cost, currency)
	saved, missed := map[[2]string]float64{{savings.Unattributed, savings.Unattributed}: 0}, map[[2]string]float64{}
	for _, saving := range rate.Real.Saved {
		saved[[2]string{saving.Namespace, saving.Team}] += saving.Total().Money
	}
	for owner, money := range saved {
		out.add(namespaceRate, money, owner[0], owner[1], currency)
	}
	for _, miss := range rate.Real.Missed {
		missed[[2]string{string(miss.Reason), miss.Team}] += miss.Money
	}
	for cause, money := range missed {
		out.add(causeRate, money, cause[0], cause[1], currency)
	}
	for _, priced := range rate.Real.Prices {
		if priced.Known() {
			out.add(priceGauge, priced.Hourly, priced.Name, priced.Credit(), currency)
		} else {
			out.add(priceGauge, math.NaN(), priced.Name, "none", currency)
		}
	}
	would := map[string]float64{}
	for _, saving := range rate.DryRun.Saved {
		would[saving.Schedule] += saving.Total().Money
	}
	for _, schedule := range s.Config.Schedules {
		out.add(dryRunRate, would[schedule.Name], schedule.Name, currency)
	}
}
