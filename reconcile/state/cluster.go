package state

import (
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// Cluster returns what runs now. Unlike a snapshot it follows each pod, so ask for it only when it is needed.
func (b *Store) Cluster() *placement.Cluster { return b.options.Cluster() }

// SubscribeToCluster returns a channel that fires when Cluster has changed. That may be many times a second.
func (b *Store) SubscribeToCluster() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	signal := kube.NewSignal()
	b.clusterSubscribers = append(b.clusterSubscribers, signal)
	return signal
}

// ClusterChanged is how the engine tells those subscribers.
func (b *Store) ClusterChanged() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, signal := range b.clusterSubscribers {
		signal.Raise()
	}
}
