package main

import (
	"context"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

func liveCluster(kube *kubeFlags, cloud *cloudFlags, name string) (*review.Cluster, error) {
	if _, err := cloud.source(); err != nil {
		return nil, err
	}
	databases, err := cloud.databases()
	if err != nil {
		return nil, err
	}
	config, err := kube.config()
	if err != nil {
		return nil, err
	}
	kubeClient, err := kube.client()
	if err != nil {
		return nil, err
	}
	return &review.Cluster{
		Config: config, Client: kubeClient, SystemNamespace: kube.systemNamespace, Name: name, Databases: databases,
		Pools: func(ctx context.Context) ([]nodepool.Found, error) {
			return cloud.inventory(ctx, kubeClient, kube.systemNamespace)
		},
	}, nil
}
