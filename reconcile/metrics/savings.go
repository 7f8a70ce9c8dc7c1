package metrics

import (
	"cmp"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/savings"
)

var (
	asleepWorkloads = gauge("asleep_workloads", "Workloads asleep. One that two schedules cover counts for one of them.", "schedule")
	asleepCores     = gauge("asleep_cpu_cores", "CPU requests of the pods that were removed.", "schedule")
	asleepMemory    = gauge("asleep_memory_bytes", "Memory requests of the pods that were removed.", "schedule")
	asleepNodes     = gauge("asleep_nodes", "Nodes that were removed.", "schedule")
	savingsRate     = gauge("savings_per_hour", "What an hour of the present sleep saves, at a policy's prices.", "currency")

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

func nextHour(s *evaluate.Evaluation, asleep v1alpha1.Capacity) savings.Period {
	return savings.Period{From: s.Time, Until: s.Time.Add(time.Hour), Asleep: asleep}
}

// addSleep gives every schedule both the real and the dry-run series, of which one set is zero.
func (out samples) addSleep(s *evaluate.Evaluation) {
	var actual, dry []savings.Period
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
		actual, dry = append(actual, nextHour(s, asleep)), append(dry, nextHour(s, would))
	}
	out.addNamespaces(s, actual)
	if prices := s.Config.Limits.Prices; prices != nil {
		shares := savings.NewShares(dry, prices)
		for i, schedule := range s.Config.Schedules {
			share := shares.OfSchedule(dry[i])
			out.add(dryRunRate, share.Money, schedule.Name, share.Currency)
		}
	}
}

func (out samples) addNamespaces(s *evaluate.Evaluation, all []savings.Period) {
	byNamespace := map[string]v1alpha1.Capacity{}
	for _, schedule := range s.Config.Schedules {
		if schedule.Source.Spec.DryRun {
			continue
		}
		for namespace, part := range s.ScheduleProgress(schedule.Name).AsleepIn {
			sum := byNamespace[namespace]
			byNamespace[namespace] = v1alpha1.Capacity{MilliCPU: sum.MilliCPU + part.MilliCPU, MemoryBytes: sum.MemoryBytes + part.MemoryBytes}
		}
	}
	total, shares := savings.Sum(all, s.Config.Limits.Prices), savings.NewShares(all, s.Config.Limits.Prices)
	rest := total.Money
	for namespace, asleep := range byNamespace {
		team := cmp.Or(s.Config.Team(namespace), savings.NoTeam)
		out.add(namespaceCores, cores(asleep), namespace, team)
		out.add(namespaceMemory, float64(asleep.MemoryBytes), namespace, team)
		if total.Currency != "" {
			share := shares.OfNamespace(nextHour(s, asleep)).Money
			out.add(namespaceRate, share, namespace, team, total.Currency)
			rest -= share
		}
	}
	if total.Currency == "" {
		return
	}
	if total.CoreHours > 0 {
		// The nodes have been shared out, and anything but the databases is an error of rounding.
		rest = 0
		for _, period := range all {
			rest += shares.OfSchedule(nextHour(s, v1alpha1.Capacity{Databases: period.Asleep.Databases})).Money
		}
	}
	out.add(savingsRate, total.Money, total.Currency)
	out.add(namespaceRate, max(0, rest), savings.Unattributed, savings.Unattributed, total.Currency)
}
