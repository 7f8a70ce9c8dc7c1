package state

import (
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// Cluster returns what runs now. Unlike a snapshot it follows each pod, so ask for it only when it is needed.
func (s *Store) Cluster() *placement.Cluster { return s.options.Cluster() }

// SubscribeToCluster returns a channel that fires when Cluster has changed. That may be many times a second.
func (s *Store) SubscribeToCluster() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	signal := kube.NewSignal()
	s.clusterSubscribers = append(s.clusterSubscribers, signal)
	return signal
}

// ClusterChanged is how the engine tells those subscribers.
func (s *Store) ClusterChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signal := range s.clusterSubscribers {
		signal.Raise()
	}
}
