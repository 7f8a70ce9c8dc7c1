// Package eks resizes the managed node groups of an EKS cluster.
package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/smithy-go"

	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/asg"
)

// Provider manages one cluster's node groups. Sizes are set through EKS; the
// Auto Scaling group behind each has the true size and the processes.
type Provider struct {
	api             *eks.Client
	groups          *autoscaling.Client
	region, cluster string
}

// New returns the provider for the named cluster.
func New(config aws.Config, cluster string) *Provider {
	return &Provider{api: eks.NewFromConfig(config), groups: autoscaling.NewFromConfig(config), region: config.Region, cluster: cluster}
}

// Cluster returns the cluster's region and name.
func (p *Provider) Cluster() string { return p.region + "/" + p.cluster }

func ref(name string) nodepool.Ref {
	return nodepool.Ref{Name: name, Labels: map[string]string{"eks.amazonaws.com/nodegroup": name}}
}

// List implements nodepool.Provider.
func (p *Provider) List(ctx context.Context) (refs []nodepool.Ref, err error) {
	for pages := eks.NewListNodegroupsPaginator(p.api, &eks.ListNodegroupsInput{ClusterName: &p.cluster}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range page.Nodegroups {
			refs = append(refs, ref(name))
		}
	}
	return refs, nil
}

type nodeGroup struct {
	*types.Nodegroup
	backing *asg.Group
}

func (p *Provider) read(ctx context.Context, name string) (nodeGroup, error) {
	reply, err := p.api.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &p.cluster, NodegroupName: &name})
	if errors.As(err, new(*types.ResourceNotFoundException)) {
		return nodeGroup{}, nodepool.ErrNotFound
	}
	if err != nil {
		return nodeGroup{}, err
	}
	group := nodeGroup{Nodegroup: reply.Nodegroup}
	if group.ScalingConfig == nil || group.Resources == nil || len(group.Resources.AutoScalingGroups) == 0 {
		return group, fmt.Errorf("the node group is %s, and has no Auto Scaling group", group.Status)
	}
	backing := aws.ToString(group.Resources.AutoScalingGroups[0].Name)
	group.backing, err = asg.Read(ctx, p.groups, backing)
	if errors.Is(err, nodepool.ErrNotFound) {
		return group, fmt.Errorf("its Auto Scaling group %s does not exist", backing)
	}
	return group, err
}

func (g nodeGroup) pool() *nodepool.Pool {
	pool := g.backing.Pool()
	pool.Ref = ref(aws.ToString(g.NodegroupName))
	pool.Settings.Bounds = &nodepool.Bounds{Min: aws.ToInt32(g.ScalingConfig.MinSize), Max: aws.ToInt32(g.ScalingConfig.MaxSize)}
	pool.Previous = cmp.Or(g.Tags[nodepool.PreviousTag], pool.Previous)
	pool.Busy = pool.Busy || g.updating()
	return pool
}

// updating is false for DEGRADED, which only a scale-out clears.
func (g nodeGroup) updating() bool {
	return g.Status == types.NodegroupStatusUpdating || g.Status == types.NodegroupStatusCreating
}

// Get implements nodepool.Provider.
func (p *Provider) Get(ctx context.Context, name string) (*nodepool.Pool, error) {
	group, err := p.read(ctx, name)
	if err != nil {
		return nil, err
	}
	pool := group.pool()
	pool.Failure, err = group.backing.Failure(ctx)
	if group.Health != nil && len(group.Health.Issues) > 0 { // may be days old, so not a failure
		pool.Progress = aws.ToString(group.Health.Issues[0].Message)
	}
	return pool, err
}

// Hold hides the group from cluster-autoscaler, which takes no notice of suspended
// processes. A lower maximum would not do, as EKS allows none below 1.
func (p *Provider) Hold(ctx context.Context, name string) error {
	group, err := p.read(ctx, name)
	if err != nil {
		return err
	}
	err = group.backing.Hide(ctx, p.cluster)
	if failure, ok := errors.AsType[smithy.APIError](err); ok && failure.ErrorCode() == "AccessDenied" {
		return nodepool.Refused("cluster-autoscaler would ask it for nodes all night, and be slow to grow it in the morning: " +
			"allow autoscaling:CreateOrUpdateTags and autoscaling:DeleteTags on its Auto Scaling group")
	}
	if err != nil {
		return err
	}
	return group.backing.Hold(ctx)
}

// Shrink leaves Launch suspended at size 0. EKS allows no maximum below 1, so
// an autoscaler that knows the group by name could otherwise bring one node back.
func (p *Provider) Shrink(ctx context.Context, name string, size int32, drained []nodepool.Node) error {
	group, err := p.read(ctx, name)
	if err != nil {
		return err
	}
	if group.updating() {
		return external.ErrBusy
	}
	err = group.backing.Shrink(ctx, size, drained, func(want nodepool.Settings) error {
		want.Bounds.Max = max(1, want.Bounds.Max)
		if asg.SameSizes(group.pool().Settings, want) {
			return nil
		}
		return p.set(ctx, name, want)
	})
	if err != nil || size == 0 {
		return err
	}
	return group.backing.AllowLaunch(ctx)
}

// Restore implements nodepool.Provider.
func (p *Provider) Restore(ctx context.Context, name string, saved nodepool.Settings) (bool, error) {
	if saved.Bounds == nil {
		return false, asg.ErrNoBounds
	}
	group, err := p.read(ctx, name)
	if err != nil {
		return false, err
	}
	// The tags come first, so that new instances inherit them. Trouble with them must not keep the nodes away.
	revealErr := group.backing.Reveal(ctx, p.cluster)
	if err := group.backing.Release(ctx, saved.Suspended); err != nil {
		return false, err
	}
	if group.updating() {
		return false, external.ErrBusy
	}
	now := group.pool().Settings
	if want := saved.AtLeast(now.Size); !asg.SameSizes(now, want) {
		return false, p.set(ctx, name, want)
	}
	return revealErr == nil, revealErr
}

func (p *Provider) set(ctx context.Context, name string, want nodepool.Settings) error {
	started, err := p.api.UpdateNodegroupConfig(ctx, &eks.UpdateNodegroupConfigInput{
		ClusterName: &p.cluster, NodegroupName: &name,
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: &want.Bounds.Min, MaxSize: &want.Bounds.Max, DesiredSize: &want.Size},
	})
	if errors.As(err, new(*types.ResourceInUseException)) {
		return external.Busy(err)
	}
	if err != nil {
		return err
	}
	return external.Poll(ctx, func(ctx context.Context) (bool, error) {
		reply, err := p.api.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &p.cluster, NodegroupName: &name, UpdateId: started.Update.Id})
		if err != nil || reply.Update.Status == types.UpdateStatusInProgress {
			return false, err
		}
		if reply.Update.Status == types.UpdateStatusSuccessful {
			return true, nil
		}
		details := []string{string(reply.Update.Status)}
		for _, detail := range reply.Update.Errors {
			details = append(details, aws.ToString(detail.ErrorMessage))
		}
		return false, fmt.Errorf("the update ended as %s", strings.Join(details, ": "))
	})
}

// Forget implements nodepool.Tagger.
func (p *Provider) Forget(ctx context.Context, name string) error {
	group, err := p.read(ctx, name)
	if err != nil {
		return err
	}
	if group.Tags[nodepool.PreviousTag] != "" {
		_, err = p.api.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: group.NodegroupArn, TagKeys: []string{nodepool.PreviousTag}})
	}
	return errors.Join(err, group.backing.Forget(ctx))
}
