package main

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/capi"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/cloud"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/karpenter"
)

// cloudFlags say which cloud holds the cluster's node pools.
type cloudFlags struct {
	name, cluster, endpoint string
	poolSizes               map[string]int
}

func (c *cloudFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&c.name, "cloud", "", "cloud that manages the node pools: gke, eks, asg or aks")
	flags.StringVar(&c.cluster, "cloud-cluster", "", "the cloud's full name for the cluster")
	flags.StringVar(&c.endpoint, "cloud-endpoint", "", "send all cloud requests to this HOST:PORT, without credentials")
	flags.StringToIntVar(&c.poolSizes, "pool-size", nil, "NAME=NODES: size of a pool that Kubecost's controller left at zero")
}

// sources returns the providers that live in the cluster, then the cloud, if one is named.
func (c *cloudFlags) sources(kubeClient client.Client) ([]nodepool.Source, error) {
	sources := []nodepool.Source{
		{Name: v1alpha1.ProviderKarpenter, Open: func(context.Context) (nodepool.Provider, error) { return karpenter.New(kubeClient), nil }},
		{Name: v1alpha1.ProviderCAPI, Open: func(context.Context) (nodepool.Provider, error) { return capi.New(kubeClient), nil }},
	}
	source, err := c.source()
	if source != nil {
		sources = append(sources, *source)
	}
	return sources, err
}

// source checks the flags. It returns nil without --cloud.
func (c *cloudFlags) source() (*nodepool.Source, error) {
	for name, size := range c.poolSizes {
		if size < 1 || size > math.MaxInt32 {
			return nil, usagef("--pool-size %s=%d: give a number of nodes, at least 1", name, size)
		}
	}
	if c.name == "" {
		if c.cluster != "" || len(c.poolSizes) > 0 {
			return nil, usagef("--cloud-cluster and --pool-size need --cloud")
		}
		return nil, nil
	}
	source, err := cloud.Source(c.name, c.cluster, c.endpoint)
	if err != nil {
		return nil, usageError{err}
	}
	return &source, nil
}

func (c *cloudFlags) sizes() map[string]int32 {
	sizes := map[string]int32{}
	for name, size := range c.poolSizes {
		sizes[name] = int32(size)
	}
	return sizes
}

// inventory reads every pool that the controller would find, and changes nothing.
func (c *cloudFlags) inventory(ctx context.Context, kubeClient client.Client, namespace string) ([]nodepool.Found, error) {
	sources, err := c.sources(kubeClient)
	if err != nil {
		return nil, err
	}
	return nodepool.Inventory(ctx, kubeClient, namespace, sources)
}

// adopt takes over the pools that Kubecost's controller left asleep. A dry run only lists them.
func (c *cloudFlags) adopt(ctx context.Context, kubeClient client.Client, namespace string, dryRun bool) ([]nodepool.Adoption, error) {
	source, err := c.source()
	if source == nil {
		return nil, err
	}
	return nodepool.Adopt(ctx, kubeClient, namespace, *source, c.sizes(), dryRun)
}

type poolsFeature struct {
	cloud        cloudFlags
	drainTimeout time.Duration
	hostType     string
}

func (f *poolsFeature) bind(flags *pflag.FlagSet) {
	f.cloud.bind(flags)
	flags.DurationVar(&f.drainTimeout, "drain-timeout", 5*time.Minute, "how long a pool's drain may take before the pool stays up")
	flags.StringVar(&f.hostType, "host-pool", "", "machine type of a one-node pool to create for the controller and DNS, on gke, eks or asg")
}

func (f *poolsFeature) setUp(_ context.Context, app *app) error {
	sources, err := f.cloud.sources(app.client)
	if err != nil {
		return err
	}
	if f.drainTimeout <= 0 {
		return usagef("--drain-timeout must be positive")
	}
	hosts := []v1alpha1.Provider{v1alpha1.ProviderGKE, v1alpha1.ProviderEKS, v1alpha1.ProviderASG}
	if f.hostType != "" && !slices.Contains(hosts, sources[len(sources)-1].Name) {
		return usagef("--host-pool needs --cloud to be gke, eks or asg")
	}
	hostname, _ := os.Hostname() // a pod's name, where POD_NAME does not give it
	controller, err := nodepool.NewController(nodepool.Options{
		Caches: app.caches, Client: app.client, Store: app.engine.Store, Namespace: app.systemNamespace,
		Sources: sources, Sizes: f.cloud.sizes(), DrainTimeout: f.drainTimeout, HostType: f.hostType,
		Self: evaluate.Self{
			Namespace: cmp.Or(os.Getenv("POD_NAMESPACE"), app.systemNamespace),
			Pod:       cmp.Or(os.Getenv("POD_NAME"), hostname),
			Node:      os.Getenv("NODE_NAME"),
			Once:      app.once,
		},
	})
	if err != nil {
		return err
	}
	// Pools get their retries before the wait for status, and are judged after it.
	app.stages[stageConverge] = slices.Insert(app.stages[stageConverge], 0, controller.AwaitIdle)
	app.await(stageConverge, controller.Converge)
	return app.manager.Add(controller)
}
