package savings

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const reasonInvalid = "InvalidSpec"

// RealStatus returns a schedule's status as the report and the metrics give it to those who run the cluster.
//
// A dry run is awake and has nothing asleep, so that a reader who knows nothing of dry runs is not misled.
// Its problems are warnings, and so is a team's invalid local schedule: neither costs anyone a wake.
func RealStatus(s *v1alpha1.TurndownSchedule) v1alpha1.ScheduleStatus {
	status := s.Status
	if status.DryRun {
		status.Phase, status.NodePools, status.NextScaleDownTime, status.NextScaleUpTime = v1alpha1.PhaseAwake, nil, nil, nil
		status.Workloads.Asleep, status.Workloads.Pending, status.Databases = 0, 0, nil
	}
	status.Problems = slices.Clone(status.Problems)
	for i, problem := range status.Problems {
		if invalid := problem.Reason == reasonInvalid; invalid && s.IsLocal() || !invalid && status.DryRun {
			status.Problems[i].Warning = true
		}
	}
	return status
}
