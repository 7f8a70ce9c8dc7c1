package asg

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

const (
	launch    = "Launch"
	rebalance = "AZRebalance"
)

// held are the processes that could add instances to a sleeping group.
var held = []string{launch, "AlarmNotification", "ScheduledActions"}

// suspendable are all the processes that a sleep may suspend.
var suspendable = append(slices.Clone(held), rebalance)

// Group is an Auto Scaling group as it was read. EKS uses it too, for the
// group behind a managed node group.
type Group struct {
	api   *autoscaling.Client
	state types.AutoScalingGroup
}

// Read returns the named group, or nodepool.ErrNotFound.
func Read(ctx context.Context, api *autoscaling.Client, name string) (*Group, error) {
	groups, err := describe(ctx, api, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 {
		return nil, nodepool.ErrNotFound
	}
	return groups[0], nil
}

func describe(
	ctx context.Context, api *autoscaling.Client, input *autoscaling.DescribeAutoScalingGroupsInput,
) (groups []*Group, err error) {
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, state := range page.AutoScalingGroups {
			groups = append(groups, &Group{api, state})
		}
	}
	return groups, nil
}

// Pool describes the group as a node pool.
func (g *Group) Pool() *nodepool.Pool {
	desired := aws.ToInt32(g.state.DesiredCapacity)
	pool := &nodepool.Pool{
		Ref: nodepool.Ref{Name: aws.ToString(g.state.AutoScalingGroupName)},
		Settings: nodepool.Settings{
			Size:       desired,
			Bounds:     &nodepool.Bounds{Min: aws.ToInt32(g.state.MinSize), Max: aws.ToInt32(g.state.MaxSize)},
			Suspended:  slices.DeleteFunc(slices.Clone(suspendable), func(process string) bool { return !g.suspends(process) }),
			Rebalances: !g.suspends(rebalance),
		},
		ZonesAtRandom: g.zonesAtRandom(),
		Refusal:       g.refusal(),
		Previous:      g.tag(nodepool.PreviousTag),
	}
	missing, protected := desired, int32(0)
	for _, instance := range g.live() {
		if aws.ToBool(instance.ProtectedFromScaleIn) {
			protected++
			if protected > desired {
				pool.Departures = append(pool.Departures, departure(instance, "it is protected from scale-in", true))
				continue
			}
		}
		pool.Members = append(pool.Members, aws.ToString(instance.InstanceId))
		pool.Nodes++
		missing -= weight(instance.WeightedCapacity)
	}
	for _, instance := range g.state.Instances {
		if state := instance.LifecycleState; strings.HasPrefix(string(state), "Terminating") {
			pool.Departures = append(pool.Departures, departure(instance, "it is "+string(state), state == types.LifecycleStateTerminatingRetained))
		}
	}
	pool.Busy = pool.Nodes > desired
	if !g.suspends(launch) {
		pool.Nodes += max(0, missing)
	}
	return pool
}

// zonesAtRandom relies on Auto Scaling to launch each instance in a zone that has the fewest. So the number of
// instances decides, which is smaller than the desired capacity where an instance counts for several units.
func (g *Group) zonesAtRandom() bool {
	zones := int32(len(g.state.AvailabilityZones))
	if zones < 2 {
		return false
	}
	if unit := aws.ToString(g.state.DesiredCapacityType); unit != "" && unit != "units" { // one large instance may have all vCPUs
		return true
	}
	heaviest := int32(1)
	if policy := g.state.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		for _, override := range policy.LaunchTemplate.Overrides {
			heaviest = max(heaviest, weight(override.WeightedCapacity))
		}
	}
	return aws.ToInt32(g.state.DesiredCapacity) <= (zones-1)*heaviest
}

func (g *Group) refusal() string {
	switch {
	case g.suspends("Terminate"):
		return "its Terminate process is suspended, so no instance would go"
	case g.suspends(launch):
		return "its Launch process is suspended, so no instance would come back"
	case slices.ContainsFunc(g.live(), func(i types.Instance) bool { return aws.ToBool(i.ProtectedFromScaleIn) }):
		return "its instances are protected from scale-in"
	}
	return ""
}

func departure(instance types.Instance, why string, stuck bool) nodepool.Departure {
	id := aws.ToString(instance.InstanceId)
	return nodepool.Departure{Machine: id, Node: id, Why: why, Stuck: stuck}
}

// live returns the instances that count towards the desired capacity.
func (g *Group) live() []types.Instance {
	return slices.DeleteFunc(slices.Clone(g.state.Instances), func(instance types.Instance) bool {
		state := instance.LifecycleState
		return state != types.LifecycleStateInService && !strings.HasPrefix(string(state), "Pending")
	})
}

func weight(capacity *string) int32 {
	units, _ := strconv.ParseInt(aws.ToString(capacity), 10, 32) // absent unless the group is weighted
	return max(1, int32(units))
}

func (g *Group) suspends(process string) bool {
	return slices.ContainsFunc(g.state.SuspendedProcesses, func(p types.SuspendedProcess) bool {
		return aws.ToString(p.ProcessName) == process
	})
}

func (g *Group) tag(key string) string {
	value, _ := g.findTag(key)
	return value
}

func (g *Group) findTag(key string) (value string, found bool) {
	for _, tag := range g.state.Tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value), true
		}
	}
	return "", false
}

// Failure says why the group is short of instances, if its last activity failed.
func (g *Group) Failure(ctx context.Context) (string, error) {
	if pool := g.Pool(); int(pool.Nodes) <= len(pool.Members) {
		return "", nil
	}
	page, err := g.api.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{
		AutoScalingGroupName: g.state.AutoScalingGroupName, MaxRecords: aws.Int32(1),
	})
	if err != nil || len(page.Activities) == 0 || page.Activities[0].StatusCode != types.ScalingActivityStatusCodeFailed {
		return "", err
	}
	return aws.ToString(page.Activities[0].StatusMessage), nil
}

// Hold suspends the processes that add instances, but for those in keep.
func (g *Group) Hold(ctx context.Context, keep ...string) error {
	return g.suspend(ctx, slices.DeleteFunc(slices.Clone(held), func(process string) bool { return slices.Contains(keep, process) })...)
}

func (g *Group) suspend(ctx context.Context, processes ...string) error {
	running := slices.DeleteFunc(processes, g.suspends)
	if len(running) == 0 { // an empty list would mean all processes
		return nil
	}
	_, err := g.api.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{
		AutoScalingGroupName: g.state.AutoScalingGroupName, ScalingProcesses: running,
	})
	return classify(err)
}

// Release resumes what Hold and Shrink suspended, but for the processes in keep.
func (g *Group) Release(ctx context.Context, keep []string) error {
	ours := slices.DeleteFunc(slices.Clone(suspendable), func(process string) bool {
		return !g.suspends(process) || slices.Contains(keep, process)
	})
	if len(ours) == 0 {
		return nil
	}
	_, err := g.api.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{
		AutoScalingGroupName: g.state.AutoScalingGroupName, ScalingProcesses: ours,
	})
	return classify(err)
}

// AllowLaunch lets a group whose maximum holds it down replace a failed instance.
func (g *Group) AllowLaunch(ctx context.Context) error {
	return g.Release(ctx, slices.DeleteFunc(slices.Clone(suspendable), func(process string) bool { return process == launch }))
}

// Shrink takes the group down to size nodes. Where some stay, the drained ones
// are terminated by name, since a lower size alone would let AWS pick others.
func (g *Group) Shrink(ctx context.Context, size int32, drained []nodepool.Node, set func(nodepool.Settings) error) error {
	// Those that stay may share a zone. AWS would then replace one, without a drain.
	if size > 0 {
		if err := g.suspend(ctx, rebalance); err != nil {
			return err
		}
	}
	var capacity, kept int32
	var leaving []*string
	for _, instance := range g.live() {
		if slices.ContainsFunc(drained, func(node nodepool.Node) bool { return node.InstanceID() == aws.ToString(instance.InstanceId) }) {
			leaving = append(leaving, instance.InstanceId)
		} else if kept < size {
			kept, capacity = kept+1, capacity+weight(instance.WeightedCapacity)
		}
	}
	if now := g.Pool().Settings; size > 0 && len(leaving) > 0 {
		now.Bounds.Min = min(now.Bounds.Min, capacity)
		if err := set(now); err != nil {
			return err
		}
		for _, id := range leaving {
			input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: id, ShouldDecrementDesiredCapacity: aws.Bool(true)}
			if _, err := g.api.TerminateInstanceInAutoScalingGroup(ctx, input); err != nil {
				return classify(err)
			}
		}
	}
	// Machines that were asked for and have not arrived count as staying.
	capacity += size - kept
	return set(nodepool.Settings{Size: capacity, Bounds: &nodepool.Bounds{Min: capacity, Max: capacity}})
}

// warmsUpWhenSmall reports whether a warm pool would take up the capacity that the group gives up.
// Without a prepared capacity of its own, a warm pool shrinks with the group's maximum.
func (g *Group) warmsUpWhenSmall() bool {
	warm := g.state.WarmPoolConfiguration
	return warm != nil && aws.ToInt32(warm.MaxGroupPreparedCapacity) > 0
}

// Forget removes the tag that Kubecost's controller left.
func (g *Group) Forget(ctx context.Context) error {
	if g.tag(nodepool.PreviousTag) == "" {
		return nil
	}
	_, err := g.api.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: []types.Tag{{
		ResourceId: g.state.AutoScalingGroupName, ResourceType: aws.String("auto-scaling-group"), Key: aws.String(nodepool.PreviousTag),
	}}})
	return err
}

// SameSizes reports whether the minimum, the maximum and the size agree.
func SameSizes(a, b nodepool.Settings) bool {
	return a.Size == b.Size && a.Bounds != nil && b.Bounds != nil && *a.Bounds == *b.Bounds
}

// ErrNoBounds means that a record lacks what every AWS pool has.
var ErrNoBounds = errors.New("the pool's record has no bounds")

func classify(err error) error {
	if errors.As(err, new(*types.ScalingActivityInProgressFault)) || errors.As(err, new(*types.ResourceContentionFault)) {
		return external.Busy(err)
	}
	return err
}
