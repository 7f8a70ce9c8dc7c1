package asg

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const (
	discoveryPrefix = "k8s.io/cluster-autoscaler/"
	// hiddenPrefix is no longer than discoveryPrefix, as a key's length is limited.
	hiddenPrefix = "turndown.kubecost.com/ca/"
)

// Hide renames the tags by which cluster-autoscaler discovers the group. It would otherwise ask a group
// that cannot launch for nodes, wait for them, and then back off from it. The new names are all that Reveal needs.
func (g *Group) Hide(ctx context.Context, cluster string) error {
	return g.renameTags(ctx, cluster, discoveryPrefix, hiddenPrefix)
}

// Reveal undoes Hide.
func (g *Group) Reveal(ctx context.Context, cluster string) error {
	return g.renameTags(ctx, cluster, hiddenPrefix, discoveryPrefix)
}

// renameTags creates before it deletes, so that neither a crash nor a missing right loses a tag.
func (g *Group) renameTags(ctx context.Context, cluster, from, to string) error {
	var old, missing []types.Tag
	for _, found := range g.state.Tags {
		name, ok := strings.CutPrefix(aws.ToString(found.Key), from)
		if !ok || name != "enabled" && name != cluster {
			continue
		}
		tag := types.Tag{ResourceId: g.state.AutoScalingGroupName, ResourceType: aws.String("auto-scaling-group"), Key: found.Key}
		old = append(old, tag)
		if _, exists := g.findTag(to + name); !exists {
			tag.Key, tag.Value, tag.PropagateAtLaunch = aws.String(to+name), found.Value, found.PropagateAtLaunch
			missing = append(missing, tag)
		}
	}
	if len(missing) > 0 {
		if _, err := g.api.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: missing}); err != nil {
			return classify(err)
		}
	}
	if len(old) == 0 {
		return nil
	}
	_, err := g.api.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: old})
	return classify(err)
}
