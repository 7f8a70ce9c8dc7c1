package fakecloud

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
)

const (
	gkeLocation = "projects/demo/locations/europe-west1"
	gkeCluster  = gkeLocation + "/clusters/" + ClusterName
	gkeStockOut = "The zone does not have enough resources available to fulfill the request."
	// gkePatience is how long a resize waits for machines before it fails.
	gkePatience = 35 * time.Minute
)

// gke serves GKE's gRPC API and the part of Compute that holds a pool's size.
type gke struct {
	containerpb.UnimplementedClusterManagerServer
	*Cloud
	// autoscaling holds what a client last set, to the last field.
	autoscaling map[*pool]*containerpb.NodePoolAutoscaling
}

func newGKE(c *Cloud) http.Handler {
	g := &gke{Cloud: c, autoscaling: map[*pool]*containerpb.NodePoolAutoscaling{}}
	c.api = g
	server := grpc.NewServer(grpc.UnaryInterceptor(g.intercept))
	containerpb.RegisterClusterManagerServer(server, g)
	mux := http.NewServeMux()
	mux.Handle("/google.container.v1.ClusterManager/", server)
	mux.HandleFunc("GET"+instanceGroupPath, g.instanceGroup(getGroup))
	mux.HandleFunc("POST"+instanceGroupPath+"/listManagedInstances", g.instanceGroup(listInstances))
	mux.HandleFunc("POST"+instanceGroupPath+"/resize", g.instanceGroup(g.resizeGroup))
	return mux
}

func (*gke) cluster() string { return gkeCluster }

func (*gke) identify(p *pool, machine string) (map[string]string, string) {
	return map[string]string{"cloud.google.com/gke-nodepool": p.Name}, "gce://demo/zone-0/" + machine
}

func (g *gke) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.admit() {
		return nil, status.Error(codes.ResourceExhausted, "Too many requests")
	}
	return handle(ctx, request)
}

// object is a JSON object on the wire.
type object = map[string]any

func writeJSON(w http.ResponseWriter, code int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func zones(p *pool) []int32 {
	if len(p.Zones) == 0 {
		return []int32{p.Size}
	}
	return p.Zones
}

func (g *gke) describe(p *pool) *containerpb.NodePool {
	out := &containerpb.NodePool{
		Name:             p.Name,
		InitialNodeCount: 99, // never the present size
		Config:           &containerpb.NodeConfig{MachineType: InstanceType, ServiceAccount: "nodes@demo.iam.gserviceaccount.com"},
		Status:           containerpb.NodePool_RUNNING,
		Autoscaling:      g.autoscaling[p],
	}
	if out.Autoscaling == nil && p.Max > 0 {
		out.Autoscaling = &containerpb.NodePoolAutoscaling{
			Enabled: true, TotalMinNodeCount: p.Min, TotalMaxNodeCount: p.Max, LocationPolicy: containerpb.NodePoolAutoscaling_ANY,
			Autoprovisioned: p.Managed,
		}
	}
	for i := range zones(p) {
		out.Locations = append(out.Locations, fmt.Sprint("zone-", i))
		out.InstanceGroupUrls = append(out.InstanceGroupUrls,
			fmt.Sprintf("https://compute.invalid/compute/v1/projects/demo/zones/zone-%d/instanceGroupManagers/%s", i, p.Name))
	}
	switch {
	case p.operation != nil && p.operation.apply == nil: // a pending operation does not show here
		out.Status = containerpb.NodePool_RECONCILING
	case p.degraded:
		out.Status = containerpb.NodePool_RUNNING_WITH_ERROR
		out.Conditions = []*containerpb.StatusCondition{{Message: "GCE_STOCKOUT: " + gkeStockOut}}
	}
	return out
}

func (g *gke) lookUp(name string) (*pool, error) {
	if g.autopilot {
		return nil, status.Error(codes.InvalidArgument, "Autopilot node pools cannot be accessed or modified.")
	}
	if p := g.find(strings.TrimPrefix(name, gkeCluster+"/nodePools/")); p != nil {
		return p, nil
	}
	return nil, status.Errorf(codes.NotFound, "Not found: %s.", name)
}

// write starts an operation. The fake runs one at a time in the whole cluster,
// which is the strictest that GKE is known to be.
func (g *gke) write(p *pool, apply func()) (*containerpb.Operation, error) {
	if p.occupied || slices.ContainsFunc(g.sorted(), func(p *pool) bool { return p.operation != nil }) {
		refusal, err := status.New(codes.FailedPrecondition, "Cluster is running incompatible operation.").
			WithDetails(&errdetails.ErrorInfo{Reason: "CLUSTER_ALREADY_HAS_OPERATION"})
		if err != nil {
			return nil, err
		}
		return nil, refusal.Err()
	}
	g.pools[p.Name] = p
	return gkeOperation(g.begin(p, apply)), nil
}

func gkeOperation(op *operation) *containerpb.Operation {
	out := &containerpb.Operation{
		Name: op.id, Status: containerpb.Operation_RUNNING,
		TargetLink: "https://container.invalid/v1/" + gkeCluster + "/nodePools/" + op.pool,
	}
	if op.apply != nil {
		out.Status = containerpb.Operation_PENDING
	}
	if op.done {
		out.Status = containerpb.Operation_DONE
	}
	if op.failed {
		out.Error = status.New(codes.ResourceExhausted, "GCE_STOCKOUT: "+gkeStockOut).Proto()
	}
	return out
}

func (g *gke) GetCluster(_ context.Context, r *containerpb.GetClusterRequest) (*containerpb.Cluster, error) {
	if r.GetName() != gkeCluster {
		return nil, status.Errorf(codes.NotFound, "Not found: %s.", r.GetName())
	}
	cluster := &containerpb.Cluster{Name: ClusterName, Autopilot: &containerpb.Autopilot{Enabled: g.autopilot}}
	for _, p := range g.sorted() {
		cluster.NodePools = append(cluster.NodePools, g.describe(p))
	}
	return cluster, nil
}

func (g *gke) SetNodePoolSize(_ context.Context, r *containerpb.SetNodePoolSizeRequest) (*containerpb.Operation, error) {
	p, err := g.lookUp(r.GetName())
	if err != nil {
		return nil, err
	}
	if r.GetNodeCount() < 0 {
		return nil, status.Error(codes.InvalidArgument, "Node count must not be negative.")
	}
	size := r.GetNodeCount() * int32(len(zones(p)))
	if size > p.Size && p.overQuota(size) {
		return nil, status.Errorf(codes.PermissionDenied,
			"Insufficient regional quota to satisfy request: resource \"CPUS\": request requires '%d.0' and is short '%d.0'.",
			(size-p.Size)*cpuPerNode, (size-p.quota)*cpuPerNode)
	}
	op, err := g.write(p, func() { p.setSize(size) })
	if err == nil {
		p.operation.resize = true
	}
	return op, err
}

func (g *gke) SetNodePoolAutoscaling(_ context.Context, r *containerpb.SetNodePoolAutoscalingRequest) (*containerpb.Operation, error) {
	p, err := g.lookUp(r.GetName())
	if err != nil {
		return nil, err
	}
	a := r.GetAutoscaling()
	switch {
	case a == nil:
		return nil, status.Error(codes.InvalidArgument, "Autoscaling must be given.")
	case a.GetMaxNodeCount() > 0 && a.GetTotalMaxNodeCount() > 0:
		return nil, status.Error(codes.InvalidArgument, "Per-zone and total limits are mutually exclusive.")
	case a.GetMinNodeCount() > a.GetMaxNodeCount() || a.GetTotalMinNodeCount() > a.GetTotalMaxNodeCount():
		return nil, status.Error(codes.InvalidArgument, "The minimum must not be above the maximum.")
	}
	return g.write(p, func() {
		g.autoscaling[p], p.Min, p.Max = proto.CloneOf(a), 0, 0
		if count := int32(len(zones(p))); a.GetEnabled() {
			p.Min, p.Max = a.GetTotalMinNodeCount()+count*a.GetMinNodeCount(), a.GetTotalMaxNodeCount()+count*a.GetMaxNodeCount()
		}
	})
}

func (g *gke) CreateNodePool(_ context.Context, r *containerpb.CreateNodePoolRequest) (*containerpb.Operation, error) {
	spec := r.GetNodePool()
	if g.find(spec.GetName()) != nil {
		return nil, status.Error(codes.AlreadyExists, "Already exists.")
	}
	p := newPool(Pool{Name: spec.GetName(), Labels: spec.GetConfig().GetLabels()})
	for _, taint := range spec.GetConfig().GetTaints() {
		p.taints = append(p.taints, corev1.Taint{Key: taint.GetKey(), Value: taint.GetValue(), Effect: corev1.TaintEffectNoSchedule})
	}
	return g.write(p, func() { p.setSize(spec.GetInitialNodeCount() * int32(len(spec.GetLocations()))) })
}

func (g *gke) GetOperation(_ context.Context, r *containerpb.GetOperationRequest) (*containerpb.Operation, error) {
	id, ok := strings.CutPrefix(r.GetName(), gkeLocation+"/operations/")
	if op := g.operations[id]; ok && op != nil {
		return gkeOperation(op), nil
	}
	return nil, status.Errorf(codes.NotFound, "Not found: %s.", r.GetName())
}

func (g *gke) ListOperations(_ context.Context, r *containerpb.ListOperationsRequest) (*containerpb.ListOperationsResponse, error) {
	if r.GetParent() != gkeLocation {
		return nil, status.Errorf(codes.NotFound, "Not found: %s.", r.GetParent())
	}
	list := &containerpb.ListOperationsResponse{}
	for _, op := range g.operations {
		list.Operations = append(list.Operations, gkeOperation(op))
	}
	for _, p := range g.sorted() {
		if p.repairing { // which may run beside other operations
			list.Operations = append(list.Operations, &containerpb.Operation{
				Name: "repair-" + p.Name, OperationType: containerpb.Operation_AUTO_REPAIR_NODES, Status: containerpb.Operation_RUNNING,
				TargetLink: "https://container.invalid/v1/" + gkeCluster + "/nodePools/" + p.Name + "/node/broken",
			})
		}
	}
	return list, nil
}
