package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/network"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// networkPolicies names those that keep the controller or a caller from the waker. Status cannot name one of another namespace.
func (e *exam) networkPolicies(ctx context.Context, latest *evaluate.Evaluation, waker netip.Addr) (results []Result, _ error) {
	var policies networkingv1.NetworkPolicyList
	var services corev1.ServiceList
	var endpoints discoveryv1.EndpointSliceList
	for _, list := range []client.ObjectList{&policies, &services, &endpoints} {
		if err := e.Client.List(ctx, list); err != nil {
			return nil, err
		}
	}
	var compiled []*network.Policy
	for i := range policies.Items {
		compiled = append(compiled, network.NewPolicy(&policies.Items[i]))
	}
	ports := e.wakerPorts(ctx)
	view := network.NewView(network.Inputs{
		Policies: network.NewPolicies(compiled, latest.Config.Inputs.Namespaces), Cluster: engine.ReadCluster(ctx, e.Config),
		Waker: network.Waker([2]netip.Addr{waker}), WakerPorts: network.Port{First: ports.First, Last: ports.Last},
	})
	where := fmt.Sprintf("TCP %s in namespace %s", ports, v1alpha1.WakerNamespace)
	if !view.Policies.Allows(view.StandIn(e.SystemNamespace, labels.Set{"app.kubernetes.io/name": "turndown"}), view.Waker, view.WakerPorts) {
		results = append(results, Result{
			Status: Failure, Message: "a NetworkPolicy keeps the controller from the wakers, so nothing sleeps for being idle",
			Cure: "let the controller reach " + where,
		})
	}
	numbers := map[types.NamespacedName]map[string]int32{}
	for i := range endpoints.Items {
		if slice, _ := wakerapi.TrimSlice(&endpoints.Items[i]); slice.Ours == nil && len(slice.Ports) > 0 {
			numbers[slice.Service] = slice.Numbers()
		}
	}
	blocked, namespaces := map[string][]string{}, latest.OnDemand()
	for i := range services.Items {
		s := network.NewService(&services.Items[i])
		workloads, backend := namespaces[s.Namespace], network.Backend{Numbers: numbers[s.NamespacedName]}
		for _, w := range workloads {
			if w.IsWokenBy(s.Selector) {
				backend.Pods = append(backend.Pods, view.StandIn(s.Namespace, labels.Merge(w.PodLabels, s.Selector)))
			}
		}
		if len(backend.Pods) == 0 {
			continue
		}
		if running := view.PodsBehind(s); len(running) > 0 {
			backend.Pods = running
		}
		sleepers := latest.SleepingPods(view.Cluster.PodsIn(s.Namespace), workloads, nil)
		if path := view.Judge(s, backend, sleepers); path.Blocker.Name != "" {
			blocked[path.Blocker.String()] = append(blocked[path.Blocker.String()], "Service/"+s.String())
		}
	}
	for _, policy := range slices.Sorted(maps.Keys(blocked)) {
		results = append(results, Result{
			Status: Warning,
			Message: fmt.Sprintf("NetworkPolicy/%s keeps a caller of %s from the waker, so it could not wake that",
				policy, text.Some(blocked[policy])),
			Cure: "add a rule to that policy which lets the caller reach " + where,
		})
	}
	if len(namespaces) == 0 {
		return results, nil
	}
	foreign, err := e.foreignPolicies(ctx)
	if len(foreign) > 0 {
		results = append(results, Result{
			Status: Warning, Message: "the cluster has " + text.Some(foreign) + ", whose rules turndown does not read",
			Cure: "make sure that they let the ingress controller and other callers reach " + where,
		})
	}
	return results, err
}

// foreignPolicies lists the other kinds of network policy of which the cluster has an object.
func (e *exam) foreignPolicies(ctx context.Context) (found []string, _ error) {
	for _, kind := range network.Kinds {
		if kind.Worst != network.Guarded {
			continue
		}
		served, err := e.Client.RESTMapper().KindFor(kind.WithVersion(""))
		var list metav1.PartialObjectMetadataList
		if err == nil {
			list.SetGroupVersionKind(served)
			err = e.Client.List(ctx, &list, client.Limit(1))
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return found, err
		}
		if len(list.Items) > 0 {
			found = append(found, kind.String())
		}
	}
	return found, nil
}
