package fakecloud

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

var cloudSQLPath = regexp.MustCompile(`^/v1/projects/([^/]+)/(instances|operations)(?:/(.+))?$`)

func cloudSQLError(w http.ResponseWriter, code int, reason, message string) {
	writeJSON(w, code, object{
		"error": object{"code": code, "message": message, "errors": []object{{"domain": "global", "reason": reason, "message": message}}},
	})
}

func (c *Cloud) serveCloudSQL(w http.ResponseWriter, r *http.Request) {
	path := cloudSQLPath.FindStringSubmatch(r.URL.Path)
	project, collection, name := path[1], path[2], path[3]
	id := ""
	if collection == "operations" {
		id, name = name, r.FormValue("instance")
	}
	switch d := c.database(v1alpha1.ProviderCloudSQL, name); {
	case !c.admit():
		cloudSQLError(w, http.StatusTooManyRequests, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries'.")
	case project != googleProject:
		cloudSQLError(w, http.StatusForbidden, "notAuthorized", "The client is not authorized to make this request.")
	case r.Method == http.MethodGet && collection == "instances" && name == "":
		listed, next := c.databasePage(v1alpha1.ProviderCloudSQL, r.FormValue("pageToken"))
		var items, warnings []object
		for _, d := range listed {
			if d.unreachable {
				warnings = append(warnings, object{"code": "REGION_UNREACHABLE", "region": "europe-west1"})
			} else {
				items = append(items, c.cloudSQLInstance(d))
			}
		}
		writeJSON(w, http.StatusOK, object{"items": items, "warnings": warnings, "nextPageToken": next})
	case r.Method != http.MethodGet && (r.Method != http.MethodPatch || collection != "instances"):
		c.trespass("%s %s", r.Method, r.URL.Path)
		cloudSQLError(w, http.StatusBadRequest, "invalid", "Invalid request.")
	case id != "":
		c.getCloudSQLOperation(w, id)
	// Users report this for a deleted instance. What a cut-off one answers is not documented, so it gets the worst case.
	case d == nil && c.databases.created[name] > 0, d != nil && d.unreachable:
		cloudSQLError(w, http.StatusForbidden, "notAuthorized", "The client is not authorized to make this request.")
	case d == nil:
		cloudSQLError(w, http.StatusNotFound, "instanceDoesNotExist", "The Cloud SQL instance does not exist.")
	case collection == "operations":
		from, _ := strconv.Atoi(r.FormValue("pageToken"))
		all := d.cloudSQLOperations()
		reply := object{"items": all[min(from, len(all)):min(from+pageSize, len(all))]}
		if from+pageSize < len(all) {
			reply["nextPageToken"] = strconv.Itoa(from + pageSize)
		}
		writeJSON(w, http.StatusOK, reply)
	case r.Method == http.MethodGet:
		writeJSON(w, http.StatusOK, c.cloudSQLInstance(d))
	default:
		c.patchCloudSQL(w, r, d)
	}
}

func (c *Cloud) patchCloudSQL(w http.ResponseWriter, r *http.Request, d *database) {
	body, _ := io.ReadAll(r.Body)
	var patch map[string]map[string]string
	err := json.Unmarshal(body, &patch)
	switch policy := patch["settings"]["activationPolicy"]; {
	case err != nil || len(patch) != 1 || len(patch["settings"]) != 1 || policy != "ALWAYS" && policy != "NEVER":
		c.trespass("PATCH %s", body)
		cloudSQLError(w, http.StatusBadRequest, "invalid", "Invalid request.")
	case d.busy() || d.state == Stopping || d.state == Starting:
		cloudSQLError(w, http.StatusConflict, "operationInProgress", "Operation failed because another operation was already in progress.")
	case d.ReplicaOf != "" || len(c.replicasOf(d)) > 0:
		cloudSQLError(w, http.StatusBadRequest, "invalid", "Invalid request: an instance that is or has a replica cannot be stopped.")
	default:
		writeJSON(w, http.StatusOK, d.cloudSQLOperation(c.accept(d, policy == "NEVER")))
	}
}

func (c *Cloud) getCloudSQLOperation(w http.ResponseWriter, id string) {
	for _, d := range c.databasesOf(v1alpha1.ProviderCloudSQL) {
		if i := slices.IndexFunc(d.steps, func(s *step) bool { return s.id == id }); i >= 0 {
			writeJSON(w, http.StatusOK, d.cloudSQLOperation(d.steps[i]))
			return
		}
	}
	cloudSQLError(w, http.StatusNotFound, "operationDoesNotExist", "The Cloud SQL instance operation does not exist.")
}

// cloudSQLOperations are in the reverse order of their start. One that has yet to start gets the worst place, which is the last.
func (d *database) cloudSQLOperations() []object {
	var started, pending []object
	if d.busy() {
		started = append(started, object{"name": "backup", "operationType": "BACKUP_VOLUME", "status": "RUNNING"})
	}
	for _, s := range slices.Backward(d.steps) {
		if operation := d.cloudSQLOperation(s); operation["status"] == "PENDING" {
			pending = append(pending, operation)
		} else {
			started = append(started, operation)
		}
	}
	return append(started, pending...)
}

func (d *database) cloudSQLOperation(s *step) object {
	operation := object{"name": s.id, "operationType": "UPDATE", "status": "RUNNING"}
	if d.queued {
		operation["status"] = "PENDING"
	}
	if s.done {
		operation["status"] = "DONE"
	}
	if s.failed {
		operation["error"] = object{"errors": []object{{"code": "ERROR_RESOURCE_EXHAUSTED", "message": gkeStockOut}}}
	}
	return operation
}

// cloudSQLInstance is RUNNABLE in every state. Its policy is what was last asked for, even while that is under way or after it has failed.
func (c *Cloud) cloudSQLInstance(d *database) object {
	failed := len(d.steps) > 0 && d.steps[len(d.steps)-1].failed
	settings := object{"tier": DatabaseClass, "activationPolicy": "ALWAYS"}
	if d.state == Stopping || d.state == Stopped && !failed {
		settings["activationPolicy"] = "NEVER"
	}
	settings["backupConfiguration"] = object{"enabled": d.BackupAt != "", "startTime": cmp.Or(d.BackupAt, "04:00")}
	if d.Cluster != "" {
		settings["userLabels"] = object{"turndown": d.Cluster}
	}
	instance := object{
		"name": d.Name, "project": googleProject, "state": "RUNNABLE", "instanceType": "CLOUD_SQL_INSTANCE", "settings": settings,
		"replicaNames": c.replicasOf(d), "createTime": time.Unix(int64(d.serial), 0).UTC().Format(time.RFC3339),
	}
	if d.ReplicaOf != "" {
		instance["instanceType"], instance["masterInstanceName"] = "READ_REPLICA_INSTANCE", googleProject+":"+d.ReplicaOf
	}
	return instance
}
