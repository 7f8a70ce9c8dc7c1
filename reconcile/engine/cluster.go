package engine

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// autoscalerStatus is where cluster-autoscaler lists its node groups, also where the cloud runs it out of sight.
var autoscalerStatus = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status"}

// clusterView caches what runs: Pods, Jobs, Nodes, claims, volumes and PodDisruptionBudgets.
// It is not under the sleep blocker, and no wake waits for it. If it cannot be read, workloads sleep all the same.
type clusterView struct {
	pods    *cache.Cache[*placement.Pod]
	jobs    *cache.Cache[*placement.Pod]
	nodes   *cache.Cache[placement.Node]
	claims  *cache.Cache[placement.Claim]
	volumes *cache.Cache[*placement.Volume]
	budgets *cache.Cache[placement.Budget]
	sources []source
	// warnings is no source: a role without Events costs some causes, and must stop no pool's sleep.
	warnings *cache.Cache[placement.Warning]
	// nodePools and nodeGroups are the autoscalers' settings. They only name the causes of missed savings, so they are no sources either.
	nodePools  *cache.Cache[placement.NodePool]
	nodeGroups *cache.Cache[placement.NodeGroups]
	// karpenterSeen fires once a node is Karpenter's. Until then its kind may not exist, and is not asked for.
	karpenterSeen kube.Signal
	// troubled has the names of the pods that are in trouble. onTrouble is called when one of them, or a warning, changes.
	troubled  sync.Map
	onTrouble func()

	caches   *cache.Factory
	clock    clock.Clock
	onChange func(types.NamespacedName)

	stale  atomic.Bool
	mu     sync.Mutex
	latest *placement.Cluster
}

func newClusterView(caches *cache.Factory, c clock.Clock, onChange func(types.NamespacedName), onTrouble func()) *clusterView {
	v, core := &clusterView{caches: caches, clock: c, onChange: onChange, onTrouble: onTrouble}, corev1.SchemeGroupVersion
	v.stale.Store(true)
	v.pods = view(v, core.WithResource("pods"), placement.NewPod)
	v.jobs = view(v, batchv1.SchemeGroupVersion.WithResource("jobs"), placement.NewJob)
	v.nodes = view(v, core.WithResource("nodes"), v.trimNode)
	v.claims = view(v, core.WithResource("persistentvolumeclaims"), func(claim metav1.Object) (placement.Claim, bool) {
		return placement.NewClaim(claim), true
	})
	v.volumes = view(v, core.WithResource("persistentvolumes"), placement.NewVolume)
	v.budgets = view(v, policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), placement.NewBudget)
	v.warnings = cache.New(caches, cache.Options[placement.Warning]{
		Resource: core.WithResource("events"), FieldSelector: "type=" + corev1.EventTypeWarning, Clock: c,
		Trim:  func(obj runtime.Object) (placement.Warning, bool) { return placement.NewWarning(obj.(*corev1.Event)) },
		Equal: func(a, b placement.Warning) bool { return a == b },
		OnChange: func(types.NamespacedName) {
			v.stale.Store(true)
			v.onTrouble()
		},
	})
	v.cacheAutoscalers()
	return v
}

func (v *clusterView) trimNode(node *corev1.Node) (placement.Node, bool) {
	trimmed := placement.NewNode(node)
	if trimmed.IsKarpenters() {
		v.karpenterSeen.Raise()
	}
	return trimmed, true
}

func (v *clusterView) cacheAutoscalers() {
	changed := func(name types.NamespacedName) {
		v.stale.Store(true)
		v.onChange(name)
	}
	v.karpenterSeen = kube.NewSignal()
	v.nodePools = cache.New(v.caches, cache.Options[placement.NodePool]{
		Resource: schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}, Clock: v.clock, OnChange: changed,
		Trim: func(obj runtime.Object) (placement.NodePool, bool) {
			return placement.NewNodePool(obj.(*unstructured.Unstructured))
		},
		Equal: func(a, b placement.NodePool) bool { return reflect.DeepEqual(a, b) },
	})
	v.nodeGroups = cache.New(v.caches, cache.Options[placement.NodeGroups]{
		Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Clock: v.clock, OnChange: changed,
		Namespace: autoscalerStatus.Namespace, FieldSelector: "metadata.name=" + autoscalerStatus.Name,
		Trim: func(obj runtime.Object) (placement.NodeGroups, bool) {
			return placement.NewNodeGroups(obj.(*corev1.ConfigMap)), true
		},
		Equal: maps.Equal[placement.NodeGroups, placement.NodeGroups],
	})
}

// podChanged lets healthy pods come and go without an evaluation.
func (v *clusterView) podChanged(name types.NamespacedName) {
	_, was := v.troubled.LoadAndDelete(name)
	pod, exists := v.pods.Get(name)
	is := exists && pod.InTrouble()
	if is {
		v.troubled.Store(name, true)
	}
	if was || is {
		v.onTrouble()
	}
}

func view[Object, T any](v *clusterView, resource schema.GroupVersionResource, trim func(Object) (T, bool)) *cache.Cache[T] {
	m := cache.New(v.caches, cache.Options[T]{
		Resource: resource, Clock: v.clock,
		Trim: func(obj runtime.Object) (T, bool) { return trim(obj.(Object)) },
		// Most updates are of a status that is not kept.
		Equal: func(a, b T) bool { return reflect.DeepEqual(a, b) },
		OnChange: func(name types.NamespacedName) {
			v.stale.Store(true)
			v.onChange(name)
			if resource.Resource == "pods" {
				v.podChanged(name)
			}
		},
	})
	v.sources = append(v.sources, source{resource: resource, cache: m})
	return m
}

func (v *clusterView) run(ctx context.Context) {
	var running sync.WaitGroup
	for _, source := range v.sources {
		running.Go(func() { source.cache.Run(ctx) })
	}
	running.Go(func() { v.warnings.Run(ctx) })
	running.Go(func() { v.nodeGroups.Run(ctx) })
	select {
	case <-v.karpenterSeen:
		v.nodePools.Run(ctx)
	case <-ctx.Done():
	}
	running.Wait()
}

// current returns the same Cluster until something has changed.
func (v *clusterView) current() *placement.Cluster {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.stale.Swap(false) {
		// The status is read first, or a first list that ended in between would count as known and empty.
		objects := v.status()
		objects.Nodes, objects.Pods, objects.Jobs = v.nodes.List(), v.pods.List(), v.jobs.List()
		objects.Claims, objects.Volumes, objects.Budgets = v.claims.List(), v.volumes.List(), v.budgets.List()
		objects.Warnings, objects.NodePools = v.warnings.List(), v.nodePools.List()
		objects.NodeGroups, _ = v.nodeGroups.Get(autoscalerStatus)
		v.latest = placement.NewCluster(objects)
	}
	return v.latest
}

// status fills in only what is unknown.
func (v *clusterView) status() (o placement.Objects) {
	for _, source := range v.sources {
		switch listed, err := source.cache.Status(); {
		case apierrors.IsForbidden(err):
			why := source.resource.Resource + " may not be listed and watched, which this version's ClusterRole turndown allows"
			return placement.Objects{Unknown: why, Forbidden: true}
		case err != nil:
			return placement.Objects{Unknown: fmt.Sprintf("%s cannot be listed: %v", source.resource.Resource, err)}
		case !listed:
			o = placement.Objects{Unknown: "the pods and nodes have not been listed yet", Listing: true}
		}
	}
	return o
}

// ReadCluster lists what runs, once. Unknown names what it could not read.
func ReadCluster(ctx context.Context, config *rest.Config) *placement.Cluster {
	v := newClusterView(cache.NewFactory(config), clock.RealClock{}, func(types.NamespacedName) {}, func() {})
	var loading sync.WaitGroup
	for _, source := range v.sources {
		loading.Go(func() { _ = source.cache.Load(ctx) }) // Status has the error
	}
	loading.Go(func() { _ = v.nodePools.Load(ctx) }) // without these two, the autoscalers' defaults stand in
	loading.Go(func() { _ = v.nodeGroups.Load(ctx) })
	loading.Wait()
	return v.current()
}
