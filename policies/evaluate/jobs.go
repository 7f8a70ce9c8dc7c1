package evaluate

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/placement"
)

// The verdicts on a database that stays up for what runs, or may run.
const (
	ReasonRunningJob                = decide.Reason(placement.ReasonRunningJob)
	ReasonPodsUnknown decide.Reason = "PodsUnknown"
)

// unschedulableTimeout is how long a Job whose pod finds no node keeps a database up.
const unschedulableTimeout = time.Hour

// JobsUsing lists the running Jobs that could use a database of these schedules.
func (e *Evaluation) JobsUsing(schedules []*decide.Schedule) []placement.Keep {
	return e.cluster.RunningJobs(func(pod *placement.Pod) bool {
		verdict := e.Config.Namespace(pod.Namespace, e.Time)
		// A dry run has suspended no CronJob, and so sees runs that would never have started.
		wouldNotRun := e.isDryRun && verdict.Asleep && pod.Created().After(verdict.Since)
		stuck := pod.Unschedulable && e.Time.Sub(pod.Created()) > unschedulableTimeout
		return !wouldNotRun && !stuck && demand.CouldUse(verdict.Selecting, schedules)
	})
}

// spareJobs keeps a database that is up from stopping under a running Job. No Job starts one that has stopped.
func (e *Evaluation) spareJobs(verdict decide.Verdict) decide.Verdict {
	if e.cluster == nil || !verdict.Asleep || verdict.Blocked != "" {
		return verdict
	}
	switch jobs := e.JobsUsing(verdict.Selecting); {
	case e.cluster.Unknown != "":
		verdict.Asleep, verdict.Reason, verdict.Message = false, ReasonPodsUnknown, "a Job may be using it, and "+e.cluster.Unknown
	case len(jobs) > 0:
		verdict.Asleep, verdict.Reason, verdict.Message = false, ReasonRunningJob, jobs[0].Message
	}
	return verdict
}

// WaitsForPods reports whether a change of the pods alone could change a verdict.
func (e *Evaluation) WaitsForPods() bool {
	sleeps := func(pool Pool) bool { return pool.Status.Phase == v1alpha1.PhaseAsleep }
	if len(e.stranded) > 0 || e.pools != nil && slices.ContainsFunc(e.pools.Pools, sleeps) {
		return true
	}
	for _, verdict := range e.databases.verdicts {
		if verdict.Reason == ReasonRunningJob {
			return true
		}
	}
	return e.dryRun != nil && e.dryRun.WaitsForPods()
}
