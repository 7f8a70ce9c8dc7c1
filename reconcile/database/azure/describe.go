package azure

import (
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
)

// server has the fields that both services share.
type server struct {
	ID         string
	Tags       map[string]string
	SKU        struct{ Name string }
	Properties struct{ State, ReplicationRole, SourceServerResourceID string }
}

// isReplica covers MySQL's Replica, and PostgreSQL's AsyncReplica and GeoAsyncReplica.
func (s server) isReplica() bool { return strings.HasSuffix(s.Properties.ReplicationRole, "Replica") }

var states = map[string]provider.State{
	"Ready": provider.Running, "Stopping": provider.Stopping, "Stopped": provider.Stopped,
	"Starting": provider.Starting, "Disabled": provider.Broken,
}

// describe puts IDs in lower case, as Azure does not keep to one case for a resource group.
func (p *Provider) describe(servers []server) (found []provider.Database, err error) {
	sources := map[string]bool{}
	for _, s := range servers {
		if s.isReplica() {
			sources[strings.ToLower(s.Properties.SourceServerResourceID)] = true
		}
	}
	for _, s := range servers {
		id, err := arm.ParseResourceID(s.ID)
		if err != nil {
			return nil, err
		}
		ref := v1alpha1.DatabaseRef{
			Name: strings.ToLower(id.Name), Provider: p.name, Location: strings.ToLower(id.SubscriptionID + "/" + id.ResourceGroupName),
		}
		resource := "/subscriptions/" + strings.Replace(ref.Location, "/", "/resourceGroups/", 1) +
			"/providers/" + p.namespace + "/flexibleServers/" + ref.Name
		database := provider.Database{
			DatabaseRef: ref, Identity: provider.Identity{Resource: resource},
			State: states[s.Properties.State], Status: s.Properties.State, Classes: map[string]int32{s.SKU.Name: 1}, MaxStop: p.maxStop,
		}
		for key, value := range s.Tags {
			if strings.EqualFold(key, v1alpha1.DatabaseTag) {
				database.Tag = value
			}
		}
		if s.isReplica() {
			database.Refusal = provider.IsReplica
		} else if s.Properties.ReplicationRole == "Source" || sources[strings.ToLower(s.ID)] {
			database.Refusal = provider.HasReplicas
		}
		found = append(found, database)
	}
	return found, nil
}
