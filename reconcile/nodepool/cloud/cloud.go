// Package cloud turns the --cloud flags into a node pool provider. No SDK
// client exists, and no credentials are looked for, until it is opened.
package cloud

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/external/sdk"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/aks"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/asg"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/eks"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/gke"
)

type opener = func(context.Context) (nodepool.Provider, error)

// Source checks the values of --cloud, --cloud-cluster and --cloud-endpoint.
// With an endpoint, every request goes there, and none carries a credential.
func Source(name, cluster, endpoint string) (source nodepool.Source, err error) {
	address, err := sdk.ParseEndpoint(endpoint)
	if err != nil {
		return source, err
	}
	source.Name, cluster = v1alpha1.Provider(strings.ToLower(strings.TrimSpace(name))), strings.TrimSpace(cluster)
	switch source.Name {
	case v1alpha1.ProviderGKE:
		source.Open, err = forGKE(cluster, address)
	case v1alpha1.ProviderEKS, v1alpha1.ProviderASG:
		source.Open, err = forAWS(source.Name, cluster, address)
	case v1alpha1.ProviderAKS:
		source.Open, err = forAKS(cluster, address)
	case v1alpha1.ProviderKarpenter, v1alpha1.ProviderCAPI:
		err = fmt.Errorf("%s needs no --cloud: it is used wherever its CRDs exist", source.Name)
	default:
		err = fmt.Errorf("--cloud must be gke, eks, asg or aks, not %q", name)
	}
	return source, err
}

func badCluster(cluster, form string) error {
	return fmt.Errorf("--cloud-cluster must be %s, not %q", form, cluster)
}

func forGKE(cluster string, endpoint *url.URL) (opener, error) {
	if !gke.ClusterName.MatchString(cluster) {
		return nil, badCluster(cluster, "projects/PROJECT/locations/LOCATION/clusters/NAME")
	}
	return func(ctx context.Context) (nodepool.Provider, error) { return gke.New(ctx, cluster, endpoint) }, nil
}

func forAWS(name v1alpha1.Provider, cluster string, endpoint *url.URL) (opener, error) {
	short, region := cluster, ""
	if parsed, err := arn.Parse(cluster); err == nil {
		short, region = strings.TrimPrefix(parsed.Resource, "cluster/"), parsed.Region
	}
	if short == "" || strings.ContainsAny(short, "/: ") {
		return nil, badCluster(cluster, "the cluster's name or ARN")
	}
	return func(ctx context.Context) (nodepool.Provider, error) {
		settings, err := sdk.AWS(ctx, region, endpoint)
		if err != nil {
			return nil, err
		}
		if name == v1alpha1.ProviderEKS {
			return eks.New(settings, short), nil
		}
		return asg.New(settings, short), nil
	}, nil
}

func forAKS(cluster string, endpoint *url.URL) (opener, error) {
	id, err := arm.ParseResourceID(cluster)
	if err != nil || id.ResourceGroupName == "" || !strings.EqualFold(id.ResourceType.String(), "Microsoft.ContainerService/managedClusters") {
		return nil, badCluster(cluster, "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ContainerService/managedClusters/NAME")
	}
	return func(context.Context) (nodepool.Provider, error) {
		credential, options, err := sdk.Azure(endpoint)
		if err != nil {
			return nil, err
		}
		return aks.New(id, credential, options)
	}, nil
}
