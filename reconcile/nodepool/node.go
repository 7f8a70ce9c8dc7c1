package nodepool

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
)

const pageSize = 200

// Node is what is kept of a Node.
type Node = placement.Node

func listNodes(ctx context.Context, c client.Reader, with labels.Set) (nodes []Node, err error) {
	for next := ""; ; {
		var page corev1.NodeList
		if err := c.List(ctx, &page, client.MatchingLabels(with), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, err
		}
		for i := range page.Items {
			nodes = append(nodes, placement.NewNode(&page.Items[i]))
		}
		next = page.Continue
		if next == "" {
			return nodes, nil
		}
	}
}

// nodes reads the pool's Nodes from the API server.
func (r Ref) nodes(ctx context.Context, c client.Reader) ([]Node, error) {
	nodes, err := listNodes(ctx, c, r.Labels)
	return filter(nodes, r.Owns), err
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func countReady(nodes []Node) int32 {
	return int32(len(filter(nodes, func(node Node) bool { return node.Ready })))
}

// countTypes counts the nodes by instance type.
func countTypes(nodes []Node) map[string]int32 {
	counts := map[string]int32{}
	for _, node := range nodes {
		counts[cmp.Or(node.Labels[corev1.LabelInstanceTypeStable], "unknown")]++
	}
	return counts
}

func setCordon(ctx context.Context, c client.Client, names []string, on bool, options ...client.PatchOption) error {
	value := "null"
	if on {
		value = "true"
	}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%s}}`, value))
	options = append(options, client.FieldOwner(v1alpha1.FieldManager))
	for _, name := range names {
		node := &corev1.Node{}
		node.Name = name
		if err := c.Patch(ctx, node, patch, options...); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
