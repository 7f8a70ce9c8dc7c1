package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const addOnDemand = "add the component on-demand, or the chart's onDemand.enabled"

// onDemand follows the path of a request: from its caller, by a slice, to a ready waker.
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
			results = append(results, Result{
				Status: Failure, Message: "a schedule has onDemand and there is no waker, so nothing sleeps for being idle", Cure: addOnDemand,
			})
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
	var address netip.Addr
	if len(wakers) > 0 {
		address, _ = netip.ParseAddr(wakers[0])
	}
	switch len(wakers) {
	case 0:
		results = append(results, Result{
			Status: Failure, Message: "no waker is ready, so nothing sleeps for being idle", Cure: "kubectl -n turndown-waker describe pods",
		})
	case 1:
		results = append(results, Result{
			Status: Warning, Message: "only one waker is ready, so its restart wakes every idle namespace",
			Cure: "run two replicas of Deployment/turndown-waker/turndown-waker",
		})
	}
	latest, err := e.evaluation()
	if err != nil {
		return results, err
	}
	namespaces := latest.OnDemand()
	results = append(results, doubts(latest, namespaces)...)
	blocked, err := e.networkPolicies(ctx, latest, address)
	results = append(results, blocked...)
	if err != nil {
		return results, err
	}
	return orOK(results, "%d wakers are ready for %d namespaces, and no NetworkPolicy keeps a caller from them",
		len(wakers), len(namespaces)), nil
}

// wakerSlices lists the ready wakers in one address family, and finds our slices that lead elsewhere.
func (e *exam) wakerSlices(ctx context.Context) (results []Result, wakers []string, err error) {
	var theirs, ours discoveryv1.EndpointSliceList
	if err := e.Client.List(ctx, &ours, client.MatchingLabels{discoveryv1.LabelManagedBy: wakerapi.ManagedBy}); err != nil {
		return nil, nil, err
	}
	if err := e.Client.List(ctx, &theirs, client.InNamespace(v1alpha1.WakerNamespace),
		client.MatchingLabels{discoveryv1.LabelServiceName: wakerapi.WakerService.Name}); err != nil {
		return nil, nil, err
	}
	ready, byFamily := map[string]bool{}, map[discoveryv1.AddressType][]string{}
	for i := range theirs.Items {
		slice, _ := wakerapi.TrimSlice(&theirs.Items[i])
		for _, endpoint := range slice.Ready() {
			if !ready[endpoint.Address] {
				byFamily[slice.Family] = append(byFamily[slice.Family], endpoint.Address)
			}
			ready[endpoint.Address] = true
		}
		if len(byFamily[slice.Family]) > len(wakers) {
			wakers = byFamily[slice.Family]
		}
	}
	var stale []string
	for i := range ours.Items {
		if slice, _ := wakerapi.TrimSlice(&ours.Items[i]); slices.ContainsFunc(slice.Ready(), func(e wakerapi.Endpoint) bool {
			return !ready[e.Address]
		}) {
			stale = append(stale, "Service/"+slice.Service.String())
		}
	}
	if len(stale) > 0 {
		results = append(results, Result{
			Status: Failure, Message: "requests to " + text.Some(stale) + " are sent to a waker that is gone",
			Cure: "start the controller; without the component on-demand, kubectl delete endpointslices -A -l " + discoveryv1.LabelManagedBy +
				"=" + wakerapi.ManagedBy,
		})
	}
	return results, wakers, nil
}

// doubts repeats what the controller has found, which includes whether the wakers and Prometheus answer it.
func doubts(latest *evaluate.Evaluation, namespaces map[string][]evaluate.OnDemandWorkload) (results []Result) {
	stuck := map[string][]string{}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		use := latest.Config.Inputs.Use[namespace]
		if why := cmp.Or(use.CannotWake, use.Unknown); why != "" {
			stuck[why] = append(stuck[why], namespace)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(stuck)) {
		results = append(results, Result{
			Status: Warning, Message: fmt.Sprintf("%s cannot sleep for being idle: %s", text.Some(stuck[why]), why),
			Cure: "do as the message says; the controller must reach the wakers, the observers and the policy's prometheusURL",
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
