package fakecloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// cpuPerNode is every Node's capacity.
const cpuPerNode = 4

type pool struct {
	Pool
	machines []string
	// terminating lists the machines that go first when the pool shrinks.
	terminating []string
	taints      []corev1.Taint
	annotations map[string]string
	operation   *operation
	// written is what an in-cluster provider's objects last said of the pool.
	written published
	// failed is set from a failed scale-out until one succeeds.
	failed                      bool
	stockOut, occupied, deleted bool
	version                     int

	quota, stock int32
	// stuck lists the machines that would not go.
	stuck     []string
	repairing bool
	// degraded is set while GKE's last resize is one that failed.
	degraded bool
	// zoneOf gives each machine's availability zone, and warm the size of the warm pool.
	zoneOf map[string]int
	warm   int32
	// groupTags are the tags of its Auto Scaling group that can change, beyond Pool.Tags.
	groupTags map[string]string

	// writes counts towards a limit for each pool, where the cloud has one.
	writes int
}

type published struct {
	machines, retained []string
	failed             bool
}

// operation is an asynchronous write. Its change takes hold a moment after it
// was accepted, and it ends when the machines have followed.
type operation struct {
	id           string
	pool         string
	due          time.Time
	apply        func()
	done, failed bool
	// resize is set on GKE's resizes, which alone wait for machines.
	resize bool
}

func newPool(spec Pool) *pool {
	p := &pool{Pool: spec, quota: Unlimited, stock: Unlimited, zoneOf: map[string]int{}}
	p.Suspended, p.Tags = slices.Clone(spec.Suspended), maps.Clone(spec.Tags)
	p.groupTags = map[string]string{discoveryTag + "enabled": "true", discoveryTag + ClusterName: "owned"}
	if len(spec.Zones) > 0 {
		p.Zones, p.Size = slices.Clone(spec.Zones), 0
		for _, size := range p.Zones {
			p.Size += size
		}
	}
	return p
}

// setSize spreads size over the pool's zones.
func (p *pool) setSize(size int32) {
	p.Size = size
	clear(p.Zones)
	for i := 0; i < int(size) && len(p.Zones) > 0; i++ {
		p.Zones[i%len(p.Zones)]++
	}
}

func (p *pool) resume(process string) {
	p.Suspended = slices.DeleteFunc(p.Suspended, func(s string) bool { return s == process })
}

func (p *pool) busy() bool { return p.occupied || p.operation != nil }

func (c *Cloud) begin(p *pool, apply func()) *operation {
	c.serial++
	p.version++
	p.operation = &operation{id: fmt.Sprint("operation-", c.serial), pool: p.Name, due: time.Now().Add(operationTime), apply: apply}
	c.operations[p.operation.id] = p.operation
	c.wrote()
	return p.operation
}

// run moves every pool towards its size. A call to the API server that fails
// is made again at the next tick.
func (c *Cloud) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var pools []*pool
		c.locked(func() { pools = slices.Collect(maps.Values(c.pools)) })
		host, isInCluster := c.api.(played)
		if isInCluster && host.read(ctx) != nil {
			return
		}
		var moving sync.WaitGroup
		for _, p := range pools {
			moving.Go(func() {
				c.moving.RLock()
				defer c.moving.RUnlock()
				c.move(ctx, p)
				if isInCluster {
					_ = host.write(ctx, p)
				}
			})
		}
		moving.Wait()
	}, tick)
}

func (c *Cloud) move(ctx context.Context, p *pool) {
	var add *corev1.Node
	var remove string
	c.locked(func() { add, remove = c.step(p) })
	if add != nil && c.client.Create(ctx, add) == nil {
		c.locked(func() { p.machines = append(p.machines, add.Name) })
	}
	if remove != "" && client.IgnoreNotFound(c.client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: remove}})) == nil {
		c.locked(func() { p.machines = slices.DeleteFunc(p.machines, func(m string) bool { return m == remove }) })
	}
}

// step advances the pool's operation, and returns the one Node to add or remove next.
func (c *Cloud) step(p *pool) (add *corev1.Node, remove string) {
	if op := p.operation; op != nil && op.apply != nil {
		if time.Now().Before(op.due) {
			return nil, ""
		}
		op.apply()
		op.apply = nil
	}
	// A controller in the cluster refuses no write; it only gets to it later.
	stalled := p.occupied && c.endpoint == ""
	for _, machine := range p.machines {
		if p.deleted || !stalled && slices.Contains(p.terminating, machine) && !slices.Contains(p.stuck, machine) {
			return nil, machine
		}
	}
	running := p.running()
	missing := int(p.Size) - len(running)
	if c.isAWS() {
		p.maintain()
	}
	// AKS alone gives up on a failed scale-out until it is asked again.
	gaveUp := p.failed && p.operation == nil && c.provider == v1alpha1.ProviderAKS
	switch {
	case p.deleted, p.Foreign, gaveUp, stalled:
	case missing < 0 && !p.Protected && !slices.Contains(p.Suspended, "Terminate"):
		p.terminating = append(p.terminating, running[0])
		return c.step(p)
	case missing > 0 && slices.Contains(p.Suspended, "Launch"):
	case missing > 0 && p.canLaunch():
		return c.node(p), ""
	default:
		p.failed = missing > 0
	}
	c.finish(p)
	return nil, ""
}

// finish ends the pool's operation, now that the machines have followed as far as they can.
func (c *Cloud) finish(p *pool) {
	op, isGKE := p.operation, c.provider == v1alpha1.ProviderGKE
	if op == nil || op.resize && p.failed && time.Since(op.due) < gkePatience {
		return
	}
	op.done, op.failed, p.operation = true, p.failed && (op.resize || !isGKE), nil
	if op.resize {
		p.degraded = op.failed
	}
	p.version++
}

func (c *Cloud) node(p *pool) *corev1.Node {
	c.serial++
	name := fmt.Sprintf("%s-%s-%d", c.provider, p.Name, c.serial)
	labels, providerID := c.api.identify(p, name)
	maps.Copy(labels, p.Labels)
	if p.AvailabilityZones > 0 {
		p.zoneOf[name] = p.nextZone()
		labels[corev1.LabelTopologyZone] = fmt.Sprint("zone-", p.zoneOf[name])
	}
	labels[corev1.LabelHostname] = name
	labels[corev1.LabelOSStable] = "linux"
	labels[corev1.LabelInstanceTypeStable] = InstanceType
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(cpuPerNode, resource.DecimalSI),
		corev1.ResourceMemory: resource.MustParse("16Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: maps.Clone(p.annotations)},
		Spec:       corev1.NodeSpec{ProviderID: providerID, Taints: slices.Clone(p.taints)},
		Status:     corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}
}
