package fakecloud

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// flexiblePath matches Azure's flexible servers, and the operations on them.
var flexiblePath = regexp.MustCompile(
	`(?i)^/subscriptions/([^/]+)(?:/resourceGroups/([^/]+))?/providers/(Microsoft\.DBfor(?:PostgreSQL|MySQL))` +
		`/(flexibleServers|locations/[^/]+/azureAsyncOperation)(?:/([^/]+))?(?:/(.+))?$`)

func (c *Cloud) serveFlexible(w http.ResponseWriter, r *http.Request) {
	path := flexiblePath.FindStringSubmatch(r.URL.Path)
	subscription, group, service, collection, name, action := path[1], path[2], path[3], path[4], path[5], path[6]
	provider := v1alpha1.ProviderAzureMySQL
	if strings.EqualFold(service, "Microsoft.DBforPostgreSQL") {
		provider = v1alpha1.ProviderAzurePostgres
	}
	switch d := c.database(provider, name); {
	case !c.admit():
		w.Header().Set("Retry-After", "1")
		aksError(w, http.StatusTooManyRequests, "TooManyRequests", "The number of requests for the subscription has exceeded the limit.")
	case r.FormValue("api-version") == "":
		aksError(w, http.StatusBadRequest, "MissingApiVersionParameter", "The api-version query parameter is required.")
	case subscription != azureSubscription:
		aksError(w, http.StatusNotFound, "SubscriptionNotFound", "The subscription could not be found.")
	case group != "" && !strings.EqualFold(group, azureGroup):
		aksError(w, http.StatusNotFound, "ResourceGroupNotFound", "The resource group could not be found.")
	case r.Method != http.MethodGet && (r.Method != http.MethodPost || action != "stop" && action != "start"):
		c.trespass("%s %s", r.Method, r.URL.Path)
		aksError(w, http.StatusBadRequest, "BadRequest", "The request is not supported.")
	case collection != "flexibleServers":
		c.flexibleOperation(w, provider, name)
	case name == "":
		c.listFlexible(w, r, provider, service)
	case d == nil:
		aksError(w, http.StatusNotFound, "ResourceNotFound", "The server was not found.")
	case action == "replicas":
		replicas := []object{}
		for _, name := range c.replicasOf(d) {
			replicas = append(replicas, c.flexibleServer(c.database(provider, name), service))
		}
		writeJSON(w, http.StatusOK, object{"value": replicas})
	case r.Method == http.MethodGet:
		writeJSON(w, http.StatusOK, c.flexibleServer(d, service))
	case action == "stop" && (d.state != Available || d.busy()):
		aksError(w, http.StatusBadRequest, "ServerIsNotReady", "Restart or Stop Server can only be performed on Started servers.")
	case action == "start" && d.state != Stopped:
		aksError(w, http.StatusBadRequest, "ServerIsNotStopped", "Start Server can only be performed on Stopped servers.")
	default:
		operation := "/subscriptions/" + subscription + "/providers/" + service + "/locations/westeurope/azureAsyncOperation/" +
			c.accept(d, action == "stop").id
		w.Header().Set("Azure-AsyncOperation", "http://"+r.Host+operation+"?"+r.URL.RawQuery)
		w.WriteHeader(http.StatusAccepted)
	}
}

func (c *Cloud) listFlexible(w http.ResponseWriter, r *http.Request, provider v1alpha1.DatabaseProvider, service string) {
	page, next := c.databasePage(provider, r.FormValue("$skiptoken"))
	servers := []object{}
	for _, d := range page {
		servers = append(servers, c.flexibleServer(d, service))
	}
	reply := object{"value": servers}
	if next != "" {
		query := r.URL.Query()
		query.Set("$skiptoken", next)
		reply["nextLink"] = "http://" + r.Host + r.URL.Path + "?" + query.Encode()
	}
	writeJSON(w, http.StatusOK, reply)
}

func (c *Cloud) flexibleOperation(w http.ResponseWriter, provider v1alpha1.DatabaseProvider, id string) {
	for _, d := range c.databasesOf(provider) {
		switch i := slices.IndexFunc(d.steps, func(s *step) bool { return s.id == id }); {
		case i < 0:
			continue
		case d.steps[i].failed:
			writeJSON(w, http.StatusOK, object{
				"status": "Failed", "error": object{"code": "RegionalAllocationFailed", "message": "The region has no capacity for this SKU."},
			})
		case d.steps[i].done:
			writeJSON(w, http.StatusOK, object{"status": "Succeeded"})
		default:
			writeJSON(w, http.StatusOK, object{"status": "InProgress"})
		}
		return
	}
	aksError(w, http.StatusNotFound, "ResourceNotFound", "The operation was not found.")
}

// flexibleServer shows a stop or a start only a moment after it was accepted.
func (c *Cloud) flexibleServer(d *database, service string) object {
	id := func(name string) string {
		return "/subscriptions/" + azureSubscription + "/resourceGroups/" + azureGroup + "/providers/" + service + "/flexibleServers/" + name
	}
	states := map[DatabaseState]string{Available: "Ready", Stopping: "Stopping", Stopped: "Stopped", Starting: "Starting"}
	if time.Since(d.since) < operationTime {
		states[Stopping], states[Starting] = "Ready", "Stopped"
	}
	properties, mySQL := object{"state": states[d.state], "replicationRole": "Primary"}, d.Provider == v1alpha1.ProviderAzureMySQL
	if d.busy() {
		properties["state"] = "Updating"
	}
	switch {
	case d.ReplicaOf != "" && mySQL:
		properties["replicationRole"], properties["sourceServerResourceId"] = "Replica", id(d.ReplicaOf)
	case d.ReplicaOf != "":
		properties["replicationRole"], properties["sourceServerResourceId"] = "AsyncReplica", id(d.ReplicaOf)
	case mySQL && len(c.replicasOf(d)) > 0:
		properties["replicationRole"] = "Source"
	case mySQL:
		properties["replicationRole"] = "None"
	}
	server := object{"id": id(d.Name), "name": d.Name, "sku": object{"name": DatabaseClass}, "properties": properties}
	if d.Cluster != "" {
		server["tags"] = object{"Turndown": d.Cluster} // Azure keeps the case in which a name was first used
	}
	return server
}
