// Package capi resizes the MachineDeployments and MachinePools of a cluster
// that manages itself with Cluster API.
package capi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/custom"
)

const (
	group       = "cluster.x-k8s.io"
	clusterName = group + "/cluster-name"
)

// bounds are the annotations that cluster-autoscaler reads.
var bounds = []string{group + "/cluster-api-autoscaler-node-group-min-size", group + "/cluster-api-autoscaler-node-group-max-size"}

var errNoNodes = fmt.Errorf("%w, or none of this cluster's Nodes comes from Cluster API", nodepool.ErrNotInstalled)

// scalable is a MachineDeployment or a MachinePool.
type scalable struct {
	custom.Object `json:",inline"`
	Spec          struct {
		ClusterName string `json:"clusterName"`
		Replicas    int32  `json:"replicas"`
		Paused      bool   `json:"paused"`
	} `json:"spec"`
	Status struct {
		Replicas   int32                         `json:"replicas"`
		NodeRefs   []corev1.LocalObjectReference `json:"nodeRefs"`
		Conditions []metav1.Condition            `json:"conditions"`
	} `json:"status"`
}

type machine struct {
	custom.Object `json:",inline"`
	Status        struct {
		NodeRef    corev1.LocalObjectReference `json:"nodeRef"`
		Conditions []metav1.Condition          `json:"conditions"`
	} `json:"status"`
}

func (m *machine) departure() nodepool.Departure {
	departure := nodepool.Departure{Machine: m.Name, Node: m.Status.NodeRef.Name, Since: m.DeletionTimestamp.Time}
	if deleting := meta.FindStatusCondition(m.Status.Conditions, "Deleting"); deleting != nil {
		departure.Why = deleting.Message
	}
	return departure
}

// Provider manages the pools whose Nodes join this cluster. A management
// cluster holds other clusters' pools too; those are left alone.
type Provider struct {
	custom.Delivery
	client client.Client
}

// New returns the provider.
func New(c client.Client) *Provider {
	p := &Provider{client: c}
	p.Delivery = custom.NewDelivery(c, p.read)
	return p
}

// Cluster is empty: the pools are in the same cluster as their records.
func (*Provider) Cluster() string { return "" }

// own finds this cluster's Cluster object, which its Nodes name.
func (p *Provider) own(ctx context.Context) (client.ObjectKey, error) {
	nodes := &metav1.PartialObjectMetadataList{}
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := p.client.List(ctx, nodes); err != nil {
		return client.ObjectKey{}, err
	}
	for _, node := range nodes.Items {
		if name := node.Annotations[clusterName]; name != "" {
			return client.ObjectKey{Namespace: node.Annotations[group+"/cluster-namespace"], Name: name}, nil
		}
	}
	return client.ObjectKey{}, errNoNodes
}

func (p *Provider) pools(ctx context.Context) ([]scalable, error) {
	pools, err := custom.List[scalable](ctx, p.client, schema.GroupKind{Group: group, Kind: "MachineDeployment"})
	if err != nil {
		return nil, err
	}
	// MachinePools are behind a feature gate.
	more, err := custom.List[scalable](ctx, p.client, schema.GroupKind{Group: group, Kind: "MachinePool"})
	if err != nil && !errors.Is(err, nodepool.ErrNotInstalled) {
		return nil, err
	}
	cluster, err := p.own(ctx)
	if errors.Is(err, errNoNodes) {
		return append(pools, more...), err
	}
	return slices.DeleteFunc(append(pools, more...), func(s scalable) bool {
		return s.Namespace != cluster.Namespace || s.Spec.ClusterName != cluster.Name
	}), err
}

// read finds a pool by its name alone once the last Node has gone, or it could never wake.
func (p *Provider) read(ctx context.Context, name string) (*scalable, error) {
	pools, err := p.pools(ctx)
	switch pools = slices.DeleteFunc(pools, func(s scalable) bool { return s.Name != name }); {
	case err != nil && (!errors.Is(err, errNoNodes) || len(pools) != 1):
		return nil, err
	case len(pools) == 0:
		return nil, nodepool.ErrNotFound
	case len(pools) > 1:
		return nil, errors.New("a MachineDeployment and a MachinePool share this name")
	}
	return &pools[0], nil
}

// machines lists those of the pool's Cluster.
func (p *Provider) machines(ctx context.Context, pool *scalable) ([]machine, error) {
	return custom.List[machine](ctx, p.client, schema.GroupKind{Group: group, Kind: "Machine"},
		client.InNamespace(pool.Namespace), client.MatchingLabels{clusterName: pool.Spec.ClusterName})
}

// members picks the pool's Nodes and departures from its Cluster's machines.
func (s *scalable) members(machines []machine) (ref nodepool.Ref, departures []nodepool.Departure) {
	ref.Name = s.Name
	for _, node := range s.Status.NodeRefs {
		ref.Members = append(ref.Members, node.Name)
	}
	for _, m := range machines {
		deployed := m.Labels[group+"/deployment-name"] == s.Name
		switch {
		case m.DeletionTimestamp != nil && (deployed || m.Labels[group+"/pool-name"] == s.Name):
			departures = append(departures, m.departure())
		case deployed:
			ref.Members = append(ref.Members, m.Status.NodeRef.Name)
		}
	}
	return ref, departures
}

// List implements nodepool.Provider.
func (p *Provider) List(ctx context.Context) (refs []nodepool.Ref, err error) {
	pools, err := p.pools(ctx)
	if err != nil || len(pools) == 0 {
		return nil, err
	}
	machines, err := p.machines(ctx, &pools[0])
	for _, pool := range pools {
		ref, _ := pool.members(machines)
		refs = append(refs, ref)
	}
	return refs, err
}

// Get implements nodepool.Provider.
func (p *Provider) Get(ctx context.Context, name string) (*nodepool.Pool, error) {
	found, err := p.read(ctx, name)
	if err != nil {
		return nil, err
	}
	machines, err := p.machines(ctx, found)
	if err != nil {
		return nil, err
	}
	ref, departures := found.members(machines)
	pool := &nodepool.Pool{
		Ref:         ref,
		Departures:  departures,
		Settings:    nodepool.Settings{Size: found.Spec.Replicas},
		Nodes:       found.Spec.Replicas,
		PicksNodes:  true,
		Busy:        found.Status.Replicas > found.Spec.Replicas+int32(len(departures)),
		Refusal:     found.refusal(),
		FluxApplies: found.FluxApplies(),
	}
	// Cluster API does not tell a machine that fails from one that is on its way.
	if ready := meta.FindStatusCondition(found.Status.Conditions, "MachinesReady"); ready != nil && ready.Status != metav1.ConditionTrue {
		pool.Progress = ready.Message
	}
	if set := found.bounds(); len(set) > 0 {
		pool.Settings.Autoscaling, err = json.Marshal(set)
	}
	return pool, err
}

func (s *scalable) bounds() map[string]*string {
	set := map[string]*string{}
	for _, key := range bounds {
		if value, ok := s.Annotations[key]; ok {
			set[key] = &value
		}
	}
	return set
}

func (s *scalable) refusal() string {
	switch {
	case s.Spec.Paused || metav1.HasAnnotation(s.ObjectMeta, group+"/paused") || meta.IsStatusConditionTrue(s.Status.Conditions, "Paused"):
		return "it is paused"
	case metav1.HasLabel(s.ObjectMeta, "topology."+group+"/owned"):
		return "its Cluster's topology owns it, and would set its size back"
	case metav1.HasAnnotation(s.ObjectMeta, group+"/replicas-managed-by") && s.Annotations[group+"/replicas-managed-by"] != "false":
		return "its replicas are managed outside Cluster API"
	}
	return ""
}

// Hold sets both bounds to zero, which makes cluster-autoscaler skip the pool.
func (p *Provider) Hold(ctx context.Context, name string) error {
	pool, err := p.read(ctx, name)
	if err != nil {
		return err
	}
	patch := custom.Patch{Annotations: map[string]*string{}}
	for key, bound := range pool.bounds() {
		if *bound != "0" {
			patch.Annotations[key] = ptr.To("0")
		}
	}
	if len(patch.Annotations) == 0 {
		return nil
	}
	return pool.Patch(ctx, p.client, patch)
}

// Shrink implements nodepool.Provider.
func (p *Provider) Shrink(ctx context.Context, name string, size int32, _ []nodepool.Node) error {
	pool, err := p.read(ctx, name)
	if err != nil || pool.Spec.Replicas <= size {
		return err
	}
	return pool.Patch(ctx, p.client, custom.Patch{Spec: map[string]any{"replicas": size}})
}

// Restore implements nodepool.Provider.
func (p *Provider) Restore(ctx context.Context, name string, saved nodepool.Settings) (bool, error) {
	pool, err := p.read(ctx, name)
	if err != nil {
		return false, err
	}
	var before map[string]string
	if saved.Autoscaling != nil {
		if err := json.Unmarshal(saved.Autoscaling, &before); err != nil {
			return false, err
		}
	}
	patch := custom.Patch{Annotations: map[string]*string{}, Spec: map[string]any{}}
	for _, key := range bounds {
		if value, ok := before[key]; ok && value != pool.Annotations[key] {
			patch.Annotations[key] = &value
		}
	}
	if pool.Spec.Replicas < saved.Size {
		patch.Spec["replicas"] = saved.Size
	}
	if len(patch.Annotations)+len(patch.Spec) == 0 {
		return true, nil
	}
	return false, pool.Patch(ctx, p.client, patch)
}
