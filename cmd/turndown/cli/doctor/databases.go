package doctor

import (
	"context"
	"fmt"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/database"
)

// databases lists those that schedules select. As for pools, the clouds are asked only where doctor itself was given the cluster's name.
func (e *exam) databases(ctx context.Context) ([]Result, error) {
	cfg, err := e.cfg()
	if err != nil {
		return nil, nil // the check of the schedules reports it
	}
	var entries []v1alpha1.Database
	for _, schedule := range cfg.Schedules {
		entries = append(entries, schedule.Databases()...)
	}
	if len(entries) == 0 {
		return nil, nil
	}
	settings, err := e.settings()
	if err != nil && e.Settings["cluster-name"] == "" {
		return nil, err
	}
	name := settings["cluster-name"]
	if name == "" {
		name = "default"
	}
	if err := database.CheckClusterName(name); err != nil {
		return []Result{{Status: Failure, Message: err.Error(), Cure: "set cluster-name in the install (in the chart, clusterName)"}}, nil
	}
	if e.Settings["cluster-name"] == "" {
		return []Result{{Status: Skipped, Message: "only the controller's pod has its identity in the cloud", Cure: e.inPod()}}, nil
	}
	clouds, err := database.NewClouds(settings["cloud-endpoint"])
	if err != nil {
		return nil, err
	}
	inventory, err := clouds.Inventory(ctx, name, entries)
	var results []Result
	if err != nil {
		results = append(results, Result{
			Status: Failure, Message: err.Error(), Cure: "check each location, and grant the rights that docs/databases.md links to",
		})
	}
	for _, message := range inventory.Unmatched {
		results = append(results, Result{
			Status: Warning, Message: message, Cure: "check the name, and put the tag in the code that manages the database",
		})
	}
	for _, found := range inventory.Found {
		if found.Refusal != "" {
			results = append(results, Result{Status: Failure, Message: found.Object() + " cannot be stopped: " +
				found.Refusal, Cure: "take its tag off, or leave it out of the schedule"})
		}
	}
	return orOK(results, "the schedules select %d tagged databases; a right to stop them shows only at the first sleep",
		len(inventory.Found)), nil
}

// databaseRecords is the part of the check of records that concerns databases.
func (e *exam) databaseRecords(ctx context.Context, s *evaluate.Evaluation) (count int, results []Result, orphans []string, err error) {
	records, err := database.Records(ctx, e.Client, e.SystemNamespace)
	for _, record := range records {
		switch {
		case record.Err != nil:
			results = append(results, Result{
				Status: Failure, Message: record.Err.Error(), Cure: "start the database by hand, then remove that ConfigMap's finalizer and delete it",
			})
		case s.Database(record.DatabaseRef).Asleep, record.Phase == v1alpha1.PhaseAwake:
		case record.Phase == v1alpha1.PhaseWaking:
			results = append(results, Result{
				Status: Warning, Message: fmt.Sprintf("the database %s is still waking", record.Name),
				Cure: "if that lasts, turndown status says what it waits for",
			})
		default:
			orphans = append(orphans, record.Object())
		}
	}
	return len(records), results, orphans, err
}
