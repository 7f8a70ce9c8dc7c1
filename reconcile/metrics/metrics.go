// Package metrics shows the controller's latest evaluation to Prometheus.
//
// Every sample is derived at the scrape, so none outlives its schedule, and a
// replica that does not lead has none.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("turndown_"+name, help, labels, nil)
}

var (
	lastEvaluation = gauge("last_survey_timestamp_seconds", "When the leader last looked at every workload. It looks at least once a minute.")

	overdueWorkloads = gauge("overdue_workloads", "Workloads that are still asleep although nothing asks for it.", "namespace")
	overduePool      = gauge("node_pool_overdue", "1 if a node pool should be awake and is not, else 0.", "provider", "pool")
	wakeLateness     = gauge("wake_lateness_seconds", "How long the wake under way has taken so far, or 0.", "schedule")
	lastWake         = gauge("last_wake_duration_seconds", "How long the last wake took until all was ready.", "schedule")

	schedulePhase = gauge("schedule_phase", "1 for the schedule's phase, 0 for the others.", "schedule", "phase")
	poolPhase     = gauge("node_pool_phase", "1 for the node pool's phase, 0 for the others.", "provider", "pool", "phase")
	nextSleep     = gauge("schedule_next_sleep_timestamp_seconds", "When the schedule's next sleep starts.", "schedule")
	nextWake      = gauge("schedule_next_wake_timestamp_seconds", "When the schedule's next wake starts.", "schedule")
	workloads     = gauge("schedule_workloads", "The counts of a schedule's status: selected, asleep, pending and protected.",
		"schedule", "state")
	problems = gauge("schedule_problems", "The problems that a schedule's status lists, which are at most 20.",
		"schedule", "severity", "reason")
	overrides = gauge("overrides", "Overrides in force.", "state")
	brake     = gauge("brake", "1 while wake --all holds everything awake, else 0.")
	isDryRun  = gauge("schedule_dry_run", "1 if the schedule is a dry run, else 0.", "schedule")
)

var phases = []v1alpha1.Phase{v1alpha1.PhaseAwake, v1alpha1.PhaseFallingAsleep, v1alpha1.PhaseAsleep, v1alpha1.PhaseWaking}

// NewCollector returns a collector of what is on the store. The schedules come
// apart from it, since an evaluation's copies have a stale status.
func NewCollector(b *state.Store, schedules func() []*v1alpha1.TurndownSchedule) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		s := b.Evaluation()
		if s == nil {
			return
		}
		samples := samples(out)
		samples.add(lastEvaluation, float64(s.Time.Unix()))
		samples.addOverdue(s)
		samples.addSleep(s)
		if metered := b.Metered(); metered != nil {
			samples.addMoney(s, metered.Rate)
		}
		samples.addLateness(s, b.Clock().Now())
		samples.addLeads(s)
		samples.addOverrides(s)
		samples.addDatabases(s)
		for _, schedule := range schedules() {
			samples.addStatus(schedule.ID(), savings.RealStatus(schedule))
			samples.addLastWake(schedule.ID(), schedule.Status.LastWake(), b.Clock().Now())
		}
		if pools := b.Pools(); pools != nil {
			samples.addPools(s, pools.Pools)
		}
	})
}

type samples chan<- prometheus.Metric

func (out samples) add(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (out samples) addFlag(desc *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	out.add(desc, value, labels...)
}

// addOverdue goes by records, not schedules, since the schedule may be what was deleted.
func (out samples) addOverdue(s *evaluate.Evaluation) {
	byNamespace := map[string]float64{}
	for _, due := range s.Due {
		// A database has an alert of its own, with the patience that a start needs.
		if due.Action == sleeprule.Wake && (len(s.Databases()) == 0 || s.WaitingForDatabase(s.Verdict(due.Object, s.Time)) == "") {
			byNamespace[due.Namespace]++
		}
	}
	for _, workload := range s.Workloads {
		if workload.RecordErr == nil || s.Verdict(workload.Object, s.Time).Asleep {
			continue
		}
		if size, _ := workload.Size(); size == 0 {
			byNamespace[workload.Namespace]++
		}
	}
	for namespace, count := range byNamespace {
		out.add(overdueWorkloads, count, namespace)
	}
}

func (out samples) addLateness(s *evaluate.Evaluation, now time.Time) {
	for _, schedule := range s.Config.Schedules {
		var late time.Duration
		if started := s.ScheduleProgress(schedule.Name).WakeStartedAt; !started.IsZero() {
			late = now.Sub(started)
		}
		out.add(wakeLateness, late.Seconds(), schedule.Name)
	}
}

func (out samples) addOverrides(s *evaluate.Evaluation) {
	byState := map[v1alpha1.OverrideState]float64{v1alpha1.OverrideAwake: 0, v1alpha1.OverrideAsleep: 0}
	braked := false
	for _, override := range s.Config.ActiveOverrides(s.Time) {
		byState[override.Source.Spec.State]++
		braked = braked || override.IsBrake()
	}
	out.addFlag(brake, braked)
	for state, count := range byState {
		out.add(overrides, count, string(state))
	}
}

func (out samples) addStatus(schedule string, status v1alpha1.ScheduleStatus) {
	out.addFlag(isDryRun, status.DryRun, schedule)
	for _, phase := range phases {
		out.addFlag(schedulePhase, status.Phase == phase, schedule, string(phase))
	}
	out.add(workloads, float64(status.Workloads.Selected), schedule, "selected")
	out.add(workloads, float64(status.Workloads.Asleep), schedule, "asleep")
	out.add(workloads, float64(status.Workloads.Pending), schedule, "pending")
	out.add(workloads, float64(status.Workloads.Protected), schedule, "protected")
	if status.NextScaleDownTime != nil {
		out.add(nextSleep, float64(status.NextScaleDownTime.Unix()), schedule)
	}
	if status.NextScaleUpTime != nil {
		out.add(nextWake, float64(status.NextScaleUpTime.Unix()), schedule)
	}
	if took, err := time.ParseDuration(status.LastWakeDuration); err == nil {
		out.add(lastWake, took.Seconds(), schedule)
	}

	type cause struct{ severity, reason string }
	byCause := map[cause]float64{}
	for _, problem := range status.Problems {
		severity := "failure"
		if problem.Warning {
			severity = "warning"
		}
		byCause[cause{severity, problem.Reason}]++
	}
	for cause, count := range byCause {
		out.add(problems, count, schedule, cause.severity, cause.reason)
	}
}

func (out samples) addPools(s *evaluate.Evaluation, pools []evaluate.Pool) {
	for _, pool := range pools {
		provider, name := pool.Status.Provider, pool.Status.Name
		for _, phase := range phases {
			out.addFlag(poolPhase, pool.Status.Phase == phase, string(provider), name, string(phase))
		}
		out.addFlag(overduePool, !s.Pool(provider, name).Asleep && pool.Status.Phase != v1alpha1.PhaseAwake, string(provider), name)
	}
}
