package review

import (
	"context"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/reconcile/database"
)

func (c *Cluster) readDatabases(ctx context.Context, p *plan.Plan, configs []*decide.Config) (databases []plan.Database, err error) {
	var entries []v1alpha1.Database
	for _, cfg := range configs {
		for _, schedule := range cfg.Schedules {
			entries = append(entries, schedule.Databases()...)
		}
	}
	if len(entries) == 0 {
		return nil, nil
	}
	if c.Name == "" {
		p.Warnings = append(p.Warnings, "the plan leaves out the databases: give the controller's --cluster-name, which their tag must hold")
		return nil, nil
	}
	inventory, err := c.Databases.Inventory(ctx, c.Name, entries)
	if err != nil {
		return nil, err
	}
	p.Warnings = append(p.Warnings, inventory.Unmatched...)
	var records []*database.Record
	if slices.ContainsFunc(inventory.Found, func(found database.Found) bool { return found.Stopped }) {
		if records, err = database.Records(ctx, c.Client, c.SystemNamespace); err != nil {
			return nil, err
		}
	}
	for _, found := range inventory.Found {
		switch ours := func(r *database.Record) bool { return r.DatabaseRef == found.DatabaseRef }; {
		case found.Refusal != "":
			p.Warnings = append(p.Warnings, found.Object()+" cannot sleep: "+found.Refusal)
		case found.Stopped && !slices.ContainsFunc(records, ours):
			p.Warnings = append(p.Warnings, found.Object()+" is stopped already, and stays so")
		default:
			databases = append(databases, plan.Database{DatabaseRef: found.DatabaseRef, Classes: found.Classes, Backup: found.Backup})
		}
	}
	return databases, nil
}
