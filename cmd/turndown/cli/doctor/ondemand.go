package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const addOnDemand = "add the component on-demand, or the chart's onDemand.enabled"

// onDemand follows the path of a request: from a slice to a ready waker, and from there to the pods.
// It says nothing of a cluster that has neither the component nor a schedule that needs it.
func (e *exam) onDemand(ctx context.Context) ([]Result, error) {
	cfg, err := e.cfg()
	if err != nil { // the check of the schedules says why
		return nil, nil
	}
	installed := e.Client.Get(ctx, client.ObjectKey{Name: v1alpha1.WakerNamespace}, &corev1.Namespace{})
	switch {
	case apierrors.IsNotFound(installed):
		results, _, err := e.wakerSlices(ctx)
		if apierrors.IsForbidden(err) { // the right comes with the component
			err = nil
		}
		if cfg.HasOnDemand() {
			results = append(results, Result{Status: Failure, Message: "a schedule has onDemand and there is no waker, so nothing sleeps for being idle", Cure: addOnDemand})
		}
		return results, err
	case installed != nil && !cfg.HasOnDemand():
		return nil, nil
	case installed != nil:
		return nil, installed
	}
	results, wakers, err := e.wakerSlices(ctx)
	if err != nil {
		return results, err
	}
	switch wakers {
	case 0:
		results = append(results, Result{Status: Failure, Message: "no waker is ready, so nothing sleeps for being idle", Cure: "kubectl -n turndown-waker describe pods"})
	case 1:
		results = append(results, Result{Status: Warning, Message: "only one waker is ready, so its restart wakes every idle namespace", Cure: "run two replicas of Deployment/turndown-waker/turndown-waker"})
	}
	latest, err := e.evaluation()
	if err != nil {
		return results, err
	}
	namespaces := latest.OnDemand()
	results = append(results, doubts(latest, namespaces)...)
	blocked, err := e.networkPolicies(ctx, namespaces)
	if results = append(results, blocked...); err != nil {
		return results, err
	}
	return orOK(results, "%d wakers are ready for %d namespaces, and no NetworkPolicy keeps them from the pods", wakers, len(namespaces)), nil
}

// wakerSlices counts the ready wakers, and finds our slices that lead elsewhere.
func (e *exam) wakerSlices(ctx context.Context) (results []Result, wakers int, err error) {
	var theirs, ours discoveryv1.EndpointSliceList
	if err := e.Client.List(ctx, &ours, client.MatchingLabels{discoveryv1.LabelManagedBy: wakerapi.ManagedBy}); err != nil {
		return nil, 0, err
	}
	if err := e.Client.List(ctx, &theirs, client.InNamespace(v1alpha1.WakerNamespace), client.MatchingLabels{discoveryv1.LabelServiceName: wakerapi.WakerService.Name}); err != nil {
		return nil, 0, err
	}
	ready, byFamily := map[string]bool{}, map[discoveryv1.AddressType]int{}
	for i := range theirs.Items {
		slice, _ := wakerapi.TrimSlice(&theirs.Items[i])
		for _, endpoint := range slice.Ready() {
			if !ready[endpoint.Address] {
				byFamily[slice.Family]++
			}
			ready[endpoint.Address], wakers = true, max(wakers, byFamily[slice.Family])
		}
	}
	var stale []string
	for i := range ours.Items {
		if slice, _ := wakerapi.TrimSlice(&ours.Items[i]); slices.ContainsFunc(slice.Endpoints, func(e wakerapi.Endpoint) bool { return !ready[e.Address] }) {
			stale = append(stale, "Service/"+slice.Service.String())
		}
	}
	if len(stale) > 0 {
		results = append(results, Result{
			Status: Failure, Message: "requests to " + some(stale) + " are sent to a waker that is gone",
			Cure: "start the controller; without the component on-demand, kubectl delete endpointslices -A -l " + discoveryv1.LabelManagedBy + "=" + wakerapi.ManagedBy,
		})
	}
	return results, wakers, nil
}

// doubts repeats what the controller has found, which includes whether the wakers and Prometheus answer it.
func doubts(latest *evaluate.Evaluation, namespaces map[string][]evaluate.OnDemandWorkload) (results []Result) {
	stuck := map[string][]string{}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		use := latest.Config.Inputs.Use[namespace]
		for _, why := range slices.Compact([]string{use.CannotWake, use.Unknown}) {
			if why != "" {
				stuck[why] = append(stuck[why], namespace)
			}
		}
	}
	for _, why := range slices.Sorted(maps.Keys(stuck)) {
		results = append(results, Result{
			Status: Warning, Message: fmt.Sprintf("%s cannot sleep for being idle: %s", some(stuck[why]), why),
			Cure: "turndown status names each Service; the controller must reach the wakers' ports, and the policy's prometheusURL",
		})
	}
	return results
}

func (e *exam) wakerPorts(ctx context.Context) wakerapi.PortRange {
	var lease coordinationv1.Lease
	if e.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.WakerNamespace, Name: wakerapi.PortsLease}, &lease) == nil {
		if ports, ok := wakerapi.ReadPorts(&lease); ok {
			return ports
		}
	}
	return wakerapi.DefaultPorts
}

// networkPolicies names those that cut a leg of the path. It judges by selectors: a rule with an ipBlock gets the benefit of the doubt.
func (e *exam) networkPolicies(ctx context.Context, namespaces map[string][]evaluate.OnDemandWorkload) (results []Result, _ error) {
	var policies networkingv1.NetworkPolicyList
	var services corev1.ServiceList
	for _, list := range []client.ObjectList{&policies, &services} {
		if err := e.Client.List(ctx, list); err != nil {
			return nil, err
		}
	}
	cfg, _ := e.cfg()
	network := newNetwork(policies.Items, cfg.Inputs.Namespaces)
	waker, ports := pod{v1alpha1.WakerNamespace, map[string]string{"app.kubernetes.io/name": "turndown-waker"}}, e.wakerPorts(ctx)
	controller := pod{e.SystemNamespace, map[string]string{"app.kubernetes.io/name": "turndown"}}
	if !network.allows(controller, waker, ports) {
		results = append(results, Result{
			Status: Failure, Message: "a NetworkPolicy keeps the controller from the wakers, so nothing sleeps for being idle",
			Cure: fmt.Sprintf("admit the controller, the ingress controller and every other client to TCP %s in namespace %s", ports, v1alpha1.WakerNamespace),
		})
	}
	var shut []string
	for _, service := range services.Items {
		for _, w := range namespaces[service.Namespace] {
			behind := target.Selects(service.Spec.Selector, &w.Object.Object) && service.Spec.ClusterIP != corev1.ClusterIPNone
			if behind && slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				number := port.TargetPort.IntVal // zero for a name, which any rule may cover
				return port.Protocol == corev1.ProtocolTCP && !network.allows(waker, pod{w.Namespace, w.PodLabels}, wakerapi.PortRange{First: number, Last: number})
			}) {
				shut = append(shut, "Service/"+service.Namespace+"/"+service.Name)
				break
			}
		}
	}
	if len(shut) > 0 {
		results = append(results, Result{
			Status: Warning, Message: "a NetworkPolicy keeps the waker from the pods of " + some(shut) + ": a request wakes them, and then fails",
			Cure: "admit namespace " + v1alpha1.WakerNamespace + " to those pods, as docs/on-demand.md shows",
		})
	}
	return results, nil
}
