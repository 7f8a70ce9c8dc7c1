// Package fakecloud stands in for the APIs that manage node pools and databases. The cloud
// APIs are served on loopback for the real SDKs, and Cluster API is played on the
// cluster's API server. Each adds and removes Nodes in a local cluster as its pools
// change size. Karpenter is the real one, and only its pools' owner is played.
package fakecloud

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	// ClusterName is the short name of the one cluster that a fake knows.
	ClusterName = "dev"
	// InstanceType is the machine type of every Node.
	InstanceType = "e2-standard-4"

	tick = 50 * time.Millisecond
	// operationTime is the least that an asynchronous operation takes.
	operationTime = 150 * time.Millisecond
	// pageSize is small, so that a client which ignores paging misses pools.
	pageSize = 2
)

// Pool is a node pool as its owner configured it.
type Pool struct {
	Name string
	// Size is the nodes wanted in all.
	Size int32
	// Min and Max are the autoscaler's bounds. A Max of 0 means no autoscaling.
	Min, Max int32
	// Zones spreads a GKE pool: nodes per zone. It replaces Size.
	Zones []int32
	// System makes it an AKS system pool or a kops control-plane group.
	System bool
	// Managed makes it a pool that GKE auto-provisioned, or a NodePool that EKS Auto Mode made.
	Managed bool
	// AvailabilityZones spreads an Auto Scaling group, an EKS node group or an AKS pool over this many zones.
	AvailabilityZones int
	// Prepared gives an Auto Scaling group a warm pool with this MaxGroupPreparedCapacity.
	Prepared int32
	// Protected protects an Auto Scaling group's instances from scale-in.
	Protected bool
	// Foreign makes an Auto Scaling group or MachineDeployment another cluster's.
	Foreign bool
	// Static makes a Karpenter NodePool one with spec.replicas, and a Cluster
	// API pool a MachinePool.
	Static bool
	// Suspended lists an Auto Scaling group's suspended processes.
	Suspended []string
	// Tags are the AWS tags beyond those that name the cluster.
	Tags map[string]string
	// Labels go on the pool's Nodes.
	Labels map[string]string
	// NodeGroup is what only EKS knows of a pool.
	NodeGroup NodeGroup
}

// Cloud is one provider's fake.
type Cloud struct {
	provider v1alpha1.Provider
	client   client.Client
	api      api
	endpoint string
	stop     func()

	// moving is held while a Node is in the cluster and not yet in its pool and the pool's objects, or the reverse.
	moving sync.RWMutex

	mu         sync.Mutex
	pools      map[string]*pool
	operations map[string]*operation
	requests   int
	throttled  int
	autopilot  bool
	onWrite    func()
	serial     int

	zoneResizeDenied bool
	tagsDenied       string
	databases        databases
}

// api is what differs between the providers.
type api interface {
	// cluster is the value of --cloud-cluster.
	cluster() string
	// identify gives the labels and provider ID that tie a machine to its pool.
	identify(p *pool, machine string) (labels map[string]string, providerID string)
}

// Start runs a provider's fake against the cluster until Close.
func Start(ctx context.Context, config *rest.Config, provider v1alpha1.Provider) (*Cloud, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	kubeClient, err := client.New(config, client.Options{Scheme: kube.Scheme})
	if err != nil {
		return nil, err
	}
	c := &Cloud{provider: provider, client: kubeClient, pools: map[string]*pool{}, operations: map[string]*operation{}}
	server := &http.Server{ReadHeaderTimeout: time.Minute}
	if server.Handler, err = c.choose(ctx); err != nil {
		return nil, err
	}
	if server.Handler != nil {
		server.Handler = wholeRequests(c.serveDatabases(server.Handler))
		if c.endpoint, err = serve(ctx, server); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	if provider != v1alpha1.ProviderKarpenter {
		running.Go(func() { c.run(ctx) })
	}
	c.stop = func() {
		cancel()
		_ = server.Close()
		running.Wait()
	}
	return c, nil
}

func (c *Cloud) choose(ctx context.Context) (http.Handler, error) {
	switch c.provider {
	case v1alpha1.ProviderGKE:
		return newGKE(c), nil
	case v1alpha1.ProviderEKS, v1alpha1.ProviderASG:
		return newAWS(c), nil
	case v1alpha1.ProviderAKS:
		return newAKS(c), nil
	case v1alpha1.ProviderKarpenter:
		return nil, startKarpenter(ctx, c)
	case v1alpha1.ProviderCAPI:
		return nil, startCAPI(ctx, c)
	}
	return nil, fmt.Errorf("there is no fake for provider %q", c.provider)
}

// serve listens for HTTP/1 and, for gRPC, HTTP/2 on one loopback port.
func serve(ctx context.Context, server *http.Server) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), nil
}

// wholeRequests drops a request whose sender died before the end of its body. No cloud acts on half of one.
func wholeRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// Close stops the fake. Its Nodes stay.
func (c *Cloud) Close() { c.stop() }

// Flags point `turndown run` or `turndown restore` at this fake.
func (c *Cloud) Flags() []string {
	if c.endpoint == "" {
		return nil
	}
	return []string{"--cloud=" + string(c.provider), "--cloud-cluster=" + c.api.cluster(), "--cloud-endpoint=" + c.endpoint}
}

// AddPool creates a pool. Its Nodes follow shortly.
func (c *Cloud) AddPool(ctx context.Context, spec Pool) error {
	p := newPool(spec)
	if host, ok := c.api.(inCluster); ok {
		if err := host.create(ctx, p); err != nil {
			return err
		}
	}
	c.locked(func() { c.pools[spec.Name] = p })
	return nil
}

// DeletePool deletes a pool and its Nodes.
func (c *Cloud) DeletePool(ctx context.Context, name string) error {
	p := c.change(name, func(p *pool) { p.deleted = true })
	if host, ok := c.api.(inCluster); ok {
		return c.client.Delete(ctx, host.object(p))
	}
	return nil
}

// Resize does what a person would to get more nodes: it sets the size, and
// lifts whatever stands in its way.
func (c *Cloud) Resize(ctx context.Context, name string, size int32) error {
	if host, ok := c.api.(inCluster); ok {
		return host.resize(ctx, c.change(name, func(*pool) {}), size)
	}
	c.change(name, func(p *pool) {
		p.setSize(size)
		if p.Max > 0 || c.isAWS() {
			p.Max = max(p.Max, size)
		}
		p.resume("Launch")
	})
	return nil
}

// Autoscale does what cluster-autoscaler does about a pending pod: it asks for
// one more node, if the pool's maximum allows that.
func (c *Cloud) Autoscale(ctx context.Context, name string) error {
	p, _ := c.Pool(name)
	if p.Size >= p.Max {
		return nil
	}
	if _, ok := c.api.(inCluster); ok {
		return c.Resize(ctx, name, p.Size+1)
	}
	c.change(name, func(p *pool) { p.setSize(p.Size + 1) })
	return nil
}

// Pool returns a pool's present configuration.
func (c *Cloud) Pool(name string) (spec Pool, found bool) {
	c.follow(name)
	c.locked(func() {
		if p := c.find(name); p != nil {
			spec, found = p.Pool, true
			spec.Zones, spec.Suspended, spec.Tags = slices.Clone(p.Zones), slices.Clone(p.Suspended), maps.Clone(p.Tags)
		}
	})
	return spec, found
}

// Nodes names a pool's Nodes. It waits until the fake's API knows of every change that the caller can have seen in the cluster.
func (c *Cloud) Nodes(name string) (nodes []string) {
	c.follow(name)
	c.moving.Lock()
	defer c.moving.Unlock()
	c.locked(func() {
		if p := c.pools[name]; p != nil {
			nodes = slices.Clone(p.machines)
		}
	})
	return nodes
}

// StockOut starts or ends a shortage, in which the pool gets no new machine.
func (c *Cloud) StockOut(name string, on bool) {
	c.change(name, func(p *pool) { p.stockOut = on })
	c.follow(name)
}

// Occupy starts or ends someone else's operation on the pool.
func (c *Cloud) Occupy(name string, on bool) {
	c.change(name, func(p *pool) { p.occupied = on })
	c.follow(name)
}

// Throttle refuses the next requests, as the cloud does above its rate limit.
// Zero lifts each pool's limit on writes too, as a quiet hour would.
func (c *Cloud) Throttle(requests int) {
	c.locked(func() {
		c.throttled = requests
		if requests == 0 {
			for _, p := range c.pools {
				p.writes = 0
			}
		}
	})
}

// Autopilot makes a GKE cluster an Autopilot one.
func (c *Cloud) Autopilot() { c.locked(func() { c.autopilot = true }) }

// OnWrite calls f after each accepted write, before its reply is sent.
func (c *Cloud) OnWrite(f func()) { c.locked(func() { c.onWrite = f }) }

// Requests counts the requests so far.
func (c *Cloud) Requests() (n int) {
	c.locked(func() { n = c.requests })
	return n
}

func (c *Cloud) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *Cloud) change(name string, f func(*pool)) (p *pool) {
	c.locked(func() {
		p = c.pools[name]
		f(p)
	})
	return p
}

// The methods below are called with the lock held.

func (c *Cloud) isAWS() bool {
	return c.provider == v1alpha1.ProviderEKS || c.provider == v1alpha1.ProviderASG
}

// admit counts a request, and reports whether it is within the rate limit.
func (c *Cloud) admit() bool {
	c.requests++
	if c.throttled > 0 {
		c.throttled--
		return false
	}
	return true
}

func (c *Cloud) wrote() {
	if c.onWrite != nil {
		c.onWrite()
	}
}

func (c *Cloud) find(name string) *pool {
	if p := c.pools[name]; p != nil && !p.deleted {
		return p
	}
	return nil
}

func (c *Cloud) sorted() []*pool {
	var pools []*pool
	for _, name := range slices.Sorted(maps.Keys(c.pools)) {
		if p := c.find(name); p != nil {
			pools = append(pools, p)
		}
	}
	return pools
}

// page returns the pools whose names follow the token, and the next token.
func page(pools []*pool, token string) (items []*pool, next string) {
	return pageOf(pools, func(p *pool) string { return p.Name }, token, pageSize)
}
