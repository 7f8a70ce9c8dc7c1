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
func (s *Evaluation) JobsUsing(schedules []*decide.Schedule) []placement.Keep {
	return s.cluster.RunningJobs(func(pod *placement.Pod) bool {
		verdict := s.Config.Namespace(pod.Namespace, s.Time)
		// A dry run has suspended no CronJob, and so sees runs that would never have started.
		wouldNotRun := s.isDryRun && verdict.Asleep && pod.Created().After(verdict.Since)
		stuck := pod.Unschedulable && s.Time.Sub(pod.Created()) > unschedulableTimeout
		return !wouldNotRun && !stuck && demand.CouldUse(verdict.Selecting, schedules)
	})
}

// spareJobs keeps a database that is up from stopping under a running Job. No Job starts one that has stopped.
func (s *Evaluation) spareJobs(verdict decide.Verdict) decide.Verdict {
	if s.cluster == nil || !verdict.Asleep || verdict.Blocked != "" {
		return verdict
	}
	switch jobs := s.JobsUsing(verdict.Selecting); {
	case s.cluster.Unknown != "":
		verdict.Asleep, verdict.Reason, verdict.Message = false, ReasonPodsUnknown, "a Job may be using it, and "+s.cluster.Unknown
	case len(jobs) > 0:
		verdict.Asleep, verdict.Reason, verdict.Message = false, ReasonRunningJob, jobs[0].Message
	}
	return verdict
}

// WaitsForPods reports whether a change of the pods alone could change a verdict.
func (s *Evaluation) WaitsForPods() bool {
	sleeps := func(pool Pool) bool { return pool.Status.Phase == v1alpha1.PhaseAsleep }
	if len(s.stranded) > 0 || s.pools != nil && slices.ContainsFunc(s.pools.Pools, sleeps) {
		return true
	}
	for _, verdict := range s.databases.verdicts {
		if verdict.Reason == ReasonRunningJob {
			return true
		}
	}
	return s.dryRun != nil && s.dryRun.WaitsForPods()
}
