package fakecloud

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"k8s.io/utils/ptr"
)

const (
	aksCluster = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo" +
		"/providers/Microsoft.ContainerService/managedClusters/" + ClusterName
	// aksWrites is how many PUTs a pool takes before it is throttled, until Throttle(0).
	aksWrites = 20
)

// aks serves the agent pools of Azure Resource Manager.
type aks struct{ *Cloud }

func newAKS(c *Cloud) http.Handler {
	a := aks{c}
	c.api = a
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+aksCluster+"/agentPools", a.list)
	mux.HandleFunc(aksCluster+"/agentPools/{name}", a.agentPool)
	mux.HandleFunc("GET /operations/{id}", a.operation)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		aksError(w, http.StatusNotFound, "ResourceNotFound", "The cluster was not found.")
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.admit() {
			w.Header().Set("Retry-After", "1")
			aksError(w, http.StatusTooManyRequests, "Throttled", "Too many requests.")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (aks) cluster() string { return aksCluster }

func (aks) identify(p *pool, machine string) (map[string]string, string) {
	return map[string]string{"kubernetes.azure.com/agentpool": p.Name}, "azure:///virtualMachines/" + machine
}

func aksError(w http.ResponseWriter, status int, code, message string) {
	writeJSON(w, status, object{"error": object{"code": code, "message": message}})
}

func aksPool(p *pool) object {
	properties := object{
		"count": p.Size, "mode": "User", "type": "VirtualMachineScaleSets", "vmSize": InstanceType,
		"enableAutoScaling": p.Max > 0, "eTag": fmt.Sprint(p.version), "provisioningState": "Succeeded",
	}
	if p.Max > 0 {
		properties["minCount"], properties["maxCount"] = p.Min, p.Max
	}
	if p.AvailabilityZones > 0 {
		properties["availabilityZones"] = []string{"1", "2", "3"}[:p.AvailabilityZones]
	}
	if p.System {
		properties["mode"] = "System"
	}
	if p.failed {
		properties["provisioningState"] = "Failed"
	}
	if p.operation != nil {
		properties["provisioningState"] = "Scaling"
	}
	return object{"name": p.Name, "properties": properties}
}

func (a aks) list(w http.ResponseWriter, r *http.Request) {
	pools, next := page(a.sorted(), r.FormValue("skipToken"))
	values := []object{}
	for _, p := range pools {
		values = append(values, aksPool(p))
	}
	body := object{"value": values}
	if next != "" {
		body["nextLink"] = "http://" + r.Host + r.URL.Path + "?skipToken=" + url.QueryEscape(next)
	}
	writeJSON(w, http.StatusOK, body)
}

func (a aks) agentPool(w http.ResponseWriter, r *http.Request) {
	switch p := a.find(r.PathValue("name")); {
	case p == nil:
		aksError(w, http.StatusNotFound, "NotFound", "Agent pool not found.")
	case r.Method != http.MethodPut:
		writeJSON(w, http.StatusOK, aksPool(p))
	case p.writes >= aksWrites:
		w.Header().Set("Retry-After", "60")
		aksError(w, http.StatusTooManyRequests, "Throttled", "Too many writes to this pool.")
	case p.busy():
		aksError(w, http.StatusConflict, "OperationNotAllowed", "Another operation is in progress.")
	case r.Header.Get("If-Match") != fmt.Sprint(p.version):
		aksError(w, http.StatusPreconditionFailed, "PreconditionFailed", "The eTag does not match.")
	default:
		a.put(w, r, p)
	}
}

func (a aks) put(w http.ResponseWriter, r *http.Request, p *pool) {
	var body struct {
		Properties struct {
			Count              int32
			MinCount, MaxCount *int32
			EnableAutoScaling  bool
			VMSize             string
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	given := body.Properties
	low, high := ptr.Deref(given.MinCount, 0), ptr.Deref(given.MaxCount, 0)
	refusal := ""
	switch {
	case err != nil:
		refusal = err.Error()
	case given.VMSize != InstanceType:
		refusal = "A PUT replaces the whole pool, and vmSize cannot change."
	case given.Count < 0 || given.Count > 1000 || p.System && given.Count == 0:
		refusal = "count is out of range."
	case !given.EnableAutoScaling && (given.MinCount != nil || given.MaxCount != nil):
		refusal = "minCount and maxCount need autoscaling."
	case given.EnableAutoScaling && (given.Count != p.Size || given.Count > high):
		refusal = "With autoscaling, count cannot change and must not be above maxCount."
	}
	if refusal != "" {
		aksError(w, http.StatusBadRequest, "InvalidParameter", refusal)
		return
	}
	if given.Count > p.Size && p.overQuota(given.Count) {
		aksError(w, http.StatusBadRequest, "ErrCode_InsufficientVCPUQuota",
			fmt.Sprintf("Insufficient vcpu quota requested %d, remaining %d for family standardDSv5Family.",
				(given.Count-p.Size)*cpuPerNode, max(0, p.quota-p.Size)*cpuPerNode))
		return
	}
	p.writes++
	op := a.begin(p, func() { p.Size, p.Min, p.Max = given.Count, low, high })
	w.Header().Set("Azure-AsyncOperation", "http://"+r.Host+"/operations/"+op.id)
	writeJSON(w, http.StatusOK, aksPool(p))
}

func (a aks) operation(w http.ResponseWriter, r *http.Request) {
	switch op := a.operations[r.PathValue("id")]; {
	case op == nil:
		aksError(w, http.StatusNotFound, "NotFound", "Operation not found.")
	case op.failed:
		writeJSON(w, http.StatusOK, object{"status": "Failed", "error": object{
			"code": "AllocationFailed", "message": "We do not have sufficient capacity for the requested VM size in this region.",
		}})
	case op.done:
		writeJSON(w, http.StatusOK, object{"status": "Succeeded"})
	default:
		writeJSON(w, http.StatusOK, object{"status": "InProgress"})
	}
}
