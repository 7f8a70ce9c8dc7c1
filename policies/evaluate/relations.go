package evaluate

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// instanceLabel is the label that operators commonly give the name of their object.
const instanceLabel = "app.kubernetes.io/instance"

// relations answers what stands around a workload.
type relations struct {
	results map[string]*namespaceResult
	// unknown are the kinds whose objects could not be listed, or not yet.
	unknown []schema.GroupKind
}

// links joins, in one namespace, autoscalers and Rollouts, the scalers, with their targets,
// and operators' objects with the workloads behind them.
type links struct {
	scalers map[target.Ref][]Workload
	targets map[target.Ref]Workload
	// operated has the objects of operators' kinds, and behind their workloads, at any depth.
	operated map[target.Ref]Workload
	behind   map[target.Ref][]*sleeprule.Object
	// companions has the restores, upgrades and schedules of backups that name each cluster.
	companions    map[target.Ref][]*sleeprule.Object
	missedBackups map[clusterIn]bool
	// sameNameSets has, by name, the StatefulSets that delete their volumes and show no owner that we know.
	sameNameSets map[string]*sleeprule.Object
	// handovers has the targets of sleeping scalers, and of those that have just woken. freeAt is when the first of those ends.
	handovers map[target.Ref]handover
	freeAt    time.Time
}

func unknownKinds(in Inputs) []schema.GroupKind {
	unknown := slices.Clone(in.Listing)
	for _, problem := range in.KindProblems {
		if !problem.Absent {
			unknown = append(unknown, problem.Rule.Kind)
		}
	}
	return sortedKinds(unknown)
}

func sortedKinds(kinds []schema.GroupKind) []schema.GroupKind {
	return slices.SortedFunc(slices.Values(kinds), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
}

// link fills in the links of a result's new links.
func (n *namespaceResult) link(now time.Time) {
	for _, w := range n.workloads {
		if w.Target != nil && w.Owner == "" && !w.Deleting {
			put(&n.scalers, *w.Target, append(n.scalers[*w.Target], w))
		}
		if w.Rule.Operated {
			put(&n.operated, w.Ref, w)
		}
		if w.Rule.Companion != nil {
			put(&n.companions, w.Upkeep.Cluster, append(n.companions[w.Upkeep.Cluster], w.Object))
		}
	}
	for _, w := range n.workloads {
		if len(n.scalers[w.Ref]) > 0 {
			put(&n.targets, w.Ref, w)
		}
		if len(n.operated) > 0 && !w.Rule.Operated && !w.Rule.Follows && !w.IsPooler() {
			n.addBehind(w.Object)
		}
	}
	n.recall(now)
	n.holds.Until = window.Soonest(n.holds.Until, n.freeAt)
}

func (r relations) behind(o *sleeprule.Object) []*sleeprule.Object {
	return r.namespaceResult(o.Namespace).behind[o.Ref]
}

// addBehind puts a workload behind each operator's object that it comes from.
func (l *links) addBehind(o *sleeprule.Object) {
	var seen []target.Ref
	var climb func(owner target.Ref)
	climb = func(owner target.Ref) {
		if parent, ok := l.operated[owner]; ok && !slices.Contains(seen, owner) {
			seen = append(seen, owner)
			put(&l.behind, owner, append(l.behind[owner], o))
			for _, above := range parent.Owners {
				climb(above)
			}
		}
	}
	for _, owner := range o.Owners {
		climb(owner)
	}
	if parent, _ := o.RunBy(); parent.Name != "" {
		climb(parent)
	}
	if o.DeletesVolumes && len(seen) == 0 {
		put(&l.sameNameSets, o.Name, o)
		put(&l.sameNameSets, o.Labels[instanceLabel], o)
	}
}

// target returns the workload that a scaler points to, if it is known.
func (r relations) target(scaler *sleeprule.Object) *sleeprule.Object {
	if scaler.Target == nil {
		return nil
	}
	return r.namespaceResult(scaler.Namespace).targets[*scaler.Target].Object
}

// scales reports whether an object has no pods of its own, and sleeps by having its controller lower its target.
func scales(o *sleeprule.Object) bool { return o.Rule.Follows && o.Rule.TakesOver }

// scaled returns the workload whose pods an object stands for: the target of a ScaledObject, or else the object itself.
func (r relations) scaled(o *sleeprule.Object) *sleeprule.Object {
	if driven := r.target(o); driven != nil && scales(o) {
		return driven
	}
	return o
}

// sizeOwner returns the object whose controller sets a workload's size in our place, if there is one.
// The object is nil if only the workload shows that it exists.
func (r relations) sizeOwner(o *sleeprule.Object) (target.Ref, *Workload) {
	n := r.namespaceResult(o.Namespace)
	scalers := n.scalers[o.Ref]
	for i, scaler := range scalers {
		// A Rollout only borrows the template of a Deployment that has pods of its own.
		ownPods := o.Pods.Running > 0 || o.Record != nil || scaler.Sizing.Never && o.Pods.Wanted > 0
		if scales(scaler.Object) || scaler.Rule.TakesOver && !ownPods {
			return scaler.Ref, &scalers[i]
		}
	}
	if ref, ok := o.RunByStack(); ok {
		if parent, ok := n.operated[ref]; ok && parent.Rule.Optional && !parent.FullNameOnly { // or else no schedule may ask for Stacks
			return ref, new(parent)
		}
	}
	if ref, sure := o.RunBy(); ref.Name != "" {
		if parent, ok := n.operated[ref]; ok {
			return ref, new(parent)
		}
		if sure && slices.Contains(r.unknown, ref.Kind) {
			return ref, nil
		}
	}
	return target.Ref{}, nil
}
