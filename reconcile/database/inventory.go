package database

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// Inventory is what the clouds have for some entries.
type Inventory struct {
	// Found are the databases that an entry selects, and that carry the cluster's tag.
	Found []Found
	// Unmatched has a message for each entry that selects none.
	Unmatched []string
}

// Found is one database.
type Found struct {
	v1alpha1.DatabaseRef
	// Classes counts its instances by class.
	Classes map[string]int32
	// Refusal says why it would not be stopped.
	Refusal string
	// Stopped is true whoever stopped it.
	Stopped bool
	Backup  decide.BackupWindow
}

// Inventory lists each location of the entries once, and changes nothing. One that fails adds to the error, and hides no other's databases.
func (c Clouds) Inventory(ctx context.Context, clusterName string, entries []v1alpha1.Database) (inventory Inventory, errs error) {
	if err := CheckClusterName(clusterName); err != nil {
		return inventory, err
	}
	catalogs, found := map[place]catalog{}, map[v1alpha1.DatabaseRef]Found{}
	for _, entry := range entries {
		at := placeOf(entry)
		if _, tried := catalogs[at]; !tried {
			listed, err := c.newSite(at, nil).list(ctx)
			if err != nil {
				listed, errs = nil, errors.Join(errs, fmt.Errorf("the databases of %s cannot be listed: %w", at, err))
			}
			catalogs[at] = listed
		}
		if catalogs[at] == nil {
			continue
		}
		if message := catalogs[at].unmatched(entry, clusterName); message != "" && !slices.Contains(inventory.Unmatched, message) {
			inventory.Unmatched = append(inventory.Unmatched, message)
		}
		for ref := range catalogs[at] {
			if database, tagged := catalogs[at].find(ref, nil, clusterName); tagged && decide.SelectsDatabase(entry, ref) {
				found[ref] = Found{ref, database.Classes, database.Refusal, database.State.Down(), database.Backup}
			}
		}
	}
	for _, ref := range sorted(found) {
		inventory.Found = append(inventory.Found, found[ref])
	}
	return inventory, errs
}
