package nodepool

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
)

// pinner keeps an autoscaler off the nodes that the guards keep. A sleep leaves those nearly empty, and an autoscaler
// would then remove them with their local volumes, Jobs and bare pods. Each node's own annotations are the only record.
type pinner struct {
	// busy is true while a batch of patches is under way. It runs apart from the rounds, so that it delays no wake.
	busy atomic.Bool
	// failed is true if the last batch did. The next evaluation tries again.
	failed atomic.Bool
}

// pin starts the patches that are due, and reports whether there is nothing to wait for.
func (c *Controller) pin(ctx context.Context, v *view) (settled bool) {
	if v.evaluation == nil || c.pinner.busy.Load() {
		return false
	}
	cluster := c.store.Cluster()
	unlisted := func(found listing) bool {
		return !found.Known || found.Err != nil && !errors.Is(found.Err, ErrNotInstalled)
	}
	for name, found := range v.listings {
		// A node whose pool is not known would pass for one that needs no pin.
		if unlisted(found) && slices.ContainsFunc(v.evaluation.Config.Schedules, func(s *decide.Schedule) bool { return asks(s, name) }) {
			return true
		}
	}
	if cluster.Unknown != "" {
		return true
	}
	wanted := c.wantedPins(v, cluster)
	due := filter(cluster.Nodes, func(node Node) bool {
		return wanted.Has(node.Name) && node.Pinned == "" && node.OurPin == "" || !wanted.Has(node.Name) && node.OurPin != ""
	})
	if len(due) == 0 || c.pinner.failed.Swap(false) {
		return true
	}
	c.pinner.busy.Store(true)
	c.Go(ctx, func(ctx context.Context) {
		err := flipPins(ctx, c.client, due)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot annotate the nodes that an autoscaler must leave alone")
		}
		c.pinner.failed.Store(err != nil)
		c.pinner.busy.Store(false)
		c.Changed.Raise()
	})
	return false
}

// wantedPins names the nodes that something keeps, while their pool or any workload of its schedules is wanted asleep:
// one team may keep the pool up while the others' nodes empty. A pin stays until the wake is over, as the node is empty until then.
func (c *Controller) wantedPins(v *view, cluster *placement.Cluster) sets.Set[string] {
	wanted := sets.New[string]()
	sleeps := func(schedule *decide.Schedule) bool {
		progress := v.evaluation.ScheduleProgress(schedule.Name)
		return progress != nil && (progress.Sleeping > 0 || progress.Counts.Asleep > 0)
	}
	isWaking := func(schedule *decide.Schedule) bool {
		progress := v.evaluation.ScheduleProgress(schedule.Name)
		return progress != nil && (progress.Waking > 0 || progress.Incomplete)
	}
	for k, pool := range v.pools {
		if len(pool.verdict.Selecting) == 0 {
			continue
		}
		nodes := filter(cluster.Nodes, pool.ref.Owns)
		switch {
		case len(nodes) == 0:
		case pool.verdict.Asleep || slices.ContainsFunc(pool.verdict.Selecting, sleeps):
			for _, keep := range cluster.Pins(nodes, v.evaluation.Guards(cluster, c.self, k.provider, k.name)) {
				wanted.Insert(keep.Node)
			}
		case slices.ContainsFunc(pool.verdict.Selecting, isWaking):
			wanted = wanted.Union(placement.Names(filter(nodes, func(node Node) bool { return node.OurPin != "" })))
		}
	}
	return wanted
}

// flipPins takes our pin off the nodes that have it, and puts it on the others.
func flipPins(ctx context.Context, c client.Client, nodes []Node) (failures error) {
	type patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	for _, node := range nodes {
		var p patch
		if key := node.PinKey(); node.OurPin == "" {
			p.Metadata.Annotations = map[string]*string{key: new("true"), v1alpha1.PinnedAnnotation: &key}
		} else {
			p.Metadata.Annotations = map[string]*string{node.OurPin: nil, v1alpha1.PinnedAnnotation: nil}
		}
		data, err := json.Marshal(p)
		if err == nil {
			object := &corev1.Node{}
			object.Name = node.Name
			err = c.Patch(ctx, object, client.RawPatch(types.MergePatchType, data), client.FieldOwner(v1alpha1.FieldManager))
		}
		failures = errors.Join(failures, client.IgnoreNotFound(err))
	}
	return failures
}

// Unpin takes our pin off every node, with no controller. It is for the end of a restore, when the workloads are back.
func Unpin(ctx context.Context, c client.Client) error {
	nodes, err := listNodes(ctx, c, nil)
	if apierrors.IsForbidden(err) { // a pin that stays costs only its node, and must not fail the way out
		return nil
	} else if err != nil {
		return err
	}
	return flipPins(ctx, c, filter(nodes, func(node Node) bool { return node.OurPin != "" }))
}
