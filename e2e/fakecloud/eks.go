package fakecloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const awsStockOut = "InsufficientInstanceCapacity - We currently do not have sufficient capacity."

// aws serves EKS and Auto Scaling. Under EKS, each pool is a node group and
// the Auto Scaling group behind it.
type aws struct{ *Cloud }

// NodeGroup says how an EKS node group launches its machines.
type NodeGroup struct {
	// AMIType is AL2023_x86_64_STANDARD unless it is set.
	AMIType string
	// LaunchTemplate is the ID of the owner's template, which carries the nodes' security groups.
	LaunchTemplate string
	// TemplateSetsType is true if that template names an instance type.
	TemplateSetsType bool
}

// templateVersion is the one that every node group uses. It is not its template's default.
const templateVersion = "3"

type awsError struct {
	status        int
	code, message string
}

func newAWS(c *Cloud) http.Handler {
	a := aws{c}
	c.api = a
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", a.autoScaling)
	const cluster = " /clusters/" + ClusterName
	for pattern, handle := range map[string]func(*http.Request) (object, *awsError){
		"GET" + cluster + "/node-groups":                       a.listNodegroups,
		"POST" + cluster + "/node-groups":                      a.createNodegroup,
		"GET" + cluster + "/node-groups/{name}":                a.describeNodegroup,
		"POST" + cluster + "/node-groups/{name}/update-config": a.updateNodegroup,
		"GET" + cluster + "/updates/{id}":                      a.describeUpdate,
		"DELETE /tags/{arn...}":                                a.untagNodegroup,
		"/":                                                    func(*http.Request) (object, *awsError) { return nil, eksNotFound("cluster") },
	} {
		mux.HandleFunc(pattern, a.eks(handle))
	}
	return mux
}

func (a aws) cluster() string {
	if a.provider == v1alpha1.ProviderEKS {
		return "arn:aws:eks:eu-west-1:111122223333:cluster/" + ClusterName
	}
	return ClusterName
}

func (a aws) identify(p *pool, machine string) (map[string]string, string) {
	labels := map[string]string{}
	if a.provider == v1alpha1.ProviderEKS {
		labels["eks.amazonaws.com/nodegroup"] = p.Name
	}
	return labels, "aws:///eu-west-1a/i-" + machine
}

func (a aws) eks(handle func(*http.Request) (object, *awsError)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		var body object
		failure := &awsError{http.StatusTooManyRequests, "ThrottlingException", "Rate exceeded"}
		if a.admit() {
			body, failure = handle(r)
		}
		if failure != nil {
			w.Header().Set("X-Amzn-ErrorType", failure.code)
			writeJSON(w, failure.status, object{"message": failure.message})
			return
		}
		writeJSON(w, http.StatusOK, body)
	}
}

func eksNotFound(what string) *awsError {
	return &awsError{http.StatusNotFound, "ResourceNotFoundException", "No " + what + " found."}
}

func eksInvalid(format string, args ...any) *awsError {
	return &awsError{http.StatusBadRequest, "InvalidParameterException", fmt.Sprintf(format, args...)}
}

func (a aws) listNodegroups(r *http.Request) (object, *awsError) {
	pools, next := page(a.sorted(), r.FormValue("nextToken"))
	names := []string{}
	for _, p := range pools {
		names = append(names, p.Name)
	}
	body := object{"nodegroups": names}
	if next != "" {
		body["nextToken"] = next
	}
	return body, nil
}

func (a aws) describeNodegroup(r *http.Request) (object, *awsError) {
	p := a.find(r.PathValue("name"))
	if p == nil {
		return nil, eksNotFound("node group")
	}
	group := object{
		"nodegroupName": p.Name,
		"nodegroupArn":  "arn:aws:eks:eu-west-1:111122223333:nodegroup/" + ClusterName + "/" + p.Name,
		"nodeRole":      "arn:aws:iam::111122223333:role/nodes",
		"subnets":       []string{"subnet-1"},
		"amiType":       cmp.Or(p.NodeGroup.AMIType, "AL2023_x86_64_STANDARD"),
		"status":        "ACTIVE",
		"tags":          p.Tags,
		"scalingConfig": object{"minSize": p.Min, "maxSize": p.Max, "desiredSize": p.Size},
		"resources":     object{"autoScalingGroups": []object{{"name": a.groupName(p)}}},
	}
	if id := p.NodeGroup.LaunchTemplate; id != "" {
		group["launchTemplate"] = object{"id": id, "name": "name-of-" + id, "version": templateVersion}
	}
	if p.failed {
		group["status"] = "DEGRADED"
		group["health"] = object{"issues": []object{{"code": "AsgInstanceLaunchFailures", "message": awsStockOut}}}
	}
	if p.operation != nil {
		group["status"] = "UPDATING"
	}
	return object{"nodegroup": group}, nil
}

type eksRequest struct {
	NodegroupName  string
	NodeRole       string
	Subnets        []string
	AMIType        string
	InstanceTypes  []string
	LaunchTemplate *struct{ ID, Name, Version string }
	Labels         map[string]string
	Taints         []struct{ Key, Value string }
	ScalingConfig  struct{ MinSize, MaxSize, DesiredSize *int32 }
}

// eksScaling reads a request, and checks its sizes together with the stored ones.
func eksScaling(r *http.Request, stored Pool) (eksRequest, Pool, *awsError) {
	var request eksRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return request, stored, eksInvalid("%v", err)
	}
	given := request.ScalingConfig
	next := Pool{
		Min: ptr.Deref(given.MinSize, stored.Min), Max: ptr.Deref(given.MaxSize, stored.Max), Size: ptr.Deref(given.DesiredSize, stored.Size),
	}
	switch {
	case next.Max < 1:
		return request, next, eksInvalid("maxSize must be at least 1")
	case next.Min > next.Size:
		return request, next, eksInvalid("Minimum capacity %d can't be greater than desired size %d", next.Min, next.Size)
	case next.Size > next.Max:
		return request, next, eksInvalid("desired capacity %d can't be greater than max size %d", next.Size, next.Max)
	}
	return request, next, nil
}

func (a aws) updateNodegroup(r *http.Request) (object, *awsError) {
	p := a.find(r.PathValue("name"))
	if p == nil {
		return nil, eksNotFound("node group")
	}
	if p.busy() {
		return nil, &awsError{http.StatusConflict, "ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State"}
	}
	_, next, failure := eksScaling(r, p.Pool)
	if failure != nil {
		return nil, failure
	}
	return eksUpdate(a.begin(p, func() { p.Min, p.Max, p.Size = next.Min, next.Max, next.Size })), nil
}

func (a aws) createNodegroup(r *http.Request) (object, *awsError) {
	request, spec, failure := eksScaling(r, Pool{})
	switch {
	case failure != nil:
		return nil, failure
	case request.NodeRole == "" || len(request.Subnets) == 0:
		return nil, eksInvalid("nodeRole and subnets are required")
	case a.find(request.NodegroupName) != nil:
		return nil, &awsError{http.StatusConflict, "ResourceInUseException", "NodeGroup already exists"}
	}
	if spec.NodeGroup, failure = a.launches(request); failure != nil {
		return nil, failure
	}
	spec.Name, spec.Labels = request.NodegroupName, request.Labels
	p := newPool(spec)
	for _, taint := range request.Taints {
		p.taints = append(p.taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffectNoSchedule})
	}
	a.pools[p.Name] = p
	a.wrote()
	return object{"nodegroup": object{"nodegroupName": p.Name, "status": "CREATING"}}, nil
}

// launches checks a new node group's image, instance types and launch template against each other.
func (a aws) launches(request eksRequest) (NodeGroup, *awsError) {
	group := NodeGroup{AMIType: request.AMIType}
	for _, instanceType := range request.InstanceTypes {
		if strings.HasPrefix(instanceType, "t4g.") != strings.Contains(group.AMIType, "ARM_64") {
			return group, eksInvalid("[%s] is not a valid instance type for requested amiType %s", instanceType, group.AMIType)
		}
	}
	template := request.LaunchTemplate
	if template == nil {
		return group, nil
	}
	if (template.ID == "") == (template.Name == "") {
		return group, eksInvalid("Either provide launch template ID or launch template name in the request.")
	}
	for _, p := range a.sorted() {
		switch known := p.NodeGroup; {
		case known.LaunchTemplate != template.ID || template.Version != templateVersion:
		case known.TemplateSetsType && len(request.InstanceTypes) > 0:
			return group, &awsError{
				http.StatusBadRequest, "InvalidRequestException", "Cannot specify instance types in launch template and API request",
			}
		case known.AMIType == "CUSTOM" && request.AMIType != "":
			return group, eksInvalid("You cannot specify an AMI Type other than CUSTOM, when specifying an image id in your Launch template.")
		default:
			group.LaunchTemplate = template.ID
			return group, nil
		}
	}
	return group, eksInvalid("Launch template %s, version %s, does not exist", template.ID, template.Version)
}

func (a aws) describeUpdate(r *http.Request) (object, *awsError) {
	op := a.operations[r.PathValue("id")]
	if op == nil || op.pool != r.FormValue("nodegroupName") {
		return nil, eksNotFound("update")
	}
	return eksUpdate(op), nil
}

// eksUpdate succeeds in a stock-out too: that shows only in the group's health.
func eksUpdate(op *operation) object {
	state := "InProgress"
	if op.done {
		state = "Successful"
	}
	return object{"update": object{"id": op.id, "status": state}}
}

func (a aws) untagNodegroup(r *http.Request) (object, *awsError) {
	p := a.find(path.Base(r.PathValue("arn")))
	if p == nil || !strings.HasPrefix(r.PathValue("arn"), "arn:") {
		return nil, eksNotFound("node group")
	}
	for _, key := range r.URL.Query()["tagKeys"] {
		delete(p.Tags, key)
	}
	a.wrote()
	return object{}, nil
}
