package adopt

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Kubecost's chart names the controller's Service after the Helm release, and its front end calls that name.
	serviceSuffix = "-cluster-controller-service"
	// ourService is the one of the kubecost component.
	ourService = "kubecost" + serviceSuffix
	routesPort = 9731
)

// otherActions are what Kubecost's controller does besides turning a cluster down. Each has a ConfigMap, which is empty until it is set up.
var otherActions = []struct{ configMap, action, instead string }{
	{
		"cluster-controller-nsturndown-config", "Namespace Turndown",
		"turndown deletes no namespace: put those namespaces to sleep with a schedule, or delete them by other means",
	},
	{
		"cluster-controller-continuous-cluster-sizing", "Cluster Sizing",
		"turndown picks no machine types: leave that to Karpenter or the cloud's autoscaler",
	},
	{
		"cluster-controller-container-rightsizing-config", "container right-sizing",
		"annotate the workloads that it lists with request.autoscaling.kubecost.com/enabled=true",
	},
}

func (i *inspection) actions(ctx context.Context) error {
	for _, other := range otherActions {
		var found corev1.ConfigMapList
		if err := i.reader.List(ctx, &found, client.MatchingFields{"metadata.name": other.configMap}); err != nil {
			return i.unlessUnused(err)
		}
		for _, configMap := range found.Items {
			keys := slices.Concat(slices.Collect(maps.Keys(configMap.Data)), slices.Collect(maps.Keys(configMap.BinaryData)))
			slices.Sort(keys)
			if len(keys) > 0 {
				i.add(Finding{
					Object: "ConfigMap/" + configMap.Namespace + "/" + configMap.Name,
					Message: fmt.Sprintf("Kubecost's %s Action (%s) is not carried over, and stops with Kubecost's controller",
						other.action, strings.Join(keys, ", ")),
					Cure: other.instead + "; then remove the Action from Kubecost, or delete the ConfigMap",
				})
			}
		}
	}
	return nil
}

func (i *inspection) services(ctx context.Context, systemNamespace string) error {
	return i.unlessUnused(each(ctx, i.reader, "", func() client.ObjectList { return &corev1.ServiceList{} }, func(service *corev1.Service) {
		hasRoutes := slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == routesPort })
		leadsToUs := service.Spec.Type == corev1.ServiceTypeExternalName || service.Spec.Selector["app.kubernetes.io/name"] == "turndown"
		if !strings.HasSuffix(service.Name, serviceSuffix) || !hasRoutes || leadsToUs {
			return
		}
		patch := fmt.Sprintf(`{"spec":{"type":"ExternalName","externalName":"%s.%s.svc.cluster.local","selector":null}}`,
			ourService, systemNamespace)
		i.add(Finding{
			Object:  "Service/" + service.Namespace + "/" + service.Name,
			Message: "Kubecost's front end calls it, and it leads to Kubecost's controller and not to turndown",
			Cure:    fmt.Sprintf("kubectl -n %s patch service %s -p '%s'", service.Namespace, service.Name, patch),
		})
	}))
}

// unlessUnused drops a refusal in a cluster with no sign of Kubecost's
// controller: doctor also runs with turndown's own rights, which stop short of these.
func (i *inspection) unlessUnused(err error) error {
	if apierrors.IsForbidden(err) && !i.installed {
		return nil
	}
	return err
}
