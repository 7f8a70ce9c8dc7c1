package fakecloud

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const discoveryTag = "k8s.io/cluster-autoscaler/"

// The shapes of Auto Scaling's replies.
type (
	asgResult struct {
		XMLName    xml.Name
		Groups     []asgGroup    `xml:"AutoScalingGroups>member"`
		Activities []asgActivity `xml:"Activities>member"`
		NextToken  string        `xml:",omitempty"`
	}
	asgGroup struct {
		AutoScalingGroupName              string
		MinSize, MaxSize, DesiredCapacity int32
		VPCZoneIdentifier                 string
		LaunchTemplate                    struct{ LaunchTemplateId, Version string }
		WarmPoolConfiguration             *asgWarmPool
		AvailabilityZones                 []string      `xml:"AvailabilityZones>member"`
		Instances                         []asgInstance `xml:"Instances>member"`
		Suspended                         []asgProcess  `xml:"SuspendedProcesses>member"`
		Tags                              []asgTag      `xml:"Tags>member"`
	}
	asgInstance struct {
		ID                   string `xml:"InstanceId"`
		LifecycleState       string
		ProtectedFromScaleIn bool
	}
	asgWarmPool struct{ MaxGroupPreparedCapacity int32 }
	asgProcess  struct{ ProcessName string }
	asgTag      struct{ Key, Value string }
	asgActivity struct {
		StatusCode, StatusMessage string
		StartTime                 time.Time
	}
)

func asgInvalid(format string, args ...any) *awsError {
	return &awsError{http.StatusBadRequest, "ValidationError", fmt.Sprintf(format, args...)}
}

func (a aws) autoScaling(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	action := r.PostFormValue("Action")
	result := &asgResult{XMLName: xml.Name{Local: action + "Result"}}
	failure := &awsError{http.StatusBadRequest, "Throttling", "Rate exceeded"}
	if a.admit() {
		failure = a.act(action, r.PostForm, result)
	}
	if failure == nil && !strings.HasPrefix(action, "Describe") {
		a.wrote()
	}
	writeQueryReply(w, action, result, failure)
}

// writeQueryReply answers in the form that AWS's query APIs share.
func writeQueryReply[R any](w http.ResponseWriter, action string, result R, failure *awsError) {
	w.Header().Set("Content-Type", "text/xml")
	if failure != nil {
		w.WriteHeader(failure.status)
		_ = xml.NewEncoder(w).Encode(struct {
			XMLName xml.Name `xml:"ErrorResponse"`
			Code    string   `xml:"Error>Code"`
			Message string   `xml:"Error>Message"`
		}{Code: failure.code, Message: failure.message})
		return
	}
	_ = xml.NewEncoder(w).Encode(struct {
		XMLName xml.Name
		Result  R
	}{xml.Name{Local: action + "Response"}, result})
}

func (a aws) act(action string, form url.Values, result *asgResult) *awsError {
	switch action {
	case "DescribeAutoScalingGroups":
		a.describeGroups(form, result)
		return nil
	case "CreateAutoScalingGroup":
		return a.createGroup(form)
	}
	p := a.subject(form)
	if p == nil {
		return asgInvalid("AutoScalingGroup name not found")
	}
	switch action {
	case "DescribeScalingActivities":
		if p.failed {
			result.Activities = []asgActivity{{"Failed", awsStockOut, time.Now().UTC()}}
		}
	case "UpdateAutoScalingGroup":
		return updateGroup(p, form)
	case "SuspendProcesses":
		processes := members(form, "ScalingProcesses")
		if len(processes) == 0 {
			processes = []string{"Launch", "Terminate", "AlarmNotification", "ScheduledActions", "HealthCheck", "AZRebalance"}
		}
		p.Suspended = slices.Compact(slices.Sorted(slices.Values(append(processes, p.Suspended...))))
	case "ResumeProcesses":
		processes := members(form, "ScalingProcesses")
		p.Suspended = slices.DeleteFunc(p.Suspended, func(s string) bool { return len(processes) == 0 || slices.Contains(processes, s) })
	case "TerminateInstanceInAutoScalingGroup":
		return terminate(p, form)
	case "CreateOrUpdateTags", "DeleteTags":
		return a.changeTags(p, action, form)
	default:
		return &awsError{http.StatusBadRequest, "InvalidAction", action}
	}
	return nil
}

// subject is the pool that a request is about.
func (a aws) subject(form url.Values) *pool {
	for _, p := range a.sorted() {
		name := a.groupName(p)
		if form.Get("AutoScalingGroupName") == name || form.Get("Tags.member.1.ResourceId") == name ||
			slices.Contains(p.machines, strings.TrimPrefix(form.Get("InstanceId"), "i-")) {
			return p
		}
	}
	return nil
}

func members(form url.Values, list string) (values []string) {
	for i := 1; form.Has(fmt.Sprint(list, ".member.", i)); i++ {
		values = append(values, form.Get(fmt.Sprint(list, ".member.", i)))
	}
	return values
}

func (a aws) groupName(p *pool) string {
	if a.provider == v1alpha1.ProviderEKS {
		return "eks-" + p.Name + "-0a1b"
	}
	return p.Name
}

func (a aws) tags(p *pool) map[string]string {
	tags := map[string]string{"kubernetes.io/cluster/" + ClusterName: "owned"}
	maps.Copy(tags, p.groupTags)
	if p.Foreign {
		tags = map[string]string{"kubernetes.io/cluster/prod": "owned"}
	}
	if p.System {
		tags["k8s.io/role/control-plane"] = "1"
	}
	if a.provider == v1alpha1.ProviderEKS {
		tags["eks:nodegroup-name"] = p.Name
	} else {
		maps.Copy(tags, p.Tags) // a node group's tags do not reach its Auto Scaling group
	}
	return tags
}

func (a aws) changeTags(p *pool, action string, form url.Values) *awsError {
	if a.tagsDenied == action {
		return &awsError{http.StatusForbidden, "AccessDenied", "User is not authorized to perform: autoscaling:" + action}
	}
	for i := 1; form.Has(fmt.Sprint("Tags.member.", i, ".Key")); i++ {
		key := form.Get(fmt.Sprint("Tags.member.", i, ".Key"))
		if action == "CreateOrUpdateTags" {
			p.groupTags[key] = form.Get(fmt.Sprint("Tags.member.", i, ".Value"))
			continue
		}
		delete(p.groupTags, key)
		if a.provider == v1alpha1.ProviderASG {
			delete(p.Tags, key)
		}
	}
	return nil
}

// DenyTags takes away the right to one of Auto Scaling's actions on tags, and gives back any other.
func (c *Cloud) DenyTags(action string) { c.locked(func() { c.tagsDenied = action }) }

// GroupTags returns those of an Auto Scaling group's tags that cluster-autoscaler goes by, and any that were added.
func (c *Cloud) GroupTags(name string) (tags map[string]string) {
	c.change(name, func(p *pool) { tags = maps.Clone(p.groupTags) })
	return tags
}

// AutoscalerWouldAsk reports whether cluster-autoscaler could pick the group for a pending pod.
// It finds groups by their tags and respects their maximum, but knows nothing of suspended processes.
func (c *Cloud) AutoscalerWouldAsk(name string) (would bool) {
	c.change(name, func(p *pool) {
		would = p.groupTags[discoveryTag+"enabled"] != "" && p.groupTags[discoveryTag+ClusterName] != "" && p.Size < p.Max
	})
	return would
}

func (a aws) describeGroups(form url.Values, result *asgResult) {
	names, key := members(form, "AutoScalingGroupNames"), ""
	if form.Get("Filters.member.1.Name") == "tag-key" {
		key = form.Get("Filters.member.1.Values.member.1")
	}
	pools := slices.DeleteFunc(a.sorted(), func(p *pool) bool {
		return len(names) > 0 && !slices.Contains(names, a.groupName(p)) || key != "" && a.tags(p)[key] == ""
	})
	pools, result.NextToken = page(pools, form.Get("NextToken"))
	for _, p := range pools {
		group := asgGroup{
			AutoScalingGroupName: a.groupName(p), MinSize: p.Min, MaxSize: p.Max, DesiredCapacity: p.Size, VPCZoneIdentifier: "subnet-1",
		}
		group.LaunchTemplate.LaunchTemplateId, group.LaunchTemplate.Version = "lt-1", "$Latest"
		for zone := range max(1, p.AvailabilityZones) {
			group.AvailabilityZones = append(group.AvailabilityZones, fmt.Sprint("zone-", zone))
		}
		if p.Prepared > 0 {
			group.WarmPoolConfiguration = &asgWarmPool{p.Prepared}
		}
		for _, machine := range p.machines {
			state := "InService"
			if slices.Contains(p.terminating, machine) {
				state = "Terminating"
			}
			if slices.Contains(p.retained(), machine) {
				state = "Terminating:Retained"
			}
			group.Instances = append(group.Instances, asgInstance{"i-" + machine, state, p.Protected})
		}
		for _, process := range p.Suspended {
			group.Suspended = append(group.Suspended, asgProcess{process})
		}
		for key, value := range a.tags(p) {
			group.Tags = append(group.Tags, asgTag{key, value})
		}
		result.Groups = append(result.Groups, group)
	}
}

// perZone counts the running machines in each availability zone.
func (p *pool) perZone() []int {
	counts := make([]int, max(1, p.AvailabilityZones))
	for _, machine := range p.running() {
		counts[p.zoneOf[machine]]++
	}
	return counts
}

// nextZone is one of those with the fewest machines. The clouds do not say which, so it is seldom the last one again.
func (p *pool) nextZone() int {
	counts := p.perZone()
	zone := len(p.zoneOf) % len(counts)
	for counts[zone] > slices.Min(counts) {
		zone = (zone + 1) % len(counts)
	}
	return zone
}

// maintain does what a group does unasked, as long as it may launch: it fills
// its warm pool, and replaces an instance of a zone that has too many.
func (p *pool) maintain() {
	room := max(0, p.Prepared-p.Size)
	p.warm = min(p.warm, room)
	if slices.Contains(p.Suspended, "Launch") {
		return
	}
	p.warm = room
	counts, running := p.perZone(), p.running()
	if len(running) == int(p.Size) && slices.Max(counts)-slices.Min(counts) > 1 && !slices.Contains(p.Suspended, "AZRebalance") {
		crowded := slices.Index(counts, slices.Max(counts))
		p.terminating = append(p.terminating, running[slices.IndexFunc(running, func(m string) bool { return p.zoneOf[m] == crowded })])
	}
}

func updateGroup(p *pool, form url.Values) *awsError {
	if p.occupied {
		return &awsError{http.StatusBadRequest, "ScalingActivityInProgress", "Scaling activity is in progress"}
	}
	number := func(name string, stored int32) int32 {
		if n, err := strconv.ParseInt(form.Get(name), 10, 32); err == nil {
			return int32(n)
		}
		return stored
	}
	low, high := number("MinSize", p.Min), number("MaxSize", p.Max)
	size := number("DesiredCapacity", min(max(p.Size, low), high))
	if size < low || size > high {
		return asgInvalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", size, low, high)
	}
	p.Min, p.Max, p.Size = low, high, size
	return nil
}

func terminate(p *pool, form url.Values) *awsError {
	if form.Get("ShouldDecrementDesiredCapacity") == "true" {
		if p.Size <= p.Min {
			return asgInvalid("Terminating instance without replacement will violate group's min size constraint.")
		}
		p.Size--
	}
	p.terminating = append(p.terminating, strings.TrimPrefix(form.Get("InstanceId"), "i-"))
	return nil
}

func (a aws) createGroup(form url.Values) *awsError {
	p := newPool(Pool{Name: form.Get("AutoScalingGroupName"), Foreign: true})
	if a.find(p.Name) != nil {
		return &awsError{http.StatusBadRequest, "AlreadyExists", "AutoScalingGroup by this name already exists"}
	}
	if !form.Has("MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId") {
		return asgInvalid("A launch template is required")
	}
	for _, values := range form {
		p.Foreign = p.Foreign && values[0] != "kubernetes.io/cluster/"+ClusterName
	}
	if failure := updateGroup(p, form); failure != nil {
		return failure
	}
	a.pools[p.Name] = p
	return nil
}
